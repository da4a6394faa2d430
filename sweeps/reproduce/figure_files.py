"""Saving a figure in a folder that may be on S3."""

import io

from matplotlib.figure import Figure

from sweeps.storage.places import Place, write_atomically


def save_png(figure: Figure, place: Place, dots_per_inch: int) -> None:
    figure.savefig(png := io.BytesIO(), format="png", dpi=dots_per_inch)
    write_atomically(place, png.getvalue())
