"""A Dataflow job's options, from a TOML file and from flags, checked before Beam may act on them."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...errors import UsageError
from ...recipes.typed_values import read_toml
from ...storage import PathLike
from ..credentials import refuse_credentials

_BUILD_FIELDS = {"base_url": (str,), "max_files": (int,), "sample": (int, float)}
_GCS_FOLDER = re.compile(r"gs://[a-z0-9][-_a-z0-9.]+[a-z0-9]/[^\r\n]+")


@dataclasses.dataclass(frozen=True)
class Config:
    # Defaults for the choice of files.
    build: dict[str, Any]
    beam_flags: list[str]


def read_config(path: PathLike | None) -> Config:
    """Read a config file. With no file, the config is empty."""
    tables = read_toml(Path(path)) if path else {}
    build = tables.pop("build", {})
    beam = tables.pop("beam", {})
    if tables or not isinstance(build, dict) or not isinstance(beam, dict):
        raise UsageError(f"{path} may hold only the tables [build] and [beam].")
    for name, value in build.items():
        if type(value) not in _BUILD_FIELDS.get(name, ()):
            raise UsageError(f"{path}: [build] takes {', '.join(_BUILD_FIELDS)}, not {name} = {value!r}.")
    return Config(build, list(_flags_of_table(beam)))


def _flags_of_table(table: dict[str, Any]) -> Iterator[str]:
    """Yield a flag for each value. A list repeats its flag, and `false` leaves the flag out."""
    for name, setting in table.items():
        values = setting if isinstance(setting, list) else [setting]
        for value in values:
            # Unlike Beam's other switches, --dry_run takes a value.
            if value is True and name != "dry_run":
                yield f"--{name}"
            elif value is not False:
                yield f"--{name}={value}"


def beam_options(flags: Sequence[str], defaults: Sequence[str] = ()) -> Any:
    """Return Beam's options. Flags win over a config's `defaults`, and later flags over earlier ones."""
    from apache_beam.options.pipeline_options import PipelineOptions

    _check_names(defaults)
    _check_names(flags)
    merged = [*defaults, *flags]
    from_flags = _parse(flags)
    cap = from_flags["max_num_workers"]
    start = _parse(merged)["num_workers"]
    # A cap in the flags lowers the config's starting number, but never one that is in the flags too.
    if cap and start and start > cap and from_flags["num_workers"] is None:
        merged.append(f"--num_workers={cap}")
    _check_values(_parse(merged))
    return PipelineOptions([*merged, "--runner=DataflowRunner"])


def _parse(flags: Sequence[str]) -> dict[str, Any]:
    """Return the value of each of Beam's options, and contacts nothing."""
    from apache_beam.options.pipeline_options import PipelineOptions

    try:
        return dict(PipelineOptions(list(flags)).get_all_options())
    except SystemExit:
        raise UsageError("Beam refused the value of an option, as it says above.") from None


def _check_names(flags: Sequence[str]) -> None:
    for previous, flag in itertools.pairwise(["", *flags]):
        is_value_expected = previous.startswith("--") and "=" not in previous
        if not flag.startswith("--") and not is_value_expected:
            raise UsageError(f"{flag} belongs to no option. Name all inputs together, before the flags.")
    names = [flag.partition("=")[0].lstrip("-") for flag in flags if flag.startswith("--")]
    refuse_credentials(names)
    # Beam would ignore a mistyped flag, and that may be the one that limits the job.
    if unknown := sorted(set(names) - _beams_flags()):
        raise UsageError(f"Neither c4forge nor Beam has an option --{unknown[0]}.")


def _check_values(values: dict[str, Any]) -> None:
    # With no well-formed location, Beam would look for credentials and create a bucket, even in a dry run.
    _check_gcs_folder("temp_location", values["temp_location"])
    if values["staging_location"]:
        _check_gcs_folder("staging_location", values["staging_location"])
    _check_workers(start=values["num_workers"], cap=values["max_num_workers"])
    required = ["project", "region"]
    # A template's launch sets the cap itself.
    if not values["template_location"]:
        required.append("max_num_workers")
    for name in required:
        if not values[name]:
            raise UsageError(f"Dataflow needs --{name}, as a flag or in the [beam] table of --config.")


def _check_gcs_folder(option: str, location: str | None) -> None:
    if not _GCS_FOLDER.fullmatch(location or ""):
        raise UsageError(f"Dataflow needs --{option}=gs://BUCKET/FOLDER, not {location!r}.")


def _check_workers(start: int | None, cap: int | None) -> None:
    if cap is not None and cap < 1:
        raise UsageError(f"There must be at least one worker, not {cap}.")
    if cap and start and start > cap:
        raise UsageError(
            f"The job would start with {start} workers, but its cap is {cap}. "
            "Lower --num_workers, or raise the cap with --workers."
        )


def _beams_flags() -> set[str]:
    """Return the names of all the flags that Beam knows."""
    from apache_beam.options.pipeline_options import PipelineOptions, _BeamArgumentParser

    parser = _BeamArgumentParser(conflict_handler="resolve")
    for group in PipelineOptions.__subclasses__():
        group._add_argparse_args(parser)
    return {flag.lstrip("-") for flag in parser._option_string_actions}
