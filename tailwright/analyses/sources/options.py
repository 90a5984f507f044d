"""The choices and defaults that Python and the command line share. This imports nothing."""

LEARNERS = ("auto", "linear", "splines", "forest", "boosting")
SHUFFLE_KINDS = ("conditional", "blocks", "plain")
SCALES = ("outcome", "logit")
SHUFFLES, BOOTSTRAPS, BLOCK_COUNT, FOLDS = 1000, 500, 6, 5
FEWEST_REFITS, MOST_REFITS = 39, 100_000  # the fewest that have a 2.5% point
