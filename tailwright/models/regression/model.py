"""The regression model, and its preset for proportions."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import pandas as pd

from tailwright.errors import DataError
from tailwright.fitting.case import Draws, Findings
from tailwright.fitting.contract import Classes, Model
from tailwright.fitting.priors import NamedPrior, Prior
from tailwright.models.parts.families import FAMILIES, ResponseFamily, name_if_built_in
from tailwright.models.parts.formulas.formula import parse_formula
from tailwright.models.parts.formulas.terms import Formula, Term, Variable
from tailwright.models.parts.formulas.transformation import Transformation
from tailwright.models.parts.predictors.priors import named_priors
from tailwright.models.parts.priors import Replaceable
from tailwright.models.regression import description, quantities
from tailwright.models.regression.case import RegressionCase
from tailwright.models.regression.options import check_options, normalise_options
from tailwright.models.regression.prediction import Predictions
from tailwright.models.regression.table import RegressionTable

if TYPE_CHECKING:
    import pymc as pm

    from tailwright.fitting.batch import Batch
    from tailwright.models.regression.fit import RegressionFit

GROUP_NU = (2.0, Prior("LogNormal", mu=np.log(3), sigma=1))


@dataclass(frozen=True, repr=False)
class Regression(Replaceable, Model[RegressionCase, "RegressionFit", "Batch"]):
    """A regression that copes with outliers, censoring, gaps, serial correlation and repeated measures at once.

    Args:
        formula: The response and its predictors, as in lme4 and mgcv, such as `"log(lead) ~ s(date) + (1 | well)"`.
        family: "student_t", "normal", "poisson", "negative_binomial", "binomial", "beta_binomial", or one for
            proportions: "johnson_t", "kumaraswamy", "beta" or "rectangular_beta".
        quantile: The quantile that johnson_t and kumaraswamy model.
        time: A column of dates or times, in which the errors are serially correlated.
        within: The column or columns that tell series apart. False says that all rows are one series.
        responses: In a long table, the column that says what each row measures. Each has its own coefficients.
        trials: The column of trials, if the response is not ``cbind(k, n - k)``.
        se: A column of known standard errors, on the modelled scale.
        missing: "drop" leaves out rows with a missing predictor, and "model" keeps those with gaps in numbers.
        cover_classes: "braun-blanquet", "daubenmire" or a mapping from each label of the response to its two ends.
        qualifier: A column of flags such as ND. By default one is looked for, and False ignores any.
        detection_limit: A column of limits, or one number, for non-detects that state none.
        codes: What other tokens mean: "measured", "nondetect", "above" or "missing".
        unit: The unit to convert mixed units to.
        percent: Whether a proportion runs from 0 to 100.
        boundary: Proportions of exactly 0 and 1 are point masses ("mass"), or too near to record ("censored").
        resolution: The recording step, for that censoring. By default the limits are read from the data.
        group_effects: "normal" or "student_t".
        priors: Replacements for the default priors, by name.
        sigma: A formula for the logarithm of the errors' scale.
        precision: A formula for the log precision, in a family that has that in place of a scale.
        zeros: A formula for the chance of an extra zero.
        ones: A formula for the chance of a proportion of exactly 1.

    Examples:
        >>> wells = tw.examples.well_samples(wells=4, dates=10, analytes=1)
        >>> model = tw.Regression("log(result) ~ date + (1 | well)", time="date", within="well")
        >>> model.title
        'Student-t mixed model with serial correlation'
        >>> fit = tw.fit(model, wells, seed=1)
        >>> fit.effects()[["term", "contrast"]]
           term  contrast
        0  date  per year
    """

    formula: str
    family: str | ResponseFamily = "student_t"
    quantile: float = 0.5
    _: KW_ONLY
    time: str | None = None
    within: str | Sequence[str] | Literal[False] | None = None
    responses: str | None = None
    sigma: str | None = None
    precision: str | None = None
    zeros: str | None = None
    ones: str | None = None
    trials: str | None = None
    se: str | None = None
    missing: str = "drop"
    cover_classes: Any = field(default=None, hash=False)
    qualifier: str | Literal[False] | None = None
    detection_limit: str | float | None = None
    codes: Mapping[str, str] = field(default_factory=dict, hash=False)
    unit: str | None = None
    percent: bool = False
    boundary: str = "mass"
    resolution: float | None = None
    group_effects: str = "normal"
    priors: Mapping[str, Prior] = field(default_factory=dict, hash=False)

    kind: ClassVar[str] = "regression"
    headline: ClassVar[tuple[str, ...]] = ()
    labels: ClassVar[tuple[str, ...]] = ()
    standardised: ClassVar[bool] = True
    wraps_user_code: ClassVar[bool] = False

    def __post_init__(self) -> None:
        for name, value in (normalise_options(self) | {"family": name_if_built_in(self.family)}).items():
            object.__setattr__(self, name, value)
        check_options(self)

    @property
    def distribution(self) -> ResponseFamily:
        return self.family if isinstance(self.family, ResponseFamily) else FAMILIES[self.family]

    @property
    def response(self) -> Variable:
        return parse_formula(self.formula).response  # type: ignore[return-value]

    @property
    def transformation(self) -> Transformation:
        """From the response's original scale to the modelled one. Only measurements have both."""
        is_measurement = self.distribution.describes == "values"
        return Transformation.of(self.response) if is_measurement else Transformation(self.response)

    @property
    def top(self) -> int:
        return 100 if self.percent else 1

    @property
    def series(self) -> Term:
        names = [self.within] if isinstance(self.within, str) else self.within or ()
        return tuple(map(Variable.of_column, names))

    @property
    def title(self) -> str:
        kind = "mixed model" if self.formulas["location"].groupings else "regression"
        target = "" if self.quantile == 0.5 else f" for the {self.quantile:g} quantile"
        return f"{self.distribution.title} {kind}{target}{' with serial correlation' if self.time else ''}"

    @property
    def formulas(self) -> dict[str, Formula]:
        """The formula of each linear predictor that the model might need."""
        main, family = parse_formula(self.formula), self.distribution
        formulas = {"location": main}
        if family.rho_name:
            formulas[family.rho_name] = parse_formula(self.sigma or self.precision or "1")
        has_masses = family.describes == "proportions" and self.boundary == "mass"
        for part, text in (("zero", self.zeros), ("one", self.ones)):
            if text or has_masses:
                formulas[part] = parse_formula(text) if text else main.without_group_slopes()
        if self.responses:
            return {part: own.for_each(Variable.of_column(self.responses)) for part, own in formulas.items()}
        return formulas

    @property
    def shapes(self) -> dict[str, tuple[float, Prior]]:
        """Each shape parameter's least value, and the prior on the rest."""
        shapes = dict(self.distribution.shapes) | (
            {"group_nu": GROUP_NU} if self.group_effects != "normal" else {}
        )
        return {name: (least, self.priors.get(name, prior)) for name, (least, prior) in shapes.items()}

    def classes(self) -> Classes[RegressionCase, RegressionFit, Batch]:
        from tailwright.fitting.batch import Batch
        from tailwright.models.regression.fit import RegressionFit
        from tailwright.models.regression.likelihood import RegressionLikelihood
        from tailwright.models.regression.residuals import RegressionResiduals
        from tailwright.models.regression.view import RegressionView

        return Classes(
            case=RegressionCase,
            fit=RegressionFit,
            batch=Batch,
            view=RegressionView,
            likelihood=RegressionLikelihood,
            residuals=RegressionResiduals,
        )

    def prepare(self, frame: pd.DataFrame, groups: Sequence[np.ndarray]) -> list[RegressionCase | DataError]:
        from tailwright.models.regression.preparation import case_of

        table = RegressionTable(self, frame)
        cases: list[RegressionCase | DataError] = []
        for positions in groups:
            try:
                cases.append(case_of(table, positions))
            except DataError as error:
                cases.append(error)
        return cases

    def family_for(self, case: RegressionCase) -> ResponseFamily:
        if case.describes != "proportions":
            return self.distribution
        y = case.y[(case.y > 0) & (case.y < 1)]
        return self.distribution.assuming(near_bounds=bool(np.minimum(y, 1 - y).min() < 1e-6))

    def structure(self, case: RegressionCase) -> Hashable:
        def families(priors: Sequence[Prior]) -> tuple[str, ...]:
            return tuple(prior.family for prior in priors)

        parts = tuple(
            (
                len(own.names),
                own.names[0] == "Intercept",
                *((c.size, families(c.sd_priors)) for c in own.smooths),
            )
            for own in case.predictors.values()
        )
        groupings = tuple((own.names[0] == "Intercept", families(own.sd_priors)) for own in case.groupings)
        shapes = tuple((name, prior.family) for name, (_, prior) in self.shapes.items())
        process = case.process and families([case.process.tau_prior, *case.process.sd_priors])
        gaps = tuple(len(slopes) for own in case.gaps for slopes in own.slopes.values())
        family = self.family_for(case), self.quantile
        return "regression", family, parts, groupings, shapes, process, gaps, tuple(case.inputs)

    def build(self, case: RegressionCase) -> pm.Model:
        from tailwright.models.regression.graph import build

        return build(self, case)

    def quantities(self, case: RegressionCase, draws: Draws) -> dict[str, np.ndarray]:
        return quantities.quantities(case, draws, list(self.shapes))

    def interpret(self, case: RegressionCase, draws: Draws, reported: Draws) -> Findings:
        return quantities.findings(case, reported)

    def units(self, case: RegressionCase) -> dict[str, str]:
        return quantities.units(case)

    def predict(
        self, case: RegressionCase, draws: Draws, new: Any, rng: np.random.Generator | None, **options: Any
    ) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
        return Predictions(self, case, draws).predict(new, rng, **options)

    def named_priors(self, case: RegressionCase) -> list[NamedPrior]:
        shapes = [NamedPrior((name,), f"{name}_above_least") for name in self.shapes]
        serial = case.process.named_priors() if case.process else []
        return [*(prior for own in case.predictors.values() for prior in named_priors(own)), *shapes, *serial]

    def describe(self, case: RegressionCase | None = None) -> list[str]:
        return description.describe(self, case)


@dataclass(frozen=True, repr=False)
class Proportion(Regression):
    """A regression for a proportion, such as plant cover. Exact zeros and ones are modelled too.

    It is a `tw.Regression` with another default family, and takes all of that model's options.

    Args:
        formula: The response and its predictors, as in `"cover ~ grass + (1 | plot)"`.
        family: "johnson_t", "kumaraswamy", "beta" or "rectangular_beta"; or, for successes in trials,
            "binomial" or "beta_binomial".
        quantile: The quantile that johnson_t and kumaraswamy model.

    Examples:
        >>> fit = tw.fit(tw.Proportion("cover ~ grass", "beta"), tw.examples.plant_cover(plots=6), seed=1)
        >>> fit.coefficients()["quantity"].tolist()
        ['Intercept', 'grass']
    """

    family: str | ResponseFamily = "johnson_t"

    kind: ClassVar[str] = "proportion"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.distribution.link != "logit":
            raise ValueError(
                f"{self.distribution.name} is no family for proportions. Fit it as a regression."
            )
