"""The commands that train: `run`, `resume` and `train`."""

from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from sweeps.cli.arguments import Address, ConfigArgument, Folder, Out, Overrides, Resume

if TYPE_CHECKING:
    from sweeps.results.sweep import Sweep


def run(
    config: ConfigArgument,
    overrides: Overrides = None,
    out: Out = None,
    address: Address = None,
    resume: Resume = False,
) -> None:
    """Run a sweep."""
    from sweeps import api

    _conclude(api.run(config, overrides or (), out=out, address=address, resume=resume))


def resume(
    folder: Folder,
    overrides: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KEY=VALUE]...",
            help="Changes a budget, the resources or the data's path, as in search.max_time=2h.",
        ),
    ] = None,
    trials: Annotated[
        int | None,
        typer.Option(metavar="N", help="The number of trials in all, with those that it has."),
    ] = None,
    address: Address = None,
) -> None:
    """Finish a sweep that was cut short, or add trials to one."""
    from sweeps import api

    _conclude(api.resume(folder, overrides or (), trials=trials, address=address))


def train(config: ConfigArgument, overrides: Overrides = None, out: Out = None) -> None:
    """Run one trial, without Ray. With DIR/trials/N as CONFIG, repeat that trial exactly."""
    from sweeps import api

    _conclude(api.train(config, overrides or (), out))


def _conclude(sweep: "Sweep") -> NoReturn:
    from sweeps.driver.conclusion import print_conclusion

    raise typer.Exit(print_conclusion(sweep))
