"""The commands that use a trained model: `evaluate`, `sample`, `fidelity` and `features`."""

from typing import Annotated, Literal

import typer

from rbm_core.effort import THOROUGH, Effort
from sweeps.cli.arguments import AsJson, DataOverrides, print_json

ModelArgument = Annotated[
    str, typer.Argument(metavar="MODEL", help="A .safetensors or .npz model, or a sweep folder.")
]
DataAndKeys = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="DATA [KEY=VALUE]...",
        help="A data file or a built-in data set, and how to read it, as in data.label=digit.",
    ),
]
SplitOption = Annotated[
    Literal["train", "valid", "test"] | None,
    typer.Option(
        help="Use this part of the data of the model's sweep, or of a sweep folder given as DATA."
    ),
]


def evaluate(
    model: ModelArgument,
    data: DataAndKeys = None,
    split: SplitOption = None,
    method: Annotated[
        Literal["auto", "exact", "ais", "reverse_ais"],
        typer.Option(
            help="How log Z is found. auto sums it exactly for a small model. Otherwise it uses "
            "annealed importance sampling (AIS), checked by reverse AIS."
        ),
    ] = "auto",
    chains: Annotated[
        int,
        typer.Option(
            min=16, max=1_000_000, help="Independent chains of AIS. More give less noise."
        ),
    ] = THOROUGH.chains,
    steps: Annotated[
        int,
        typer.Option(
            min=1, max=10_000_000, help="Annealing steps of each chain. More give less bias."
        ),
    ] = THOROUGH.steps,
    seed: Annotated[
        int | None, typer.Option(min=0, help="The random seed. Default: the model's own, or 0.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show a model's mean log-likelihood on DATA, or on one split."""
    from sweeps.models import evaluation

    source, overrides = (data[0], data[1:]) if data else (None, [])
    options = evaluation.EvaluationOptions(method, Effort(chains, steps), seed, split)
    result = evaluation.evaluate(model, source, overrides, options)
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
        Literal["auto", "ladder", "data", "noise"],
        typer.Option(
            help="Where the chains start. On the model's ladder, each mode gets its true share. "
            "data and noise start plain Gibbs chains. auto is ladder, or data with --data."
        ),
    ] = "auto",
    seed: Annotated[int, typer.Option(min=0, help="The random seed.")] = 0,
    data: Annotated[
        str | None,
        typer.Option(help="A file of rows to start from. Default: the sweep's training rows."),
    ] = None,
    probabilities: Annotated[
        bool,
        typer.Option("--probabilities", help="Write each unit's probability, and not its draw."),
    ] = False,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A .csv, .parquet, .npy or .png file. Default: CSV on standard output.",
        ),
    ] = None,
) -> None:
    """Draw rows from a model.

    They are written in the data's own coding, or as a grid of images.
    """
    from sweeps.cli.model_output import write_samples
    from sweeps.models.sampling import SamplingOptions

    options = SamplingOptions(count, steps, start, seed)
    write_samples(model, options, data, overrides or (), probabilities, out)


def fidelity(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL|SAMPLES", help="A model or a sweep folder, or a file of samples."
        ),
    ],
    data: DataAndKeys = None,
    split: SplitOption = None,
    steps: Annotated[int, typer.Option(min=1, help="Gibbs steps of a model's chains.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, help="The random seed.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Show how like DATA the samples are.

    Each score stands beside what as many real rows get.
    """
    from sweeps.console.display import plain_console
    from sweeps.models.fidelity import fidelity as measure
    from sweeps.results.fidelity_text import print_fidelity

    result = measure(model, data or (), split, steps, seed)
    if as_json:
        print_json(result)
    else:
        print_fidelity(plain_console(), result)


def features(
    model: ModelArgument,
    data: DataAndKeys = None,
    split: SplitOption = None,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="A .csv, .parquet or .npy file. Default: CSV on standard output."
        ),
    ] = None,
) -> None:
    """Write a model's features of DATA.

    Each row gets the hidden units' means, E[h|x], beside its id and its label.
    """
    from sweeps.cli.model_output import write_features

    write_features(model, data or (), split, out)
