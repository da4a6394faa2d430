"""The commands that use a trained model: `evaluate`, `sample` and `features`."""

from typing import Annotated, Literal

import typer

from rbm_core.effort import THOROUGH, Effort
from rbm_core.errors import InputError
from sweeps.cli.arguments import AsJson, DataOverrides, print_json

ModelArgument = Annotated[
    str, typer.Argument(metavar="MODEL", help="A .safetensors or .npz model, or a sweep folder.")
]
DataAndKeys = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="DATA [KEY=VALUE]...",
        help="A data file or a built-in source, and how it is read, such as data.label.",
    ),
]
SplitOption = Annotated[
    Literal["train", "valid", "test"] | None,
    typer.Option(help="Those rows of the model's own sweep, or of a sweep folder given as DATA."),
]


def evaluate(
    model: ModelArgument,
    data: DataAndKeys = None,
    split: SplitOption = None,
    method: Annotated[
        Literal["auto", "exact", "ais", "reverse_ais"],
        typer.Option(help="auto is exact for a small model, else AIS checked by reverse AIS."),
    ] = "auto",
    chains: Annotated[int, typer.Option(min=16, max=1_000_000, help="For AIS.")] = THOROUGH.chains,
    steps: Annotated[int, typer.Option(min=1, max=10_000_000, help="For AIS.")] = THOROUGH.steps,
    seed: Annotated[int | None, typer.Option(min=0, help="Default: the model's own, or 0.")] = None,
    as_json: AsJson = False,
) -> None:
    """Give a model's mean log-likelihood on DATA, or on one split."""
    from sweeps.models import evaluation

    request = evaluation.EvaluationOptions(method, Effort(chains, steps), seed, split)
    result = evaluation.evaluate(model, data[0] if data else None, (data or [])[1:], request)
    if as_json:
        print_json(result)
    else:
        print(evaluation.describe(result))


def sample(
    model: ModelArgument,
    overrides: DataOverrides = None,
    count: Annotated[int, typer.Option("--count", "-n", min=1, help="Rows to draw.")] = 100,
    steps: Annotated[int, typer.Option(min=1, help="Gibbs steps of each row's chain.")] = 1000,
    start: Annotated[
        Literal["auto", "data", "noise"], typer.Option(help="auto is data, if that is at hand.")
    ] = "auto",
    seed: Annotated[int, typer.Option(min=0)] = 0,
    data: Annotated[
        str | None, typer.Option(help="Rows to start from. Default: the sweep's training rows.")
    ] = None,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Grey values, and not draws from them.")
    ] = False,
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE", help=".csv, .parquet, .npy, or .png. Default: CSV, printed."),
    ] = None,
) -> None:
    """Draw rows from a model, in the data's own coding or as a grid of images."""
    from sweeps.console import image_grid
    from sweeps.console.display import say
    from sweeps.folder.saved_models import coding_of, open_model
    from sweeps.models import sampling, table_files
    from sweeps.models.input_rows import rows_for_model
    from sweeps.storage.places import place_of, write_atomically

    stored = open_model(model)
    place = table_files.checked_out(out, (*table_files.TABLES, ".png"), model, [data or ""])
    coding = coding_of(stored)
    is_picture = place is not None and place.name.lower().endswith(".png")
    if (shape := image_grid.image_shape(coding, smallest_side=2)) is None and is_picture:
        raise InputError("--out: this model's rows are no images. Write .csv, .parquet or .npy.")
    if overrides and not data:
        raise InputError(f"{overrides[0]}: KEY=VALUE says how --data is read. Name that file so.")
    if data:
        rows = rows_for_model(stored, data, overrides or (), repeats=True).units
    else:
        rows = sampling.training_rows(place_of(model, "MODEL"))  # type: ignore[assignment]
    draws, warnings = sampling.sample(
        stored, rows, sampling.SamplingOptions(count, steps, start, seed)
    )
    if not probabilities:
        warnings += sampling.coding_warnings(stored)
    for warning in warnings:
        say(f"Warning: {warning}")
    if place and shape and is_picture:
        write_atomically(
            place, image_grid.grid_png(draws.probabilities if probabilities else draws.rows, shape)
        )
    else:
        table_files.write_table(
            place, sampling.as_table(stored, draws, probabilities), bool(coding.columns)
        )


def features(
    model: ModelArgument,
    data: DataAndKeys = None,
    split: SplitOption = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE", help=".csv, .parquet or .npy. Default: CSV, printed."),
    ] = None,
) -> None:
    """Write E[h|x] for each row of DATA, beside its id and its label."""
    import pyarrow as pa

    from rbm_core.data import layers
    from sweeps.console.display import say
    from sweeps.folder.saved_models import open_model
    from sweeps.models import table_files
    from sweeps.models.input_rows import given_rows

    stored = open_model(model)
    place = table_files.checked_out(out, table_files.TABLES, model, data or ())
    given = given_rows(stored, model, data or (), split, repeats=False)
    for note in given.notes:
        say(note)
    hidden = layers.features(stored.layers, given.units)
    beside = {"row": given.rows if split else None, "id": given.ids, "label": given.labels}
    is_bare = place is not None and place.name.lower().endswith(".npy")
    columns = {
        name: values for name, values in beside.items() if values is not None and not is_bare
    }
    table_files.write_table(
        place, pa.table(columns | {f"h{n}": unit for n, unit in enumerate(hidden.T)})
    )
