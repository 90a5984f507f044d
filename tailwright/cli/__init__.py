"""The `tailwright` command. Parsing imports nothing heavy, so help and usage errors are instant."""

import argparse
import io
import re
import sys
from collections.abc import Sequence
from importlib import import_module

from tailwright import __version__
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
        print(f"tailwright: {_in_command_words(str(error), options)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("tailwright: interrupted", file=sys.stderr)
        return 130
    return 0


def _in_command_words(message: str, options: argparse.Namespace) -> str:
    """Messages name Python's keyword options; here the user needs the flag."""

    def flag(found: re.Match[str]) -> str:
        name = found[1]
        if name not in options:
            return found[0]
        ends = not found[2] and message[found.end() : found.end() + 1] in " .,;)"
        is_switch = isinstance(getattr(options, name), bool)
        return f"--{name.replace('_', '-')}" + ("" if is_switch or ends else f" {found[2] or ''}")

    message = re.sub(r"codes=\{'(.*?)': \"(\w+)\"\}", r'codes="\1=\2"', message)
    message = message.replace("log=False", "--no-log").replace("qualifier=False", "qualifier=none")
    return re.sub(r"(?<=[ (])([a-z_]+)=(True)?", flag, message)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tailwright", description="Robust Bayesian models for awkward data."
    )
    parser.add_argument("--version", action="version", version=f"tailwright {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        import_module(f"tailwright.cli.arguments.{name}").add(commands)
    return parser
