"""Which Dataflow jobs are accepted and which are refused, in dry runs."""

import os

import pytest
from apache_beam.options.pipeline_options_validator import PipelineOptionsValidator
from apache_beam.runners import DataflowRunner
from dataflow_dry_run import CONFIG_FOLDER, CRAWL_CONFIG, DRY_RUN, OFFLINE, PROJECT

from c4forge.pipelines import UsageError, submit_to_dataflow
from c4forge.pipelines.runners.dataflow.options import beam_options, read_config
from c4forge.pipelines.storage import remote

CONFIGS = sorted(CONFIG_FOLDER.glob("*.toml"))
ON_DATAFLOW = ["--runner", "dataflow"]
BUILD = ["build", "CC-MAIN-2019-18", "-o", "gs://bucket/c4", *ON_DATAFLOW]


@pytest.fixture
def no_store(monkeypatch):
    monkeypatch.setattr(remote, "_filesystem", lambda *_: pytest.fail("A store was opened."))


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_each_config_is_valid_capped_and_translated(config):
    options = beam_options(OFFLINE, defaults=read_config(config).beam_flags)
    assert PipelineOptionsValidator(options, DataflowRunner()).validate() == []

    job = submit_to_dataflow("CC-MAIN-2019-18", "gs://bucket/c4", config=config, beam_flags=OFFLINE)
    request = job.result.job
    graph = request.proto_pipeline.components
    transforms = {transform.unique_name for transform in graph.transforms.values()}
    assert {"CheckAccess", "ListFiles", "Build/Commit"} <= transforms
    assert any(name.startswith("Build/Pass 1") for name in transforms)
    assert 0 < request.options.get_all_options()["max_num_workers"] <= 200
    assert "c4forge-0" in str(graph.environments)
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in request.json() + str(request.proto_pipeline)


def test_a_lower_cap_is_accepted_with_the_crawl_config(run):
    status, out, _ = run(*BUILD, "--config", CRAWL_CONFIG, "--workers", "20", *OFFLINE)
    assert status == 0
    assert "The graph is valid" in out


@pytest.mark.parametrize(
    ("flags", "start", "cap"),
    [
        ([], 100, 100),
        (["--max_num_workers=20"], 20, 20),
        (["--max_num_workers", "20"], 20, 20),
        (["--max_num_workers=20", "--num_workers=5"], 5, 20),
        (["--max_num_workers=150"], 100, 150),
    ],
)
def test_a_lower_cap_lowers_the_configs_starting_number(flags, start, cap):
    job = submit_to_dataflow(
        "CC-MAIN-2019-18", "gs://bucket/c4", config=CRAWL_CONFIG, beam_flags=[*flags, *OFFLINE]
    )
    options = job.result.job.options.get_all_options()
    assert (options["num_workers"], options["max_num_workers"]) == (start, cap)


def test_the_graph_of_a_whole_crawl_is_small(data):
    listed = data / "lists" / "CC-MAIN-2026-08.wet.paths.gz"
    job = submit_to_dataflow(
        listed, "gs://bucket/c4", base_url="gs://mirror", config=CRAWL_CONFIG, beam_flags=OFFLINE
    )
    assert 0 < job.graph_bytes + len(job.result.job.json()) < 10**6


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([*BUILD, "--workers=2", *PROJECT, DRY_RUN], "needs --temp_location"),
        ([*BUILD, "--workers=2", *OFFLINE, "--temp_location", "gs://bucket"], "needs --temp_location"),
        ([*BUILD, "--workers=2", *OFFLINE, "--staging_location=/tmp"], "needs --staging_location"),
        ([*BUILD, *OFFLINE], "needs --max_num_workers"),
        ([*BUILD, *OFFLINE, "--workers=0"], "at least one worker"),
        ([*BUILD, *OFFLINE, "--workers=20", "--num_workers=30"], "start with 30 workers, but its cap is 20"),
        ([*BUILD, *OFFLINE, "--config", CRAWL_CONFIG, "--num_workers=101"], "its cap is 100"),
        ([*BUILD, *OFFLINE, "--max-file", "10"], "has an option --max-file"),
        ([*BUILD, *OFFLINE, "CC-MAIN-2020-05"], "belongs to no option"),
        ([*BUILD, *OFFLINE, "--s3_secret_access_key=x"], "credential"),
        ([*BUILD, *OFFLINE, "--work", "/tmp/work"], "cannot see /tmp/work"),
        ([*BUILD, *OFFLINE, "--master", "local"], "goes with --runner spark"),
    ],
)
def test_a_job_that_should_not_start_gets_one_line(run, arguments, cause):
    status, _, err = run(*arguments)
    assert (status, err.count("\n")) == (2, 1)
    assert cause in err


@pytest.mark.parametrize(("store", "cause"), [("s3", "no AWS credentials"), ("hdfs", "no Hadoop client")])
@pytest.mark.parametrize(
    ("arguments", "way_out"),
    [
        ("CC-MAIN-2019-18 --base-url {}", "c4forge mirror"),
        ("{}/crawl-data/CC-MAIN-2019-18/wet.paths.gz", "c4forge mirror"),
        ("{}/wet.paths.gz --base-url gs://mirror", "Copy it to GCS"),
        ("gs://bucket/a.wet.gz {}/b.wet.gz", "Copy it to GCS"),
        ("CC-MAIN-2019-18 --set block_domains={}/domains.txt", "Copy it to GCS"),
        ("CC-MAIN-2019-18 --set allow_urls={}/urls.txt", "Copy it to GCS"),
        ("CC-MAIN-2019-18 --set decontaminate={}/test.jsonl", "Copy it to GCS"),
        ("CC-MAIN-2019-18 --output {}/c4", "--output gs://"),
        ("CC-MAIN-2019-18 --work {}/work", "--work gs://"),
    ],
)
def test_a_store_that_workers_cannot_use_is_refused_unopened(run, no_store, store, cause, arguments, way_out):
    arguments = arguments.format(f"{store}://theirs").split()
    status, _, err = run("build", "-o", "gs://bucket/c4", *arguments, *ON_DATAFLOW, "--workers=2", *OFFLINE)
    assert (status, err.count("\n")) == (2, 1)
    assert f"cannot see {store}://theirs" in err
    assert cause in err
    assert way_out in err


def test_a_configs_base_url_on_s3_is_refused(tmp_path):
    config = tmp_path / "job.toml"
    config.write_text('build.base_url = "s3://commoncrawl/"\nbeam.max_num_workers = 2\n')
    with pytest.raises(UsageError, match="no AWS credentials"):
        submit_to_dataflow("CC-MAIN-2019-18", "gs://bucket/c4", config=config, beam_flags=OFFLINE)


def test_a_refusal_repeats_no_credential(run):
    status, _, err = run(*BUILD, *OFFLINE, "--set", "block_domains=s3://key:hidden@bucket/domains.txt")
    assert status == 2
    assert "hidden" not in err


def test_a_whole_crawl_from_the_web_server_is_pointed_to_gcs(run, tmp_path):
    listed = tmp_path / "wet.paths"
    listed.write_text("".join(f"crawl-data/{number}.warc.wet.gz\n" for number in range(501)))
    status, _, err = run("build", listed, "-o", "gs://bucket/c4", *ON_DATAFLOW, "--workers=2", *OFFLINE)
    assert status == 0
    assert "would be refused" in err
    assert "--base-url gs://" in err
    assert "s3" not in err.lower()


@pytest.mark.parametrize("path", [*CONFIGS, CONFIG_FOLDER / "metadata.json"], ids=lambda path: path.name)
def test_no_config_offers_s3(path):
    assert "s3" not in path.read_text().lower()


def test_a_dry_run_has_nothing_to_wait_for(no_store):
    job = submit_to_dataflow("CC-MAIN-2019-18", "gs://bucket/c4", config=CRAWL_CONFIG, beam_flags=OFFLINE)
    with pytest.raises(UsageError, match="No job was started"):
        job.wait()
