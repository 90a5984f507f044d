"""Each kind of model has a view: the words and figures that present its answer."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from tailwright.naming import counted, join_words
from tailwright.reports.numbers import interval_parts, rounded
from tailwright.reports.tables import MAX_ROWS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tailwright.fitting.batch import Batch
    from tailwright.fitting.result import Fit


class View:
    """The words, tables and figures that present a model's answer. These defaults suit any model.

    A new kind of model names it in its `tw.Classes`, or a subclass that overrides some of its methods.

    Examples:
        >>> class LagView(tw.View):
        ...     def answer(self, fit):
        ...         return f"The lag is {fit.draws()['lag'].median():.0f} hours."
        >>> LagView().item
        'data set'
    """

    item = "data set"
    caption = "Posterior medians, with 50% and 95% intervals."
    batch_caption = caption
    remedy = "The residuals' plots show what the model misses."  # for a misfit
    # For a fit that no method could make.
    simplification = (
        "Remove unknowns that the data cannot tell apart, and write any group effects non-centred."
    )

    def discounts_tails(self, fit: Fit) -> bool:
        """Whether the errors are Student-t, so that residuals that fail only in their tails show no misfit."""
        return False

    def advice(self, fit: Fit) -> list[str]:
        """A sentence on each problem that the data show and the model lacks, with the option that treats it."""
        return []

    def answers_at_risk(self, fit: Fit) -> list[str] | None:
        """Each way in which the data depart from the fit by enough to change an answer. None leaves it to the tests."""
        return None

    def response(self, fit: Fit) -> str:
        """What the observed values are, for an axis."""
        from tailwright.inference.observed import observed_variables

        return join_words(list(observed_variables(fit.model.build(fit.case))), most=3)

    def answer(self, fit: Fit) -> str:
        """The answer in a sentence, for a reliable fit."""
        return f"Estimates of {counted(len(fit.posterior.quantities), 'unknown')}."

    def figure(self, fit: Fit) -> Figure:
        from tailwright.reports.forest import forest

        title = fit.title if fit.reliable else fit.answer
        return forest(title, fit.posterior.quantities, fit.estimates(), fit.estimates(0.5))

    def figures(self, fit: Fit) -> Iterator[tuple[str, Figure]]:
        """A report's figures, each after its caption."""
        yield self.caption, self.figure(fit)

    def tables(self, fit: Fit) -> list[tuple[str, pd.DataFrame]]:
        """Titled tables of text that come before a reliable fit's estimates."""
        return []

    def estimate_parts(self, fit: Fit, name: str, numbers: Sequence[float]) -> tuple[str, str]:
        """A quantity's estimate and interval or, in their place, what is known and why that is all."""
        if name not in fit.undetermined:
            return interval_parts(*numbers)
        known = {"lower": f"at least {rounded(numbers[1])}", "upper": f"at most {rounded(numbers[2])}"}
        return known.get(fit.bounds.get(name, ""), "not determined"), fit.undetermined[name]

    def estimates_title(self, fit: Fit) -> str:
        return ""

    def extra_columns(self, fit: Fit) -> dict[str, dict[str, str]]:
        """More columns for the estimates, each by quantity."""
        return {"unit": fit.units} if fit.units else {}

    def batch_answer(self, batch: Batch) -> str:
        return f"Fits to {counted(len(batch), self.item)}."

    def overview(self, batch: Batch) -> pd.DataFrame:
        """A short table of text that sums up a batch."""
        return pd.DataFrame()

    def batch_model(self, batch: Batch) -> list[str]:
        """The equations and priors of a batch."""
        return batch.model.describe()

    def batch_figure(self, batch: Batch) -> Figure:
        from tailwright.reports.forest import forest_by_item

        fits = list(batch.fits.values())[:MAX_ROWS]
        wide, narrow = ([fit.summary(level) for fit in fits] for level in (0.95, 0.5))
        return forest_by_item([", ".join(map(str, fit.key)) for fit in fits], len(batch), wide, narrow)

    def sheet_figure(self, batch: Batch, sheet: Any) -> Figure:
        raise ValueError(f"This model has no sheets. For one item, use batch[{sheet!r}].plot().")

    def batch_figures(self, batch: Batch, **extras: Any) -> Iterator[tuple[str, Figure]]:
        """A report's figures, each after a short name."""
        yield "Estimates", self.batch_figure(batch)
