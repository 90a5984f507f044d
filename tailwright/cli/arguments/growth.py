"""The options of `tailwright growth`."""

from pathlib import Path

from tailwright.cli.arguments.common import Commands, add_command, add_file_options


def add(commands: Commands) -> None:
    growth = add_command(commands, "growth", "fit a Gompertz curve to every well of a long table")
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
    add_file_options(growth)
