"""Downloading a URL. Published data sets and data that is named by a URI both come through here.

It uses urllib, which trusts the system's certificates and asks for the file exactly as stored.
"""

import http.client
import urllib.request
from base64 import b64encode
from collections.abc import Callable, Iterator
from urllib.parse import unquote, urlsplit

TIMEOUT_SECONDS = 30  # of silence from the server, not of the whole download
CHUNK_BYTES = 1 << 18


class DownloadError(OSError):
    """A download failed. The message is the cause alone, and never holds the URL's password."""


def download_chunks(
    url: str, on_progress: Callable[[float], None] = lambda share: None
) -> Iterator[bytes]:
    """Yield the content at a URL, `CHUNK_BYTES` at a time.

    Args:
        url: The address. A user and password in it are sent by basic authentication, and are
            not sent on after a redirect.
        on_progress: Called with the share that has arrived, at the start and after each chunk.
            The share stays 0 if the server declares no size.

    Raises:
        DownloadError: If the request fails, or the reply ends before its declared size.
    """
    on_progress(0)
    received = 0
    try:
        with urllib.request.urlopen(_request(url), timeout=TIMEOUT_SECONDS) as reply:
            declared = reply.headers.get("Content-Length", "").strip()
            size = int(declared) if declared.isdecimal() else 0
            while chunk := reply.read(CHUNK_BYTES):
                received += len(chunk)
                on_progress(received / size if size else 0)
                yield chunk
    except OSError as error:
        raise DownloadError(str(error)) from None
    except (ValueError, http.client.HTTPException):
        # The error of an invalid URL quotes parts of it, which may be those of a password.
        raise DownloadError("it is no valid address, or broke off") from None
    if received < size:  # urllib lets this pass, and a cut-off table would read like a whole one
        raise DownloadError(f"its last {size - received:,} bytes did not arrive")


def _request(url: str) -> urllib.request.Request:
    """Move the URL's user and password into a header, since urllib takes them for the host."""
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    request = urllib.request.Request(parts._replace(netloc=host).geturl())
    if parts.username:
        login = b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode())
        request.add_unredirected_header("Authorization", f"Basic {login.decode()}")
    return request
