"""The `rbm-sweep` command: its subcommands and their arguments."""

from sweeps.cli.commands import main

__all__ = ["main"]
