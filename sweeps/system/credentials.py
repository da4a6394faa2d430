"""Keeping passwords, keys and tokens out of all that is stored or shown."""

import re
from collections.abc import Callable

# A password may hold a raw slash, as AWS keys do. A colon, digits and a slash are a port.
_USER = re.compile(r"(?<=://)(?:[^/\s:@]*:(?!\d+[/?])[^\s?]*@|[^/\s]*@)|(?<=s3://)[^/\s:]*:\S*@")
_QUERY = re.compile(r"(://[^\s?]*)\?(\S*[^\s.,;:)'\"])")
_WHOLE = re.compile(r"([A-Za-z][\w+.-]*://)(.*)")
_SECRET_NAME = re.compile(r"pass|pwd|secret|token|key|sig|cred|auth|connect|^code$", re.IGNORECASE)
HARMLESS_NAMES = ("endpoint_override", "region", "scheme", "sslmode")


def without_credentials(text: str) -> str:
    """Each URI in `text` loses its user, its password and all but the harmless parameters."""
    if whole := _WHOLE.fullmatch(text):
        text = _whole_uri(*whole.groups())
    return _cleaned(text, HARMLESS_NAMES.__contains__)


def without_evident_secrets(text: str) -> str:
    """For users' own words, in which a link keeps any parameter that is not named like a secret."""
    return _cleaned(text, lambda name: not _SECRET_NAME.search(name))


def _whole_uri(scheme: str, rest: str) -> str:
    """With no words around it, a URI may hold spaces, and its password anything at all."""
    before, at, _ = rest.partition("@")
    is_port = re.match(r"[^/:]*:\d+/", before) and (scheme.startswith("http") or "?" in before)
    if at and ":" in re.split("[/?]", before)[0] and not is_port:
        rest = rest.rpartition("@")[2]
    place, _, query = rest.partition("?")
    kept = "&".join(part for part in query.split("&") if part.partition("=")[0] in HARMLESS_NAMES)
    return f"{scheme}{place}?{kept}" if kept else scheme + place


def _cleaned(text: str, keeps: Callable[[str], bool]) -> str:
    def with_kept(found: re.Match[str]) -> str:
        kept = "&".join(part for part in found[2].split("&") if keeps(part.partition("=")[0]))
        return f"{found[1]}?{kept}" if kept else found[1]

    return _QUERY.sub(with_kept, _USER.sub("", text))
