"""A simulated survey with two sources of data."""

import numpy as np
import pandas as pd
from scipy.special import expit

from tailwright.data.simulated import simulated

OUTCOMES = {"continuous": "fluency", "count": "languages", "binary": "bilingual"}


def recall_survey(
    people: int = 400,
    *,
    shift: float = 0.0,
    tilt: float = 0.0,
    confounding: float = 1.0,
    village_confounding: float = 0.0,
    interaction: float = 0.0,
    noise: float = 0.7,
    noise_ratio: float = 1.0,
    villages: int = 20,
    outcome: str = "continuous",
    seed: int = 0,
) -> pd.DataFrame:
    """Simulate people who spoke for themselves (`source` is "direct") or were recalled by relatives ("indirect").

    The outcome falls along an S-curve in the year of birth, and differs by sex and village. With `shift` and
    `tilt` at 0, the sources agree.

    Args:
        people: How many people.
        shift: What recall adds to the expected outcome, for everyone.
        tilt: What recall adds for the earliest born and takes from the latest, so that it cancels over everyone.
        confounding: How much more often older people are recalled. 0 is not at all, 1 is about as in the
            study of Daghestan, and 3 is strong.
        village_confounding: How much more often people are recalled in villages with a high outcome.
        interaction: How much the trend in `born` differs by sex, in both the outcome and the chance of being
            recalled.
        noise: The standard deviation of a continuous outcome in the direct source.
        noise_ratio: How many times as large it is in the indirect source.
        villages: How many villages.
        outcome: "continuous" (the column `fluency`), "count" (`languages`) or "binary" (`bilingual`).
        seed: Fixes the result.

    Returns:
        The columns `source`, `born`, `sex`, `village` and the outcome; `true_mean`, the outcome's expected
        value; and `true_chance`, the probability of being recalled.

    Examples:
        >>> tw.examples.recall_survey(outcome="count").columns.tolist()[:5]
        ['source', 'born', 'sex', 'village', 'languages']
    """
    if outcome not in OUTCOMES:
        raise ValueError(f"outcome must be one of {', '.join(OUTCOMES)}, not {outcome!r}.")
    rng = np.random.default_rng(seed)
    born, male = rng.integers(1920, 1981, people), rng.integers(0, 2, people)
    village = rng.integers(0, villages, people)
    age, place = (1950 - born) / 17.6, rng.normal(size=villages)[village]
    crossed = interaction * age * (2 * male - 1)
    chance = expit(0.8 + 0.6 * confounding * age + village_confounding * place + crossed)
    recalled = rng.random(people) < chance
    level = 0.6 * np.tanh(1.2 * age) + 0.3 * (male - 0.5) + 0.4 * place + 0.4 * crossed
    distortion = recalled * (shift + tilt * (1950 - born) / 30)
    if outcome == "continuous":
        mean = 2 + level + distortion
        values = rng.normal(mean, noise * np.where(recalled, noise_ratio, 1))
    else:
        mean = distortion + (0.2 + 0.6 * expit(2 * level) if outcome == "binary" else 0.5 + np.exp(level / 2))
        if mean.min() < 0 or (outcome == "binary" and mean.max() > 1):
            raise ValueError(f"shift and tilt take the mean of a {outcome} outcome out of its range.")
        values = rng.binomial(1, mean) if outcome == "binary" else rng.poisson(mean)
    columns = {
        "source": np.where(recalled, "indirect", "direct"),
        "born": born,
        "sex": np.where(male, "m", "f"),
        "village": [f"V{number + 1}" for number in village],
        OUTCOMES[outcome]: values,
        "true_mean": mean,
        "true_chance": chance,
    }
    return simulated(pd.DataFrame(columns))
