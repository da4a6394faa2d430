"""MNIST, Fashion-MNIST, and MNIST on background images."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from rbm_core.data.column_values import Numbers
from rbm_core.data.formats.any_format import read_table
from rbm_core.data.formats.idx import read_idx
from rbm_core.data.published.download import Archive, locate
from rbm_core.data.source import Reading, Sizes, Source
from rbm_core.errors import InputError

SHAPE = (28, 28)
PIXELS = SHAPE[0] * SHAPE[1]
STANDARD_SIZES = Sizes(valid=10_000, test="standard")
LAROCHELLE_SIZES = Sizes(train=10_000, valid=2_000, test=50_000)

IDX_FILES = (
    "train-images-idx3-ubyte.gz",
    "train-labels-idx1-ubyte.gz",
    "t10k-images-idx3-ubyte.gz",
    "t10k-labels-idx1-ubyte.gz",
)
MNIST_CHECKSUMS = (
    "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
    "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
    "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
)
FASHION_CHECKSUMS = (
    "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
)
MNIST = Archive(
    "mnist",
    (
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
    ),
    dict(zip(IDX_FILES, MNIST_CHECKSUMS, strict=True)),
    subfolders=("MNIST/raw",),
)
FASHION_MNIST = Archive(
    "fashion_mnist",
    (
        "https://storage.googleapis.com/tensorflow/tf-keras-datasets/",
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    ),
    dict(zip(IDX_FILES, FASHION_CHECKSUMS, strict=True)),
    subfolders=("FashionMNIST/raw", "fashion-mnist"),
)
AMAT_FILES = ("mnist_background_images_train.amat", "mnist_background_images_test.amat")
AMAT_FOLDERS = ("", "mnist_background_images")


def possible_files(source: str) -> list[str]:
    """Every relative path that a source may read in `data.root`. Empty for other sources."""
    archives = {"mnist": MNIST, "mnist_background": MNIST, "fashion_mnist": FASHION_MNIST}
    archive = archives.get(source)
    paths = [path for name in IDX_FILES for path in archive.places_of(name)] if archive else []
    if source == "mnist_background":
        paths += [Path(folder, name) for folder in AMAT_FOLDERS for name in AMAT_FILES]
    return list(map(str, paths))


def mnist(reading: Reading) -> Source:
    return _published(MNIST, reading)


def fashion_mnist(reading: Reading) -> Source:
    return _published(FASHION_MNIST, reading)


def mnist_background(reading: Reading) -> Source:
    """MNIST on patches of photographs.

    It is the original set of Larochelle et al. if `reading.root` has its files and no photographs
    are named. Otherwise it is rebuilt from MNIST, and has a caveat that says so.
    """
    if reading.root and not reading.photos:
        for folder in (reading.root / below for below in AMAT_FOLDERS):
            if any((folder / name).exists() for name in AMAT_FILES):
                return _original_backgrounds(folder)
    from rbm_core.data.published.backgrounds import find_photos, with_backgrounds  # slow to import

    photos, plain = find_photos(reading.photos), mnist(reading)
    digits = plain.values.astype(np.uint8).reshape(-1, *SHAPE)
    images = with_backgrounds(digits, photos, reading.background_seed)
    whose = f"in {reading.photos.name} ({len(photos)})" if reading.photos else "of scikit-learn"
    caveat = (
        f"This mnist_background is rebuilt from the photographs {whose}, with seed "
        f"{reading.background_seed}. Its figures can't be compared with published ones."
    )
    return replace(
        plain,
        name="mnist_background",
        values=_flat(images),
        usual_sizes=LAROCHELLE_SIZES,
        caveats=(caveat,),
    )


def _published(archive: Archive, reading: Reading) -> Source:
    paths = locate(archive, reading.root, reading.on_progress)
    train, train_labels, test, test_labels = map(read_idx, paths)
    return Source(
        archive.name,
        _flat(np.concatenate([train, test])),
        shape=SHAPE,
        labels=np.concatenate([train_labels, test_labels]).astype(np.str_),
        known_range=(0, 255),
        standard_test_rows=len(test),
        usual_sizes=STANDARD_SIZES,
    )


def _original_backgrounds(folder: Path) -> Source:
    for name in AMAT_FILES:
        if not (folder / name).exists():
            raise InputError(
                f"data.root: {folder} has one file of mnist_background, and lacks {name}. "
                "Add it, or move the other away to have the set rebuilt."
            )
    train, test = (_read_amat(folder / name) for name in AMAT_FILES)
    cells = np.concatenate([train, test])
    return Source(
        "mnist_background",
        _flat(cells[:, :-1].reshape(-1, *SHAPE).transpose(0, 2, 1)),  # stored column by column
        shape=SHAPE,
        labels=cells[:, -1].astype(np.int64).astype(np.str_),
        known_range=(0, 1),
        standard_test_rows=len(test),
        usual_sizes=Sizes(valid=LAROCHELLE_SIZES.valid, test="standard"),
    )


def _read_amat(path: Path) -> Numbers:
    table = read_table(path, "data.root")
    cells = table.matrix(range(len(table.columns)))
    if cells.shape[1] != PIXELS + 1 or not np.isin(cells[:, -1], range(10)).all():
        raise InputError(
            f"data.root: the rows of {path} are not {PIXELS} pixels and then a digit. "
            "Replace it by the original file."
        )
    return cells


def _flat(images: Numbers) -> Numbers:
    return images.reshape(len(images), -1)
