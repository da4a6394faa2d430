import pytest

from sweeps.system.credentials import without_credentials, without_evident_secrets
from tests.commands import free_port, rbm_sweep


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ("postgresql://me:pw@db:5432/runs?password=pw", "postgresql://db:5432/runs"),
        ("postgresql://me:p@ss/w0rd@db/runs", "postgresql://db/runs"),
        ("https://token@host/x.csv", "https://host/x.csv"),
        ("s3://AKIA:12/b+c@lab/x?region=eu&secret_key=pw", "s3://lab/x?region=eu"),
        ("see (https://h/x?X-Amz-Signature=pw&X-Amz-Credential=pw).", "see (https://h/x)."),
        ("http://host:8000/me@home.csv", "http://host:8000/me@home.csv"),
        ("s3://lab/x?endpoint_override=s3:8333", "s3://lab/x?endpoint_override=s3:8333"),
        ("ask me@example.org: why?", "ask me@example.org: why?"),
    ],
)
def test_uris_lose_their_secrets_and_nothing_else(text, clean):
    assert without_credentials(text) == without_evident_secrets(text) == clean


@pytest.mark.parametrize(
    ("uri", "clean"),
    [
        ("postgresql://u:123/abc@db/x", "postgresql://db/x"),
        ("postgresql://u:my pass@db/x", "postgresql://db/x"),
        ("postgresql://u:a/b?c@db/x", "postgresql://db/x"),
        ("postgresql://db:5432/x?password=a@b", "postgresql://db:5432/x"),
        ("https://h/my rows.csv?sig=pw", "https://h/my rows.csv"),
        ("s3://AK:p@s/s@lab/my runs?secret_key=pw", "s3://lab/my runs"),
    ],
)
def test_a_whole_uri_may_have_anything_unescaped(uri, clean):
    assert without_credentials(uri) == clean


def test_a_link_in_a_tag_keeps_its_ordinary_parameters():
    link = "https://example.org/forum?id=7&access_token=pw"
    assert without_evident_secrets(link) == "https://example.org/forum?id=7"
    assert without_credentials(link) == "https://example.org/forum"


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "http://me:hunter2@{dead}/x.csv?sas=hunter2"],
        ["run", "http://me:hunter2/x@{dead}/x.csv"],
        ["run", "http://me:hunter2@{dead}/x.yaml"],
        ["run", "digits", "--out", "ftp://me:hunter2@{dead}/x"],
        ["run", "digits", "--out", "s3://me:hunter2@lab/x?secret=hunter2"],
        ["run", "digits", "search.trials=https://me:hunter2@{dead}"],
        ["run", "digits", "s3://me:hunter2@lab"],
        ["results", "gs://me:hunter2@lab/x"],
        ["jobs", "list", "ray://me:hunter2@{dead}"],
        ["jobs", "list", "http://me:hunter2@{dead}"],
    ],
    ids=" ".join,
)
def test_no_refusal_repeats_a_secret(workdir, arguments):
    dead = f"127.0.0.1:{free_port()}"
    message = rbm_sweep(*(word.format(dead=dead) for word in arguments), status=2).stderr
    assert "Error: " in message
    assert "hunter2" not in message
