"""Runs gcp-storage-emulator on a free port of loopback, and prints its URL.

It needs a process of its own, since Arrow's client holds the GIL during some requests.
"""

import functools
import http.server
import sys
import threading

from gcp_storage_emulator.server import RequestHandler
from gcp_storage_emulator.storage import Storage


class Server(http.server.HTTPServer):
    # It answers one request at a time, and a build sends many at once.
    request_queue_size = 128


if __name__ == "__main__":
    server = Server(("127.0.0.1", 0), functools.partial(RequestHandler, Storage(use_memory_fs=True)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    # The test holds this pipe open, so the emulator ends when the test does.
    sys.stdin.read()
