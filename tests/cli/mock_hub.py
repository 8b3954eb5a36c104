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
    method: str = "GET"
    body: bytes = b""


def refusal_of(code, reason):
    return Reply(code, headers={"X-Error-Code": reason})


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
        self.gate = None  # if set, their files need this token, and their listings do not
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
            return refusal_of(401, "RepoNotFound")
        kind, name, *query, revision, path = map(unquote, match.groups(default="models"))
        if (kind, name, revision) not in self._revisions:
            exists = any(key[:2] == (kind, name) for key in self._revisions)
            return refusal_of(404, "RevisionNotFound" if exists else "RepoNotFound")
        commit, files = self._revisions[kind, name, revision]
        is_shut_out = self.gate and request.headers.get("Authorization") != f"Bearer {self.gate}"
        if query == ["revision"]:
            return Reply(body=json.dumps(self._info(name) | {"sha": commit}).encode())
        if query == ["tree"]:
            return self._tree(files, path, url, masked=is_shut_out)
        if is_shut_out:
            return refusal_of(403 if "Authorization" in request.headers else 401, "GatedRepo")
        if path not in files:
            return Reply(404, headers={"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        entry = _file_entry(path, files[path])
        about = {"X-Repo-Commit": commit, "X-Linked-Size": entry["size"]}
        about["X-Linked-Etag"] = entry.get("lfs", entry)["oid"]
        # The Python client's HEAD would follow a redirect, since the host's name stays the same.
        if self.cdn and path.endswith(LARGE_KINDS) and request.method == "GET":
            stored = self.cdn.serve(f"/{commit}/{path}", files[path])
            return Reply(302, headers=about | {"Location": stored + "?Signature=cdn-secret"})
        reply = self._content(files[path], request)
        return Reply(reply.status, reply.body, about | (reply.headers or {}))

    def _info(self, name):
        return {"id": name}

    def _tree(self, files, folder, url, masked):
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
                if masked and "lfs" in entries[path]:
                    entries[path]["lfs"]["oid"] = "*" * 64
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
        entry["lfs"]["pointerSize"] = 130
    return entry


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server.hub
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.title(): value for name, value in self.headers.items()}
        reply = hub._reply(Request(self.path, headers, self.command, body))
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(reply.body), **(reply.headers or {})}.items():
            self.send_header(name, str(value))
        try:
            self.end_headers()
            self.wfile.write(reply.body[: 0 if self.command == "HEAD" else reply.cut_at])
        except OSError:  # The client has seen enough.
            return
        if reply.stalls:
            hub._closing.wait()

    do_HEAD = do_POST = do_PUT = do_DELETE = do_GET  # noqa: N815

    def log_message(self, *arguments):
        pass
