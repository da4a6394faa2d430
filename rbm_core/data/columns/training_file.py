"""Choosing the inputs of a training file: which columns they are, and how each is encoded."""

from collections.abc import Mapping

import numpy as np

from rbm_core.data.column_values import Numbers
from rbm_core.data.columns import guessing
from rbm_core.data.columns.roles import Roles, drop_evident_non_units
from rbm_core.data.source import Reading, Source, Threshold
from rbm_core.data.table import Column, Table
from rbm_core.errors import InputError


def declared_inputs(table: Table, reading: Reading) -> dict[int, str | Threshold]:
    """Map each column that a setting names as an input to "scale", "one_hot" or a threshold."""
    asked: list[tuple[str, tuple[Column, ...], str | Threshold]] = [
        (key, columns, key)
        for key, columns in (("scale", reading.scale), ("one_hot", reading.one_hot))
        if isinstance(columns, tuple)
    ]
    if isinstance(reading.threshold, Mapping):
        asked += [("threshold", (column,), at) for column, at in reading.threshold.items()]
    declared: dict[int, str | Threshold] = {}
    for key, columns, treatment in asked:
        for index in table.find_all(columns, f"data.{key}"):
            if declared.setdefault(index, treatment) != treatment:
                raise InputError(
                    f"data.{key}: column {table.title(index)} is named by another of data.scale, "
                    "data.threshold and data.one_hot too. Keep one."
                )
    return declared


def training_source(roles: Roles, reading: Reading, declared: dict[int, str | Threshold]) -> Source:
    """Make a source of the table's inputs, after guessing or asking about unclear columns."""
    table = roles.table
    if clash := roles.taken & declared.keys():
        raise InputError(
            f"data: column {table.title(min(clash))} is both to be encoded, and a label, an id or "
            "dropped. Take it out of one of those settings."
        )
    drop_evident_non_units(roles, set(declared), drop_named_label=not roles.label)
    undeclared = [index for index in roles.free if index not in declared]
    counts = guessing.named_counts(table, undeclared) if roles.counts is None else None
    if counts is not None:
        [roles.counts] = roles.guess([counts], "taken for counts, which repeat their rows.")
    if not roles.free:
        raise InputError(f"{table.path} has no column left for the units. Check data.drop.")
    words = [index for index in roles.free if index not in declared and table.is_text(index)]
    may_guess_label = reading.label == "auto" and not roles.label and table.labels is None
    if reading.one_hot not in ("all", "text"):
        guessing.ask_about_words(table, words, has_labels=not may_guess_label)
    treatments = declared | dict.fromkeys(words, "one_hot")
    numeric = [index for index in roles.free if treatments.get(index) != "one_hot"]
    if reading.one_hot == "all":  # a column of categories may mix numbers and words
        numeric = [index for index in numeric if isinstance(table.columns[index], np.ndarray)]
    values = table.matrix(numeric or [None])
    guessing.ask_about_ids_and_counts(table, numeric, values, declared)
    candidates = [index for index in numeric if index not in declared]
    if may_guess_label and candidates:
        among = values if candidates == numeric else table.matrix(candidates)
        found = guessing.unnamed_label(table, candidates, among)
        roles.label = roles.guess(found, "taken for the labels. If not, set data.label=none.")
    elif numeric and not declared.keys() & {numeric[0], numeric[-1]}:
        _point_out_a_label(roles, numeric, values, was_asked=reading.label == "none")
    inputs = roles.free
    rest = _for_the_rest(reading)
    if rest is not None:
        treatments = dict.fromkeys(inputs, rest) | treatments
    coded = {at: treatments[index] for at, index in enumerate(inputs) if index in treatments}
    one_hot = [at for at in coded if coded[at] == "one_hot"]
    categories = dict(zip(one_hot, table.all_texts([inputs[at] for at in one_hot]), strict=True))
    if categories or inputs != numeric:
        del values  # frees the first matrix before the second is made
        values = table.matrix([None if at in categories else i for at, i in enumerate(inputs)])
    return Source(
        str(table.path),
        values,
        [table.names[index] for index in inputs] if table.header else None,
        titles=[table.title(index) for index in inputs],
        categories=categories,
        scaled=frozenset(at for at in coded if coded[at] == "scale"),
        thresholds={
            at: "median" if isinstance(how, str) else how
            for at, how in coded.items()
            if how not in ("scale", "one_hot")
        },
    )


def _point_out_a_label(roles: Roles, indices: list[int], values: Numbers, was_asked: bool) -> None:
    """Add a note if a column that stays among the units looks like labels.

    `was_asked` means that the user set data.label=none, which has answered an unclear case.
    """
    table = roles.table
    try:
        found = guessing.unnamed_label(table, indices, values)
    except guessing.UnclearError as error:
        found = [] if was_asked else [error.index]
    except InputError:
        found = []
    if found:
        span = "..".join(map(table.number, dict.fromkeys([found[0], found[-1]])))
        roles.notes.append(
            f"Column {span} looks like labels, and is among the units. "
            f"To leave it out, set data.drop=[{span}]."
        )


def _for_the_rest(reading: Reading) -> str | Threshold | None:
    """The encoding that a setting such as data.scale=all gives to all other inputs, if any."""
    if reading.threshold is not None and not isinstance(reading.threshold, Mapping):
        return reading.threshold
    if reading.one_hot == "all":
        return "one_hot"
    return "scale" if reading.scale == "all" else None
