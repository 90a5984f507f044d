"""The options of `tailwright river`."""

from pathlib import Path

from tailwright.fitting.arguments import Commands, add_command, add_file_options, name_and_value


def add(commands: Commands) -> None:
    river = add_command(
        commands,
        "river",
        "estimate how much of a pollutant is removed between inflow and outflow",
        f"{__package__}.command",
    )
    river.add_argument(
        "file", type=Path, metavar="FILE", help="CSV, TSV or xlsx; with two files, the inflows"
    )
    river.add_argument("outflow_file", type=Path, nargs="?", metavar="OUTFLOW_FILE")
    river.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")
    table = river.add_argument_group("the table")
    table.add_argument("--time", default="date", metavar="COL", help="the column of dates or times (date)")
    table.add_argument(
        "--no-time", dest="time", action="store_const", const=None, help="the samples are unrelated"
    )
    for side in ("inflow", "outflow"):
        meaning = f"its column or, in a long table, its label ({side})"
        table.add_argument(f"--{side}", default=side, metavar="COL", help=meaning)
    for name, meaning in (
        ("result", "in a long table, the column of results"),
        ("side", "in a long table, the column of stations"),
        ("event", "a column that pairs samples, such as a storm's number"),
        ("series", "a column of pollutants or sites to fit jointly"),
    ):
        table.add_argument(f"--{name}", metavar="COL", help=meaning)
    table.add_argument(
        "--by", action="append", metavar="COL", help="fit each pollutant or site apart; can be repeated"
    )
    table.add_argument(
        "--replicates", action="append", metavar="COL", help="a column that only tells replicates apart"
    )
    table.add_argument(
        "--where", action="append", type=name_and_value, metavar="COL=VALUE", help="use only these rows"
    )
    for name, kind, meaning in (
        ("qualifier", lambda text: text != "none" and text, "flags such as ND; 'none' to ignore them"),
        ("detection-limit", str, "limits, or one number"),
        ("flow", str, "flows or volumes, for the load reduction"),
    ):
        meaning += "; repeat for the outflow's"
        table.add_argument(f"--{name}", action="append", type=kind, metavar="COL", help=meaning)
    table.add_argument(
        "--codes",
        action="append",
        type=name_and_value,
        metavar="TOKEN=MEANING",
        help="measured, nondetect, above or missing",
    )
    table.add_argument("--zeros", choices=("nondetect", "missing"), help="what results of zero or less are")
    table.add_argument("--unit", help="the unit to convert mixed units to, such as mg/L")
    question = river.add_argument_group("the question")
    question.add_argument(
        "--target", type=float, metavar="PERCENT", help="a reduction, for the chance of meeting it"
    )
    question.add_argument(
        "--discharge-limit", type=float, metavar="LEVEL", help="for the chance of exceeding it"
    )
    model = river.add_argument_group("model")
    model.add_argument("--travel-time", metavar="TIME", help="from inflow to outflow, as days or as in 6h")
    model.add_argument("--removal", metavar="FORMULA", help='its covariates, as in "period + log(flow)"')
    model.add_argument("--season", action="store_true", help="let removal follow a yearly cycle")
    model.add_argument("--free-slope", action="store_true", help="do not assume a constant ratio")
    model.add_argument(
        "--errors", choices=("student_t", "normal"), help="normal gives outliers full weight (student_t)"
    )
    model.add_argument("--no-log", action="store_true", help="model concentrations, not their logarithms")
    model.add_argument("--classic", action="store_true", help="fit the published model")
    add_file_options(river)
