"""What a saved result gives, as JSON values."""

import numpy as np

import tailwright as tw


def answers_of(result):
    fit = next(iter(result.fits.values())) if isinstance(result, tw.Batch) else result
    numbers = ["estimate", "lower", "upper"]
    return {
        "quantities": list(result.summary()["quantity"]),
        "notes": list(fit.notes),
        "model": fit.model.describe(fit.case),
        "estimates": np.nan_to_num(result.summary()[numbers].to_numpy()).ravel().round(9).tolist(),
        "predictions": fit.predict()[numbers].to_numpy()[:5].ravel().round(9).tolist(),
        "residuals": np.nan_to_num(fit.residuals().values, nan=-1)[:12].round(4).tolist(),
        "dic": round(fit.dic().value, 3),
    }
