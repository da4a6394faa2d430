"""The commands that help to set a sweep up: `inspect`, `init`, `list` and `schema`."""

from typing import Annotated

import typer

from sweeps.cli.arguments import AsJson, DataOverrides, Overrides, print_json

DataArgument = Annotated[
    str, typer.Argument(metavar="DATA", help="A data file, or a built-in data set such as digits.")
]


def inspect(data: DataArgument, overrides: DataOverrides = None, as_json: AsJson = False) -> None:
    """Show how data is read.

    This lists its rows, units and classes, and what was guessed.
    """
    from sweeps.planning import inspection

    found = inspection.inspect(data, overrides or ())
    if as_json:
        print_json(found)
    else:
        print(inspection.describe(found))


def init(
    data: DataArgument,
    overrides: Overrides = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A new file for the config. Default: NAME.yaml."),
    ] = None,
) -> None:
    """Write a commented config that suits this data, and show it."""
    from sweeps.console.display import command_line, say, short_path
    from sweeps.planning.starter_file import write_config

    path, text = write_config(data, overrides or (), out)
    print(text, end="")
    say(f"Wrote {short_path(path)}. To run it: {command_line('run', short_path(path))}")


def list_ready(as_json: AsJson = False) -> None:
    """List the ready sweeps, which `run` takes by name."""
    from sweeps.config.loading import ready_purposes

    if as_json:
        print_json(ready_purposes())
    else:
        print("\n".join(f"{name:<18}{purpose}" for name, purpose in ready_purposes().items()))


def schema() -> None:
    """Print the JSON Schema of a config, for an editor's completion."""
    from sweeps.config.loading import SCHEMA_FILE

    print(SCHEMA_FILE.read_text("utf-8"), end="")
