"""A server on the loopback address with plain files, and the hub's API as it is documented."""

import hashlib
import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

API = re.compile(r"/api/(datasets|models)/([^/]+/[^/]+)/(revision|tree)/([^/]+)/?(.*)")
RESOLVE = re.compile(r"/(?:(datasets)/)?([^/]+/[^/]+)/resolve/([^/]+)/(.+)")
# The hub keeps files of other kinds in Git itself, and serves them without a redirect.
LARGE_KINDS = (".jsonl", ".parquet", ".safetensors", ".gz")


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict | None = None
    cut_at: int | None = None  # Sends only this much of the body,
    stalls: bool = False  # and then says nothing rather than hang up.


@dataclass
class Request:
    target: str  # the path and the query
    headers: dict


def status(code, headers=None):
    return lambda reply: Reply(code, headers=headers)


def cut(length, stalls=False):
    return lambda reply: Reply(reply.status, reply.body, reply.headers, length, stalls)


def corrupt(reply):
    return Reply(reply.status, b"?" + reply.body[1:], reply.headers)


def as_is(reply):
    return reply


class MockHub:
    """Serves until the end of a `with` block.

    `cdn` is another MockHub, to which downloads of large files are redirected.
    """

    def __init__(self, cdn=None, tls=None):
        self.cdn = cdn
        self.files = {}  # plain files by path
        self.requests = []
        self.token = None  # if set, repositories need it
        self.page_size = 2
        self.serves_ranges = True
        self._revisions = {}
        self._faults = {}
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.hub = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def serve(self, path, content):
        """Adds a plain file and returns its URL."""
        self.files[path] = content
        return self.url + path

    def push(self, kind, name, files, branch="main"):
        """Makes `files` the content of a branch of a repository, and returns the commit."""
        commit = hashlib.sha1(repr(sorted(files.items())).encode()).hexdigest()
        for revision in (branch, commit):
            self._revisions[kind, name, revision] = (commit, files)
        return commit

    def fail(self, part, *faults):
        """Changes the next replies to requests that have `part` in them, each by one fault."""
        self._faults[part] = list(faults)

    def asked(self, part):
        return [request for request in self.requests if part in request.target]

    def _reply(self, request):
        self.requests.append(request)
        reply = self._route(request)
        for part, faults in self._faults.items():
            if part in request.target and faults:
                return faults.pop(0)(reply)
        return reply

    def _route(self, request):
        url = urlsplit(request.target)
        if unquote(url.path) in self.files:
            return self._content(self.files[unquote(url.path)], request)
        match = API.fullmatch(url.path) or RESOLVE.fullmatch(url.path)
        if not match:
            return Reply(404)
        if self.token and request.headers.get("Authorization") != f"Bearer {self.token}":
            return Reply(401)
        kind, name, *query, revision, path = map(unquote, match.groups(default="models"))
        if (kind, name, revision) not in self._revisions:
            return Reply(404)
        commit, files = self._revisions[kind, name, revision]
        if query == ["revision"]:
            return Reply(body=json.dumps({"id": name, "sha": commit}).encode())
        if query == ["tree"]:
            return self._tree(files, path, url)
        if path not in files:
            return Reply(404)
        if self.cdn and path.endswith(LARGE_KINDS):
            stored = self.cdn.serve(f"/{commit}/{path}", files[path])
            return Reply(302, headers={"Location": stored + "?Signature=cdn-secret"})
        return self._content(files[path], request)

    def _tree(self, files, folder, url):
        query = parse_qs(url.query)
        recursive = query.get("recursive", [""])[0].lower() == "true"
        prefix = f"{folder}/" if folder else ""
        entries = {}
        for path, content in files.items():
            if not path.startswith(prefix):
                continue
            first, *deeper = path.removeprefix(prefix).split("/")
            if deeper:
                entries[prefix + first] = {"type": "directory", "size": 0, "path": prefix + first}
            if recursive or not deeper:
                entries[path] = _file_entry(path, content)
        if not entries:
            return Reply(404)
        start = int(query.get("cursor", ["0"])[0])
        end = start + self.page_size
        link = f'<{self.url}{url.path}?recursive={recursive}&cursor={end}>; rel="next"'
        page = json.dumps(list(entries.values())[start:end])
        return Reply(body=page.encode(), headers={"Link": link} if end < len(entries) else {})

    def _content(self, content, request):
        headers = {"ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers.get("Range", ""))
        is_current = request.headers.get("If-Range", headers["ETag"]) == headers["ETag"]
        if not (wanted and is_current and self.serves_ranges):
            return Reply(200, content, headers)
        first = int(wanted[1])
        part = content[first : int(wanted[2] or len(content)) + 1]
        if not part:
            return Reply(416)
        headers["Content-Range"] = f"bytes {first}-{first + len(part) - 1}/{len(content)}"
        return Reply(206, part, headers)


def _file_entry(path, content):
    blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    entry = {"type": "file", "oid": blob, "size": len(content), "path": path}
    if path.endswith(LARGE_KINDS):
        entry["lfs"] = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content)}
    return entry


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server.hub
        reply = hub._reply(Request(self.path, dict(self.headers)))
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(reply.body), **(reply.headers or {})}.items():
            self.send_header(name, str(value))
        try:
            self.end_headers()
            self.wfile.write(reply.body[: reply.cut_at])
        except OSError:  # The client has seen enough.
            return
        if reply.stalls:
            hub._closing.wait()

    def log_message(self, *arguments):
        pass
