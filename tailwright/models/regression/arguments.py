"""The options of `tailwright regression` and `tailwright proportions`."""

from argparse import ArgumentParser
from pathlib import Path

from tailwright.fitting.arguments import Commands, add_command, add_file_options, name_and_value


def add(commands: Commands) -> None:
    purpose = "fit any formula, with outliers, censoring, gaps, serial correlation and repeated measures"
    regression = add_command(commands, "regression", purpose, f"{__package__}.command")
    families = "student_t (the default), normal, poisson, negative_binomial, binomial, beta_binomial or a proportion's"
    _add_options(regression, "log(lead) ~ period + s(date) + (1 | well)", families)
    proportions = add_command(
        commands, "proportions", "fit a mixed model to a proportion", f"{__package__}.command"
    )
    families = "such as johnson_t (the default), kumaraswamy, beta or rectangular_beta"
    _add_options(proportions, "cover ~ grass + (1 | plot)", families)


def _add_options(command: ArgumentParser, example: str, families: str) -> None:
    command.add_argument("file", type=Path, metavar="FILE", help="CSV, TSV or xlsx")
    command.add_argument("formula", metavar="FORMULA", help=f'as in "{example}"')
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")

    model = command.add_argument_group("model")
    model.add_argument(
        "--family", action="append", type=str.lower, metavar="NAME", help=f"{families}; repeat to compare"
    )
    model.add_argument(
        "--time", metavar="COL", help="dates or times, in which errors are serially correlated"
    )
    meaning = "what tells series apart; can be repeated; 'none' if all rows are one series"
    model.add_argument("--within", action="append", metavar="COL", help=meaning)
    model.add_argument("--responses", metavar="COL", help="what each row measures, to fit several jointly")
    for name, meaning in (
        ("sigma", "log scale"),
        ("precision", "log precision"),
        ("zeros", "exact or extra zeros"),
        ("ones", "exact ones"),
    ):
        model.add_argument(f"--{name}", metavar="FORMULA", help=f"predictors of the {meaning}")
    model.add_argument("--trials", metavar="COL", help="the numbers of trials")
    model.add_argument("--se", metavar="COL", help="known standard errors")
    model.add_argument("--missing", choices=("drop", "model"), help="for gaps in numeric predictors (drop)")
    model.add_argument(
        "--group-effects", choices=("normal", "student_t"), help="student_t allows outlying groups (normal)"
    )

    table = command.add_argument_group("the table")
    table.add_argument(
        "--by", action="append", metavar="COL", help="fit each site or analyte apart; can be repeated"
    )
    table.add_argument(
        "--where", action="append", type=name_and_value, metavar="COL=VALUE", help="use only these rows"
    )
    meaning = "flags such as ND; 'none' to ignore them"
    table.add_argument("--qualifier", type=lambda text: text != "none" and text, metavar="COL", help=meaning)
    table.add_argument("--detection-limit", metavar="COL", help="limits, or one number")
    meaning = "measured, nondetect, above or missing"
    table.add_argument("--codes", action="append", type=name_and_value, metavar="TOKEN=MEANING", help=meaning)
    table.add_argument("--unit", help="the unit to convert mixed units to, such as mg/L")
    meaning = "braun-blanquet, daubenmire, or each label's ends, as in few=0-5,many=5-100"
    table.add_argument("--cover-classes", metavar="SCALE", help=meaning)

    proportion = command.add_argument_group("proportions")
    proportion.add_argument("--percent", action="store_true", help="the response runs from 0 to 100")
    proportion.add_argument(
        "--quantile", type=float, metavar="Q", help="what johnson_t and kumaraswamy model (0.5)"
    )
    proportion.add_argument(
        "--boundary", choices=("mass", "censored"), help="what exact zeros and ones are (mass)"
    )
    proportion.add_argument(
        "--resolution", type=float, metavar="STEP", help="the recording step, for censoring"
    )
    add_file_options(command)
