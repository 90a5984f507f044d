"""The `tailwright` command. Parsing imports nothing heavy, so help and usage errors are instant."""

import argparse
import io
import sys
from collections.abc import Iterator, Sequence
from contextvars import copy_context
from importlib import import_module
from pathlib import Path

from tailwright import __version__
from tailwright.errors import COMMAND_OPTIONS, MACHINE_FAULTS, DataError, worded

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    # A redirected stream may have an encoding with no minus sign.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        return copy_context().run(_run, options)
    except KeyboardInterrupt:
        return report_interruption()


def report_interruption() -> int:
    print("tailwright: interrupted", file=sys.stderr)
    return INTERRUPTED


def _run(options: argparse.Namespace) -> int:
    from tailwright.checks import SamplingError
    from tailwright.cli.folder import output_folder

    COMMAND_OPTIONS.set(set(vars(options)))
    try:
        command = import_module(options.module)
        with output_folder(options.out, command.OUTPUTS, _inputs(options)) as folder:
            has_answer = command.run(options, folder.write)
    except (DataError, SamplingError, *MACHINE_FAULTS) as error:
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
            return report_interruption()
        message = t"Out of memory. {error}" if isinstance(error, MemoryError) else t"{error}"
        print(f"tailwright: {worded(message).strip()}", file=sys.stderr)
        return 2
    if not has_answer:
        sys.exit(1)
    return 0


def _inputs(options: argparse.Namespace) -> Iterator[Path]:
    for name, given in vars(options).items():
        for value in given if isinstance(given, list) else [given]:
            # A layout is the name of a known plate, or else a file.
            if isinstance(value, Path) or (name == "layout" and value):
                yield Path(value)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tailwright", description="Robust Bayesian models for awkward data."
    )
    parser.add_argument("--version", action="version", version=f"tailwright {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    # A model or an analysis adds its commands in its own arguments.py.
    for path in sorted(Path(__file__).parents[1].glob("*/*/arguments.py"), key=lambda path: path.parent.name):
        import_module(".".join(["tailwright", *path.parts[-3:-1], "arguments"])).add(commands)
    return parser
