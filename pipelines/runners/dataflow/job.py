"""Waits for a submitted job, and finds out why it failed."""

import contextlib
import dataclasses
import time
from collections.abc import Callable
from typing import Any

from ...corpus.manifest import Manifest
from ...errors import BuildError, UsageError, find_tagged
from ...storage import Folder
from ..quiet import quiet_beam

POLL_SECONDS = 10
# Waiting gives up when no poll has been answered for this long.
PATIENCE_SECONDS = 30 * 60
# Dataflow publishes the cause of a failure about 30 seconds after the failure itself.
_POLLS_FOR_A_CAUSE = 6


@dataclasses.dataclass
class DataflowJob:
    """A submitted build. There is no `url` after a dry run, or if a template was written."""

    # Beam's result, and Beam's client of the Dataflow API. A dry run has no client.
    result: Any
    client: Any
    output: Folder
    graph_bytes: int
    url: str | None
    tell: Callable[[str], None] = lambda _: None

    def wait(self) -> Manifest:
        """Wait for the job to end, and return its manifest. The job goes on if this process ends first."""
        if not self.url:
            raise UsageError("No job was started, so there is nothing to wait for.")
        with quiet_beam():
            state = self._wait_for_final_state()
            if state == "FAILED":
                cause = self._find_cause()
                raise type(cause)(f"The Dataflow job failed: {cause} See {self.url}")
        if state != "DONE":
            raise BuildError(
                f"The Dataflow job was {state.lower()}. Submit it again to resume. See {self.url}"
            )
        try:
            return Manifest.read(self.output)
        except OSError as error:
            raise BuildError(
                f"The Dataflow job built {self.output}, "
                f"but this machine cannot read its manifest: {one_line(error)}"
            ) from error

    def _wait_for_final_state(self) -> str:
        # Beam's `wait_until_finish` polls in a thread, which dies of any error that is not retried.
        from apache_beam.runners.runner import PipelineState

        while not PipelineState.is_terminal(state := self._poll()):
            time.sleep(POLL_SECONDS)
        return state

    def _poll(self) -> str:
        """Return the job's state, asking again for as long as `PATIENCE_SECONDS` allows."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        has_warned = False
        while True:
            try:
                return str(self.result.state)
            # The network, gRPC and the login each raise their own errors. None of them is about the job.
            except Exception as error:
                if time.monotonic() >= deadline:
                    raise BuildError(
                        f"Dataflow has given no status for {PATIENCE_SECONDS // 60} minutes "
                        f"({one_line(error)}). The job may still be running. "
                        f"Before you submit it again, check {self.url}"
                    ) from error
                if not has_warned:
                    self.tell(f"Dataflow gave no status ({one_line(error)}). Still waiting.")
                    has_warned = True
            time.sleep(POLL_SECONDS)

    def _find_cause(self) -> BuildError:
        """Return the error that best explains why the job failed."""
        messages: list[str] = []
        for _ in range(_POLLS_FOR_A_CAUSE):
            # The failure is certain by now, and must be reported even if its cause cannot be fetched.
            with contextlib.suppress(Exception):
                messages = self._error_messages()
            if tracebacks := [message for message in messages if "Traceback" in message]:
                last_line = tracebacks[-1].splitlines()[-1]
                return find_tagged(tracebacks[-1]) or BuildError(one_line(last_line))
            time.sleep(POLL_SECONDS)
        return BuildError(one_line(messages[-1]) if messages else "Dataflow gave no cause.")

    def _error_messages(self) -> list[str]:
        """Return the errors in the job's log, oldest first."""
        texts = []
        page_token = None
        while True:
            messages, page_token = self.client.list_messages(
                self.result.job_id(), page_token=page_token, minimum_importance="JOB_MESSAGE_ERROR"
            )
            texts += [message.message_text.strip() for message in messages]
            if not page_token:
                return texts


def one_line(problem: object) -> str:
    """Return the start of an error or a message, on one line."""
    return " ".join(str(problem).split())[:600]
