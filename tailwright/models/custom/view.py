"""A custom model in words."""

from tailwright.fitting.batch import Batch
from tailwright.fitting.plain_graph import GraphView


class CustomView(GraphView):
    def batch_model(self, batch: Batch) -> list[str]:
        """A function has no equations until it is given data."""
        if not (fit := next(iter(batch.fits.values()), None)):
            return batch.model.describe()
        return [f"As built for {', '.join(map(str, fit.key))}:", *batch.model.describe(fit.case)]
