import math
import re

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rbm_core.errors import InputError
from sweeps.config.known_keys import fields_by_key
from sweeps.config.loading import load_config, validated
from sweeps.config.yaml_text import MAX_DEPTH, dump_yaml, flow_yaml, parse_yaml

KEYS = sorted(fields_by_key())
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8)
)
VALUES = st.recursive(
    SCALARS | st.sampled_from(["auto", "all", "1e-3", "median", "010", "1:30:00"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["low", "high", "log", "x"]), inner, max_size=3)
    ),
    max_leaves=5,
)


@given(VALUES)
def test_what_is_written_is_read_back(value):
    assert parse_yaml(dump_yaml({"key": value}), "it") == {"key": value}
    assert parse_yaml(f"key: {flow_yaml(value)}", "it") == {"key": value}


@settings(max_examples=400)
@given(st.sampled_from(KEYS), VALUES)
def test_any_value_for_any_key_is_refused_by_name_or_survives_being_stored(key, value):
    try:
        config = load_config("digits", [f"{key}={flow_yaml(value)}"])
    except InputError as error:
        named = re.match(r"[\w.]+", str(error))[0]
        # A key below it may be named, or its section if the value clashes with another key.
        assert f"{named}.".startswith(f"{key}.") or key.startswith(f"{named}.")
    else:
        assert validated(parse_yaml(dump_yaml(config.model_dump()), "it")) == config


@given(st.binary(max_size=40) | st.text("ab:-[]{},&*!<? \n#'", max_size=30))
@example("a: &b b\nb: *b")
@example("a: [b")
@example(b"a: \xff")
def test_any_text_is_refused_with_its_origin_or_read_as_pyyaml_reads_it(text):
    try:
        found = parse_yaml(text, "c.yaml")
    except InputError as error:
        assert re.match(r"c\.yaml[:,] ", str(error))  # noqa: PT017
        if "given twice" in str(error):
            keys = [token for token in yaml.scan(text) if isinstance(token, yaml.KeyToken)]
            assert len(keys) > 1 or "{" in str(text)
        elif "levels deep" in str(error):
            assert "*" in str(text) or len(re.findall(r"[-?:\[{]", str(text))) >= MAX_DEPTH
        else:
            with pytest.raises((yaml.YAMLError, ValueError)):
                yaml.safe_load(text)
    else:
        if isinstance(text, str):  # bytes may spell numbers, which we read otherwise on purpose
            assert found == yaml.safe_load(text)


def test_tags_of_text_and_numbers_are_accepted():
    tags = validated({"data": {"source": "digits"}, "tags": {"a": "b", 1: 2.5}}).tags
    assert tags == {"a": "b", "1": "2.5"}


@given(st.dictionaries(SCALARS, VALUES, max_size=2) | VALUES)
def test_any_tags_are_refused_by_name_or_kept_as_text(tags):
    try:
        kept = validated({"data": {"source": "digits"}, "tags": tags}).tags
    except InputError as error:
        assert str(error).startswith("tags")  # noqa: PT017
    else:
        given = {str(key).lower(): str(value).lower() for key, value in (tags or {}).items()}
        assert {key.lower(): value.lower() for key, value in kept.items()} == given


@given(st.floats(1e-9, 1e3), st.sampled_from(["{:.3e}", "{:.0E}", "{:.12f}", "{!r}", "+{:g}"]))
def test_a_number_is_read_however_it_is_spelled(number, form):
    typed = form.format(number)
    assert load_config("digits", [f"trial.weight_decay={typed}"]).trial.weight_decay == float(typed)


@given(st.sampled_from([key for key in KEYS if len(key.rpartition(".")[2]) > 7]), st.integers(1, 6))
def test_a_key_that_lacks_a_letter_gets_a_suggestion(key, place):
    with pytest.raises(InputError, match=r"no such key\. Did you mean") as refusal:
        load_config("digits", [f"{key[: -place - 1]}{key[-place:]}=1"])
    assert key.rpartition(".")[2] in str(refusal.value)


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [
        ("90", 90),
        ("1e3", 1000),
        ("90m", 5400),
        ("1h 30min", 5400),
        ("1:30:00", 5400),
        ("2 days", 172_800),
        ("1-00:00:01", 86_401),
    ],
)
def test_lengths_of_time(typed, seconds):
    assert load_config("digits", [f"search.max_time={typed}"]).search.max_time == seconds


@pytest.mark.parametrize("typed", ["1:30", "soon", "0", "-5", "5 parsecs", "yes", str(math.inf)])
def test_what_is_no_length_of_time(typed):
    with pytest.raises(InputError, match=r"search\.max_time"):
        load_config("digits", [f"search.max_time={typed}"])


def test_names_and_tags_stay_as_typed(tmp_path):
    (tmp_path / "c.yaml").write_text("name: 1.10\ntags: {no: 007, b: yes}\ndata: {source: digits}")
    config = load_config(tmp_path / "c.yaml")
    assert (config.name, config.tags) == ("1.10", {"no": "007", "b": "yes"})


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LAUGHS, "100,000 values"),
        ("a: &a [*a]", "20 levels deep"),
        ("a: " + "[" * 50_000, "20 levels deep"),
        ("#" * 2**21, "larger than the 1,048,576 bytes"),
    ],
    ids=["aliases", "a loop", "nesting", "size"],
)
def test_a_config_past_the_limits(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_config(tmp_path / "c.yaml")


def test_merged_sections_are_within_the_limits():
    text = "a: &a {low: 1, high: 2}\nb: {<<: *a, log: true}"
    assert parse_yaml(text, "it") == yaml.safe_load(text)
