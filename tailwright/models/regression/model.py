"""The mixed model for proportions."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from tailwright.errors import DataError, FormulaError
from tailwright.fitting.case import Draws, Findings
from tailwright.fitting.case import UntypedCase as Case
from tailwright.fitting.contract import Classes, Model
from tailwright.fitting.priors import NamedPrior, Prior
from tailwright.models.parts import pilot
from tailwright.models.parts.families import FAMILIES, Family, name_if_built_in
from tailwright.models.parts.formulas.design import Encoder
from tailwright.models.parts.formulas.formula import (
    Formula,
    Variable,
    coefficient_name,
    parse_formula,
    term_name,
)
from tailwright.models.parts.formulas.rows import read_table_for
from tailwright.models.parts.priors import Replaceable, add_prior, check_priors, prior_inputs
from tailwright.models.parts.rounding import recording_step
from tailwright.models.regression import answers
from tailwright.models.regression.prediction import Predictions
from tailwright.models.regression.predictor import INTERCEPT, prepare_predictor, qualified, without_levels
from tailwright.models.regression.rows import Rows, complete_rows, strip_percent_signs
from tailwright.naming import suggest

if TYPE_CHECKING:
    import pymc as pm

CHOICES = {"family": FAMILIES, "boundary": ("mass", "censored"), "group_effects": ("normal", "student_t")}
SECOND_MODE_LOG_PRECISION = 3.0  # above the pilot's
GROUP_NU = (2.0, Prior("LogNormal", mu=np.log(3), sigma=1))


@dataclass(frozen=True, repr=False)
class Proportion(Replaceable, Model):
    """A regression for a proportion, with any group effects.

    Args:
        formula: As in lme4: ``"cover ~ grass + (1 | plot)"``.
        family: "johnson_t", "kumaraswamy", "beta" or "rectangular_beta".
        quantile: The quantile that johnson_t and kumaraswamy model. The other two model the mean.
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
        self._check_priors()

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
        return f"{self.distribution.title} {kind}" + f" for the {self.quantile:g} quantile" * (
            self.quantile != 0.5
        )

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

    def _check_priors(self) -> None:
        coefficients, others, correlations = [], list(self.shapes), []
        for part, formula in self.formulas.items():
            coefficients += [qualified(part, coefficient_name(term)) for term in formula.terms]
            for grouping in formula.groupings:
                factor = term_name(grouping.factor)
                others += [
                    qualified(part, f"sd({coefficient_name(term)} | {factor})") for term in grouping.terms
                ]
                others.append(qualified(part, "sd"))
                correlations.append(qualified(part, "cor"))
        known = dict.fromkeys([*coefficients, *others, *correlations])
        for given, prior in self.priors.items():
            name = without_levels(given)
            if name in coefficients and name in others:
                raise ValueError(
                    f"{name} names both a column and a parameter. Rename the column to give it a prior."
                )
            check_priors({name: prior}, known, signed=coefficients)
            allowed = (
                ("Normal", "StudentT", "Cauchy")
                if name in coefficients
                else ("LKJ",) * (name in correlations)
            )
            if (allowed and prior.family not in allowed) or (
                prior.family == "LKJ" and name not in correlations
            ):
                raise ValueError(
                    f"The prior for {given} must be {' or '.join(allowed) or 'positive'}, not {prior}."
                )
            if name == "phi" and prior.family != "Beta":
                raise ValueError(f"phi lies between 0 and 1, so its prior must be Beta, not {prior}.")

    def classes(self) -> Classes:
        from tailwright.fitting.batch import Batch
        from tailwright.models.regression.fit import ProportionFit
        from tailwright.models.regression.likelihood import ProportionLikelihood
        from tailwright.models.regression.residuals import ProportionResiduals
        from tailwright.models.regression.view import ProportionView

        return Classes(
            case=Case,
            fit=ProportionFit,
            batch=Batch,
            view=ProportionView,
            likelihood=ProportionLikelihood,
            residuals=ProportionResiduals,
        )

    def prepare(self, frame: pd.DataFrame, groups: Sequence[np.ndarray]) -> list[Case | DataError]:
        frame = strip_percent_signs(frame, self.response, self.percent)
        table = read_table_for(frame, list(self.formulas.values()), self.response)
        cases: list[Case | DataError] = []
        for positions in groups:
            try:
                cases.append(self.case_for(complete_rows(table.iloc[positions], self.response, self.percent)))
            except DataError as error:
                cases.append(error)
        return cases

    def case_for(self, rows: Rows) -> Case:
        y, table, encoder = rows.y, rows.table, Encoder({})
        inside = (y > 0) & (y < 1)
        if len(np.unique(y[inside])) < 3:
            raise DataError(
                f"{self.response.text} has fewer than 3 different values between 0 and {self.top:g}. "
                "This model is for continuous proportions; yes/no outcomes need logistic regression."
            )
        inputs = {"y": y[inside]} | prior_inputs({name: prior for name, (_, prior) in self.shapes.items()})
        parts, limits = {}, [0.0, 1.0]

        def add(
            part: str, used: np.ndarray, intercept: Prior, working: pilot.Working, start: Any
        ) -> pilot.Pilot:
            begin = np.full(used.sum(), start)
            predictor = prepare_predictor(
                part, self.formulas[part], table, used, encoder, self.priors, intercept, working, begin
            )
            inputs.update(predictor.inputs)
            parts[part] = predictor.facts
            return predictor.pilot

        used, values = inside, y[inside]
        if self.boundary == "censored" and not inside.all():
            # Unless the step is given, the limits lie just beyond the most extreme values that were recorded.
            step = min(recording_step(values), values.min(), 1 - values.max())
            limits = [float(values.min() - step / 2), float(values.max() + step / 2)]
            if self.resolution:
                limits = [self.resolution / self.top / 2, 1 - self.resolution / self.top / 2]
            limits = [limits[bound] if (y == bound).any() else float(bound) for bound in (0, 1)]
            used, values = (
                np.ones(len(y), bool),
                np.where(inside, y, np.clip(y, limits[0] / 2, (1 + limits[1]) / 2)),
            )
            inputs["inside_rows"] = np.flatnonzero(inside).astype(np.int32)
            for bound, name in enumerate(("zero", "one")):
                if (at := np.flatnonzero(y == bound)).size:
                    inputs |= {
                        f"{name}_rows": at.astype(np.int32),
                        f"{name}_limit": np.full(len(at), limits[bound]),
                    }

        family, middle = self.distribution, float(np.median(values))
        working = (
            pilot.for_quantile(values, self.quantile) if family.models_quantile else pilot.for_mean(values)
        )
        location = add("location", used, INTERCEPT, working, np.log(middle / (1 - middle)))
        guess = np.log(family.rough_precision(location.dispersion, middle))
        add(
            "precision",
            used,
            family.log_precision_prior,
            pilot.for_precision(location, guess, 1 + family.models_quantile),
            guess,
        )
        for part, bound, among in (("zero", 0, y >= 0), ("one", 1, y > 0)):
            if self.boundary == "mass" and (hit := y[among] == bound).any():
                inputs[f"is_{part}"] = hit.astype(np.int64)
                add(
                    part, among, INTERCEPT, pilot.for_mean(hit, binary=True), np.log(hit.sum() / (~hit).sum())
                )
        self._check_levels_of_priors(parts)

        labelled = {name: table[name].cat for name in table if table[name].dtype == "category"}
        observed = {
            f"column {name}": (labelled[name].codes if name in labelled else table[name]).to_numpy()
            for name in table
        }
        is_numbered = table.index.dtype.kind in "iu"
        if is_numbered:
            observed["row_label"] = table.index.to_numpy(dtype=np.int64)
        facts = {
            "columns": {
                name: list(labelled[name].categories) if name in labelled else None for name in table
            },
            "rows_given": rows.given,
            "encoder": encoder.memory,
            "parts": parts,
            "limits": limits,
            "row_labels": None if is_numbered else [str(label) for label in table.index],
            **answers.dimensions(parts),
            "notes": [*rows.notes, *answers.boundary_notes(y, limits, self.top)],
        }
        return Case(inputs, observed | {"y": y, "position": rows.positions}, facts)

    def _check_levels_of_priors(self, parts: Mapping[str, Any]) -> None:
        known = [name for name, _, _ in answers.prior_lines(parts)]
        for name in self.priors:
            if name != without_levels(name) and name not in known:
                raise DataError(f"This model has no prior called {name!r}. {suggest(name, known)}")

    def _family_for(self, case: Case) -> Family:
        # A copy keeps any attributes that the user's subclass adds.
        y, family = case.inputs["y"], copy(self.distribution)
        object.__setattr__(family, "near_bounds", bool(np.minimum(y, 1 - y).min() < 1e-6))
        return family

    def structure(self, case: Case) -> Hashable:
        def outline(grouping: Mapping[str, Any]) -> Hashable:
            families = tuple(prior["family"] for prior in grouping["priors"].values())
            return grouping["effects"][0] == "Intercept", families

        parts = tuple(
            (len(part["names"]), part["names"][0] == "Intercept", tuple(map(outline, part["groupings"])))
            for part in case.facts["parts"].values()
        )
        shapes = tuple((name, prior.family) for name, (_, prior) in self.shapes.items())
        return self.kind, self._family_for(case), self.quantile, parts, shapes, tuple(case.inputs)

    def build(self, case: Case) -> pm.Model:
        import pymc as pm
        import pytensor.tensor as pt

        from tailwright.models.parts.linear_predictor import add_predictor

        family = self._family_for(case)
        with pm.Model(check_bounds=False) as model:
            data = {name: pm.Data(name, value) for name, value in case.inputs.items()}
            shapes = {
                name: pm.Deterministic(
                    name, least + add_prior(name, prior.family, data, f"{name}_above_least")
                )
                for name, (least, prior) in self.shapes.items()
            }
            group_nu = shapes.pop("group_nu", None)
            eta = {
                part: add_predictor(part, facts, data, group_nu)
                for part, facts in case.facts["parts"].items()
            }

            for name, value in family.second_mode.items():
                model.set_initval(model[f"{name}_above_least"], value - self.shapes[name][0])
            if family.second_mode and case.facts["parts"]["precision"]["names"][0] == "Intercept":
                rise = pt.zeros_like(data["precision_centre"])[0].set(SECOND_MODE_LOG_PRECISION)
                model.set_initval(
                    model["precision_scores"], pt.linalg.solve(data["precision_colouring"], rise)
                )

            def parameters(rows: Any) -> dict[str, Any]:
                location, log_precision = (
                    eta[part] if rows is None or eta[part].ndim == 0 else eta[part][rows]
                    for part in ("location", "precision")
                )
                return {
                    "logit_mu": location,
                    "precision": pt.exp(log_precision),
                    "quantile": self.quantile,
                    **shapes,
                }

            family("proportions", **parameters(data.get("inside_rows")), observed=data["y"])
            for part, side in (("zero", "lower"), ("one", "upper")):
                if part in eta:
                    pm.Bernoulli(f"{part}s", logit_p=eta[part], observed=data[f"is_{part}"])
                elif (limit := data.get(f"{part}_limit")) is not None:
                    latent = family.dist(**parameters(data[f"{part}_rows"]))
                    pm.Censored(
                        f"{part}s", latent, **{"lower": None, "upper": None, side: limit}, observed=limit
                    )
        return model

    def quantities(self, case: Case, draws: Draws) -> dict[str, np.ndarray]:
        return answers.quantities(case.facts["parts"], draws, list(self.shapes))

    def interpret(self, case: Case, quantities: Draws) -> Findings:
        reason = "no rows that this part of the model uses tell it apart"
        unsupported = (
            qualified(p, name) for p, facts in case.facts["parts"].items() for name in facts["unsupported"]
        )
        return Findings({}, dict.fromkeys(unsupported, reason), list(case.facts["notes"]))

    def units(self, case: Case) -> dict[str, str]:
        return {}

    def predict(
        self, case: Case, draws: Draws, new: Any, rng: np.random.Generator | None, **options: Any
    ) -> tuple[pd.DataFrame, Iterator[np.ndarray]]:
        return Predictions(self, case, draws).predict(new, rng, **options)

    def named_priors(self, case: Case) -> list[NamedPrior]:
        shapes = [NamedPrior((name,), f"{name}_above_least") for name in self.shapes]
        return [*answers.named_priors(case.facts["parts"]), *shapes]

    def describe(self, case: Case | None = None) -> list[str]:
        return answers.describe(self, case)

    def __repr__(self) -> str:
        return "\n  ".join([self.title, *self.describe()])
