"""The options of `tailwright growth`."""

from argparse import ArgumentParser, ArgumentTypeError
from math import isfinite
from pathlib import Path

from tailwright.fitting.arguments import Commands, add_command, add_file_options, at_least

FIGURE_FORMATS = ("svg", "pdf")


def add(commands: Commands) -> None:
    demo = add_command(
        commands, "demo", "compare two preservatives in a simulated experiment", f"{__package__}.demo"
    )
    demo.add_argument(
        "--out", type=Path, default=Path("demo"), metavar="DIR", help="the folder to write (demo)"
    )
    growth = add_command(
        commands,
        "growth",
        "fit a growth curve to every well, and compare treatments",
        f"{__package__}.command",
    )
    growth.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="a reader's exports, a folder of them, or long tables",
    )
    growth.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")
    plates = growth.add_argument_group("plates")
    plates.add_argument(
        "--layout", action="append", metavar="MAP", help="ecoplate, or a plate map; may be repeated"
    )
    plates.add_argument("--samples", type=Path, metavar="FILE", help="a table with a row for each plate")
    plates.add_argument(
        "--exclude", type=Path, metavar="FILE", help="plates, wells or reads to leave out, and why"
    )
    plates.add_argument(
        "--channel", action="append", metavar="NAME", help="the measurement, if there are several"
    )
    plates.add_argument(
        "--interval", metavar="10min", help="the time between reads, if the files have no times"
    )
    plates.add_argument(
        "--time-unit", metavar="UNIT", help="s, min, h, d or clock, if the times do not show it"
    )
    plates.add_argument("--pattern", metavar="REGEX", help="its group takes the plate's name from a file's")
    columns = growth.add_argument_group(
        "columns of a long table, or ranges of cells such as B2:M9 in any layout"
    )
    for name, meaning in (("time", "times"), ("response", "readings"), ("plate", "plates")):
        columns.add_argument(f"--{name}", metavar="COL", help=f"the column of {meaning}")
    columns.add_argument(
        "--well", action="append", metavar="COL", help="the column of wells or curves; may be repeated"
    )
    columns.add_argument("--every", type=at_least(1), metavar="LINES", help="how far down the ranges repeat")
    columns.add_argument("--replicates", action="append", metavar="COL", help="it only names replicates")
    add_analysis_options(growth)
    add_file_options(growth)


def add_analysis_options(command: ArgumentParser) -> None:
    model = command.add_argument_group("curves")
    model.add_argument(
        "--controls", metavar="A1,A5", help="wells to subtract (those marked in a column 'control')"
    )
    model.add_argument(
        "--curve",
        action="append",
        type=str.lower,
        metavar="NAME",
        help="gompertz (the default), logistic, richards or baranyi (the default on a log scale); several are ranked",
    )
    model.add_argument(
        "--noise",
        choices=("correlated", "independent"),
        default="correlated",
        help="whether errors persist from read to read (correlated)",
    )
    model.add_argument("--strict", action="store_true", help="hold each curve to its equation")
    scale = model.add_mutually_exclusive_group()
    scale.add_argument("--no-baseline", action="store_true", help="make every curve start from zero")
    scale.add_argument("--log", action="store_true", help="fit the logarithm of biomass, for doubling times")
    model.add_argument(
        "--logged", choices=("log10", "log2", "ln"), help="the readings are logarithms already"
    )
    model.add_argument(
        "--detection-limit", type=number, metavar="READING", help="the limit of a cell such as ND"
    )
    model.add_argument(
        "--saturation", type=number, metavar="READING", help="the highest reading the reader can give"
    )
    model.add_argument(
        "--threshold", type=number, metavar="READING", help="give the time to this level above the controls"
    )
    model.add_argument(
        "--richness-above",
        type=number,
        default=0.25,
        metavar="READING",
        help="the colour of a used substrate (0.25)",
    )
    comparison = command.add_argument_group("comparison")
    comparison.add_argument("--compare", metavar="COL", help="the column of treatments")
    comparison.add_argument("--reference", metavar="NAME", help="the treatment to compare the others with")
    comparison.add_argument(
        "--unit", metavar="COL", help="what was replicated (the sample, or else the plate)"
    )
    comparison.add_argument(
        "--across", metavar="COL", help="what effects vary over (the substrate, or else the well)"
    )
    comparison.add_argument(
        "--quantity", action="append", metavar="NAME", help="a quantity or index to compare; the first leads"
    )
    comparison.add_argument(
        "--at", type=number, metavar="TIME", help="when to compare indices (over the whole run)"
    )
    command.add_argument(
        "--figures",
        action="append",
        type=str.lower,
        choices=FIGURE_FORMATS,
        help="also save each figure as a file",
    )


def number(text: str) -> float:
    if not isfinite(float(text)):
        raise ArgumentTypeError("must be a finite number")
    return float(text)
