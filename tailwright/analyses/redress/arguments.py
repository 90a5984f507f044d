"""The options of `tailwright redress`."""

from pathlib import Path

from tailwright.analyses.dilution.options import add_correction
from tailwright.fitting.arguments import Commands, add_file_options, add_plain_command


def add(commands: Commands) -> None:
    purpose = "bound a regression's leftover correlation, or correct its slopes for measurement error"
    command = add_plain_command(commands, "redress", purpose, f"{__package__}.command")
    command.add_argument("file", type=Path, metavar="FILE", help="CSV, TSV or xlsx")
    command.add_argument("formula", metavar="FORMULA", help='as in "y ~ x1 + x2"')
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")

    redress = command.add_argument_group("redress")
    bound = "the largest |corr(outcome, residuals)|: from 0, and below 1"
    redress.add_argument("--bound", type=float, metavar="RHO", help=bound)
    redress.add_argument("--model", choices=("ols", "ridge", "kernel_ridge"), help="(ols)")
    redress.add_argument("--correlation", choices=("pearson", "spearman"), help="(pearson)")
    redress.add_argument("--alpha", type=float, help="the ridge penalty (chosen by leave-one-out error)")
    redress.add_argument("--gamma", type=float, help="the kernel's inverse squared width (chosen likewise)")
    redress.add_argument("--exact", action="store_true", help="find ridge's optimum, rather than scale it")
    where = redress.add_mutually_exclusive_group()
    where.add_argument(
        "--out-of-fold", action="store_true", help="bound leave-one-out predictions (kernel ridge's default)"
    )
    where.add_argument(
        "--in-sample", action="store_true", help="bound the fitted values (the others' default)"
    )

    add_correction(command)
    add_file_options(command)
