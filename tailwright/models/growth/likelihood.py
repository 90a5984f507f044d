"""A growth curve's likelihood."""

import numpy as np

from tailwright.fitting.likelihood import Likelihood


class GrowthLikelihood(Likelihood):
    def observations(self) -> list[np.ndarray]:
        case = self.fit.case
        return [
            case.observed[name][: case.facts["fitted_reads"]] for name in ("time", "reading", "saturated")
        ]
