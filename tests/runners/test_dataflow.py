"""Dataflow, as far as it goes without the service."""

import json
import os
import pickle
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import apache_beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.options.pipeline_options_validator import PipelineOptionsValidator
from apache_beam.runners import DataflowRunner
from apache_beam.runners.dataflow.dataflow_runner import DataflowPipelineResult
from crawls import shard_bytes
from google.api_core.exceptions import TooManyRequests
from google.cloud.dataflow_v1beta3 import Job, JobMessage
from servers import crawl_tree

from c4forge.pipelines import (
    BuildError,
    Manifest,
    UsageError,
    build_corpus,
    package,
    storage,
    submit_to_dataflow,
)
from c4forge.pipelines.graph import RunStage
from c4forge.pipelines.runners import dataflow
from c4forge.pipelines.runners.dataflow_config import beam_options, read_config

ROOT = Path(__file__).parents[2]
CONFIGS = sorted(ROOT.glob("dataflow_configs/*.toml"))
CRAWL_CONFIG = ROOT / "dataflow_configs/crawl.toml"
FINISHED_CORPUS = ROOT / "tests/released/corpus"
OFFLINE = [
    "--project=some-project",
    "--region=us-central1",
    "--temp_location=gs://bucket/tmp",
    "--dry_run=true",
]
BUILD = ["build", "CC-MAIN-2019-18", "-o", "gs://bucket/c4", "--runner", "dataflow"]


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_each_config_is_valid_capped_and_translated(config):
    options = beam_options(OFFLINE, defaults=read_config(config).beam_flags)
    assert PipelineOptionsValidator(options, DataflowRunner()).validate() == []
    job = submit_to_dataflow("CC-MAIN-2019-18", "gs://bucket/c4", config=config, beam_flags=OFFLINE)
    described = json.loads(job.result.job.json())
    steps = {step.unique_name for step in job.result.job.proto_pipeline.components.transforms.values()}
    assert {"CheckAccess", "ListFiles", "Scan", "Commit"} <= steps
    assert 0 < job.result.job.options.get_all_options()["max_num_workers"] <= 200
    assert "c4forge-0" in str(job.result.job.proto_pipeline.components.environments)
    assert os.environ["AWS_SECRET_ACCESS_KEY"] not in json.dumps(described) + str(
        job.result.job.proto_pipeline
    )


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
        listed, "gs://bucket/c4", base_url="gs://mirror", config=CONFIGS[0], beam_flags=OFFLINE
    )
    assert 0 < job.graph_bytes + len(job.result.job.json()) < 10**6


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([*BUILD, "--workers=2", *OFFLINE[:2], OFFLINE[3]], "needs --temp_location"),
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
def test_a_store_that_workers_cannot_use_is_refused_unopened(
    run, monkeypatch, store, cause, arguments, way_out
):
    monkeypatch.setattr(storage.remote, "_filesystem", lambda *_: pytest.fail("A store was opened."))
    arguments = arguments.format(f"{store}://theirs").split()
    status, _, err = run("build", "-o", "gs://bucket/c4", *arguments, *BUILD[-2:], "--workers=2", *OFFLINE)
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
    status, _, err = run("build", listed, *BUILD[2:], "--workers=2", *OFFLINE)
    assert status == 0
    assert "would be refused" in err
    assert "--base-url gs://" in err
    assert "s3" not in err.lower()


@pytest.mark.parametrize("path", [*CONFIGS, ROOT / "dataflow_configs/metadata.json"], ids=lambda p: p.name)
def test_no_config_offers_s3(path):
    assert "s3" not in path.read_text().lower()


class FakeService:
    """Stands in for Beam's client of the Dataflow API, and for the clock.

    Each answer is a state, or an error to raise. The last one repeats.
    """

    def __init__(self, states, logs=([],)):
        self.states = list(states)
        self.logs = list(logs)
        self.seconds = 0

    def monotonic(self):
        return self.seconds

    def sleep(self, seconds):
        self.seconds += seconds

    def get_job(self, job_id):
        return Job(id=job_id, current_state=f"JOB_STATE_{self._next(self.states)}")

    def list_messages(self, job_id, page_token, minimum_importance):
        """Gives one message a page."""
        if not page_token:
            self.unread = list(self._next(self.logs))
        page = [JobMessage(message_text=self.unread.pop(0))] if self.unread else []
        return page, "more" if self.unread else ""

    @staticmethod
    def _next(answers):
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        if isinstance(answer, Exception):
            raise answer
        return answer


@pytest.fixture
def job_on(monkeypatch):
    """Makes a running job, with Beam's own result, that asks a fake service for its state."""

    def job_on(service, tell=lambda _: None):
        monkeypatch.setattr(dataflow, "time", service)
        runner = SimpleNamespace(dataflow_client=service)
        result = DataflowPipelineResult(Job(id="1"), runner, PipelineOptions([]))
        settings = SimpleNamespace(output=FINISHED_CORPUS)
        return dataflow.DataflowJob(result, service, settings, graph_bytes=0, url="CONSOLE", tell=tell)

    return job_on


@pytest.mark.parametrize("error", [ConnectionResetError("reset"), TooManyRequests("quota")], ids=repr)
def test_waiting_outlasts_dropped_polls(job_on, error):
    # Each outage is shorter than the limit, and the two together are longer.
    outage = [error] * (dataflow.PATIENCE_SECONDS // dataflow.POLL_SECONDS - 1)
    service = FakeService(["QUEUED", *outage, "RUNNING", *outage, "DONE"])
    news = []
    assert job_on(service, news.append).wait() == Manifest.read(FINISHED_CORPUS)
    assert len(news) == 2


def test_giving_up_says_that_the_job_may_still_run(job_on):
    service = FakeService(["RUNNING", ConnectionResetError("reset")])
    with pytest.raises(BuildError, match=r"reset.*may still be running.*CONSOLE") as caught:
        job_on(service).wait()
    assert "fail" not in str(caught.value)
    assert service.seconds >= dataflow.PATIENCE_SECONDS


TAGGED = f"Traceback:\n  File x\nUsageError: {UsageError('No access.').tagged()} [while running 'Scan']\n"


@pytest.mark.parametrize(
    ("logs", "status", "cause"),
    [
        ([["Workflow failed.", TAGGED, "A work item was attempted 4 times."]], 2, "No access."),
        ([[], ConnectionResetError(), [TAGGED]], 2, "No access."),
        ([["Traceback:\n  File x\nKeyError: 1\n"]], 1, "KeyError: 1"),
        ([["Startup of the pool\nran out of quota."]], 1, "Startup of the pool ran out of quota."),
        ([ConnectionResetError()], 1, "Dataflow gave no cause."),
    ],
)
def test_a_failed_job_gives_its_cause(job_on, logs, status, cause):
    with pytest.raises(BuildError) as caught:
        job_on(FakeService([ConnectionResetError(), "FAILED"], logs)).wait()
    assert str(caught.value) == f"The Dataflow job failed: {cause} See CONSOLE"
    assert caught.value.status == status


def test_a_cancelled_job_is_not_called_failed(job_on):
    with pytest.raises(BuildError, match=r"^The Dataflow job was cancelled\."):
        job_on(FakeService(["RUNNING", "CANCELLING", "CANCELLED"])).wait()


def test_a_finished_job_is_reported_even_if_its_manifest_is_out_of_reach(job_on, monkeypatch):
    monkeypatch.setattr(Manifest, "read", Mock(side_effect=ConnectionResetError("reset")))
    with pytest.raises(BuildError, match=r"^The Dataflow job built .*cannot read its manifest: reset"):
        job_on(FakeService(["DONE"])).wait()


def test_a_dry_run_has_nothing_to_wait_for(monkeypatch):
    monkeypatch.setattr(storage.remote, "_filesystem", lambda *_: pytest.fail("A store was opened."))
    job = submit_to_dataflow("CC-MAIN-2019-18", "gs://bucket/c4", config=CRAWL_CONFIG, beam_flags=OFFLINE)
    with pytest.raises(UsageError, match="No job was started"):
        job.wait()


def test_a_worker_of_another_version_refuses(monkeypatch):
    step = RunStage("scan")
    monkeypatch.setattr(package, "code_digest", lambda: "other")
    with pytest.raises(UsageError, match="a worker has"):
        step.process((0, []))


def test_the_staged_package_runs_the_submitted_graph_alone(
    staged_environment, sample, gcs, tmp_path, monkeypatch
):
    """Workers find the files and commit with no submitter. Beam's local runner stands in for the service."""
    from c4forge.pipelines import graph

    launches, wire = [], graph.build_on_cluster
    monkeypatch.setattr(
        graph,
        "build_on_cluster",
        lambda p, launch, checks: (launches.append(launch), wire(p, launch, checks)),
    )
    # A dry run stages no list, so have it stage as a real run does.
    stage_lists = dataflow._stage_lists
    monkeypatch.setattr(
        dataflow, "_stage_lists", lambda inputs, settings, _: stage_lists(inputs, settings, is_dry_run=False)
    )
    tree = crawl_tree(sorted(sample.iterdir()))
    gcs.put(tree)
    (tmp_path / "wet.paths.gz").write_bytes(tree[max(tree)])
    submit_to_dataflow(
        tmp_path / "wet.paths.gz",
        f"{gcs.url}/out",
        base_url=gcs.url,
        config=CONFIGS[0],
        beam_flags=OFFLINE,
    )
    (tmp_path / "wet.paths.gz").unlink()
    script = (
        "import pickle, sys, apache_beam as beam\n"
        "from c4forge.pipelines import graph, package\n"
        "launch, step = pickle.load(sys.stdin.buffer)\n"
        "assert sys.prefix in str(package.ROOT) and step.version == graph.RunStage('scan').version\n"
        "with beam.Pipeline('FnApiRunner') as pipeline: graph.build_on_cluster(pipeline, launch, 1)\n"
    )
    sent = pickle.dumps((launches[0], RunStage("scan")))
    subprocess.run([staged_environment / "bin/python", "-c", script], input=sent, cwd=tmp_path, check=True)
    build_corpus(sample, tmp_path / "local")
    assert gcs.shard_bytes("out/") == shard_bytes(tmp_path / "local")
    assert len(gcs.files("out/")) == 5 + 4 + 7


def test_the_dockerfiles_commands_make_a_worker_and_a_launcher(tmp_path):
    """Its RUN and ENV lines, in a clean environment, with /opt/c4forge moved to a temporary folder."""
    text = (
        (ROOT / "dataflow_configs/Dockerfile")
        .read_text()
        .replace("\\\n", "")
        .replace("/opt/c4forge", str(tmp_path))
    )
    lines = [line.split(" ", 1) for line in text.splitlines() if line[:1].isupper()]
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    env = os.environ | {"PATH": f"{tmp_path}/env/bin:{os.environ['PATH']}", "PYTHONPATH": ""}
    for kind, rest in lines:
        if kind == "ENV":
            env |= dict(pair.split("=", 1) for pair in shlex.split(rest))
        elif kind == "COPY" and rest.startswith(". "):
            shutil.copytree(
                ROOT, rest[2:], ignore=shutil.ignore_patterns(".*", "*.egg-info", "__pycache__")
            )
        elif kind == "RUN":
            subprocess.run(rest, shell=True, check=True, env=env, cwd=tmp_path)
    assert f"_sdk:{apache_beam.__version__} " in text

    def in_image(*command):
        return subprocess.check_output(
            [tmp_path / "env/bin/python", *command], env=env, cwd=tmp_path, text=True
        )

    compiled = {path: path.stat().st_mtime_ns for path in Path(env["C4FORGE_CACHE"]).rglob("*.kernel")}
    in_image("-m", "c4forge.pipelines", "sample", "crawl")
    assert "Pages out" in in_image("-m", "c4forge.pipelines", "build", "crawl", "-o", "out")
    assert (
        compiled
        == {path: path.stat().st_mtime_ns for path in Path(env["C4FORGE_CACHE"]).rglob("*.kernel")}
        != {}
    )

    values = {"inputs": "CC-MAIN-2019-18 CC-MAIN-2020-05", "output": "gs://bucket/c4", "recipe": "tfds-en"}
    values |= {
        "sdk_container_image": "example/image:1",
        "settings": "min_sentences=4;dedup=none",
        "sample": "0.5",
    }
    values |= {"base_url": "gs://mirror", "max_files": "9", "work": "gs://bucket/work"}
    parameters = json.loads((ROOT / "dataflow_configs/metadata.json").read_text())["parameters"]
    assert all(re.match(regex, values[p["name"]]) for p in parameters for regex in p.get("regexes", []))
    flags = [f"--{parameter['name']}={values[parameter['name']]}" for parameter in parameters]
    from_service = [
        "--runner=DataflowRunner",
        "--template_location=gs://bucket/job",
        "--job_name=c4",
        *OFFLINE,
    ]
    assert "The graph is valid" in in_image(env["FLEX_TEMPLATE_PYTHON_PY_FILE"], *flags, *from_service)
