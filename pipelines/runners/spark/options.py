"""What a user says about their Spark, and the options of spark-submit that follow from it."""

import dataclasses
import os
import re
from collections.abc import Mapping
from pathlib import Path

from ...errors import UsageError
from ...storage import PathLike
from ..credentials import refuse_credentials

# The folder into which a packed environment is unpacked.
ENVIRONMENT_FOLDER = "c4forge-env"
_LOCAL_ATTEMPTS = 4
_LOCAL_BASE_MB = 1024
_LOCAL_MB_A_CORE = 512


@dataclasses.dataclass(frozen=True)
class Spark:
    """How to reach Spark. With no master, it runs on this machine."""

    master: str | None = None
    conf: Mapping[str, str] = dataclasses.field(default_factory=dict)
    # The executors' interpreter, or a packed environment that Spark ships to them.
    python: str | None = None
    environment: PathLike | None = None
    # A folder with the runner's jars, for a machine that cannot fetch them.
    jars: PathLike | None = None
    # Where Spark's log goes. By default it is kept only after a failure.
    log: PathLike | None = None

    def __post_init__(self) -> None:
        refuse_credentials(self.conf)
        if self.python and self.environment:
            raise UsageError("Give --python or --environment, not both.")
        if self.environment and not os.path.isfile(self.environment):
            raise UsageError(f"The packed environment {self.environment} does not exist.")
        # Spark unpacks other formats in a way that loses an environment's links.
        if self.environment and not os.fspath(self.environment).endswith((".tar.gz", ".tgz")):
            raise UsageError(f"The packed environment {self.environment} must be a .tar.gz file.")
        if self.conf.get("spark.submit.deployMode", "client") != "client":
            raise UsageError("Spark must run in client mode.")

    @property
    def is_local(self) -> bool:
        return bool(re.fullmatch(r"local(\[.*\])?", self.master or "local"))

    @property
    def executor_cores(self) -> int | None:
        """The cores of one executor, if the master or the settings give their number."""
        if in_master := re.match(r"local\[(\d+)", self.master or ""):
            return int(in_master[1])
        in_settings = self.conf.get("spark.executor.cores", "")
        return int(in_settings) if in_settings.isdecimal() else None


def submit_options(spark: Spark, cores: int, partitions: int, launcher: Path, jars: list[Path]) -> list[str]:
    """Return the options of spark-submit. The user's settings win over ours."""
    shipped = _shipped_files(spark, launcher, jars)
    settings = _default_settings(spark, cores, partitions) | dict(spark.conf)
    options = [f"--master={_master(spark, cores)}", "--deploy-mode=client", "--name=c4forge"]
    for kind, files in shipped.items():
        # An option such as --jars hides the setting spark.jars, so the user's files join ours.
        if users_files := settings.pop(f"spark.{kind}", ""):
            files.append(users_files)
        options.append(f"--{kind}={','.join(files)}")
    options += [f"--conf={key}={value}" for key, value in settings.items()]
    return options


def _master(spark: Spark, cores: int) -> str:
    master = spark.master or "local"
    # Plain local[N] never tries a task again.
    if spark.is_local and "," not in master:
        return f"local[{cores},{_LOCAL_ATTEMPTS}]"
    return master


def _default_settings(spark: Spark, cores: int, partitions: int) -> dict[str, str]:
    settings = {"spark.default.parallelism": str(partitions), "spark.ui.enabled": "false"}
    if spark.is_local:
        settings["spark.driver.bindAddress"] = "127.0.0.1"
        settings["spark.driver.host"] = "127.0.0.1"
        # The driver's JVM is also the executor.
        settings["spark.driver.memory"] = f"{_LOCAL_BASE_MB + _LOCAL_MB_A_CORE * cores}m"
    return settings


def _shipped_files(spark: Spark, launcher: Path, jars: list[Path]) -> dict[str, list[str]]:
    """Return what Spark must send to the executors, by the name of spark-submit's option."""
    shipped = {"jars": [str(jar) for jar in jars]}
    if not spark.is_local:
        shipped["files"] = [str(launcher)]
        if spark.environment:
            shipped["archives"] = [f"{Path(spark.environment).absolute().as_uri()}#{ENVIRONMENT_FOLDER}"]
    return shipped
