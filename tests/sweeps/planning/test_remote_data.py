import functools
import http.server
import threading
from base64 import b64encode

import pytest

from rbm_core.errors import InputError
from sweeps.planning.manifest import create_folder
from sweeps.planning.plan import plan_sweep
from tests.builders import labelled_frame


class Guarded(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] != f"Basic {b64encode(b'me:hunter/2').decode()}":
            self.send_error(401)
        elif self.path.startswith("/cut.csv"):
            self.send_response(200)
            self.send_header("Content-Length", "1000")
            self.end_headers()
            self.wfile.write(b"0,1\n1,0\n" * 50)
        elif self.path == "/moved.csv":
            self.send_response(302)
            self.send_header("Location", "/bad.csv")
            self.end_headers()
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def server(workdir):
    labelled_frame(60).to_csv(workdir / "my rows.csv", index=False)
    (workdir / "bad.csv").write_text("a,b\n0,1\n1\n")
    handler = functools.partial(Guarded, directory=workdir)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


def test_a_uri_gives_the_same_data_as_the_file_and_is_stored_without_its_secrets(server, workdir):
    local = plan_sweep("my rows.csv")
    remote = plan_sweep(f"http://me:hunter%2F2@{server}/my%20rows.csv?ticket=hunter")
    rooted = plan_sweep(
        {"data": {"root": f"http://me:hunter%2F2@{server}/", "source": "my rows.csv"}}
    )
    on_disk = plan_sweep((workdir / "my rows.csv").as_uri())
    assert {plan.fingerprint for plan in (remote, rooted, on_disk)} == {local.fingerprint}
    assert remote.searched == local.searched
    stored = (create_folder(remote, "out", None).path / "sweep.yaml").read_text()
    assert f"http://{server}/my%20rows.csv\n" in stored
    assert "hunter" not in stored


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("me:hunter%2F2@{}/cut.csv", "its last 600 bytes did not arrive"),
        ("me:hunter%2F2@{}/none.csv", "HTTP Error 404"),
        ("me:hunter3@{}/bad.csv", "HTTP Error 401"),
        ("me:hunter%2F2@{}/moved.csv", "HTTP Error 401"),  # the password does not follow a redirect
        ("me:hunter%2F2@{}/bad.csv", r"http://127.0.0.1:\d+/bad.csv, line 3"),
    ],
)
def test_a_fault_names_the_uri(server, rest, message):
    with pytest.raises(InputError, match=message) as caught:
        plan_sweep(f"http://{rest.format(server)}")
    assert f"http://{server}/{rest.rpartition('/')[2]}" in str(caught.value)
    assert "hunter" not in str(caught.value)
