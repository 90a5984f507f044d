"""The options of `tailwright sources`."""

from pathlib import Path

from tailwright.analyses.sources import options
from tailwright.fitting.arguments import Commands, add_file_options, add_plain_command, at_least


def add(commands: Commands) -> None:
    sources = add_plain_command(
        commands, "sources", "test whether two sources of data agree", f"{__package__}.command"
    )
    sources.add_argument("file", type=Path, metavar="FILE", help="CSV, TSV or xlsx")
    for name, meaning in (
        ("outcome", "continuous, count or binary"),
        ("source", "the column with two labels"),
    ):
        sources.add_argument(f"--{name}", required=True, metavar="COL", help=meaning)
    covariates = "the covariates; write 'factor(COL)' for labels that are numbers"
    sources.add_argument("--given", required=True, nargs="+", action="extend", metavar="COL", help=covariates)
    sources.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder to write")

    difference = sources.add_argument_group("the difference")
    difference.add_argument("--cluster", metavar="COL", help="groups of rows that are not independent")
    difference.add_argument(
        "--margin", type=float, metavar="SIZE", help="the largest difference that would not matter"
    )
    for name, target in (("learner", "outcome"), ("source-learner", "source")):
        difference.add_argument(f"--{name}", choices=options.LEARNERS, help=f"predicts the {target} (auto)")
    difference.add_argument("--folds", type=int, metavar="N", help=f"of cross-fitting ({options.FOLDS})")
    difference.add_argument(
        "--repeats", type=int, metavar="N", help="random splits (5, or 1 from 20,000 rows)"
    )

    models = sources.add_argument_group("a model for each source")
    models.add_argument("--scale", choices=options.SCALES, help="logit compares a binary outcome in log odds")
    models.add_argument(
        "--shuffle", choices=options.SHUFFLE_KINDS, help="how labels are shuffled (conditional)"
    )
    models.add_argument("--blocks", metavar="COL", help="shuffle within blocks of this column")
    models.add_argument(
        "--block-count", type=int, metavar="N", help=f"equal blocks of numbers ({options.BLOCK_COUNT})"
    )
    models.add_argument(
        "--over", nargs="+", action="extend", metavar="COL", help="average over the grid of these"
    )
    for name, default in (("shuffles", options.SHUFFLES), ("bootstraps", options.BOOTSTRAPS)):
        models.add_argument(
            f"--{name}", type=int, default=default, metavar="N", help=f"0 for none ({default})"
        )
    models.add_argument(
        "--workers", type=at_least(1), metavar="N", help="processes to use (one for each core)"
    )
    add_file_options(sources)
