"""Waiting for a Dataflow job, with a stand-in for the service."""

from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.dataflow.dataflow_runner import DataflowPipelineResult
from google.api_core.exceptions import TooManyRequests
from google.cloud.dataflow_v1beta3 import Job, JobMessage

from c4forge.pipelines import BuildError, Manifest, UsageError
from c4forge.pipelines.runners.dataflow import job as job_module
from c4forge.pipelines.runners.dataflow.job import PATIENCE_SECONDS, POLL_SECONDS, DataflowJob
from c4forge.pipelines.storage import folder_at

FINISHED_CORPUS = folder_at(Path(__file__).parents[1] / "released/corpus")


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
        """Give one message a page."""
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
    """Make a running job, with Beam's own result, that asks a fake service for its state."""

    def job_on(service, tell=lambda _: None):
        monkeypatch.setattr(job_module, "time", service)
        runner = SimpleNamespace(dataflow_client=service)
        result = DataflowPipelineResult(Job(id="1"), runner, PipelineOptions([]))
        return DataflowJob(result, service, FINISHED_CORPUS, graph_bytes=0, url="CONSOLE", tell=tell)

    return job_on


@pytest.mark.parametrize("error", [ConnectionResetError("reset"), TooManyRequests("quota")], ids=repr)
def test_waiting_outlasts_dropped_polls(job_on, error):
    # Each outage is shorter than the limit, and the two together are longer.
    outage = [error] * (PATIENCE_SECONDS // POLL_SECONDS - 1)
    service = FakeService(["QUEUED", *outage, "RUNNING", *outage, "DONE"])
    news = []
    assert job_on(service, news.append).wait() == Manifest.read(FINISHED_CORPUS)
    assert len(news) == 2


def test_giving_up_says_that_the_job_may_still_run(job_on):
    service = FakeService(["RUNNING", ConnectionResetError("reset")])
    with pytest.raises(BuildError, match=r"reset.*may still be running.*CONSOLE") as caught:
        job_on(service).wait()
    assert "fail" not in str(caught.value)
    assert service.seconds >= PATIENCE_SECONDS


TAGGED = f"Traceback:\n  File x\nUsageError: {UsageError('No access.').tagged()} [while running 'Run']\n"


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
