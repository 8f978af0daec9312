"""A loopback stand-in for the Hugging Face Hub, with enough of its API for the real clients."""

import base64
import hashlib
import json
import re
import socket
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlparse

MAX_FOLDER_FILES = 10_000


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=dict)  # hash to {path: bytes}, oldest first
    titles: dict = field(default_factory=dict)
    branches: dict = field(default_factory=dict)  # besides main

    @property
    def head(self):
        return next(reversed(self.commits))

    @property
    def files(self):
        return self.commits[self.head]

    def commit(self, files, title="Edit on the website"):
        self.commits[hashlib.sha1(f"{id(self)} {len(self.commits)}".encode()).hexdigest()] = files
        self.titles[self.head] = title


class Hub(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def reset(self):
        self.repos, self.blobs, self.requests, self.faults = {}, {}, [], []
        self.models, self.used_xet = {}, False  # `repos` are the datasets

    def fail(self, pattern, fault, times=1):
        """`fault` is a status, "cut", "cut after" (the work is done), or a function to run."""
        self.faults += [(pattern, fault)] * times

    def handle_error(self, request, client_address):
        """Cut connections are expected."""


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle_any(self):
        hub, url = self.server, urlparse(self.path)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.query, request = parse_qs(url.query), f"{self.command} {unquote(url.path)}"
        hub.requests.append(request)
        planned = next((one for one in hub.faults if re.search(one[0], request)), None)
        fault = planned and hub.faults.pop(hub.faults.index(planned))[1]
        if callable(fault):
            fault()
        if isinstance(fault, int):
            return self.reply(fault, {"error": "injected"})
        answer = None if fault == "cut" else self.route(unquote(url.path))
        if fault in ("cut", "cut after"):
            return self.connection.shutdown(socket.SHUT_RDWR)
        return self.reply(*answer)

    do_GET = do_HEAD = do_POST = do_PUT = handle_any

    def reply(self, status, content, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def route(self, path):
        hub = self.server
        if path == "/api/validate-yaml":
            return 200, {}
        if path == "/api/repos/create":
            return self.create(json.loads(self.body))
        if path.startswith("/blobs/"):
            hub.blobs[path[7:]] = self.body
            return 200, {}
        if path.startswith("/xet/"):
            return self.xet_storage(path)
        match = re.fullmatch(
            r"(?:/api)?(?:/datasets|/models)?/([^/]+/[^/]+?)(?:\.git)?(?:/([^/]+)/?(.*))?", path
        )
        repos = hub.repos if re.match("(/api)?/datasets/", path) else hub.models
        if not match or match[1] not in repos:
            return missing("RepoNotFound")
        name, verb, rest = match.groups("")
        repo = repos[name]
        if verb == "info":
            return self.lfs_batch(json.loads(self.body)["objects"])
        if verb == "settings":
            asked = json.loads(self.body)
            repo.private = asked.get("private", asked.get("visibility") == "private")
            return 200, {}
        revision, _, file = rest.partition("/")
        revision = repo.head if revision in ("", "main") else revision
        if revision not in repo.commits:
            return missing("RevisionNotFound")
        return getattr(self, verb.replace("-", "_") or "revision")(name, repo, revision, file)

    def create(self, asked):
        name = f"{asked['organization']}/{asked['name']}"
        is_dataset = asked.get("type") == "dataset"
        repos = self.server.repos if is_dataset else self.server.models
        url = {"url": f"{self.server.url}{'/datasets' * is_dataset}/{name}"}
        if name in repos:
            return 409, url
        repos[name] = Repo(asked.get("private", asked.get("visibility") == "private"))
        repos[name].commit({".gitattributes": b""})
        return 200, url

    def lfs_batch(self, objects):
        for one in objects:
            if one["oid"] not in self.server.blobs:
                one["actions"] = {"upload": {"href": f"{self.server.url}/blobs/{one['oid']}"}}
        return 200, {"objects": objects}

    def xet_write_token(self, *_):
        token = {"casUrl": f"{self.server.url}/xet", "accessToken": "t"}
        return 200, token | {"exp": int(time.time()) + 3600}

    def xet_storage(self, path):
        """Takes chunks without keeping them, so a file that is sent this way is stored empty."""
        if "/xorbs/" in path:
            return 200, {"was_inserted": True}
        if path.endswith("/v1/shards"):
            self.server.used_xet = True
            return 200, {"result": 1}
        return 404, {}

    def commits(self, _, repo, revision, __):
        ids = list(repo.commits)
        details = {"message": "", "authors": [], "date": "2026-01-01T00:00:00.000Z"}
        newest_first = ids[ids.index(revision) :: -1]
        return 200, [{"id": id, "title": repo.titles[id]} | details for id in newest_first]

    def refs(self, _, repo, *__):
        branches = [
            {"name": name, "ref": f"refs/heads/{name}", "targetCommit": commit}
            for name, commit in ({"main": repo.head} | repo.branches).items()
        ]
        return 200, {"branches": branches, "tags": [], "converts": [], "pullRequests": []}

    def revision(self, name, repo, revision, _):
        siblings = [{"rfilename": path} for path in repo.commits[revision]]
        return 200, {"id": name, "sha": revision, "private": repo.private, "siblings": siblings}

    def preupload(self, *_):
        modes = {True: "lfs", False: "regular"}
        return 200, {
            "files": [
                {
                    "path": path,
                    "uploadMode": modes[path.endswith((".parquet", ".mp4", ".safetensors"))],
                    "shouldIgnore": False,
                }
                for path in (one["path"] for one in json.loads(self.body)["files"])
            ]
        }

    def commit(self, name, repo, *_):
        files = dict(repo.files)
        lines = [json.loads(line) for line in self.body.splitlines()]
        for line in lines:
            key, value = line["key"], line["value"]
            if key == "header" and value.get("parentCommit", repo.head) != repo.head:
                return 412, {"error": "A commit has happened since."}
            if key == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            if key == "deletedFile":
                del files[value["path"]]
            if key == "lfsFile":
                files[value["path"]] = (
                    b"" if self.server.used_xet else self.server.blobs[value["oid"]]
                )
        sizes = Counter(entry["path"].rpartition("/")[0] for entry in listing(files))
        if max(sizes.values()) > MAX_FOLDER_FILES:
            return 400, {"error": "Your push was rejected: too many files per directory."}
        repo.commit(files, lines[0]["value"]["summary"])
        url = f"{self.server.url}/datasets/{name}/commit/{repo.head}"
        return 200, {"commitOid": repo.head, "commitUrl": url}

    def tree(self, _, repo, revision, folder):
        prefix = f"{folder}/" if folder else ""
        entries = [x for x in listing(repo.commits[revision]) if x["path"].startswith(prefix)]
        if self.query.get("recursive", ["false"])[0].lower() != "true":
            entries = [x for x in entries if "/" not in x["path"][len(prefix) :]]
        return (200, entries) if entries else missing("EntryNotFound")

    def paths_info(self, _, repo, revision, __):
        paths = parse_qs(self.body.decode())["paths"]
        return 200, [x for x in listing(repo.commits[revision]) if x["path"] in paths]

    def resolve(self, _, repo, revision, path):
        if path not in repo.commits[revision]:
            return missing("EntryNotFound")
        content = repo.commits[revision][path]
        headers = {"X-Repo-Commit": revision, "ETag": f'"{hashlib.sha1(content).hexdigest()}"'}
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            return 206, content[int(wanted[1]) : int(wanted[2] or len(content)) + 1], headers
        return 200, content, headers


def listing(files):
    folders = {path.split("/")[0] for path in files if "/" in path}
    return [{"type": "directory", "path": folder, "oid": "0" * 40} for folder in folders] + [
        {"type": "file", "path": path, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
        for path, data in files.items()
    ]


def missing(code):
    return 404, {"error": code}, {"X-Error-Code": code}
