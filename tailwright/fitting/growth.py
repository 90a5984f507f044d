"""What fits of growth curves add to `Fit` and `Batch`."""

from functools import cached_property

from tailwright.errors import DataError
from tailwright.fitting.batch import Batch
from tailwright.fitting.result import Fit
from tailwright.reports.residuals.words import brief


class GrowthFit(Fit):
    """A fit of one growth curve."""


class GrowthBatch(Batch):
    """Its status has `goodness_of_fit`: the verdict of `Fit.residuals`, with the tests that fail."""

    @cached_property
    def _goodness_of_fit(self) -> list[str]:
        """Worked out on first use, so that fitting does not wait for it."""

        def judge(result: Fit | str) -> str:
            if isinstance(result, str) or not result.reliable:
                return ""
            try:
                return brief(result.residuals())
            except DataError as error:
                return f"not checked: {error}"

        return list(map(judge, self.results.values()))

    def _more_status(self) -> dict[str, list[str]]:
        return {"goodness_of_fit": self._goodness_of_fit}
