"""The commands under `rbm-sweep reproduce`, one for each paper."""

from typing import Annotated

import typer

from sweeps.cli.arguments import Out, Overrides

reproduce = typer.Typer(help="Repeat a paper's experiments.", no_args_is_help=True)


@reproduce.command(epilog="Example: rbm-sweep reproduce bhattacharyya --quick data.root=~/mnist")
def bhattacharyya(
    overrides: Overrides = None,
    out: Out = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Use fewer rows, hidden units and learning rates.")
    ] = False,
) -> None:
    """Le Roux et al.: the λ × k table, on MNIST with and without backgrounds."""
    from sweeps.reproduce.bhattacharyya import print_findings, reproduce

    print_findings(reproduce(out, overrides or (), quick))


@reproduce.command(epilog="Example: rbm-sweep reproduce xi --seeds 2 --epochs 10000")
def xi(
    out: Out = None,
    seeds: Annotated[
        int, typer.Option(min=1, max=1000, help="Models to train in each experiment.")
    ] = 10,
    epochs: Annotated[
        int, typer.Option(min=100, max=10**9, help="Epochs to train each model for.")
    ] = 50_000,
) -> None:
    """Buchaca et al.: the stopping criteria, on bars and stripes and the shifter."""
    from sweeps.reproduce.xi import print_findings, reproduce

    print_findings(reproduce(out, seeds, epochs))
