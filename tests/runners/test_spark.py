"""The same graph on Spark."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time

import plain_duplicates
import psutil
import pyarrow as pa
import pytest
from crawls import COMMAND, EXAMPLE, page_urls, pages_for_the_example, shard_bytes
from servers import crawl_tree
from spark_cluster import SMALL, log_events, shuffled_bytes, standalone_cluster, task_ends
from tables import build, read_split, write_tables

from c4forge.pipelines import Manifest, Spark, UsageError, apply_recipe, build_corpus, load_recipe

WORKER_MODULE = "c4forge.pipelines.runners.spark.worker"
HAS_JAVA = bool(shutil.which("java") or os.environ.get("JAVA_HOME"))
needs_java = pytest.mark.skipif(
    not HAS_JAVA and not os.environ.get("CI"), reason="Spark needs Java, and there is none"
)


@pytest.fixture(scope="module")
def master(s3_server, tmp_path_factory):
    with standalone_cluster(tmp_path_factory.mktemp("spark")) as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        yield url


def on_spark(master, events=None):
    """Return the options of a build on this master, which logs its events to a new folder if one is named."""
    options = ["--runner", "spark"]
    if master:
        options += ["--master", master]
    settings = SMALL
    if events:
        events.mkdir()
        settings = SMALL | log_events(events)
    return options + [f"--conf={key}={value}" for key, value in settings.items()]


def python_workers():
    """Return the workers below this process, which started the cluster, and none of other builds."""
    workers = []
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if WORKER_MODULE in process.cmdline():
                workers.append(process)
    return workers


def pass_markers(out):
    """Return the time at which each finished pass wrote its marker."""
    return {path.name: path.stat().st_mtime_ns for path in out.glob(".c4forge-work/*/passes/*.json")}


@contextlib.contextmanager
def build_in_first_pass(*arguments, out):
    """Start a build, and yield its process once it has read a file."""
    command = [*COMMAND, "build", *arguments, "-o", out]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as driver:
        try:
            while not pass_markers(out):
                assert driver.poll() is None, driver.stderr.read()
                time.sleep(0.01)
            yield driver
        finally:
            with contextlib.suppress(psutil.Error):
                driver.kill()


def assert_same_corpus(found, expected):
    assert found.extras == expected.extras
    assert found.shards == expected.shards
    assert found.steps == expected.steps
    assert found.counts == expected.counts


def assert_shuffle_is_small(events, manifest):
    text_bytes = sum(manifest.counts["bytes_as_read"].values())
    assert 0 < shuffled_bytes(task_ends(events)) <= 0.08 * text_bytes


def test_only_our_own_workers_are_killed():
    sleeper = [sys.executable, "-c", "import time; time.sleep(60)", WORKER_MODULE]
    # The shell ends at once, so its child is no descendant of ours.
    orphan = subprocess.check_output(["sh", "-c", '"$@" >/dev/null 2>&1 & echo $!', "sh", *sleeper])
    stranger = psutil.Process(int(orphan))
    ours = psutil.Popen(sleeper)
    try:
        while WORKER_MODULE not in ours.cmdline():
            time.sleep(0.01)
        assert [worker.pid for worker in python_workers()] == [ours.pid]
    finally:
        stranger.kill()
        ours.kill()
        ours.wait()


@needs_java
def test_a_killed_worker_changes_nothing(master, grown, tmp_path):
    expected = build_corpus(grown, tmp_path / "local")
    with build_in_first_pass(grown, *on_spark(master, tmp_path / "events"), out=tmp_path / "out") as driver:
        for worker in python_workers():
            with contextlib.suppress(psutil.NoSuchProcess):
                worker.kill()
        err = driver.communicate()[1]
    assert driver.returncode == 0, err
    assert any(task["Task End Reason"]["Reason"] != "Success" for task in task_ends(tmp_path / "events"))
    assert_same_corpus(Manifest.read(tmp_path / "out"), expected)
    assert shard_bytes(tmp_path / "out") == shard_bytes(tmp_path / "local")
    assert_shuffle_is_small(tmp_path / "events", expected)


@needs_java
def test_from_the_web_and_s3_to_s3_in_a_packed_environment(
    master, grown, web, bucket, staged_environment, tmp_path, run
):
    import venv_pack

    paths = sorted(grown.iterdir())
    expected = build_corpus(paths, tmp_path / "local", "tfds-en")
    web.files = crawl_tree(paths[:4])
    web.faults[min(web.files)] = ["cut"]
    bucket.put({f"in/{path.name}": path.read_bytes() for path in paths[4:]})
    packed = venv_pack.pack(str(staged_environment), str(tmp_path / "env.tar.gz"), compress_level=1)

    inputs = ["CC-MAIN-2019-18", f"{bucket.url}/in", "--base-url", web.url]
    folders = ["--output", f"{bucket.url}/out", "--work", f"{bucket.url}/work"]
    # Without this, the workers could find the c4forge that is being tested in place of the packed one.
    environment = ["--environment", packed, "--conf=spark.executorEnv.PYTHONPATH="]
    spark = [*on_spark(master, tmp_path / "events"), "--log", tmp_path / "log", *environment]
    status, out, err = run("build", *inputs, "--recipe", "tfds-en", *folders, *spark)

    assert status == 0, err
    assert "Pages out" in out
    assert_same_corpus(Manifest.read(f"{bucket.url}/out"), expected)
    assert bucket.shard_bytes("out/") == shard_bytes(tmp_path / "local")
    assert bucket.files("work/") == {}
    assert_shuffle_is_small(tmp_path / "events", expected)
    for record in (tmp_path / "log", *(tmp_path / "events").iterdir()):
        assert os.environ["AWS_SECRET_ACCESS_KEY"] not in record.read_text()


OWN_STEP = """
import pyarrow.compute as pc

from c4forge.pipelines import PageStep, Reason


class Wordy(PageStep):
    min_words: int = 0

    adds_columns = ("words",)
    reasons = (Reason("few_words", "few words"),)

    def apply(self, pages):
        words = pc.list_value_length(pc.utf8_split_whitespace(pages.column("text")))
        return pages.with_column("words", words).drop(words.to_numpy() < self.min_words, "few_words")
"""


@needs_java
def test_own_code_and_every_round_give_the_rows_of_apply_recipe(master, sample, tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spark_steps.py").write_text(OWN_STEP)
    inputs = [*sample.iterdir(), pages_for_the_example(tmp_path / "pages.gz")]
    (tmp_path / "urls").write_text("\n".join(list(page_urls(inputs))[5:]))
    build(inputs, "raw")
    table = read_split("raw")
    table = table.append_column(
        "about", pa.array({"row": row, "by": ["jo@mail.org"]} for row in range(len(table)))
    )
    write_tables(tmp_path / "in", table[:20], table[20:40], table[40:])

    changes = {"allow_urls": "urls", "near_duplicates": True, "mask_emails": True, "split": False}
    changes |= {"spark_steps:Wordy": True, "wordy.min_words": 75, "keep_if": "about.row != 9"}
    quoted = apply_recipe(table, load_recipe(EXAMPLE, **changes)).kept["text"][-1].as_py()
    (tmp_path / "test-set.txt").write_text(quoted)
    changes["decontaminate"] = "test-set.txt"
    settings = ["--recipe", EXAMPLE, *(f"--set={key}={value}" for key, value in changes.items())]
    for name, runner in (("local", []), ("spark", on_spark(master))):
        status, _, err = run("build", "in", "-o", name, *settings, *runner)
        assert status == 0, err
    found = Manifest.read("spark")
    assert_same_corpus(found, Manifest.read("local"))
    in_memory = apply_recipe(table, load_recipe(EXAMPLE, **changes))
    assert read_split("spark").to_pylist() == in_memory.kept.to_pylist()
    assert found.steps == in_memory.steps

    assert found.counts["lines"]["call_to_action"] >= 8
    assert {"allow_urls", "wordy", "keep_if", "decontaminate"} <= set(in_memory.dropped["step"].to_pylist())
    assert in_memory.kept["about"][0]["by"].as_py() == ["email@example.com"]


@needs_java
def test_each_kind_of_dedup_against_a_frozen_corpus_equals_the_oracle(master, tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pages = plain_duplicates.overlapping_pages(1, 300, story_lines=400)
    frozen = plain_duplicates.overlapping_pages(2, 40, "old.example", story_lines=400)
    write_tables(tmp_path / "new", *(pa.Table.from_pylist(some) for some in (pages[:100], pages[100:])))
    write_tables(tmp_path / "old", *(pa.Table.from_pylist(some) for some in (frozen[:10], frozen[10:])))
    steps = "exact_duplicates,near_duplicates,repeated_substrings,dedup"
    changes = {
        "against": "old",
        "transitive": True,
        "keep": "score",
        "always_cut_bytes": 64,
        "dedup": "lines",
    }
    settings = [f"--set={key}={value}" for key, value in changes.items()]
    status, _, err = run("build", "new", "-o", "out", "--steps", steps, *settings, *on_spark(master))
    assert status == 0, err

    for step in load_recipe(steps=steps, **changes).steps:
        remaining = plain_duplicates.deduplicate(step, pages, frozen)
        # The frozen pages matter to every step.
        assert remaining != plain_duplicates.deduplicate(step, pages)
        pages = remaining
    assert read_split("out").select(list(pages[0])).to_pylist() == pages


@needs_java
def test_on_this_machine_ctrl_c_ends_everything_and_the_job_resumes(grown, tmp_path):
    expected = build_corpus(grown, tmp_path / "local")
    out = tmp_path / "out"
    with build_in_first_pass(grown, *on_spark(None), out=out) as driver:
        family = driver.children(recursive=True)
        ports = [port for one in family for port in one.net_connections("inet") if port.status == "LISTEN"]
        driver.send_signal(signal.SIGINT)
        driver.communicate(timeout=60)
    assert driver.returncode == 130
    assert not (out / "manifest.json").exists()
    _, alive = psutil.wait_procs(family, timeout=30)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
    # The driver's and the block manager's are on loopback. Beam opens six for each Python worker at most.
    on_loopback = [port for port in ports if port.laddr.ip.endswith("127.0.0.1")]
    assert len(on_loopback) == 2
    assert len(ports) - 2 <= 6 * os.cpu_count()

    finished_before = pass_markers(out)
    resumed = build_corpus(grown, out, runner=Spark(conf=SMALL), keep_work=True)
    assert_same_corpus(resumed, expected)
    assert finished_before.items() <= pass_markers(out).items()


@needs_java
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        # The executor finds nothing of what the submitter left in the output, as on a disk of its own.
        ('rm -f "{out}"/.c4forge-pending/token; exec "{python}" "$@"', "does not see the same"),
        ('exec "{python}" -S -E "$@"', "could not start its Python: "),
    ],
    ids=["unshared output", "no c4forge"],
)
def test_an_unfit_executor_is_refused_before_any_file_is_read(master, sample, tmp_path, run, script, cause):
    python = tmp_path / "python"
    out = tmp_path / "out"
    python.write_text(f"#!/bin/sh\n{script.format(out=out, python=sys.executable)}\n")
    python.chmod(0o755)
    options = ["--python", python, "--conf=spark.task.maxFailures=1", *on_spark(master)]
    status, _, err = run("build", sample, "-o", out, *options)
    assert status == 2, err
    assert not pass_markers(out)
    assert cause in err.splitlines()[-1]
    assert "Spark's log is" in err


def test_what_is_missing_gets_one_line(sample, tmp_path, run, monkeypatch):
    def refusal(*options):
        status, _, err = run("build", sample, "-o", tmp_path / "out", "--runner", "spark", *options)
        assert (status, err.count("\n")) == (2, 1)
        return err

    def install_java(version):
        (tmp_path / "bin").mkdir(exist_ok=True)
        (tmp_path / "bin/java").write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
        (tmp_path / "bin/java").chmod(0o755)

    assert "hunter2" not in refusal("--conf", "spark.executorEnv.AWS_SECRET_ACCESS_KEY=hunter2")
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    assert "Spark needs Java 25, and there is none" in refusal()
    install_java("1.8.0_402")
    assert "is Java 8" in refusal()
    install_java("17.0.1")
    assert "is Java 17" in refusal()
    install_java("25.0.3")
    assert "does not hold the jars" in refusal("--jars", tmp_path)
    (tmp_path / "jars").mkdir()
    (tmp_path / "jars/spark-core_2.12-3.5.3.jar").touch()
    monkeypatch.setenv("SPARK_HOME", str(tmp_path))
    assert "needs Spark 4 for Scala 2.13" in refusal()
    with pytest.raises(UsageError, match="client mode"):
        Spark(conf={"spark.submit.deployMode": "cluster"})
