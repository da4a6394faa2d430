"""One table, saved by each format's own writer, reads back as itself."""

import bz2
import csv
import gzip
import io
import lzma
import pickle
import tracemalloc
import zipfile

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
import scipy.io
import scipy.sparse
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import dump_svmlight_file

from rbm_core.data.formats import delimited
from rbm_core.data.loading import read_source
from rbm_core.data.source import Reading
from rbm_core.errors import InputError
from rbm_core.stored.model_file import read_model

X = (np.random.default_rng(0).random((30, 6)) < 0.5).astype(np.int64)
Y = np.arange(30) % 3


def frame(x, y):
    return pd.DataFrame(x).add_prefix("u").assign(label=y)


def hdf5(path, **named):
    with h5py.File(path, "w") as file:
        for name, array in named.items():
            file.create_dataset(name.replace("__", "/"), data=array, compression="gzip")


def matlab_73(path, x, y, is_sparse=False):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["labels"] = y[None].astype(float)
        if is_sparse:
            matrix, group = scipy.sparse.csc_array(x), file.create_group("X")
            group.update({"data": matrix.data, "ir": matrix.indices, "jc": matrix.indptr})
            group.attrs["MATLAB_sparse"] = len(x)
        else:
            file["X"] = x.T
        for node in file.values():
            node.attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


def parts(path, x, y):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for number, rows in enumerate(np.array_split(np.arange(len(x)), 11)):
        frame(x, y).iloc[rows].to_parquet(path / f"part-{number}.parquet", index=False)


def arrow_stream(path, x, y):
    table = pa.table({"image": list(x), "label": y})
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, 7)


def packed(module):
    return lambda path, x, y: path.write_bytes(module.compress(frame(x, y).to_csv().encode()))


def structured(path, x, y):
    rows = np.zeros(len(x), [("x", "f8", x.shape[1:]), ("label", "i4")])
    rows["x"], rows["label"] = x.reshape(rows["x"].shape), y
    np.save(path, rows)


WRITERS = {
    "d.csv": lambda path, x, y: frame(x, y).to_csv(path, index=False),
    "d.csv.gz": packed(gzip),
    "d.bz2": packed(bz2),
    "d.tsv.xz": packed(lzma),
    "no_extension": lambda path, x, y: frame(x, y).to_csv(path, sep=" ", index=False),
    "d.parquet": lambda path, x, y: (
        frame(x, y).set_axis(-(np.arange(len(x)) ** 2)).to_parquet(path)
    ),
    "parquet.csv": lambda path, x, y: frame(x, y).to_parquet(path),
    "lists.parquet": lambda p, x, y: pyarrow.parquet.write_table(
        pa.table({"x": list(x), "y": y}), p
    ),
    "parts": parts,
    "d.feather": lambda path, x, y: pyarrow.feather.write_feather(frame(x, y), path),
    "d.arrow": arrow_stream,
    "d.npy": structured,
    "d.npz": lambda path, x, y: np.savez_compressed(path, np.asfortranarray(x), labels=y[:, None]),
    "keras.npz": lambda path, x, y: np.savez(
        path, x_train=x, y_train=y, x_test=x[:1], y_test=y[:1]
    ),
    "unmarked.npz": lambda p, x, y: np.savez(p, X=x, y=y, Xtest=1 - x, ytest=y[::-1], latest=y),
    "d.h5": lambda path, x, y: hdf5(path, train__data=x, train__target=y, test__data=x[:1]),
    "d.mat": lambda path, x, y: scipy.io.savemat(path, {"X": x, "y": y, "note": {"a": 1}}),
    "sparse.mat": lambda p, x, y: scipy.io.savemat(
        p, {"X": scipy.sparse.csc_array(1.0 * x.T), "y": y}
    ),
    "73.mat": matlab_73,
    "sparse73.mat": lambda path, x, y: matlab_73(path, x, y, is_sparse=True),
    "d.t": lambda path, x, y: dump_svmlight_file(x, y, str(path), zero_based=False, comment="hi"),
    "from0.svm": lambda path, x, y: dump_svmlight_file(x, y, str(path)),
}


def read(path, **reading):
    return read_source(str(path), Reading(**reading))


@st.composite
def samples(draw):
    values = draw(st.sampled_from([(0, 1), (-1, 1), (0, 0.25, 0.5, 1), (0, 17, 255)]))
    shape = draw(st.integers(11, 19)), draw(st.integers(2, 7))
    x = draw(arrays(np.float64, shape, elements=st.sampled_from(values)))
    x[-1] = values[-1]  # a sparse file has no trace of a last column of zeros
    return x, np.arange(len(x)) % draw(st.integers(2, 4))


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=6)
@given(samples())
def test_each_format_gives_back_its_table(tmp_path_factory, name, sample):
    WRITERS[name](path := tmp_path_factory.mktemp("format") / name, *sample)
    source = read(path)
    assert source.values.tolist() == sample[0].tolist()
    assert source.labels.tolist() == list(map(str, sample[1]))


@st.composite
def saved_texts(draw):
    (x, y), pick = draw(samples()), lambda *options: draw(st.sampled_from(options))
    separator, names = (
        pick(",", ";", "\t", " "),
        pick(("0", "1", "2", "3"), ("é", "b c", "d,e", 'f"')),
    )
    point = pick(".", ",") if separator in ";\t" else "."
    has_header, stream = pick(True, False), io.StringIO()
    quoting = pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    writer = csv.writer(stream, delimiter=separator, quoting=quoting, lineterminator="\n")
    stream.write(pick("", "# a comment, of sorts\n", "\n\n", "Results\n\n"))
    writer.writerows([[f"u{n}" for n in range(x.shape[1])] + ["label"]] * has_header)
    for row, label in zip(x, y, strict=True):
        writer.writerow(
            [format(v, pick("g", ".2f")).replace(".", point) for v in row] + [names[label]]
        )
        stream.write(pick("", "", "\n", "# a remark\n", separator * 2 + "\n"))
    text = stream.getvalue().replace("\n", pick("\n", "\r\n"))
    content = text.encode(pick("utf-8", "utf-8-sig", "utf-16"))
    return content, "auto" if has_header else -1, x, [names[label] for label in y]


@given(saved_texts(), st.sampled_from([150, 1 << 24]))
def test_text_reads_the_same_however_it_was_saved(tmp_path_factory, saved, block):
    content, label, x, labels = saved
    (path := tmp_path_factory.mktemp("text") / "d.csv").write_bytes(content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_CHARACTERS", block)
        source = read(path, label=label)
    assert (source.values.tolist(), source.labels.tolist()) == (x.tolist(), labels)


@given(st.integers(0, 29), st.integers(0, 5), st.sampled_from(["", "NA", "?", "nan", None]))
def test_a_missing_value_or_cell_is_reported_with_its_place(tmp_path_factory, row, column, gap):
    cells = X.astype(str).tolist()
    cells[row][column : column + 1] = [] if gap is None else [gap]
    path = tmp_path_factory.mktemp("gap") / "d.csv"
    path.write_text("# rows\n\na,b,c,d,e,f\n" + "".join(",".join(line) + "\n" for line in cells))
    place = ": 5 cells.* column 'f' is missing" if gap is None else f", column '{'abcdef'[column]}'"
    with pytest.raises(InputError, match=f"line {row + 4}{place}"):
        read(path)


@pytest.mark.parametrize("name", sorted(WRITERS.keys() - {"parts"}))
@settings(max_examples=8)
@given(st.floats(0, 0.99))
def test_a_file_that_is_cut_off_is_refused_or_read_as_far_as_it_goes(tmp_path_factory, name, share):
    WRITERS[name](path := tmp_path_factory.mktemp("cut") / name, X, Y)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    try:
        source = read(path)
    except InputError as error:
        assert name in str(error)  # noqa: PT017
    else:  # text has no end mark, and a cut may fall after the rows
        values = source.values
        # If no row that is left uses index 0, a libsvm file is taken to count from 1.
        expected = X[:, int(source.columns[0]) :] if name == "from0.svm" else X
        assert values[:-1].tolist() == expected[: len(values) - 1, : values.shape[1]].tolist()
        if name not in ("d.csv", "no_extension", "d.t", "from0.svm", "d.arrow"):
            assert values.tolist() == X.tolist()  # the other formats can tell that rows are lost


def test_a_folder_of_partitions_has_its_key_as_a_column(tmp_path):
    frame(X, Y).to_parquet(tmp_path / "d", partition_cols=["label"])
    source = read(tmp_path / "d")
    assert source.values.tolist() == X[np.argsort(Y, kind="stable")].tolist()
    assert source.labels.tolist() == sorted(map(str, Y))


def test_parts_that_differ_or_are_of_two_splits(tmp_path):
    frame(X, Y).to_parquet(tmp_path / "train-0.parquet")
    frame(X[:, 1:], Y).to_parquet(other := tmp_path / "train-1.parquet")
    with pytest.raises(InputError, match="differs from the rows before it in the column 'u5'"):
        read(tmp_path)
    other.rename(tmp_path / "test-0.parquet")
    with pytest.raises(InputError, match="both test and train"):
        read(tmp_path)


@pytest.mark.parametrize(("code", "kind"), [(0x09, "i1"), (0x0C, ">i4"), (0x0E, ">f8")])
def test_idx_of_other_types_with_labels_in_a_file_of_their_own(tmp_path, code, kind):
    for name, array in ("x.bin", X), ("y.idx", Y):
        sizes = np.array(array.shape, ">u4").tobytes()
        (tmp_path / name).write_bytes(
            bytes([0, 0, code, array.ndim]) + sizes + array.astype(kind).tobytes()
        )
    source = read(tmp_path / "x.bin", label=str(tmp_path / "y.idx"))
    assert (source.values.tolist(), source.labels.astype(int).tolist()) == (X.tolist(), Y.tolist())


def test_a_sparse_npz_and_an_amat(tmp_path):
    scipy.sparse.save_npz(tmp_path / "d.npz", scipy.sparse.csr_array(X))
    assert read(tmp_path / "d.npz").values.tolist() == X.tolist()
    np.savetxt(tmp_path / "d.amat", np.c_[X[:, :4], Y % 2], "%15.7e")
    source = read(tmp_path / "d.amat")
    assert (source.values.tolist(), set(source.labels)) == (X[:, :4].tolist(), {"0", "1"})


def test_an_unclear_array_or_axis_is_asked_about(tmp_path):
    np.savez(tmp_path / "d.npz", hot=X, cold=1 - X[:9])
    with pytest.raises(InputError, match=r"data\.array='hot'"):
        read(tmp_path / "d.npz")
    assert len(read(tmp_path / "d.npz", array="cold").values) == 9
    with pytest.raises(InputError, match="Did you mean cold"):
        read(tmp_path / "d.npz", array="colt")
    scipy.io.savemat(tmp_path / "d.mat", {"spins": X.T})
    with pytest.raises(InputError, match=r"data\.transpose=true if it has 30 cases"):
        read(tmp_path / "d.mat")
    pd.DataFrame(X.T, list("abcdef")).add_prefix("case").to_csv(tmp_path / "d.csv")
    for name in ("d.mat", "d.csv"):
        assert read(tmp_path / name, transpose=True).values.tolist() == X.tolist()


def test_a_bad_libsvm_row_is_named(tmp_path):
    (tmp_path / "d.txt").write_text("1 1:1 3:1\n\n-1 3:1 2:1\n")
    with pytest.raises(InputError, match="line 3: this is no row of a libsvm file"):
        read(tmp_path / "d.txt")


class Trap:
    def __init__(self, mark):
        self.mark = mark

    def __reduce__(self):
        return self.mark.touch, ()


@pytest.mark.parametrize("name", ["d.pkl", "d.csv", "d.npy", "d.npz", "d.pt", "d.pkl.gz"])
def test_no_pickle_runs(tmp_path, name):
    trap, path = Trap(tmp_path / "ran"), tmp_path / name
    content = pickle.dumps(trap)
    path.write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    if save := {"d.npy": np.save, "d.npz": np.savez, "d.pt": lambda p, a: torch.save(a, p)}.get(
        name
    ):
        save(path, np.array([[trap, trap]] * 2))
    with pytest.raises(InputError, match="No pickle is ever loaded"):
        read(path)
    assert not trap.mark.exists()


def npy_header(shape, kind="<f8"):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        stream, {"descr": kind, "fortran_order": False, "shape": shape}
    )
    return stream.getvalue()


def npz_declaring(path, shape, member="x.npy"):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(member, npy_header(shape))


def hollow_hdf5(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (2_000_000, 784), "u1", chunks=True)


def hollow_parquet(path):
    table = pa.table({f"u{n}": pa.nulls(1_000_000, pa.int8()) for n in range(2)})
    with pyarrow.parquet.ParquetWriter(path, table.schema) as writer:
        for _ in range(60):
            writer.write_table(table)


BOMBS = {
    "d.npy": lambda path: path.write_bytes(npy_header((10**9, 10**9))),
    "words.npy": lambda path: path.write_bytes(npy_header((1000, 2), "<U100000000")),
    "d.npz": lambda path: npz_declaring(path, (1_000_000, 784)),
    "d.idx": lambda path: path.write_bytes(b"\0\0\x08\x03" + b"\x7f\xff\xff\xff" * 3),
    "d.h5": hollow_hdf5,
    "d.svm": lambda path: path.write_text("1 1:1 2000000000:1\n0 2:1\n"),
    "d.mat": lambda path: scipy.io.savemat(path, {"x": scipy.sparse.csc_array((10**7, 500))}),
    "sparse.npz": lambda path: scipy.sparse.save_npz(path, scipy.sparse.coo_array((10**6, 10**6))),
    "d.parquet": hollow_parquet,
    "d.csv.gz": lambda path: path.write_bytes(gzip.compress(b"0,0,0,0\n" * 2**20) * 200),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_small_file_that_stands_for_a_huge_array_is_refused_before_it_is_allocated(
    tmp_path, name
):
    BOMBS[name](tmp_path / name)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit"):
            read(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_a_model_that_declares_too_many_weights(tmp_path):
    npz_declaring(tmp_path / "m.npz", (10**5, 10**5), "weights.npy")
    with pytest.raises(InputError, match="the limit is 500,000,000 weights"):
        read_model(tmp_path / "m.npz")
