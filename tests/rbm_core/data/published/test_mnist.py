import gzip
from collections import Counter

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from rbm_core.data.loading import Splitting, load_dataset, read_source
from rbm_core.data.published.backgrounds import find_photos, with_backgrounds
from rbm_core.data.published.mnist import AMAT_FILES
from rbm_core.data.source import Reading
from rbm_core.errors import InputError
from tests.public_data import FASHION_MNIST, PUBLIC_DATA, needs_fashion_mnist, needs_mnist

BLANK = np.zeros((200, 28, 28), np.uint8)


def half_flat(seed=0):
    photo = np.random.default_rng(seed).integers(0, 256, (30, 90), np.uint8)
    photo[:, 40:] = 128
    return photo


@pytest.mark.parametrize(
    ("name", "root"),
    [
        pytest.param("mnist", PUBLIC_DATA / "mnist", marks=needs_mnist),
        pytest.param("fashion_mnist", FASHION_MNIST, marks=needs_fashion_mnist),
    ],
)
def test_the_standard_split(name, root):
    loaded = load_dataset(name, Reading(root=root), Splitting(), "sample")
    assert Counter(loaded.splits) == {"train": 50_000, "valid": 10_000, "test": 10_000}
    pixels, labels = (
        np.frombuffer(gzip.decompress((root / f"t10k-{file}-ubyte.gz").read_bytes()), np.uint8)
        for file in ("images-idx3", "labels-idx1")
    )
    np.testing.assert_allclose(loaded.test.values.ravel(), pixels[16:] / 255, atol=1e-7)
    assert loaded.test.labels.astype(int).tolist() == labels[8:].tolist()
    assert not loaded.caveats


@needs_fashion_mnist
def test_one_set_is_not_taken_for_the_other():
    with pytest.raises(InputError, match="is not from mnist"):
        read_source("mnist", Reading(root=FASHION_MNIST))


@needs_mnist
def test_a_rebuilt_set_has_the_digits_of_mnist_and_says_that_it_is_rebuilt():
    reading, small = Reading(root=PUBLIC_DATA), Splitting(2000, 50_000, 10_000)
    plain = load_dataset("mnist", reading, small, "none")
    rebuilt = load_dataset("mnist_background", reading, Splitting(), "none")
    assert Counter(plain.splits) == {"train": 10_000, "valid": 2000, "test": 50_000, "unused": 8000}
    assert (rebuilt.splits == plain.splits).all()
    assert (rebuilt.test.labels == plain.test.labels).all()
    assert (rebuilt.test.values >= plain.test.values).all()
    assert rebuilt.test.values.mean() > 3 * plain.test.values.mean()
    assert "rebuilt from the photographs of scikit-learn, with seed 0" in rebuilt.caveats[0]


def test_backgrounds_are_patches_that_are_not_flat_under_the_digits(tmp_path):
    photos = [half_flat(0), half_flat(1)]
    for name, photo in zip(("a.PNG", "b.tif"), photos, strict=True):
        Image.fromarray(photo).save(tmp_path / name)
    for litter in ("._a.png", "notes.txt"):
        (tmp_path / litter).write_text("not a picture")
    windows = np.concatenate([sliding_window_view(p, (28, 28)).reshape(-1, 784) for p in photos])
    allowed = {window.tobytes() for window in windows if (window / 255).var() >= 0.0165}
    assert 0 < len(allowed) < len(windows) * 0.6
    patches = with_backgrounds(np.tile(BLANK, (20, 1, 1)), find_photos(tmp_path), 0)
    assert {patch.tobytes() for patch in patches} == allowed
    digits = np.random.default_rng(2).integers(0, 256, patches.shape, np.uint8)
    again, other = (with_backgrounds(digits, find_photos(tmp_path), seed) for seed in (0, 1))
    assert (again == np.maximum(digits, patches)).all()
    assert (again != other).any()


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "16 bits"])
def test_photographs_read_alike_however_they_are_stored(tmp_path, mode):
    plain = Image.fromarray(half_flat())
    plain.save(tmp_path / "plain.png")
    deep = Image.fromarray(half_flat().astype(np.uint16) * 257)
    (deep if mode == "16 bits" else plain.convert(mode)).save(tmp_path / "other.png")
    first, second = (with_backgrounds(BLANK, [tmp_path / n], 0) for n in ("plain.png", "other.png"))
    assert (first == second).all()


@pytest.mark.parametrize(
    ("photo", "message"),
    [
        (None, "not a folder with photographs"),
        (b"text", "a.png can't be read as a picture"),
        (np.full((50, 50), 9, np.uint8), "enough contrast"),
        (half_flat()[:20], "no 28×28 patch"),
    ],
    ids=["none", "damaged", "flat", "tiny"],
)
def test_photographs_that_cannot_serve(tmp_path, photo, message):
    if isinstance(photo, bytes):
        (tmp_path / "a.png").write_bytes(photo)
    elif photo is not None:
        Image.fromarray(photo).save(tmp_path / "a.png")
    with pytest.raises(InputError, match=message):
        with_backgrounds(BLANK, find_photos(tmp_path), 0)


def test_the_original_files_are_used_where_they_are(tmp_path):
    images = np.random.default_rng(0).random((50, 28, 28)).round(4)
    cells = np.column_stack([images.transpose(0, 2, 1).reshape(50, -1), np.arange(50) % 10])
    for name, rows in zip(AMAT_FILES, (cells[:30], cells[30:]), strict=True):
        lines = ("".join(f"   {cell:.7e}" for cell in row) + "\n" for row in rows)
        (tmp_path / name).write_text("".join(lines))
    loaded = load_dataset("mnist_background", Reading(root=tmp_path), Splitting(10), "none")
    assert Counter(loaded.splits) == {"train": 20, "valid": 10, "test": 20}
    np.testing.assert_allclose(loaded.test.values.reshape(-1, 28, 28), images[30:], atol=1e-7)
    assert "".join(loaded.test.labels) == "0123456789" * 2
    assert not loaded.caveats

    np.savetxt(tmp_path / AMAT_FILES[1], cells[:, :-1])
    with pytest.raises(InputError, match="not 784 pixels and then a digit"):
        read_source("mnist_background", Reading(root=tmp_path))
    (tmp_path / AMAT_FILES[1]).unlink()
    with pytest.raises(InputError, match=f"lacks {AMAT_FILES[1]}"):
        read_source("mnist_background", Reading(root=tmp_path))
