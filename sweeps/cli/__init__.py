"""The `rbm-sweep` command. `commands.py` lists its subcommands, and the others define them.

A subcommand imports the code that does its work only when it runs. So `--help` loads no heavy
library, not even NumPy, and each subcommand loads only its own.
"""

from sweeps.cli.commands import main

__all__ = ["main"]
