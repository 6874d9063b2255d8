"""What the first release wrote, and how its corpora are digested. README.md says how each file was made."""

import hashlib
import json
from pathlib import Path

import pyarrow.parquet as pq

FOLDER = Path(__file__).parent
# Two recipes need a list of the user's, and no page of the sample has three lines as long as mC4 wants.
SETTINGS = {
    "tfds-multilingual": {"long_line_chars": 100},
    "tfds-realnewslike": {"allow_domains": FOLDER / "domains.json"},
    "tfds-webtextlike": {"allow_urls": FOLDER / "urls.txt"},
}


def digest_rows(corpus):
    """Return one line for each document, in order: its shard, its URL and a digest of the whole row."""
    lines = []
    for split in ("train", "validation"):
        for shard in sorted(Path(corpus, split).glob("*.parquet")):
            for row in pq.read_table(shard).to_pylist():
                digest = hashlib.sha256(json.dumps(row, default=str).encode()).hexdigest()
                lines.append(f"{split}/{shard.name}\t{row['url']}\t{digest[:32]}")
    return lines
