"""The arguments that several commands share."""

import json
from typing import Annotated, Any

import typer

ConfigArgument = Annotated[
    str,
    typer.Argument(
        metavar="CONFIG",
        help="A YAML file, a data file, or the name of a ready sweep, such as digits.",
    ),
]
Overrides = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[KEY=VALUE]...", help="Sets a config key, as in search.trials=8. VALUE is YAML."
    ),
]
DataOverrides = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[KEY=VALUE]...", help="Says how the data is read, as in data.label=digit."
    ),
]
Out = Annotated[
    str | None,
    typer.Option(
        metavar="DIR", help="A new folder or s3:// URI for the results. Default: runs/NAME-ID."
    ),
]
Address = Annotated[
    str | None,
    typer.Option(
        metavar="RAY",
        help="A Ray cluster to join, as HOST:PORT or auto. Every node must reach the sweep folder.",
    ),
]
Folder = Annotated[str, typer.Argument(metavar="DIR", help="A sweep folder, or its s3:// URI.")]
Resume = Annotated[
    bool, typer.Option("--resume", help="If --out already holds this sweep, continue it.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))
