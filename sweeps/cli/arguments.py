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
    typer.Argument(metavar="[KEY=VALUE]...", help="Sets a dotted config key to a YAML value."),
]
DataArgument = Annotated[
    str, typer.Argument(metavar="DATA", help="A data file or a built-in source.")
]
DataOverrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="[KEY=VALUE]...", help="How DATA is read, such as data.label."),
]
Out = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="A new folder or s3:// URI. Default: runs/NAME-ID."),
]
Address = Annotated[
    str | None,
    typer.Option(metavar="RAY", help="A Ray cluster to join. Its nodes must all see the folder."),
]
Folder = Annotated[str, typer.Argument(metavar="DIR", help="A sweep folder, or its s3:// URI.")]
Resume = Annotated[
    bool, typer.Option("--resume", help="If --out holds this sweep already, go on with it.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON alone.")]


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))
