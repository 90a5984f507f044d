"""The options that commands share."""

import argparse
from collections.abc import Callable

from tailwright.inference.options import METHODS

type Commands = argparse._SubParsersAction


def add_plain_command(commands: Commands, name: str, purpose: str, module: str) -> argparse.ArgumentParser:
    """`module` has the command's `run` and `OUTPUTS`. It is imported only if the command is chosen."""
    command = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
    command.set_defaults(module=module)
    command.add_argument("--seed", type=at_least(0), default=1, help="fixes the result (1)")
    return command


def add_command(
    commands: Commands, name: str, purpose: str, module: str, batch: bool = True
) -> argparse.ArgumentParser:
    """A command that fits a PyMC model."""
    command = add_plain_command(commands, name, purpose, module)
    fitting = command.add_argument_group("fitting")
    fitting.add_argument(
        "--method", choices=METHODS, default="auto", help="how the posterior is found (auto)"
    )
    fitting.add_argument(
        "--fallback", choices=METHODS, help="the method to turn to if the first fails its checks"
    )
    if batch:
        fitting.add_argument(
            "--workers", type=at_least(1), metavar="N", help="processes to use (one for each core)"
        )
        fitting.add_argument(
            "--scheduler", metavar="ADDRESS", help="a Dask scheduler, whose workers then do the fitting"
        )
    fitting.add_argument("--save", action="store_true", help="also write the draws, for tw.load")
    return command


def add_file_options(command: argparse.ArgumentParser) -> None:
    files = command.add_argument_group("files, where a message asks")
    files.add_argument("--sheet", help="the workbook's sheet")
    files.add_argument("--separator", help="the character between cells")
    files.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark")
    files.add_argument(
        "--header", type=_header, metavar="LINE", help="the line of column names, or False for none"
    )
    files.add_argument("--encoding", help="that of text which is not UTF-8, such as cp1251 (Windows-1252)")
    files.add_argument(
        "--dayfirst", type=str.title, choices=("True", "False"), help="whether 01/02 is 1 February"
    )
    files.add_argument("--yearfirst", action="store_true", help="24/02/01 is in 2024")
    files.add_argument("--year", type=int, help="the year of the first date, if the dates have none")


def name_and_value(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"{text!r} needs an equals sign")
    return name, value


def _header(text: str) -> int | bool:
    return False if text.casefold() in ("false", "none", "0") else at_least(1)(text)


def at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return whole_number
