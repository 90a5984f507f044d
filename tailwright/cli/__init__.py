"""The `tailwright` command. Parsing imports nothing heavy, so help and usage errors are instant."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from tailwright import __version__
from tailwright.cli.wording import in_command_words
from tailwright.errors import DataError

COMMANDS = ("demo", "growth", "river", "proportions", "sources", "redress")


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    # A redirected stream may have an encoding with no minus sign.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        import_module(f"tailwright.cli.{options.command}").run(options)
    except (DataError, OSError) as error:
        print(f"tailwright: {in_command_words(str(error), options)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("tailwright: interrupted", file=sys.stderr)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tailwright", description="Robust Bayesian models for awkward data."
    )
    parser.add_argument("--version", action="version", version=f"tailwright {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        import_module(f"tailwright.cli.arguments.{name}").add(commands)
    return parser
