"""The mixed model for proportions."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from tailwright.errors import DataError, FormulaError
from tailwright.fitting.case import Draws, Findings
from tailwright.fitting.contract import Classes, Model
from tailwright.fitting.priors import NamedPrior, Prior
from tailwright.models.parts.families import FAMILIES, Family, name_if_built_in
from tailwright.models.parts.formulas.formula import Formula, Variable, parse_formula
from tailwright.models.parts.predictors.preparation import PartDefaults
from tailwright.models.parts.predictors.priors import check_formula_priors, named_priors
from tailwright.models.parts.predictors.records import qualified
from tailwright.models.parts.priors import Replaceable, add_prior
from tailwright.models.regression import answers
from tailwright.models.regression.case import ProportionCase, distribution_of
from tailwright.models.regression.prediction import Predictions
from tailwright.models.regression.preparation import case_of_table, read_frame
from tailwright.naming import suggest

if TYPE_CHECKING:
    import pymc as pm

    from tailwright.fitting.batch import Batch
    from tailwright.models.regression.fit import ProportionFit

CHOICES = {"family": FAMILIES, "boundary": ("mass", "censored"), "group_effects": ("normal", "student_t")}
SECOND_MODE_LOG_PRECISION = 3.0  # above the pilot's
INTERCEPT = Prior("StudentT", nu=4, mu=0, sigma=2.5)
GROUP_NU = (2.0, Prior("LogNormal", mu=np.log(3), sigma=1))


@dataclass(frozen=True, repr=False)
class Proportion(Replaceable, Model[ProportionCase, "ProportionFit", "Batch"]):
    """A regression for a proportion, with any group effects.

    Args:
        formula: As in lme4: ``"cover ~ grass + (1 | plot)"``.
        family: One of `tw.families`, such as "johnson_t", "kumaraswamy", "beta" or "rectangular_beta".
        quantile: The quantile that johnson_t and kumaraswamy model. The betas model the mean.
        precision: A formula for the log precision, such as ``"~ treatment"``.
        percent: Whether the response runs from 0 to 100.
        boundary: Exact zeros and ones are point masses ("mass"), or too near the bound to record ("censored").
        zeros, ones: Formulas for the point masses. By default, the main formula's terms and group intercepts.
        resolution: The recording step, for censoring. By default the limits are read from the data.
        group_effects: "normal" or "student_t".
        priors: Replacements for the default priors, by name.
    """

    formula: str
    family: str | Family = "johnson_t"
    quantile: float = 0.5
    _: KW_ONLY
    precision: str | None = None
    percent: bool = False
    boundary: str = "mass"
    zeros: str | None = None
    ones: str | None = None
    resolution: float | None = None
    group_effects: str = "normal"
    priors: Mapping[str, Prior] = field(default_factory=dict, hash=False)

    kind: ClassVar[str] = "proportion"
    headline: ClassVar[tuple[str, ...]] = ()
    labels: ClassVar[tuple[str, ...]] = ()
    standardised: ClassVar[bool] = True
    wraps_user_code: ClassVar[bool] = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "family", name_if_built_in(self.family))
        for option, choices in CHOICES.items():
            if (value := getattr(self, option)) not in choices and not isinstance(value, Family):
                raise ValueError(f"There is no {option} {value!r}. {suggest(str(value), choices)}")
        self.distribution.check_quantile(self.quantile)
        if self.formulas["location"].response is None:
            raise FormulaError('The formula needs a response, as in "cover ~ grass".')
        if self.boundary == "censored" and (self.zeros or self.ones):
            raise ValueError(
                "Censored zeros and ones follow the main formula, so they take no formula of their own."
            )
        if self.resolution is not None and not (
            self.boundary == "censored" and 0 < self.resolution < self.top
        ):
            raise ValueError(
                "resolution is a small positive step, and applies only when the boundary is censored."
            )
        object.__setattr__(self, "priors", dict(self.priors))
        check_formula_priors(self.priors, self.formulas, self.shapes)
        for name, (_, default) in self.distribution.shapes.items():
            if default.family == "Beta" and (prior := self.shapes[name][1]).family != "Beta":
                raise ValueError(f"{name} lies between 0 and 1, so its prior must be Beta, not {prior}.")

    @property
    def distribution(self) -> Family:
        return self.family if isinstance(self.family, Family) else FAMILIES[self.family]

    @property
    def response(self) -> Variable:
        return self.formulas["location"].response  # type: ignore[return-value]

    @property
    def top(self) -> int:
        return 100 if self.percent else 1

    @property
    def title(self) -> str:
        kind = "mixed model" if self.formulas["location"].groupings else "regression"
        target = "" if self.quantile == 0.5 else f" for the {self.quantile:g} quantile"
        return f"{self.distribution.title} {kind}{target}"

    @property
    def formulas(self) -> dict[str, Formula]:
        """The formula of each linear predictor that the model might need."""
        main = parse_formula(self.formula)
        formulas = {"location": main, "precision": parse_formula(self.precision or "1")}
        if self.boundary == "mass":
            for part, text in (("zero", self.zeros), ("one", self.ones)):
                formulas[part] = parse_formula(text) if text else main.without_group_slopes()
        return formulas

    @property
    def shapes(self) -> dict[str, tuple[float, Prior]]:
        """Each shape parameter's least value, and the prior on the rest."""
        shapes = dict(self.distribution.shapes) | (
            {"group_nu": GROUP_NU} if self.group_effects != "normal" else {}
        )
        return {name: (least, self.priors.get(name, prior)) for name, (least, prior) in shapes.items()}

    @property
    def defaults(self) -> dict[str, PartDefaults]:
        return {
            "location": PartDefaults("logit", INTERCEPT, slope_sd=2.0),
            "precision": PartDefaults("log", self.distribution.log_precision_prior, slope_sd=1.0),
            "zero": PartDefaults("logit", INTERCEPT, slope_sd=1.25),
            "one": PartDefaults("logit", INTERCEPT, slope_sd=1.25),
        }

    def classes(self) -> Classes[ProportionCase, ProportionFit, Batch]:
        from tailwright.fitting.batch import Batch
        from tailwright.models.regression.fit import ProportionFit
        from tailwright.models.regression.likelihood import ProportionLikelihood
        from tailwright.models.regression.residuals import ProportionResiduals
        from tailwright.models.regression.view import ProportionView

        return Classes(
            case=ProportionCase,
            fit=ProportionFit,
            batch=Batch,
            view=ProportionView,
            likelihood=ProportionLikelihood,
            residuals=ProportionResiduals,
        )

    def prepare(self, frame: pd.DataFrame, groups: Sequence[np.ndarray]) -> list[ProportionCase | DataError]:
        table = read_frame(self, frame)
        cases: list[ProportionCase | DataError] = []
        for positions in groups:
            try:
                cases.append(case_of_table(self, table.iloc[positions]))
            except DataError as error:
                cases.append(error)
        return cases

    def family_for(self, case: ProportionCase) -> Family:
        y = case.terms[0].values
        return self.distribution.assuming(near_bounds=bool(np.minimum(y, 1 - y).min() < 1e-6))

    def structure(self, case: ProportionCase) -> Hashable:
        parts = tuple((len(own.names), own.names[0] == "Intercept") for own in case.predictors.values())
        groupings = tuple(
            (own.names[0] == "Intercept", *(prior.family for prior in own.sd_priors))
            for own in case.groupings
        )
        shapes = tuple((name, prior.family) for name, (_, prior) in self.shapes.items())
        return self.kind, self.family_for(case), self.quantile, parts, groupings, shapes, tuple(case.inputs)

    def build(self, case: ProportionCase) -> pm.Model:
        import pymc as pm
        import pytensor.tensor as pt

        from tailwright.models.parts.predictors.graph import add_predictor

        family = self.family_for(case)
        with pm.Model(check_bounds=False) as model:
            data = {name: pm.Data(name, value) for name, value in case.inputs.items()}
            shapes = {
                name: pm.Deterministic(
                    name, least + add_prior(name, prior.family, data, f"{name}_above_least")
                )
                for name, (least, prior) in self.shapes.items()
            }
            group_nu = shapes.pop("group_nu", None)
            eta = {part: add_predictor(own, data, group_nu) for part, own in case.predictors.items()}

            for name, value in family.second_mode.items():
                model.set_initval(model[f"{name}_above_least"], value - self.shapes[name][0])
            if family.second_mode and case.predictors["precision"].names[0] == "Intercept":
                rise = pt.zeros_like(data["precision_centre"])[0].set(SECOND_MODE_LOG_PRECISION)
                model.set_initval(
                    model["precision_scores"], pt.linalg.solve(data["precision_cholesky_factor"], rise)
                )

            for term in case.terms:
                rows, values = data.get(f"{term.name}_rows"), data[f"{term.name}_values"]
                own = {p: eta[p] if rows is None or eta[p].ndim == 0 else eta[p][rows] for p in term.parts}
                distribution, parameters = distribution_of(
                    term.name, family, own, values, quantile=self.quantile, **shapes
                )
                distribution(term.name, **parameters, observed=values)
        return model

    def quantities(self, case: ProportionCase, draws: Draws) -> dict[str, np.ndarray]:
        return answers.quantities(case, draws, list(self.shapes))

    def interpret(self, case: ProportionCase, quantities: Draws) -> Findings:
        reason = "no rows that this part of the model uses tell it apart"
        unsupported = (
            qualified(own.part, name) for own in case.predictors.values() for name in own.unsupported
        )
        return Findings({}, dict.fromkeys(unsupported, reason), list(case.notes))

    def units(self, case: ProportionCase) -> dict[str, str]:
        return {}

    def predict(
        self, case: ProportionCase, draws: Draws, new: Any, rng: np.random.Generator | None, **options: Any
    ) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
        return Predictions(self, case, draws).predict(new, rng, **options)

    def named_priors(self, case: ProportionCase) -> list[NamedPrior]:
        shapes = [NamedPrior((name,), f"{name}_above_least") for name in self.shapes]
        return [*(prior for own in case.predictors.values() for prior in named_priors(own)), *shapes]

    def describe(self, case: ProportionCase | None = None) -> list[str]:
        return answers.describe(self, case)
