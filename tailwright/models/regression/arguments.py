"""The options of `tailwright proportions`."""

from pathlib import Path

from tailwright.fitting.arguments import Commands, add_command, add_file_options


def add(commands: Commands) -> None:
    proportions = add_command(
        commands, "proportions", "fit a mixed model to a proportion", f"{__package__}.command", batch=False
    )
    proportions.add_argument("file", type=Path, metavar="FILE", help="CSV, TSV or xlsx")
    proportions.add_argument("formula", metavar="FORMULA", help='as in "cover ~ grass + (1 | plot)"')
    proportions.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")
    model = proportions.add_argument_group("model")
    families = "such as johnson_t (the default), kumaraswamy, beta or rectangular_beta; repeat to compare"
    model.add_argument("--family", action="append", type=str.lower, metavar="NAME", help=families)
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
    model.add_argument(
        "--group-effects", choices=("normal", "student_t"), help="student_t allows outlying groups (normal)"
    )
    add_file_options(proportions)
