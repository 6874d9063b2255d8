"""What `fuzz.py` feeds. A target turns any bytes into an input, and may raise nothing but a `UsageError`."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path

from fuzz_draw import Draw
from fuzz_inputs import build, json_lines, parquet, read, warc, wet
from fuzz_lists import domain_list, evaluation_file, path_list, url_list
from fuzz_models import fasttext_model
from fuzz_recipes import recipe_file, recipe_settings
from fuzz_steps import check_named_step, decontaminate, sentences

from c4forge.pipelines import UsageError

FUZZED_STEPS = (
    *("strip_lines", "clean_lines", "english_only", "bad_words", "gopher_quality", "gopher_repetition"),
    *("near_duplicates", "dedup", "exact_duplicates", "repeated_substrings", "mask_emails", "mask_ips"),
)
TARGETS: dict[str, Callable[[Draw], None]] = {
    **{make.__name__: functools.partial(read, make) for make in (wet, warc, json_lines, parquet)},
    **{target.__name__: target for target in (recipe_file, recipe_settings)},
    **{target.__name__: target for target in (path_list, domain_list, url_list, evaluation_file)},
    **{name: functools.partial(check_named_step, name) for name in FUZZED_STEPS},
    **{target.__name__: target for target in (decontaminate, sentences, fasttext_model, build)},
}


def feed(target: str, data: bytes, folder: Path) -> bool:
    """Run a target on some bytes, and say whether it accepted the input that they stand for."""
    with contextlib.suppress(UsageError):
        TARGETS[target](Draw(data, folder))
        return True
    return False
