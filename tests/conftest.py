import logging
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.update(NO_GCE_CHECK="true", AWS_EC2_METADATA_DISABLED="true", HF_DATASETS_OFFLINE="1")
# Tests run side by side, and PyTorch's threads would spin while they wait for one another.
os.environ["OMP_NUM_THREADS"] = "1"
# The environments that tests install use few of their modules, and compiling all takes half the time.
os.environ["PIP_COMPILE"] = "false"
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# This port is ours and does not listen, so a client that no fixture has set up is refused at once.
_RESERVED_PORT = socket.socket()
_RESERVED_PORT.bind(("127.0.0.1", 0))
_NO_SERVICE = f"http://127.0.0.1:{_RESERVED_PORT.getsockname()[1]}"
# No cloud client may look for real credentials, or reach a real service. The fixtures name their own.
os.environ.update(
    AWS_ACCESS_KEY_ID="test-key-id",
    AWS_SECRET_ACCESS_KEY="test-secret-that-must-not-leak",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_REGION="us-east-1",
    AWS_ENDPOINT_URL=_NO_SERVICE,
    STORAGE_EMULATOR_HOST=_NO_SERVICE,
    CLOUDSDK_CONFIG=os.devnull,
    GOOGLE_APPLICATION_CREDENTIALS=os.devnull,
    no_proxy=",".join(filter(None, ["127.0.0.1,localhost", os.environ.get("no_proxy")])),
)
os.environ.pop("AWS_ENDPOINT_URL_S3", None)
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=300,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("long", settings.get_profile("seeded"), derandomize=False, max_examples=20_000)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest files come first, so that both processes end together."""
    longest = ("package", "dataflow", "family", "spark", "exact", "text_to_text", "pretraining", "safety")
    place = {f"test_{name}": number for number, name in enumerate(longest)}
    items.sort(key=lambda item: place.get(item.path.stem, len(place)))


@pytest.fixture(autouse=True)
def only_loopback(request, monkeypatch):
    if request.node.get_closest_marker("model_hub"):
        return
    connect = socket.socket.connect

    def guarded(self, address):
        assert self.family == socket.AF_UNIX or address[0] in ("127.0.0.1", "::1", "localhost"), address
        return connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", guarded)


@pytest.fixture(scope="session", autouse=True)
def warm_workers():
    from warm_workers import WarmWorkers

    from c4forge.pipelines.runners.local import pool

    with WarmWorkers(pool.start_worker) as workers, pytest.MonkeyPatch.context() as patch:
        patch.setattr(pool, "start_worker", workers.start_worker)
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real public data."""
    if not os.environ.get("C4FORGE_TEST_DATA"):
        pytest.skip("C4FORGE_TEST_DATA does not name the folder of real data")
    return Path(os.environ["C4FORGE_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    from c4forge.pipelines.inputs.sample import write_sample

    folder = tmp_path_factory.mktemp("sample")
    write_sample(folder)
    return folder


@pytest.fixture
def run(capsys):
    """Give a function that runs the command in this process, and returns its status, output and errors."""
    from c4forge.pipelines.cli import main

    def run(*arguments):
        # Python's last resort prints the notices, except that pytest has set up logging.
        logging.getLogger("c4forge").handlers[:] = [logging.lastResort]
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def s3_server():
    from servers import S3Server

    with S3Server() as server:
        os.environ["AWS_ENDPOINT_URL"] = server.url
        yield server


@pytest.fixture
def bucket(s3_server):
    return s3_server.new_bucket()


@pytest.fixture(scope="session")
def gcs_server():
    from servers import GcsServer

    with GcsServer() as server:
        os.environ["STORAGE_EMULATOR_HOST"] = server.url
        yield server


@pytest.fixture
def gcs(gcs_server):
    return gcs_server.new_bucket()


@pytest.fixture(params=["bucket", "gcs"], ids=["s3", "gcs"])
def store(request):
    """An empty bucket in each kind of object store."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def web():
    from servers import WebServer

    with WebServer() as server:
        yield server


@pytest.fixture
def hub(web, tmp_path, monkeypatch):
    """A Hub of the test's own, for this process and those that it starts. Nobody is logged in."""
    from hub_server import HubServer
    from huggingface_hub import constants

    with HubServer(web) as server:
        home = tmp_path / "hf-home"
        for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING_FACE_"))]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HOME", str(home))
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        # The library has read the environment already.
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(home / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
        monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", constants.DEFAULT_DOWNLOAD_TIMEOUT)
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(home / "token"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        yield server


@pytest.fixture(scope="session")
def staged_environment(tmp_path_factory):
    """A clean environment with the wheel that Dataflow's workers would get."""
    from c4forge.pipelines.runners.wheel import write_own_wheel

    folder = tmp_path_factory.mktemp("staged")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "env"], check=True)
    install = ["uv", "pip", "install", "--quiet", "--python", folder / "env", write_own_wheel(folder)]
    subprocess.run([sys.executable, "-m", *install], check=True)
    return folder / "env"


@pytest.fixture(scope="session")
def yardsticks():
    """The folder of reference scripts, and the Python that runs them."""
    if not os.environ.get("C4FORGE_YARDSTICKS"):
        pytest.skip("C4FORGE_YARDSTICKS does not name the folder of reference scripts")
    folder = Path(os.environ["C4FORGE_YARDSTICKS"])
    return folder, subprocess.check_output(["bash", folder / "setup"], text=True).strip()


@pytest.fixture(scope="session")
def grown(yardsticks, tmp_path_factory):
    """A crawl of the typical mix."""
    (scripts, python), folder = yardsticks, tmp_path_factory.mktemp("grown")
    subprocess.run(
        [python, scripts / "grow_crawl.py", folder, "--files", "8", "--mb", "25", "--seed", "12"], check=True
    )
    return folder


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Twenty shards and no validation, with a vocabulary beside it."""
    from crawls import random_records, write_wet

    from c4forge.model.cli import main
    from c4forge.pipelines import build_corpus, load_recipe

    folder = tmp_path_factory.mktemp("training")
    paths = [write_wet(folder / "in" / f"{seed:02d}.gz", random_records(seed, 20)) for seed in range(20)]
    build_corpus(paths, folder / "corpus", load_recipe(validation_one_in=10**9))
    assert main(["vocab", str(folder / "corpus"), "--size", "300", "-o", str(folder / "spiece.model")]) == 0
    return folder / "corpus"


@pytest.fixture
def t5(capsys):
    from c4forge.model.cli import main

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
