"""Keeping passwords, keys and tokens out of all that is stored or shown."""

import re
from collections.abc import Callable

# The "user:password@" of a URI. A password may hold a raw slash, as AWS keys do. But a colon,
# digits and a slash are a port, except in s3:// URIs, which have none.
_USER = re.compile(r"(?<=://)(?:[^/\s:@]*:(?!\d+[/?])[^\s?]*@|[^/\s]*@)|(?<=s3://)[^/\s:]*:\S*@")
_QUERY = re.compile(r"(://[^\s?]*)\?(\S*[^\s.,;:)'\"])")
_WHOLE_URI = re.compile(r"([A-Za-z][\w+.-]*://)(.*)")
_SECRET_NAME = re.compile(r"pass|pwd|secret|token|key|sig|cred|auth|connect|^code$", re.IGNORECASE)
HARMLESS_NAMES = ("endpoint_override", "region", "scheme", "sslmode")


def without_credentials(text: str) -> str:
    """Remove from each URI in `text` its user, its password and all but the harmless parameters."""
    if whole := _WHOLE_URI.fullmatch(text):
        text = _clean_whole_uri(*whole.groups())
    return _clean_uris_in(text, lambda name: name in HARMLESS_NAMES)


def without_evident_secrets(text: str) -> str:
    """Remove from each URI its user, its password and the parameters that are named like secrets.

    This is for text that users wrote, such as tags, in which an ordinary link should still work.
    """
    return _clean_uris_in(text, lambda name: not _SECRET_NAME.search(name))


def _clean_whole_uri(scheme: str, rest: str) -> str:
    """Clean a URI that stands alone. It may then hold spaces, and its password any character."""
    before, at, _ = rest.partition("@")
    is_port = re.match(r"[^/:]*:\d+/", before) and (scheme.startswith("http") or "?" in before)
    if at and ":" in re.split("[/?]", before)[0] and not is_port:
        rest = rest.rpartition("@")[2]
    place, _, query = rest.partition("?")
    kept = "&".join(part for part in query.split("&") if part.partition("=")[0] in HARMLESS_NAMES)
    return f"{scheme}{place}?{kept}" if kept else scheme + place


def _clean_uris_in(text: str, keeps: Callable[[str], bool]) -> str:
    """Remove each URI's user and password, and the parameters whose names `keeps` turns down."""

    def with_kept(found: re.Match[str]) -> str:
        kept = "&".join(part for part in found[2].split("&") if keeps(part.partition("=")[0]))
        return f"{found[1]}?{kept}" if kept else found[1]

    return _QUERY.sub(with_kept, _USER.sub("", text))
