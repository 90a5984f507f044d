"""Simulated data say so, in every result made from them."""

import pandas as pd

SIMULATED = "These data are simulated."


def simulated(frame: pd.DataFrame) -> pd.DataFrame:
    frame.attrs["notes"] = [SIMULATED]
    return frame
