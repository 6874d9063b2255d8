"""The process in which Resiliparse runs. It reads pickled pages, and answers each with its text or None.

It is run as a script and imports nothing of c4forge, so that it starts at once.
"""

import contextlib
import pickle
import resource
import signal
import sys

from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.html import HTMLTree
from resiliparse.parse.html.exception import HTMLParserException


def main_text(source: bytes, max_elements: int, max_depth: int) -> str | None:
    """Return None if the page's tree is over a limit. Repairs can make it larger than the source says."""
    try:
        tree = HTMLTree.parse(source.decode())
    except HTMLParserException:
        # No markup is invalid to this parser, so it has run out of memory.
        return None
    document = tree.document
    assert document is not None
    if len(document.get_elements_by_tag_name("*")) > max_elements:
        return None
    too_deep = " > ".join("*" * (max_depth + 1))
    if document.query_selector(too_deep) is not None:
        return None
    return extract_plain_text(tree, main_content=True, alt_texts=False)


def serve(max_elements: int, max_depth: int, max_memory_bytes: int, max_cpu_seconds: int) -> None:
    # Ctrl-C is for the parent, whose end closes the pipe.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # The limit may be lower already, and macOS takes none.
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_AS, (max_memory_bytes, max_memory_bytes))
    while True:
        try:
            source = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        # The timer's signal has no handler, so it ends the process even within native code.
        signal.setitimer(signal.ITIMER_PROF, max_cpu_seconds)
        try:
            text = main_text(source, max_elements, max_depth)
        except MemoryError:
            text = None
        pickle.dump(text, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    serve(*map(int, sys.argv[1:]))
