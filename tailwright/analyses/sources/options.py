"""The choices and defaults that Python and the command line share. This imports nothing."""

LEARNERS = ("auto", "linear", "splines", "forest", "boosting")
SHUFFLE_KINDS = ("conditional", "blocks", "plain")
SCALES = ("outcome", "logit")
SHUFFLES, BOOTSTRAPS, BLOCK_COUNT, FOLDS = 1000, 500, 6, 5
