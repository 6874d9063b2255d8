"""How the graph's functions are called. By default that happens in the Beam worker's own process."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import apache_beam as beam

from .. import package
from ..build.job import Job
from ..build.packets import Packet, decode, encode
from ..errors import BuildError, UsageError, as_build_errors
from ..progress import Stage


@dataclasses.dataclass(frozen=True)
class Work:
    """A function of `build`, which takes the job and the packets of one group."""

    stage: Stage
    function: Callable[[Job, Any], Sequence[Packet]]


class Executor:
    """Runs a job's work on the Beam runner's workers. The local runner's subclass uses a process pool."""

    def __init__(self, job: Job) -> None:
        self.job = job

    def packer(self) -> beam.DoFn:
        """Return a DoFn that turns a packet into its group and the bytes that the shuffle carries."""
        return _Pack()

    def runner(self, work: Work) -> beam.DoFn:
        """Return a DoFn that unpacks a group, does the work, and yields the packets that come of it."""
        return RunWork(self.job, work)


class _Pack(beam.DoFn):
    def process(self, packet: Any) -> Iterable[tuple[int, bytes]]:
        yield packet.group, encode(packet)


class RunWork(beam.DoFn):
    def __init__(self, job: Job, work: Work) -> None:
        self.job = job
        self.work = work
        self.version = _installed_version()

    def process(self, group: tuple[int, Iterable[bytes]]) -> Iterable[Any]:
        _, packed = group
        try:
            if self.version != _installed_version():
                raise UsageError(
                    f"The job needs c4forge {self.version}, and a worker has {_installed_version()}. "
                    "Install the same version on the workers."
                )
            with as_build_errors("a worker's folders"):
                sent = self.work.function(self.job, list(map(decode, packed)))
        except BuildError as error:
            raise error.tagged() from error
        # This is for a runner's own view of the progress. No count in the manifest comes from a metric.
        beam.metrics.Metrics.counter("c4forge", f"{self.work.stage}_done").inc()
        return sent


def _installed_version() -> str:
    return f"{package.version()}+{package.code_digest()}"
