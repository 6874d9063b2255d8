"""What the tests of Dataflow share."""

from pathlib import Path

CONFIG_FOLDER = Path(__file__).parents[1] / "dataflow_configs"
CRAWL_CONFIG = CONFIG_FOLDER / "crawl.toml"

PROJECT = ["--project=some-project", "--region=us-central1"]
DRY_RUN = "--dry_run=true"
# With a dry run and a well-formed temp location, Beam contacts nothing.
OFFLINE = [*PROJECT, "--temp_location=gs://bucket/tmp", DRY_RUN]
