import pytest

from rbm_core.errors import InputError
from sweeps.storage.s3 import S3Path


def test_an_s3_uri_keeps_its_keys_and_never_shows_them():
    place = S3Path.parse("s3://me:a/b%2Bc@lab/runs/?region=eu", "--out") / "x"
    assert (str(place), place.keys) == ("s3://lab/runs/x?region=eu", ("me", "a/b+c"))
    assert "a/b" not in repr(place)


@pytest.mark.parametrize(
    "uri",
    [
        "s3://",
        "s3:///x",
        "s3://lab/../x",
        "s3://lab/x?endpoint=h",
        "s3://lab/x?scheme=HTTP",
        "s3://a:p@s/s@lab/x",
    ],
)
def test_a_malformed_s3_uri_is_refused(uri):
    with pytest.raises(InputError, match=r"--out: .* is not of the form s3://BUCKET"):
        S3Path.parse(uri, "--out")
