"""Saving a matplotlib figure, locally or on S3."""

import io

from matplotlib.figure import Figure

from sweeps.storage.places import Place, write_atomically


def save_png(figure: Figure, place: Place, dots_per_inch: int) -> None:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=dots_per_inch)
    write_atomically(place, png.getvalue())
