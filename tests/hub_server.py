"""The part of the Hugging Face Hub's API that reading a data set or a model uses, on loopback."""

import dataclasses
import hashlib
import http.server
import json
import re
import urllib.parse

from servers import _Serving

TOKEN = "hf_test-token-that-must-not-leak"
_PAGE_SIZE = 3
_API = re.compile(
    r"/api/datasets/(?P<name>[^/]+/[^/]+)(/(?P<action>[^/]+)(/(?P<revision>[^/]+)(/(?P<path>.*))?)?)?"
)
_DOWNLOAD = re.compile(
    r"(/datasets)?/(?P<name>[^/]+/[^/]+)/(?P<action>resolve)/(?P<revision>[^/]+)/(?P<path>.*)"
)


@dataclasses.dataclass
class Commit:
    sha: str
    files: dict[str, bytes]
    card: dict
    # "open", "gated" or "private"
    access: str


class HubServer(_Serving):
    """Like the Hub, it sends each download on to another host, which here is a `WebServer`."""

    def __init__(self, downloads):
        self.downloads = downloads
        # The commits of each data set, by hash and by branch.
        self.data_sets = {}
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.owner = self

    def push(self, name, files, configs=None, branch="main", access="open"):
        """Add a commit that holds just these files, and return its hash."""
        sha = hashlib.sha1(repr((name, files, configs)).encode()).hexdigest()
        commit = Commit(sha, files, {"configs": configs} if configs else {}, access)
        self.data_sets.setdefault(name, {}).update({sha: commit, branch: commit})
        self.downloads.files |= {_blob_id(content): content for content in files.values()}
        return sha


def _blob_id(content):
    return hashlib.sha1(content).hexdigest()


def _entry(path, content):
    return {"type": "file", "path": path, "size": len(content), "oid": _blob_id(content)}


class _Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.address = urllib.parse.urlsplit(self.path)
        self.body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        route = _API.fullmatch(self.address.path) or _DOWNLOAD.fullmatch(self.address.path)
        parts = {key: urllib.parse.unquote(value) for key, value in route.groupdict("").items()}
        commits = self.server.owner.data_sets.get(parts["name"], {})
        commit = commits.get(parts["revision"] or "main")
        is_logged_in = self.headers["Authorization"] == f"Bearer {TOKEN}"
        access = "open" if is_logged_in or not commits else commits["main"].access
        if not commits or access == "private":
            self._send(401, headers={"X-Error-Code": "RepoNotFound"})
        elif not commit:
            self._send(404, headers={"X-Error-Code": "RevisionNotFound"})
        elif access == "gated" and parts["action"] in ("auth-check", "resolve"):
            self._send(401, headers={"X-Error-Code": "GatedRepo"})
        else:
            self._answer(parts["name"], commit, parts["action"], parts["path"])

    do_POST = do_HEAD = do_GET

    def _answer(self, name, commit, action, path):
        if action == "resolve" and path not in commit.files:
            self._send(404, headers={"X-Error-Code": "EntryNotFound"})
        elif action == "resolve":
            content = commit.files[path]
            facts = {
                "X-Repo-Commit": commit.sha,
                "X-Linked-Etag": _blob_id(content),
                "X-Linked-Size": len(content),
            }
            blob = f"{self.server.owner.downloads.url}/{_blob_id(content)}"
            self._send(302, headers={"Location": blob, **facts})
        elif action == "tree":
            self._send_tree(commit, path)
        elif action == "paths-info":
            asked = urllib.parse.parse_qs(self.body)["paths"]
            self._send(200, [_entry(path, commit.files[path]) for path in asked if path in commit.files])
        else:
            gated = "auto" if commit.access == "gated" else False
            self._send(200, {"id": name, "sha": commit.sha, "gated": gated, "cardData": commit.card})

    def _send_tree(self, commit, folder):
        prefix = f"{folder}/" if folder else ""
        files = [_entry(path, content) for path, content in commit.files.items() if path.startswith(prefix)]
        if not files:
            self._send(404, headers={"X-Error-Code": "EntryNotFound"})
            return
        folders = {file["path"].rpartition("/")[0] for file in files} - {folder}
        entries = [{"type": "directory", "path": path, "oid": "0"} for path in sorted(folders)] + files
        start = int(urllib.parse.parse_qs(self.address.query).get("cursor", [0])[0])
        end = start + _PAGE_SIZE
        link = f'<{self.server.owner.url}{self.address.path}?cursor={end}>; rel="next"'
        self._send(200, entries[start:end], {"Link": link} if end < len(entries) else {})

    def _send(self, status, value=None, headers=None):
        body = json.dumps({"error": "No."} if status >= 400 else value).encode()
        self.send_response(status)
        for name, text in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, text)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
