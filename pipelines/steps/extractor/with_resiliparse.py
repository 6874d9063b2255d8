"""Finds the main text of an HTML page with Resiliparse, unless the page's shape would make that slow.

Its parser repairs markup as a browser does, and a few hundred kilobytes of unclosed tags can then fill any
memory. No count of the source foretells every such case, so it runs in a child process that has limits.
"""

import contextlib
import importlib.util
import pickle
import signal
import subprocess
import sys
import threading
import weakref
from pathlib import Path

from ...errors import BuildError
from .complexity import MAX_ATTRIBUTES, MAX_DEPTH, MAX_ELEMENTS, MAX_PAGE_ATTRIBUTES
from .no_text import NoText
from .tags import count_tags

if not importlib.util.find_spec("resiliparse"):
    raise ImportError(name="resiliparse")

# The parser searches all the open elements for each end tag, also for one that closes nothing.
MAX_TAGS = 2 * MAX_ELEMENTS
# Only a page that was made for the purpose stays within the counts and comes near one of these.
MAX_MEMORY_BYTES = 2**30
MAX_CPU_SECONDS = 60
# The first ends a process that is out of time. Native code ends by the others when it is out of memory.
_SIGNALS_OF_A_PAGE = (signal.SIGPROF, signal.SIGABRT, signal.SIGSEGV)
_SCRIPT = Path(__file__).with_name("resiliparse_child.py")


def main_text(html: str) -> str | NoText:
    """Return the page's main text, which may be empty, or the reason that it cannot be extracted."""
    source = html.encode(errors="replace")
    counts = count_tags(source)
    if (
        counts.start_tags > MAX_ELEMENTS
        or counts.start_tags + counts.end_tags > MAX_TAGS
        or counts.attributes > MAX_PAGE_ATTRIBUTES
        or counts.most_attributes > MAX_ATTRIBUTES
    ):
        return NoText.HTML_TOO_COMPLEX
    # A child is kept only after a success, since an interrupted one would be out of step.
    child = _of_this_thread.child or _Child()
    _of_this_thread.child = None
    text = child.extract(source)
    if text is None:
        return NoText.HTML_TOO_COMPLEX
    _of_this_thread.child = child
    return text


class _Child:
    """A process that extracts one page after another. It ends with this object, or with this process."""

    def __init__(self) -> None:
        limits = map(str, (MAX_ELEMENTS, MAX_DEPTH, MAX_MEMORY_BYTES, MAX_CPU_SECONDS))
        command = [sys.executable, "-P", str(_SCRIPT), *limits]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        weakref.finalize(self, _end, self.process)

    def extract(self, source: bytes) -> str | None:
        """Return the main text, or None if the page is over a limit."""
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump(source, self.process.stdin)
            self.process.stdin.flush()
            text: str | None = pickle.load(self.process.stdout)
        except BrokenPipeError, EOFError, pickle.UnpicklingError:
            status = self.process.wait()
            if -status in _SIGNALS_OF_A_PAGE:
                return None
            raise BuildError(
                f"The process that runs Resiliparse ended with status {status}. If something killed it, run "
                f"the same command to resume. Otherwise check that {sys.executable} can import resiliparse."
            ) from None
        return text


def _end(process: subprocess.Popen[bytes]) -> None:
    # Leaving the block closes the pipes and waits for the process.
    with contextlib.suppress(BrokenPipeError), process:
        process.kill()


class _OfThisThread(threading.local):
    child: _Child | None = None


# Beam may run a step in several threads of one process.
_of_this_thread = _OfThisThread()
