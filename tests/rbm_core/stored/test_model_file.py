import numpy as np
import pytest
import safetensors.numpy

from rbm_core.data.coding.encoding import Coding, Encoding
from rbm_core.errors import InputError
from rbm_core.stored.model_file import StoredModel, model_bytes, read_model

ARRAYS = {
    "weights": np.arange(6, dtype=np.float32).reshape(2, 3).T,  # not contiguous
    "visible_bias": np.ones(3, np.float32),
    "hidden_bias": np.zeros(2, np.float32),
}


def test_a_model_comes_back_whole(tmp_path):
    coding = Coding(3, (0, 255), "threshold", ["a", "λ", "c"], ("label",), (1, 3))
    path = tmp_path / "m.safetensors"
    path.write_bytes(model_bytes(StoredModel(tuple(ARRAYS.values()), coding, {"seed": 4})))
    stored = read_model(path)
    assert (stored.coding, stored.provenance) == (coding, {"seed": 4})
    assert [a.tolist() for a in stored.arrays] == [a.tolist() for a in ARRAYS.values()]
    assert safetensors.numpy.load_file(path).keys() == ARRAYS.keys()


def test_a_stack_comes_back_with_its_lower_layer_encodings_and_column_roles(tmp_path):
    encodings = Encoding(0, "one_hot", categories=("x", "y")), Encoding(1, "scale", 2.0, 9.0)
    coding = Coding(4, (0, 1), "none", encodings=encodings, counts="n", label=(-1,), id=0)
    below = np.arange(12.0).reshape(4, 3), np.ones(4), np.zeros(3)
    path = tmp_path / "m.safetensors"
    path.write_bytes(model_bytes(StoredModel(tuple(ARRAYS.values()), coding, below=(below,))))
    stored = read_model(path)
    assert stored.coding == coding
    np.testing.assert_equal(stored.layers, (below, tuple(ARRAYS.values())))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weights": ARRAYS["weights"].T}, r"shape \(2, 3\), with 3 visible"),
        ({"hidden_bias": np.array([0, np.nan])}, "hidden_bias .* finite"),
        ({"hidden_bias": np.array([0, None])}, "can't be read.*allow_pickle=False"),
        ({"weights": None}, "no array 'weights'"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, change, message):
    np.savez(tmp_path / "m.npz", **{k: v for k, v in (ARRAYS | change).items() if v is not None})
    with pytest.raises(InputError, match=message):
        read_model(tmp_path / "m.npz")


@pytest.mark.parametrize(
    ("metadata", "message"),
    [({"format_version": "2"}, "version 2.*Upgrade"), ({"unit_type": "spin"}, "'spin' units")],
)
def test_an_unknown_format_is_refused(tmp_path, metadata, message):
    arrays = {name: np.ascontiguousarray(array) for name, array in ARRAYS.items()}
    safetensors.numpy.save_file(arrays, tmp_path / "m.safetensors", metadata)
    with pytest.raises(InputError, match=message):
        read_model(tmp_path / "m.safetensors")


def test_a_cut_off_file_is_refused(tmp_path):
    path = tmp_path / "m.safetensors"
    path.write_bytes(model_bytes(StoredModel(tuple(ARRAYS.values())))[:-5])
    with pytest.raises(InputError, match="can't be read as a model"):
        read_model(path)
