"""The `graphcut-priors` command."""

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module

COMMANDS = [
    "demo",
    "em",
    "learn",
    "all",
    "review",
    "layers",
    "learn-layers",
    "edit",
    "propagate",
    "measure",
    "batch",
    "regions",
    "shapes",
]
"""Each is a module in `commands`."""


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="graphcut-priors", description="Segment images with graph cuts."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    given = sys.argv[1:] if arguments is None else arguments
    for name in [given[0]] if given and given[0] in COMMANDS else COMMANDS:  # import only that
        module = import_module(f"{__name__}.commands.{name.replace('-', '_')}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    options = parser.parse_args(arguments)
    try:
        return options.run(options) or 0
    except (ValueError, OSError, MemoryError) as error:
        parser.exit(1, f"{parser.prog}: {error}\n")


def start() -> int:
    """`main` as a process. Garbage collection would take a third of a short run."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows code page lacks signs such as σ
        sys.stdout.reconfigure(errors="replace")
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    return main()
