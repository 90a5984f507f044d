"""The `tailwright` command. Parsing imports nothing heavy, so help and usage errors are instant."""

import argparse
import io
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

from tailwright import __version__
from tailwright.errors import DataError
from tailwright.inference.options import METHODS


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(
        sys.stdout, io.TextIOWrapper
    ):  # a redirected stream may have an encoding with no minus sign
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        import_module(f"tailwright.cli.{options.command}").run(options)
    except (DataError, OSError) as error:
        print(f"tailwright: {_in_command_words(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("tailwright: interrupted", file=sys.stderr)
        return 130
    return 0


def _in_command_words(message: str) -> str:
    """Messages name Python's keyword options; here the user needs the flag."""
    for keyword in ("sheet", "decimal", "separator", "header", "dayfirst", "noise", "saturation"):
        message = message.replace(f" {keyword}=", f" --{keyword} ")
    return message.replace("percent=True", "--percent")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tailwright", description="Robust Bayesian models for awkward data."
    )
    parser.add_argument("--version", action="version", version=f"tailwright {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    demo = _add_command(commands, "demo", "fit a simulated preservative experiment and write its report")
    demo.add_argument(
        "--out", type=Path, default=Path("demo"), metavar="DIR", help="the folder to write (demo)"
    )

    growth = _add_command(commands, "growth", "fit a Gompertz curve to every well of a long table")
    growth.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="CSV, TSV or xlsx, one row a reading"
    )
    growth.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")
    growth.add_argument(
        "--controls", metavar="A1,A5", help="wells to subtract (those marked in a column 'control')"
    )
    columns = growth.add_argument_group("columns, where their names are not the usual ones")
    for name, meaning in (
        ("time", "times"),
        ("response", "readings"),
        ("well", "wells or curves"),
        ("plate", "plates"),
    ):
        columns.add_argument(f"--{name}", metavar="COL", help=f"the column of {meaning}")
    model = growth.add_argument_group("model")
    model.add_argument("--noise", choices=("correlated", "independent"), default="correlated")
    model.add_argument("--no-baseline", action="store_true", help="make every curve start from zero")
    model.add_argument(
        "--saturation", type=float, metavar="READING", help="the highest reading the reader can give"
    )
    _add_file_options(growth)

    proportions = _add_command(commands, "proportions", "fit a mixed model to a proportion", batch=False)
    proportions.add_argument("file", type=Path, metavar="FILE", help="CSV, TSV or xlsx")
    proportions.add_argument("formula", metavar="FORMULA", help='as in "cover ~ grass + (1 | plot)"')
    proportions.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")
    model = proportions.add_argument_group("model")
    families = "johnson_t (the default), kumaraswamy, beta or rectangular_beta; repeat to compare several"
    model.add_argument("--family", action="append", metavar="NAME", help=families)
    model.add_argument("--percent", action="store_true", help="the response runs from 0 to 100")
    model.add_argument(
        "--quantile", type=float, metavar="Q", help="what johnson_t and kumaraswamy model (0.5)"
    )
    for name, meaning in (("precision", "log precision"), ("zeros", "exact zeros"), ("ones", "exact ones")):
        model.add_argument(f"--{name}", metavar="FORMULA", help=f"predictors of the {meaning}")
    model.add_argument(
        "--boundary", choices=("mass", "censored"), help="what exact zeros and ones are (mass)"
    )
    model.add_argument("--resolution", type=float, metavar="STEP", help="the recording step, for censoring")
    model.add_argument("--group-effects", choices=("normal", "student_t"))
    _add_file_options(proportions)
    return parser


def _add_command(
    commands: "argparse._SubParsersAction", name: str, purpose: str, batch: bool = True
) -> argparse.ArgumentParser:
    command = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
    fitting = command.add_argument_group("fitting")
    fitting.add_argument("--seed", type=_at_least(0), default=1, help="fixes the result (1)")
    fitting.add_argument("--method", choices=METHODS, default="auto")
    fitting.add_argument(
        "--fallback", choices=METHODS, help="the method to turn to if the first fails its checks"
    )
    if batch:
        fitting.add_argument(
            "--workers", type=_at_least(1), metavar="N", help="processes to use (one for each core)"
        )
    fitting.add_argument("--save", action="store_true", help="also write the draws, for tw.load")
    return command


def _add_file_options(command: argparse.ArgumentParser) -> None:
    files = command.add_argument_group("files, where a message asks")
    files.add_argument("--sheet", help="the workbook's sheet")
    files.add_argument("--separator", help="the character between cells")
    files.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark")
    files.add_argument("--header", type=_at_least(1), metavar="LINE", help="the line of column names")
    files.add_argument(
        "--dayfirst", type=str.title, choices=("True", "False"), help="whether 01/02 is 1 February"
    )


def _at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return whole_number
