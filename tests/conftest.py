import os
import socket
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.update(NO_GCE_CHECK="true", AWS_EC2_METADATA_DISABLED="true", HF_DATASETS_OFFLINE="1")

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


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    connect = socket.socket.connect

    def guarded(self, address):
        assert self.family == socket.AF_UNIX or address[0] in ("127.0.0.1", "::1", "localhost"), address
        return connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", guarded)


@pytest.fixture(scope="session")
def data():
    """The folder of real public data."""
    if not os.environ.get("C4FORGE_TEST_DATA"):
        pytest.skip("C4FORGE_TEST_DATA does not name the folder of real data")
    return Path(os.environ["C4FORGE_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    from c4forge.pipelines.sample import write_sample

    folder = tmp_path_factory.mktemp("sample")
    write_sample(folder)
    return folder


@pytest.fixture
def run(capsys):
    """Runs the command in this process: its status, output and errors."""
    from c4forge.pipelines.cli import main

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
