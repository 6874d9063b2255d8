"""What Dataflow's workers run: the staged package, or the image."""

import json
import os
import pickle
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import apache_beam
import pytest
from crawls import files_in, shard_bytes
from dataflow_dry_run import CONFIG_FOLDER, CRAWL_CONFIG, OFFLINE
from servers import crawl_tree

from c4forge.pipelines import UsageError, build_corpus, load_recipe, package, submit_to_dataflow
from c4forge.pipelines.beam import graph
from c4forge.pipelines.beam.executor import Executor
from c4forge.pipelines.build.job import Job
from c4forge.pipelines.runners.dataflow import locations, submit

# Beam's local runner stands in for the service.
RUN_SUBMITTED_GRAPH = """
import pickle, sys
import apache_beam as beam
from c4forge.pipelines import package
from c4forge.pipelines.beam.graph import build_on_cluster

executor, launch, submitters_version = pickle.load(sys.stdin.buffer)
assert sys.prefix in str(package.ROOT)
assert (package.version(), package.code_digest()) == submitters_version
with beam.Pipeline("FnApiRunner") as pipeline:
    build_on_cluster(pipeline, executor, launch, checks=1)
"""
TEMPLATE_PARAMETERS = {
    "inputs": "CC-MAIN-2019-18 CC-MAIN-2020-05",
    "output": "gs://bucket/c4",
    "recipe": "tfds-en",
    "sdk_container_image": "example/image:1",
    "settings": "min_sentences=4;dedup=none",
    "sample": "0.5",
    "base_url": "gs://mirror",
    "max_files": "9",
    "work": "gs://bucket/work",
}


def test_a_worker_of_another_version_refuses(tmp_path, monkeypatch):
    executor = Executor(Job.of(tmp_path, load_recipe("c4")))
    do_fn = executor.runner(graph.CheckAccess.work)
    monkeypatch.setattr(package, "code_digest", lambda: "other")
    with pytest.raises(UsageError, match="a worker has"):
        do_fn.process((0, []))


def test_the_staged_package_runs_the_submitted_graph_alone(
    staged_environment, sample, gcs, tmp_path, monkeypatch
):
    tree = crawl_tree(sorted(sample.iterdir()))
    gcs.put(tree)
    local_list = tmp_path / "wet.paths.gz"
    local_list.write_bytes(tree["crawl-data/CC-MAIN-2019-18/wet.paths.gz"])

    build_on_cluster = Mock(wraps=graph.build_on_cluster)
    monkeypatch.setattr(graph, "build_on_cluster", build_on_cluster)
    # A dry run stages no list, so have it stage as a real run does.
    monkeypatch.setattr(
        submit, "stage_lists", lambda inputs, job, _: locations.stage_lists(inputs, job, is_dry_run=False)
    )
    submit_to_dataflow(
        local_list, f"{gcs.url}/out", base_url=gcs.url, config=CRAWL_CONFIG, beam_flags=OFFLINE
    )
    _, executor, launch = build_on_cluster.call_args.args

    # The workers must find the files and commit with nothing from the submitter's machine.
    local_list.unlink()
    subprocess.run(
        [staged_environment / "bin/python", "-c", RUN_SUBMITTED_GRAPH],
        input=pickle.dumps((executor, launch, (package.version(), package.code_digest()))),
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": ""},
        check=True,
    )
    build_corpus(sample, tmp_path / "local")
    assert gcs.shard_bytes("out/") == shard_bytes(tmp_path / "local")
    assert set(map(Path, gcs.files("out/"))) == set(files_in(tmp_path / "local"))


class Image:
    """Carries out a Dockerfile's ENV, COPY and RUN lines in a clean environment, without Docker."""

    def __init__(self, dockerfile, folder):
        self.folder = folder
        subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
        self.env = os.environ | {"PATH": f"{folder}/env/bin:{os.environ['PATH']}", "PYTHONPATH": ""}
        text = dockerfile.replace("\\\n", "").replace("/opt/c4forge", str(folder))
        for instruction, arguments in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
            self._carry_out(instruction, arguments)

    def _carry_out(self, instruction, arguments):
        if instruction == "ENV":
            self.env |= dict(pair.split("=", 1) for pair in shlex.split(arguments))
        elif instruction == "COPY" and arguments.startswith(". "):
            ignored = shutil.ignore_patterns(".*", "*.egg-info", "__pycache__")
            shutil.copytree(CONFIG_FOLDER.parent, arguments.removeprefix(". "), ignore=ignored)
        elif instruction == "RUN":
            subprocess.run(arguments, shell=True, check=True, env=self.env, cwd=self.folder)

    def python(self, *arguments):
        command = [self.folder / "env/bin/python", *arguments]
        return subprocess.check_output(command, env=self.env, cwd=self.folder, text=True)

    def compiled_kernels(self):
        return {path: path.stat().st_mtime_ns for path in Path(self.env["C4FORGE_CACHE"]).rglob("*.kernel")}


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return Image((CONFIG_FOLDER / "Dockerfile").read_text(), tmp_path_factory.mktemp("image"))


def test_the_image_has_the_installed_version_of_beam():
    assert f"_sdk:{apache_beam.__version__} " in (CONFIG_FOLDER / "Dockerfile").read_text()


def test_the_image_builds_a_corpus_without_compiling(image):
    kernels = image.compiled_kernels()
    assert kernels
    image.python("-m", "c4forge.pipelines", "sample", "crawl")
    assert "Pages out" in image.python("-m", "c4forge.pipelines", "build", "crawl", "-o", "out")
    assert image.compiled_kernels() == kernels


def test_the_image_launches_a_template_with_every_parameter(image):
    flags = []
    for parameter in json.loads((CONFIG_FOLDER / "metadata.json").read_text())["parameters"]:
        value = TEMPLATE_PARAMETERS[parameter["name"]]
        assert all(re.match(regex, value) for regex in parameter.get("regexes", []))
        flags.append(f"--{parameter['name']}={value}")
    from_service = ["--runner=DataflowRunner", "--template_location=gs://bucket/job", "--job_name=c4"]
    launcher = image.env["FLEX_TEMPLATE_PYTHON_PY_FILE"]
    assert "The graph is valid" in image.python(launcher, *flags, *from_service, *OFFLINE)
