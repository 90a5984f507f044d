"""The distributions that a regression's response can have.

`FAMILIES` holds them all by name, and `PROPORTIONS` those for proportions. `beta`, `rectangular_beta`,
`kumaraswamy` and `johnson_t` are also distributions for your own PyMC model: see `Family`. To add a family,
subclass the nearest and list it in `FAMILIES`.
"""

from typing import Any

from tailwright.models.parts.families.base import ResponseFamily
from tailwright.models.parts.families.continuous import Normal, StudentT
from tailwright.models.parts.families.counts import BetaBinomial, Binomial, NegativeBinomial, Poisson
from tailwright.models.parts.families.proportions import Beta, Family, JohnsonT, Kumaraswamy, RectangularBeta

__all__ = [
    "FAMILIES",
    "PROPORTIONS",
    "Beta",
    "BetaBinomial",
    "Binomial",
    "Family",
    "JohnsonT",
    "Kumaraswamy",
    "NegativeBinomial",
    "Normal",
    "Poisson",
    "RectangularBeta",
    "ResponseFamily",
    "StudentT",
]

# These are also distributions for a user's own PyMC model, since PyMC lacks them.
beta, rectangular_beta, kumaraswamy, johnson_t = Beta(), RectangularBeta(), Kumaraswamy(), JohnsonT()

FAMILIES: dict[str, ResponseFamily] = {
    family.name: family
    for family in (
        *(StudentT(), Normal(), Poisson(), NegativeBinomial(), Binomial(), BetaBinomial()),
        *(beta, rectangular_beta, kumaraswamy, johnson_t),
    )
}
PROPORTIONS = {name: family for name, family in FAMILIES.items() if isinstance(family, Family)}


def name_if_built_in(family: Any) -> Any:
    """The user's own family stays an object, since a subclass inherits the name of ours."""
    family = family() if isinstance(family, type) else FAMILIES.get(family, family)
    return family.name if type(family).__module__.startswith(__name__) else family
