"""A script for a test host: it disturbs reads or writes of an S3 object at the worst moment.

Its argument is `reads` or `writes`, and it prints the outcome as JSON.
"""

import collections
import hashlib
import http.client
import http.server
import itertools
import json
import random
import signal
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from sweeps.storage.places import copy_down
from sweeps.storage.s3 import CHUNK_BYTES, S3Path

SERVER = "s3:8333"


def object_at(server):
    return S3Path.parse(f"s3://lab/meddled?endpoint_override={server}&scheme=http", "URI")


class Relay(http.server.BaseHTTPRequestHandler):
    """A proxy for the S3 server. Before it passes a download on, it makes the next change."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.downloads += 1
        next(self.server.changes, lambda: None)()
        self.do_HEAD()

    def do_HEAD(self):
        with closing(http.client.HTTPConnection(SERVER)) as connection:
            connection.request(self.command, self.path, headers=dict(self.headers))
            reply = connection.getresponse()
            self.send_response_only(reply.status)
            for header in reply.getheaders():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(reply.read())


def copied(place):
    with tempfile.TemporaryDirectory() as scratch:
        copy_down(place, path := Path(scratch) / "copy")
        return path.read_bytes()


def reads():
    """Read an object that changes meanwhile, both into memory and into a file.

    Returns, for each case and each way of reading, the name of the version that was read or the
    error, and the number of downloads that it took.
    """
    direct, rng = object_at(SERVER), random.Random(0)
    sizes = {"empty": 0, "short": 900, "long": 1200, "model": 2_000_000}
    sizes |= {"table": CHUNK_BYTES + 1000, "other table": CHUNK_BYTES + 1000}
    versions = {name: rng.randbytes(size) for name, size in sizes.items()}
    names = {hashlib.sha256(content).digest(): name for name, content in versions.items()}
    becomes = {name: lambda name=name: direct.write_bytes(versions[name]) for name in versions}
    relay = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Relay)
    threading.Thread(target=relay.serve_forever, daemon=True).start()
    place, found = object_at(f"127.0.0.1:{relay.server_port}"), {}
    for case, (first, changes) in {
        "empty": ("empty", []),
        "undisturbed": ("model", []),
        "grows": ("short", [becomes["long"]]),
        "shrinks": ("long", [becomes["short"]]),
        "grows twice": ("short", [becomes["long"], becomes["model"]]),
        "changes midway": ("table", [lambda: None, becomes["other table"]]),
        "shrinks midway": ("table", [lambda: None, becomes["short"]]),
        "is removed": ("short", [direct.unlink]),
        "never rests": ("short", itertools.repeat(lambda: direct.write_bytes(rng.randbytes(900)))),
    }.items():
        found[case] = []
        for read in S3Path.read_bytes, copied:
            becomes[first]()
            relay.changes, relay.downloads = iter(changes), 0
            try:
                got = names.get(hashlib.sha256(read(place)).digest(), "no version")
            except OSError as error:
                got = f"{type(error).__name__}: {error}"
            found[case].append([got, relay.downloads])
    return found


def writes():
    """Interrupt writes with Ctrl-C, each a little later. Count what the object holds afterwards."""
    place, found = object_at(SERVER), collections.Counter()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    for microseconds in range(1, 400, 2):
        place.write_bytes(b"old")
        with suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, microseconds / 1e6)
            place.write_bytes(b"new")
            time.sleep(60)
        found[place.read_bytes().decode()] += 1
    return found


if __name__ == "__main__":
    print(json.dumps({"reads": reads, "writes": writes}[sys.argv[1]]()))
