"""What `c4forge plan` counts, against real builds and against the manual."""

import collections
import dataclasses
import json
from pathlib import Path

import pytest
from crawls import EXAMPLE, members, random_records, write_wet

from c4forge.pipelines import build_corpus, load_recipe, plan_build
from c4forge.pipelines.build import tasks
from c4forge.pipelines.build.in_process import build_in_process
from c4forge.pipelines.build.job import Job
from c4forge.pipelines.inputs.folders import STAGING
from c4forge.pipelines.inputs.inputs import Inputs
from c4forge.pipelines.runners.plan.counts import count_requests, count_staged_objects
from c4forge.pipelines.runners.plan.prices import read_prices
from c4forge.pipelines.runners.plan.projection import plan_on_cluster
from c4forge.pipelines.runners.plan.workload import Workload

GUIDE = Path(__file__).parents[2] / "docs/guides/plan-a-large-build.md"
# The figures from which the guide projects. The count of pages matters only for small files.
WHOLE_CRAWL = Workload(
    files=56_000,
    sampled_files=8,
    input_bytes=7 * 10**12,
    inflated_bytes=18 * 10**12,
    pages=2_500_000_000,
    documents=0,
    output_bytes=650 * 10**9,
    staging_bytes=3_750 * 10**9,
    shuffle_bytes=910 * 10**9,
    cpu_hours=23.3 * 7e12 / 802e6 / 3600,
)


def project(workload=WHOLE_CRAWL, workers=100, **changed_prices):
    prices = dataclasses.replace(read_prices(), **changed_prices)
    return plan_on_cluster(workload, load_recipe("c4"), "dataflow", workers, prices)


@pytest.mark.parametrize("changes", [{}, {"near_duplicates": True}, {"dedup": "none"}], ids=str)
@pytest.mark.parametrize("partition_bytes", [2**26, 2**11])
def test_the_bound_on_elements_holds_within_a_factor_of_two(tmp_path, monkeypatch, changes, partition_bytes):
    monkeypatch.setattr(tasks, "PARTITION_BYTES", partition_bytes)
    paths = [write_wet(tmp_path / f"{seed}.gz", random_records(seed, 60)) for seed in range(5)]
    recipe = load_recipe(**changes)
    planned = plan_build(paths, recipe, runner="dataflow", workers=2)
    job = Job.of(tmp_path / "out", recipe)
    real = build_in_process(job, Inputs.of(paths).find_sources(), min_partitions=8).packets
    assert real <= planned.shuffle_elements <= 2 * real


def test_elements_grow_with_files_times_partitions_and_take_time():
    half = dataclasses.replace(WHOLE_CRAWL, files=28_000, input_bytes=WHOLE_CRAWL.input_bytes // 2)
    assert project().shuffle_elements == pytest.approx(4 * project(half).shuffle_elements, rel=0.01)
    added_hours = project(element_microseconds=3.6).cpu_hours - WHOLE_CRAWL.cpu_hours
    assert added_hours == pytest.approx(project().shuffle_elements / 1e9)


@pytest.mark.parametrize(
    ("name", "changes"), [("c4", {}), ("tfds-en", {}), ("c4", {"near_duplicates": True}), (EXAMPLE, {})]
)
def test_the_staged_objects_are_those_that_a_build_leaves(sample, tmp_path, name, changes):
    recipe = load_recipe(name, **changes)
    manifest = build_corpus(
        sample, tmp_path / "out", recipe, work=tmp_path / "work", keep_work=True, workers=1
    )
    staging = tmp_path / "work" / STAGING
    staged = [*staging.glob("passes/*"), *staging.glob("outputs/*/builds/*/*")]
    assert count_staged_objects(len(manifest.inputs), recipe) == len(staged)


@pytest.mark.parametrize("changes", [{}, {"near_duplicates": True}], ids=["c4", "one more pass"])
def test_the_requests_are_those_that_s3_gets(s3_server, bucket, changes):
    # With so large a share, every shard has held-out documents, as it does in a real crawl.
    recipe = load_recipe("c4", validation_one_in=2, **changes)

    def requests_of_a_build(files):
        bucket.put({f"{files}/{i}.gz": b"".join(members(random_records(i, 20))) for i in range(files)})
        job = Job.of(f"{bucket.url}/out{files}", recipe, keep_work=True)
        s3_server.requests.clear()
        build_in_process(job, job.find_sources(Inputs.of(f"{bucket.url}/{files}")))
        manifest_written = s3_server.requests.index(("PUT", f"/{bucket.name}/out{files}/manifest.json"))
        return collections.Counter(method for method, _ in s3_server.requests[:manifest_written])

    # The difference leaves out the requests that a build makes only once.
    measured = requests_of_a_build(files=3) - requests_of_a_build(files=1)
    planned = count_requests(2, recipe)
    assert planned.writes == measured["PUT"] + measured["POST"]
    assert planned.reads == measured["GET"] + measured["HEAD"]


def test_deletes_take_time_that_more_workers_do_not_save():
    slow = project(deletes_a_second=100)
    fast = project(deletes_a_second=200)
    assert slow.cleanup_hours == pytest.approx(slow.staged_objects / 100 / 3600)
    assert slow.wall_hours - fast.wall_hours == pytest.approx(slow.cleanup_hours / 2)
    assert slow.dollars["compute"] > fast.dollars["compute"]
    assert project(workers=10).cleanup_hours == project(workers=100).cleanup_hours
    assert project(thousand_deletes=1).dollars["deletes"] == pytest.approx(slow.staged_objects / 1000)


def test_soft_deleted_staging_is_billed_for_a_week():
    a_week = 3_750 * 0.020 * 7 * 24 / 730
    assert project().dollars["soft_deleted_staging"] == pytest.approx(a_week)
    assert project().dollars["total"] - project(soft_delete_days=0).dollars["total"] == pytest.approx(a_week)


def test_the_output_says_what_is_counted_and_what_is_left_out(sample, run):
    command = ["plan", sample, "--runner", "dataflow"]
    counted, _, left_out = run(*command)[1].partition("Left out:")
    for words in ("projection", "elements", "clean-up", "deletes", "soft deleted staging"):
        assert words in counted
    assert "Autoscaling" in left_out
    figures = json.loads(run(*command, "--json")[1])
    assert figures["left_out"] == [line.strip() for line in left_out.strip().splitlines()]


def test_a_rate_of_no_deletes_is_refused(sample, tmp_path, run):
    (tmp_path / "prices.toml").write_text("deletes_a_second = 0")
    status, _, err = run("plan", sample, "--runner", "dataflow", "--prices", tmp_path / "prices.toml")
    assert status == 2
    assert "deletes_a_second must be a number" in err


def test_the_manual_gives_the_projection_that_the_code_makes():
    manual = GUIDE.read_text()
    whole = project()
    assert (
        f"${whole.dollars['total']:.0f}, or ${whole.dollars['total_with_flexrs']:.0f} with FlexRS" in manual
    )
    assert f"{whole.wall_hours * 60:.0f} minutes on 400 cores" in manual
    assert f"{whole.shuffle_elements / 1e9:.1f} billion" in manual
    assert f"{round(whole.staged_objects, -3):,}" in manual
