"""What happens to one file, one partition or one shard. No stage imports Beam.

Each stage is a module whose `run` takes a key with all the messages for it, and returns
messages for the next stage. It may run twice, and then writes the same bytes.
"""

import importlib

from ..recipe import Recipe

Mail = list[tuple[int, bytes]]


def stages_of(recipe: Recipe) -> dict[str, str]:
    """The steps of the graph in order, each with its stage. A shuffle stands before each."""
    near_duplicates = {"KeyBands": "sketch", "DedupBands": "choose"} if recipe.near_duplicates else {}
    return {
        "Scan": "scan",
        "DedupUrls": "choose",
        **near_duplicates,
        "KeyText": "key",
        "DedupText": "choose",
        "Finish": "finish",
        "Index": "index",
        "Commit": "commit",
    }


def run_stage(name: str, key: int, messages: list[bytes]) -> Mail:
    # Found by name, so that the process that builds the graph need not load the kernels.
    mail: Mail = importlib.import_module(f".{name}", __name__).run(key, messages)
    return mail
