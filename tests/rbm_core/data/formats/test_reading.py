"""Files as people save them, and what is said about those that can't be read."""

import gzip

import numpy as np
import pandas as pd
import pytest

from rbm_core.data.coding.ranges import recognise_range
from rbm_core.data.loading import read_source
from rbm_core.data.source import Reading
from rbm_core.errors import InputError

CLEAN = "a,b,label\n0.5,1,cat\n0,0.25,dog\n1,0,cat\n"
VALUES = [[0.5, 1], [0, 0.25], [1, 0]]
LABELS = ["cat", "dog", "cat"]
FRAME = pd.DataFrame({"a": [0.5, 0, 1], "b": [1, 0.25, 0], "label": LABELS})


def read(path, content=None, **reading):
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_source(str(path), Reading(**reading))


def assert_is_the_sample(source):
    assert (source.values.tolist(), source.labels.tolist()) == (VALUES, LABELS)


SAVED_AS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  ").replace("\n", " \n"),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted": FRAME.to_csv(index=False, quoting=1),
    "blank rows": "\n" + CLEAN.replace("dog\n", "dog\n\n,,\n") + "\n\n",
    "no last newline": CLEAN.rstrip(),
    "comment": "# made by hand, today\n" + CLEAN,
    "title": "Survey of May,,\n\n" + CLEAN,
    "numpy header": "# from May\n# " + CLEAN,
    "sample ids": FRAME.rename_axis("sample_id").to_csv(),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "pandas index": FRAME.to_csv(),
    "id column": FRAME.rename_axis("ID").to_csv(),
    "r write.csv": '"","a","b","label"\n"1",0.5,1,"cat"\n"2",0,0.25,"dog"\n"3",1,0,"cat"\n',
    "r write.table": '"a" "b" "label"\n"1" 0.5 1 "cat"\n"2" 0 0.25 "dog"\n"3" 1 0 "cat"\n',
    "quoted decimal commas": 'a,b,label\n"0,5",1,cat\n0,"0,25",dog\n1,0,cat\n',
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "comments between rows": CLEAN.replace("dog\n", "dog\n# checked, twice\n#1,1,cat\n"),
    "two titles": "Survey of May, by us, for you, in full, again\nExported:\n" + CLEAN,
    "a line break in a cell": CLEAN.replace("a,b,", '"an\nid",a,b,')
    .replace("\n0", "\n,0")
    .replace("\n1", "\n,1"),
    "ids with a hash": "id," + CLEAN.replace("\n", "\n#{},", 3).format(*"123"),
    "a comment after numpy's header": "# " + CLEAN.replace("label\n", "label\n# by me\n"),
    "a column named #": "#," + CLEAN.replace("\n", "\n{},", 3).format(*"123"),
    "utf-32": CLEAN.encode("utf-32"),
    "big-endian utf-16": f"\ufeff{CLEAN}".encode("utf-16-be"),
    **{
        f"{encoding} with no bom": CLEAN.encode(encoding)
        for encoding in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
    },
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS.keys())
def test_a_csv_however_it_was_saved(tmp_path, content):
    source = read(tmp_path / "data.csv", content)
    assert_is_the_sample(source)
    assert source.columns == ["a", "b"]


@pytest.mark.parametrize("padding", ["", " "], ids=["one length", "a byte longer"])
@pytest.mark.parametrize(
    ("name", "encoding"),
    [("±µ€", "cp1252"), ("größe", "mac_roman"), ("возраст", "cp1251"), ("年齢", "shift_jis")],
)
def test_a_legacy_encoding_is_refused_and_never_guessed(tmp_path, name, encoding, padding):
    """An even number of such bytes is valid UTF-16 too."""
    with pytest.raises(InputError, match=r"not Unicode text \(line 1\)"):
        read(tmp_path / "d.csv", f"{name}{padding},b\n0,1\n1,0\n".encode(encoding))


def test_utf8_may_first_differ_from_ascii_far_into_the_file(tmp_path):
    assert read(tmp_path / "d.csv", CLEAN + "1,0,cat\n" * 9000 + "0,0,é\n").labels[-1] == "é"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_libsvm_is_recognised_after_a_byte_order_mark(tmp_path, encoding):
    source = read(tmp_path / "d.txt", "1 1:1 3:1\n-1 2:1\n".encode(encoding))
    assert source.values.tolist() == [[1, 0, 1], [0, 1, 0]]


def test_other_formats(tmp_path):
    assert_is_the_sample(read(tmp_path / "d.CSV.gz", gzip.compress(CLEAN.encode())))
    FRAME.astype({"label": "category"}).set_axis([7, 3, 5]).to_parquet(tmp_path / "d.parquet")
    assert_is_the_sample(read(tmp_path / "d.parquet"))
    np.savez(tmp_path / "d.npz", X=VALUES, y=LABELS)
    assert_is_the_sample(read(tmp_path / "d.npz"))


@pytest.mark.parametrize(
    "labels", ["cat\ndog\ncat\n", "0\ncat\ndog\ncat\n", "label\ncat\ndog\ncat\n"]
)
def test_labels_in_a_file_of_their_own(tmp_path, labels):
    np.save(tmp_path / "x.npy", np.array(VALUES, ">f8"))
    (tmp_path / "y.txt").write_text(labels)
    assert_is_the_sample(read(tmp_path / "x.npy", label=str(tmp_path / "y.txt")))


def test_images_keep_their_shape(tmp_path):
    images = np.random.default_rng(0).random((6, 2, 3)) < 0.5
    np.save(tmp_path / "d.npy", np.asfortranarray(images))
    source = read(tmp_path / "d.npy")
    assert source.shape == (2, 3)
    assert source.values.tolist() == images.reshape(6, 6).tolist()


@pytest.mark.parametrize(
    "content",
    [
        "0,1,1\n1,0,0\n",
        "0,1,2\n0,1,1\n1,0,0\n",
        "1,2,3\n0,1,1\n1,0,0\n",
        "# rows, as drawn, in May\n0,1,1\n1,0,0\n",
        "My rows,,\n0,1,1\n1,0,0\n",
        "0,1,1,\n1,0,0,\n",
        "0.0e0,1,1.0\n1,0,0\n",
        "FALSE,TRUE,TRUE\nTRUE,FALSE,FALSE\n",
    ],
)
def test_the_first_line_is_data_unless_it_is_a_header(tmp_path, content):
    source = read(tmp_path / "d.csv", content)
    assert source.values.tolist() == [[0, 1, 1], [1, 0, 0]]
    assert source.labels is None


@pytest.mark.parametrize(
    ("content", "reading", "rows"),
    [
        ("0101\n1100\n", {}, [[0, 1, 0, 1], [1, 1, 0, 0]]),
        ("0,1,2\n2,1,1\n", {"header": False, "label": "none"}, [[0, 1, 2], [2, 1, 1]]),
        ("1,0\n0,1\n", {"header": True}, [[0, 1]]),
        ("0,1,2,cat\n2,1,1,cat\n", {"label": -1}, [[0, 1, 2], [2, 1, 1]]),
        ("tag,a\nq,0\n#x,1\n7,1\n", {"label": "tag"}, [[0], [1], [1]]),
        ("% fat,label\n0,x\n1,y\n", {}, [[0], [1]]),
    ],
)
def test_no_row_is_lost_as_a_header_or_a_comment(tmp_path, content, reading, rows):
    assert read(tmp_path / "d.csv", content, **reading).values.tolist() == rows


def test_labels_that_nearly_match_are_pointed_out(tmp_path):
    source = read(tmp_path / "d.csv", "a,label\n0,\u00e9\n1,e\u0301\n0,cat\n1,Cat\n")
    assert source.labels.tolist() == ["é", "é", "cat", "Cat"]
    assert "'Cat' and 'cat' count as two classes" in source.notes[-1]


def test_another_separator_inside_a_label(tmp_path):
    assert read(tmp_path / "d.csv", CLEAN + "0,0,cat; dog\n").labels[-1] == "cat; dog"


def test_a_label_by_index_with_no_header(tmp_path):
    assert_is_the_sample(read(tmp_path / "d.csv", CLEAN.partition("\n")[2], label=-1))


def test_a_label_column_is_no_unit_even_when_labels_are_off(tmp_path):
    source = read(tmp_path / "d.csv", "a,b,Label\n0,1,1\n1,0,0\n", label="none")
    assert (source.columns, source.labels) == (["a", "b"], None)
    assert "'Label' is left out" in source.notes[0]


@pytest.mark.parametrize("high", [1, 16, 255])
@pytest.mark.parametrize("end", [0, -1])
def test_an_unnamed_label_is_asked_about(tmp_path, high, end):
    table = np.random.default_rng(0).integers(0, high + 1, (200, 9))
    table[:, end] = np.arange(200) % 10
    np.savetxt(tmp_path / "d.csv", table, "%d", ",")
    with pytest.raises(InputError, match=f"data.label={end % 9} if they are classes"):
        read(tmp_path / "d.csv")
    assert read(tmp_path / "d.csv", label=end).values.shape == (200, 8)


@pytest.mark.parametrize(
    ("content", "reading", "message"),
    [
        ("", {}, "is empty"),
        ("a,b\n", {}, "header and no rows"),
        ("a,b\n0,1\n\n1,\n", {}, "line 4, column 'b': the value is missing"),
        ("NA,1\n0,1\n", {}, "line 1, column 0: the value is missing"),
        ("a,b\n0,1\n1,inf\n", {}, "line 3, column 'b': inf"),
        ("a,b\n0,1\n1,o\n", {}, "line 3, column 'b': 'o' is not a number"),
        ("a,b\n0,1\n1,0,1\n0,0\n", {}, "line 3: 3 cells, where the file starts with 2"),
        ("0.7,x,0.2\n1,0,0\n", {}, "line 1, column 1: 'x' is not a number"),
        ("#DIV/0!,1,0\n1,0,0\n", {}, "line 1, column 0"),
        ("a,b\n0,1,1\n0,0,1\n", {}, "line 2: 3 cells"),
        (
            ",0,1,2\n0,1,1,0\n1,0,1,1\n",
            {"label": 2},
            "-1 is the one of that name, and -2 the other",
        ),
        ("a,a\n0,1\n", {}, "name 'a' 2 times"),
        ("a,label\n0,\n1,x\n", {}, "line 2, column 'label': the value is missing"),
        ("a,y,class\n0,1,1\n", {}, "both 'y' and 'class'"),
        ("a,y\n0,0.31\n1,0.72\n1,0.5\n", {}, "measurements, not classes"),
        ("n,a\n" + "".join(f"{n},1\n" for n in range(6)), {}, r"data.drop=\['n'\]"),
        (CLEAN, {"label": "lable"}, "data.label: .* Did you mean label"),
        (CLEAN, {"label": 3}, "no column 3"),
        (CLEAN, {"drop": ("a", "b")}, "no column left"),
        ("caf\xe9,b\n0,1\n".encode("cp1252"), {}, "Save it as CSV in UTF-8"),
    ],
)
def test_a_bad_csv_is_explained(tmp_path, content, reading, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "d.csv", content, **reading)


@pytest.mark.parametrize(
    ("name", "cause_if_empty"),
    [
        ("d.parquet", "can't be read as Parquet"),
        ("d.npy", "can't be read as .npy"),
        ("d.npz", "can't be read as .npz"),
        ("d.csv.gz", "is empty"),
        ("d.xlsx", "is a workbook"),
    ],
)
def test_a_file_that_is_not_what_it_says(tmp_path, name, cause_if_empty):
    with pytest.raises(InputError, match=f"{name} {cause_if_empty}"):
        read(tmp_path / name, b"")
    with pytest.raises(InputError, match=rf"{name} can't be read as \.npz \(.*not a zip file"):
        read(tmp_path / name, b"PK\x03\x04 not what it says")


def test_no_pickle_is_loaded(tmp_path):
    np.save(tmp_path / "d.npy", np.array([[0, 1], [1, 0]], dtype=object))
    with pytest.raises(InputError, match=r"holds Python objects\. No pickle is ever loaded"):
        read(tmp_path / "d.npy")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([[0, 1], [1, 1]], (0, 1)),
        ([[0.2, 0.7], [0.1, 0.4]], (0, 1)),
        ([[-1, 1], [1, 1]], (-1, 1)),
        ([[0, 254], [30, 7]], (0, 255)),
        ([[0, 16], [3, 7]], None),
        ([[-1, 0], [1, 1]], None),
        ([[0.5, 200], [30, 7]], None),
        ([[0, 200, 1], [1, 7, 0]], None),
    ],
)
def test_a_range_is_recognised_or_asked_for(tmp_path, rows, expected):
    np.save(tmp_path / "d.npy", rows)
    source = read(tmp_path / "d.npy", label="none")
    if expected:
        assert recognise_range(source) == expected
    else:
        with pytest.raises(InputError, match=r"column \d runs from .* data\.scale="):
            recognise_range(source)


IDX = b"\0\0\x08\x03" + np.array([2, 2, 3], ">u4").tobytes() + bytes(range(0, 240, 20))


@pytest.mark.parametrize(
    ("name", "content"),
    [("a-idx3-ubyte", IDX), ("a.idx3-ubyte.gz", gzip.compress(IDX)), ("a-idx3-ubyte.gz", IDX)],
    ids=["plain", "packed", "unpacked by a browser"],
)
def test_idx_images(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    source = read(tmp_path / name)
    assert (source.values.ravel().tolist(), source.shape) == (list(range(0, 240, 20)), (2, 3))


@pytest.mark.parametrize(
    "content",
    [b"", b"<html>", IDX[:9], IDX[:-1], IDX + b"0", gzip.compress(IDX)[:-9]],
    ids=range(6),
)
def test_a_broken_idx_file(tmp_path, content):
    (tmp_path / "a-idx3-ubyte").write_bytes(content)
    with pytest.raises(InputError, match="Check that it is whole"):
        read(tmp_path / "a-idx3-ubyte")
