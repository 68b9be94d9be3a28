"""A server on the loopback address, for tests of downloading."""

import hashlib
import io
import threading
import zipfile
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from fgcore.datasets import download as downloads
from fgcore.datasets.download import Archive

TRIANGLE = "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 1\n3 0 1 2\n"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.ranges.append(self.headers["Range"])
        start = int(self.headers["Range"][6:-1]) if self.headers["Range"] and server.resumes else 0
        self.send_response(206 if start else server.status)
        self.send_header("Content-Length", str(len(server.body) - start))
        self.end_headers()
        self.wfile.write(server.body[start : server.truncate_at])

    def log_message(self, *_):
        pass


@pytest.fixture
def archive_server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "CHUNK_BYTES", 1024)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.ranges, server.status, server.resumes, server.truncate_at = [], 200, True, None
        server.publish = partial(publish_archive, server)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def publish_archive(server, *extra_members):
    """Serve a data set of two shapes, and return its description."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in (
            "Set/bed/train/a.off",
            "Set/desk/test/b.off",
            "__MACOSX/Set/bed/._a.off",
            *extra_members,
        ):
            archive.writestr(name, TRIANGLE)
        archive.writestr("Set/.DS_Store", np.random.default_rng(0).bytes(9000))
    server.body = buffer.getvalue()
    checksum = f"sha256:{hashlib.sha256(server.body).hexdigest()}"
    return Archive(
        "Toy", f"http://127.0.0.1:{server.server_port}/toy.zip", len(server.body), checksum, "Terms."
    )
