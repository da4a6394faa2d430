"""Downloads, from a real server on loopback."""

import gzip
import hashlib
import multiprocessing
import socket
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from rbm_core.data.published import download
from rbm_core.data.published.download import Archive, locate
from rbm_core.errors import InputError
from rbm_core.system import http_download
from tests.commands import free_port, rbm_sweep
from tests.public_data import PUBLIC_DATA, needs_mnist

CONTENT = {"a-idx1-ubyte.gz": np.random.default_rng(0).bytes(700_000), "b.gz": b"b" * 50}
CHECKSUMS = {name: hashlib.sha256(content).hexdigest() for name, content in CONTENT.items()}


@pytest.fixture
def server(tmp_path, monkeypatch):
    """It serves `files` from any folder but /missing/, and notes each request."""
    state = SimpleNamespace(requests=[], delay=0, cut=0, cache=tmp_path / "cache")
    state.files = {name: gzip.compress(content) for name, content in CONTENT.items()}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path)
            if self.path.startswith("/missing/"):
                self.send_error(404)
                return
            body = state.files[self.path.rpartition("/")[2]]
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            time.sleep(state.delay)
            self.wfile.write(body[: len(body) - state.cut])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        state.url = f"http://127.0.0.1:{httpd.server_port}"
        state.archive = Archive("tiny", (f"{state.url}/tiny/",), CHECKSUMS, ("Tiny/raw",))
        monkeypatch.setenv("RBM_SWEEP_CACHE", str(state.cache))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("RBM_SWEEP_MIRROR", raising=False)
        yield state
        httpd.shutdown()


def contents(archive, root=None, on_progress=lambda title, share: None):
    stored = [path.read_bytes() for path in locate(archive, root, on_progress)]
    return [gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data for data in stored]


def test_files_are_downloaded_once_with_progress(server):
    shown = []
    assert contents(server.archive, None, lambda *said: shown.append(said)) == [*CONTENT.values()]
    shares = [share for title, share in shown if title == "Downloading a-idx1-ubyte.gz"]
    assert (shares[0], shares[-1], len(shares)) == (0, 1, 4)
    assert contents(server.archive) == [*CONTENT.values()]
    assert len(server.requests) == 2


def test_processes_that_start_together_share_one_download(server):
    server.delay = 1
    with multiprocessing.get_context("fork").Pool(4) as pool:
        assert pool.map(contents, [server.archive] * 4, 1) == [[*CONTENT.values()]] * 4
    assert len(server.requests) == 2


def test_a_damaged_copy_in_the_cache_is_replaced(server):
    contents(server.archive)
    (server.cache / "tiny" / "b.gz").write_bytes(server.files["b.gz"][:-9])
    assert contents(server.archive) == [*CONTENT.values()]
    assert server.requests[2:] == ["/tiny/b.gz"]


def test_the_next_address_is_tried(server):
    dead = f"http://127.0.0.1:{free_port()}/", f"{server.url}/missing/"
    archive = replace(server.archive, urls=dead + server.archive.urls)
    assert contents(archive) == [*CONTENT.values()]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("other file", "wrong checksum"),
        ("page", "wrong checksum"),
        ("cut", "its last 20 bytes did not arrive"),
        ("404", "HTTP Error 404"),
    ],
)
def test_a_failed_download_says_which_files_to_put_where_and_that_works(server, fault, cause):
    name, archive = "a-idx1-ubyte.gz", server.archive
    if fault == "404":
        archive = replace(archive, urls=(f"{server.url}/missing/",))
    elif fault == "cut":
        server.cut = 20
    else:
        server.files[name] = b"<html>Log in</html>" if fault == "page" else server.files["b.gz"]
    with pytest.raises(InputError, match=cause) as refusal:
        contents(archive)
    folder = server.cache / "tiny"
    assert f"Put {name}, b.gz from {archive.urls[0]} in {folder}." in str(refusal.value)
    assert {path.name for path in folder.iterdir()} <= {".lock"}
    for name, content in CONTENT.items():
        (folder / name).write_bytes(gzip.compress(content))
    assert contents(archive) == [*CONTENT.values()]


def test_a_reply_is_not_read_past_the_size_limit(server, monkeypatch):
    monkeypatch.setattr(download, "MAX_BYTES", http_download.CHUNK_BYTES)
    shares = []
    with pytest.raises(InputError, match="wrong checksum"):
        contents(server.archive, None, lambda _, share: shares.append(share))
    assert 0 < max(shares) < 0.5


def test_a_silent_server_is_given_up_on(server, monkeypatch):
    monkeypatch.setattr(http_download, "TIMEOUT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        archive = replace(server.archive, urls=(f"http://127.0.0.1:{silent.getsockname()[1]}/",))
        with pytest.raises(InputError, match="timed out"):
            contents(archive)


@pytest.mark.parametrize("below", ["", "tiny", "Tiny/raw"])
@pytest.mark.parametrize("spelling", ["a-idx1-ubyte.gz", "a-idx1-ubyte", "a.idx1-ubyte"])
def test_a_local_folder_as_browsers_and_other_programs_leave_it(server, tmp_path, below, spelling):
    (folder := tmp_path / "root" / below).mkdir(parents=True)
    (folder / spelling).write_bytes(CONTENT["a-idx1-ubyte.gz"])
    (folder / "b.gz").write_bytes(gzip.compress(CONTENT["b.gz"], compresslevel=1))
    assert contents(server.archive, tmp_path / "root") == [*CONTENT.values()]
    (folder / "b.gz").write_bytes(gzip.compress(b"another set's"))
    with pytest.raises(InputError, match=r"data\.root: .*b\.gz is damaged, or is not from tiny"):
        contents(server.archive, tmp_path / "root")
    (folder / "b.gz").unlink()
    with pytest.raises(InputError, match=r"data\.root: .* has no b\.gz\. Put "):
        contents(server.archive, tmp_path / "root")
    assert not server.requests


def test_a_cache_that_cannot_be_written(server):
    server.cache.touch()
    with pytest.raises(InputError, match="RBM_SWEEP_CACHE"):
        contents(server.archive)


@needs_mnist
def test_the_command_downloads_mnist_from_a_mirror(server, tmp_path):
    server.files = {path.name: path.read_bytes() for path in (PUBLIC_DATA / "mnist").iterdir()}
    np.savez(
        tmp_path / "m.npz", weights=np.zeros((784, 1)), visible_bias=np.zeros(784), hidden_bias=[0]
    )
    env = {"RBM_SWEEP_MIRROR": server.url}
    result = rbm_sweep("evaluate", tmp_path / "m.npz", "mnist", env=env)
    assert "Downloading train-images-idx3-ubyte.gz: 0%" in result.stderr
    assert "rows: 70,000" in result.stdout
    assert sorted(server.requests) == [f"/mnist/{name}" for name in sorted(server.files)]
