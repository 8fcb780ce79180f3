"""The `graphcut-priors` command."""

import argparse
from collections.abc import Sequence
from importlib import import_module

COMMANDS = [
    "demo",
    "em",
    "layers",
    "measure",
]
"""Each is a module here, with a docstring, `add_arguments` and `run`."""


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="graphcut-priors", description="Segment images with graph cuts."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    try:
        return options.run(options) or 0
    except (ValueError, OSError) as error:
        parser.exit(1, f"{parser.prog}: {error}\n")
