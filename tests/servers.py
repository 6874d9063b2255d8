"""Servers on loopback: a web server that misbehaves on request, S3 and GCS."""

import collections
import contextlib
import gzip
import hashlib
import http.server
import logging
import os
import socket
import struct
import subprocess
import sys
import threading
import time
import urllib.parse
import uuid
from pathlib import Path

import boto3
import urllib3
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

Request = collections.namedtuple("Request", "method path range agent time")


def crawl_tree(paths, crawl_id="CC-MAIN-2019-18"):
    """The files as Common Crawl lays them out, by path, with their list."""
    tree = {
        f"crawl-data/{crawl_id}/segments/{i % 2}/wet/{p.name}": p.read_bytes() for i, p in enumerate(paths)
    }
    listing = gzip.compress("".join(f"{path}\n" for path in sorted(tree)).encode(), mtime=0)
    return tree | {f"crawl-data/{crawl_id}/wet.paths.gz": listing}


class _Serving:
    def __enter__(self):
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()


class WebServer(_Serving):
    """`faults[path]` lists what the next GETs of a path meet: a status, or words that `_Handler` knows."""

    def __init__(self):
        self.files, self.faults, self.requests = {}, collections.defaultdict(list), []
        self.open = self.most_open = 0
        self.lock, self.delay = threading.Lock(), 0
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.owner = self

    def gets(self, path):
        return [request for request in self.requests if (request.method, request.path) == ("GET", path)]


class _Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        web, path = self.server.owner, self.path[1:]
        with web.lock:
            agent, wanted = self.headers["User-Agent"], self.headers["Range"]
            web.requests.append(Request(self.command, path, wanted, agent, time.monotonic()))
            fault = web.faults[path].pop(0) if self.command == "GET" and web.faults[path] else ""
            web.open += 1
            web.most_open = max(web.most_open, web.open)
        time.sleep(web.delay * (self.command == "GET"))
        with web.lock:
            web.open -= 1
        with contextlib.suppress(ConnectionError):
            self._answer(web.files.get(path), fault)

    do_HEAD = do_GET

    def _answer(self, body, fault):
        if fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return self.connection.close()
        if isinstance(fault, int) or body is None:
            return self._start(fault or 404, {"Retry-After": 7} if fault == 429 else {})
        if "changed" in fault:
            body = body[::-1]
        headers = {"ETag": hashlib.md5(body).hexdigest()}
        start = int(self.headers["Range"][6:-1]) if self.headers["Range"] and "no ranges" not in fault else 0
        if start >= len(body) > 0:
            return self._start(416, {})
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(body) - 1}/{len(body)}"
        if "no length" not in fault:
            headers["Content-Length"] = len(body) - start
        self._start(206 if start else 200, headers)
        if self.command == "GET":
            self.wfile.write(
                body[start : (start + len(body)) // 2] if "cut" in fault or "hang" in fault else body[start:]
            )
            if "hang" in fault:
                self.rfile.read(1)
        return None

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


class S3Server(_Serving):
    def __init__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        application, self.requests, self.forbidden = (
            DomainDispatcherApplication(create_backend_app),
            [],
            set(),
        )

        def watched(environment, respond):
            method, path = environment["REQUEST_METHOD"], environment["PATH_INFO"]
            self.requests.append((method, path))
            if method in ("PUT", "POST") and path.split("/")[1] in self.forbidden:
                environment["wsgi.input"].read(int(environment.get("CONTENT_LENGTH") or 0))
                respond("403 Forbidden", [("Content-Type", "application/xml")])
                return [b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"]
            return application(environment, respond)

        self.server = make_server("127.0.0.1", 0, watched, threaded=True)

    def new_bucket(self):
        return Bucket(boto3.client("s3", endpoint_url=self.url), f"test-{uuid.uuid4().hex}")


class Bucket:
    def __init__(self, client, name):
        self.client, self.name, self.url = client, name, f"s3://{name}"
        client.create_bucket(Bucket=name)

    def put(self, files):
        for key, content in files.items():
            self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def files(self, prefix=""):
        keys = [
            item["Key"]
            for item in self.client.list_objects_v2(Bucket=self.name, Prefix=prefix).get("Contents", [])
        ]
        read = {
            key: self.client.get_object(Bucket=self.name, Key=key)["Body"].read()
            for key in keys
            if key[-1] != "/"
        }
        return {key.removeprefix(prefix): content for key, content in read.items()}

    def shard_bytes(self, prefix):
        return {Path(key): content for key, content in self.files(prefix).items() if key.endswith(".parquet")}


class GcsServer:
    def __enter__(self):
        command = [sys.executable, Path(__file__).with_name("gcs_emulator.py")]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.url = self.process.stdout.readline().strip()
        return self

    def __exit__(self, *_):
        self.process.communicate()

    def new_bucket(self):
        return GcsBucket(self.url, f"test-{uuid.uuid4().hex}")


class GcsBucket(Bucket):
    """Speaks the JSON API itself, so it shares no client with the product and makes no folder markers."""

    def __init__(self, server, name):
        self.server, self.name, self.url = server, name, f"gs://{name}"
        self._ask("POST", "/storage/v1/b", json={"name": name})

    def _ask(self, method, path, **options):
        response = urllib3.request(method, f"{self.server}{path}", **options)
        assert response.status == 200, response.data
        return response

    def put(self, files):
        for key, content in files.items():
            query = urllib.parse.urlencode({"uploadType": "media", "name": key})
            path = f"/upload/storage/v1/b/{self.name}/o?{query}"
            self._ask("POST", path, body=content, headers={"Content-Type": "application/octet-stream"})

    def files(self, prefix=""):
        objects = f"/storage/v1/b/{self.name}/o"
        keys = [item["name"] for item in self._ask("GET", objects).json().get("items", [])]
        return {
            key.removeprefix(prefix): self._ask(
                "GET", f"{objects}/{urllib.parse.quote(key, '')}?alt=media"
            ).data
            for key in keys
            if key.startswith(prefix) and key[-1] != "/"
        }


def on_two_ranks(arguments):
    """Runs `c4forge-t5` under torchrun, on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"]
    torchrun += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", "-m", "c4forge.model"]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    subprocess.run([*torchrun, *arguments], check=True, env=env)
