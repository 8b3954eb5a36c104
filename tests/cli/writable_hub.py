"""A MockHub that takes uploads: repositories, Git LFS, commits and tags."""

import base64
import hashlib
import json
import re
from urllib.parse import unquote, urlsplit

from mock_hub import LARGE_KINDS, MockHub, Reply

WRITE = re.compile(r"/api/models/([^/]+/[^/]+)/(preupload|commit|tag)/(.+)")


def answer(value):
    return Reply(body=json.dumps(value).encode())


class Storage(MockHub):
    """Where the signed URLs of uploads lead."""

    def _route(self, request):
        if request.method != "PUT":
            return super()._route(request)
        self.serve(urlsplit(request.target).path, request.body)
        return Reply(headers={"ETag": f'"{hashlib.sha1(request.body).hexdigest()}"'})


class WritableHub(MockHub):
    def __init__(self, storage):
        super().__init__(storage)
        self.private = {}  # by repository
        self.part_bytes = 300_000  # a larger file must come in parts
        self._sizes = {}  # of the objects that were announced

    def content(self, name, revision):
        return self._revisions["models", name, revision][1]

    def tags(self, name):
        return {tag for _, owner, tag in self._revisions if owner == name and "-" in tag}

    def _info(self, name):
        return {"id": name, "private": self.private.get(name, False)}

    def _route(self, request):
        path = urlsplit(request.target).path
        if request.method in ("GET", "HEAD"):
            return super()._route(request)
        if path == "/complete":
            return self._join(**json.loads(request.body))
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            return Reply(401)
        if path == "/api/repos/create":
            return self._create(json.loads(request.body))
        if path.endswith(".git/info/lfs/objects/batch"):
            assert request.headers["Content-Type"] == "application/vnd.git-lfs+json"
            objects = json.loads(request.body)["objects"]
            return answer({"objects": [wanted | self._actions(**wanted) for wanted in objects]})
        if path == "/verify":
            return Reply(200 if self._stored(json.loads(request.body)["oid"]) else 404)
        name, action, revision = map(unquote, WRITE.fullmatch(path).groups())
        return getattr(self, f"_{action}")(name, revision, request)

    def _create(self, wanted):
        name = f"{wanted['organization']}/{wanted['name']}"
        if ("models", name, "main") in self._revisions:
            return Reply(409)
        self.private[name] = wanted.get("private") or wanted.get("visibility") == "private"
        self.push("models", name, {".gitattributes": b"*.safetensors filter=lfs\n"})
        return answer({"url": f"{self.url}/{name}"})

    def _stored(self, oid):
        content = self.cdn.files.get(f"/{oid}", b"")
        return content if hashlib.sha256(content).hexdigest() == oid else None

    def _actions(self, oid, size):
        if self._stored(oid):
            return {}
        self._sizes[oid] = size
        upload = {"href": f"{self.cdn.url}/{oid}?Signature=cdn-secret"}
        if size > self.part_bytes:
            numbers = range(1, -(-size // self.part_bytes) + 1)
            header = {f"{number:05}": f"{self.cdn.url}/{oid}.{number}" for number in numbers}
            header["chunk_size"] = str(self.part_bytes)
            upload = {"href": f"{self.url}/complete", "header": header}
        return {"actions": {"upload": upload, "verify": {"href": f"{self.url}/verify"}}}

    def _join(self, oid, parts):
        pieces = [self.cdn.files[f"/{oid}.{part['partNumber']}"] for part in parts]
        for part, piece in zip(parts, pieces, strict=True):
            assert part["etag"] == f'"{hashlib.sha1(piece).hexdigest()}"'
        assert sum(map(len, pieces)) == self._sizes[oid]
        self.cdn.serve(f"/{oid}", b"".join(pieces))
        return Reply()

    def _preupload(self, name, revision, request):
        files = json.loads(request.body)["files"]
        for file in files:
            assert len(base64.b64decode(file["sample"])) == min(file["size"], 512)
            file["uploadMode"] = "lfs" if file["path"].endswith(LARGE_KINDS) else "regular"
            file["shouldIgnore"] = False
        return answer({"files": files})

    def _commit(self, name, revision, request):
        assert request.headers["Content-Type"] == "application/x-ndjson"
        header, *lines = map(json.loads, request.body.splitlines())
        assert header["value"]["summary"]
        files = dict(self.content(name, revision))
        for key, value in ((line["key"], line["value"]) for line in lines):
            assert (key == "lfsFile") == value["path"].endswith(LARGE_KINDS)
            is_inline = key == "file"
            content = (
                base64.b64decode(value["content"]) if is_inline else self._stored(value["oid"])
            )
            assert content is not None
            files[value["path"]] = content
        commit = self.push("models", name, files, revision)
        return answer({"commitOid": commit, "commitUrl": f"{self.url}/{name}/commit/{commit}"})

    def _tag(self, name, revision, request):
        if request.method == "DELETE":
            del self._revisions["models", name, revision]
            return Reply(204)
        tag = ("models", name, json.loads(request.body)["tag"])
        if tag in self._revisions:
            return Reply(409)
        self._revisions[tag] = self._revisions["models", name, revision]
        return Reply(201)
