import numpy as np
import pandas as pd
import pytest

from rbm_core.data.loading import Splitting, load_dataset, read_source
from rbm_core.data.source import Reading
from rbm_core.errors import InputError
from tests.public_data import PUBLIC_DATA, needs_mnist


def saved(path, labels):
    frame = pd.DataFrame({"a": np.arange(len(labels)) % 2, "b": 1, "label": labels})
    frame.to_parquet(path) if path.suffix == ".parquet" else frame.to_csv(path, index=False)
    return str(path)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("missing", ["", " ", "?", "nan"])
def test_a_missing_label_is_no_class(tmp_path, suffix, missing):
    with pytest.raises(InputError, match="column 'label': the value is missing"):
        read_source(saved(tmp_path / f"d{suffix}", ["x", "y", missing, "x"]), Reading())


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["01", "1", "10"], ["01", "1", "10"]),
        (["1.1", "1.10", "2.1"], ["1.1", "1.10", "2.1"]),
        (["1", "1.0", "1.000e+00", "10.00"], ["1", "1", "1", "10"]),
    ],
)
def test_codes_that_look_like_numbers_stay_apart(tmp_path, written, read):
    assert (
        read_source(saved(tmp_path / "d.csv", written * 3), Reading()).labels.tolist() == read * 3
    )


@pytest.mark.parametrize("name", ["train.y", "answers", "../answers"])
@pytest.mark.parametrize("source", ["d.csv", "d.npy", "d.npz"])
def test_a_labels_file_with_an_unknown_extension_is_told_how_to_be_read(tmp_path, source, name):
    (folder := tmp_path / "data").mkdir()
    rows, labels, path = np.eye(6, 3), ["x", "y"] * 3, str(folder / source)
    pd.DataFrame(rows, columns=list("abc")).to_csv(folder / "d.csv", index=False)
    np.save(folder / "d.npy", rows)
    np.savez(folder / "d.npz", x=rows)
    (file := folder / name).write_text("\n".join(labels))
    with pytest.raises(InputError, match=r"needs the extension of its format.*\.txt"):
        read_source(path, Reading(label=name))
    renamed = file.rename(f"{file}.txt")
    assert read_source(path, Reading(label=str(renamed))).labels.tolist() == labels


def test_a_stray_file_does_not_hide_the_column_of_its_name(tmp_path):
    (tmp_path / "label").write_text("p\nq\np\nq\n")
    name = saved(tmp_path / "d.csv", ["x", "y", "y", "x"])
    assert read_source(name, Reading(label="label")).labels.tolist() == ["x", "y", "y", "x"]


def test_test_rows_that_are_the_source_or_are_none_are_pointed_out(tmp_path):
    name = saved(tmp_path / "d.csv", ["x", "y", "z"] * 20)
    again = load_dataset(name, Reading(), Splitting(), "sample", test_file=name)
    assert "the very rows of data.source" in again.caveats[0]
    assert (
        "no test rows" in load_dataset(name, Reading(), Splitting(test=1e-3), "sample").caveats[0]
    )
    with pytest.raises(InputError, match="leave no training rows"):
        load_dataset(name, Reading(), Splitting(valid=0.8), "sample")


@needs_mnist
def test_a_test_file_keeps_the_published_test_rows_out_of_training(tmp_path):
    np.savez(own := tmp_path / "own.npz", x=np.full((4, 784), 200), y=[0, 1, 2, 3])
    reading = Reading(root=PUBLIC_DATA)
    loaded = load_dataset("mnist", reading, Splitting(valid=0.8), "none", test_file=str(own))
    assert set(loaded.splits[60_000:]) == {"unused"}
    assert set(loaded.splits[:60_000]) == {"train", "valid"}
