"""From a table and formulas to linear predictors: their records, their priors and the graph's inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tailwright.errors import DataError
from tailwright.fitting.priors import Prior
from tailwright.models.parts.formulas.design import Encoder, dependent_columns, require_independent
from tailwright.models.parts.formulas.formula import Formula, Grouping, term_name
from tailwright.models.parts.predictors.pilot import Groups, Pilot, Working, run_pilot
from tailwright.models.parts.predictors.priors import (
    DEFAULT_CORRELATION,
    DEFAULT_SD,
    prior_lines,
    spellings,
    without_levels,
)
from tailwright.models.parts.predictors.records import GroupEffects, LinearPredictor
from tailwright.models.parts.priors import prior_inputs
from tailwright.naming import quote, suggest

MAX_EFFECTS_PER_GROUP = 6
MAX_GROUP_EFFECTS = 30_000


@dataclass(frozen=True)
class PartDefaults:
    """The scale that one part of a model is on, and priors that suit that scale."""

    link: str
    intercept: Prior
    slope_sd: float  # of a slope's normal prior, per SD of its predictor


@dataclass
class PredictorBuilder:
    """Collects the fields of a `FormulaCase`, one part at a time."""

    table: pd.DataFrame
    priors: Mapping[str, Prior]  # the user's replacements
    encoder: Encoder = field(default_factory=Encoder)
    predictors: dict[str, LinearPredictor] = field(default_factory=dict)
    inputs: dict[str, np.ndarray] = field(default_factory=dict)
    dims: dict[str, list[str]] = field(default_factory=dict)
    coords: dict[str, list[str]] = field(default_factory=dict)

    def add(
        self,
        part: str,
        formula: Formula,
        defaults: PartDefaults,
        rows: np.ndarray,
        working: Working,
        start: float,
    ) -> Pilot:
        """Scales come from the whole table; the likelihood, and so the pilot, only from `rows`."""
        matrix, names = self.encoder.matrix(formula.terms, self.table)
        centres = _checked_centres(matrix, names)
        unsupported = [names[column] for column in dependent_columns(matrix[rows])]
        matrix -= centres
        # Scaling by the spread that other columns leave keeps a prior wide enough for x beside x², or g beside g:x.
        lengths = np.linalg.norm(matrix, axis=0)
        inflation = np.linalg.norm(np.linalg.inv(np.linalg.qr(matrix / lengths, "r")), axis=1)
        priors = []
        for name, spread in zip(names, lengths / inflation / np.sqrt(len(matrix)), strict=True):
            slope = Prior("Normal", mu=0, sigma=defaults.slope_sd / spread)
            priors.append(self._prior(defaults.intercept if name == "Intercept" else slope, part, name))
        student, matrix = np.array([_as_student(prior) for prior in priors]).T, matrix[rows]

        pairs = [self._grouping(part, *numbered, rows) for numbered in enumerate(formula.groupings)]
        pairs.sort(key=lambda pair: pair[1].count)
        groupings = [replace(own, stem=f"{part}_group{number}") for number, (own, _) in enumerate(pairs)]
        groups = [own for _, own in pairs]
        if (total := sum(own.count * own.values.shape[1] for own in groups)) > MAX_GROUP_EFFECTS:
            raise DataError(f"The model has {total:,} group effects, and the limit is {MAX_GROUP_EFFECTS:,}.")

        pilot = run_pilot(matrix, groups, student[1:], working, np.full(len(matrix), start))
        factor = np.linalg.inv(np.linalg.cholesky(pilot.precision, upper=True))
        self._keep(part, matrix=matrix, prior=student, centre=pilot.coefficients, cholesky_factor=factor)
        self.dims[f"{part}_coefficients"], self.coords[f"{part}_term"] = [f"{part}_term"], names
        for number, own in enumerate(groupings):
            named = {f"sd{i}": prior for i, prior in enumerate(own.sd_priors)}
            named |= {"cor": own.correlation_prior} if own.correlation_prior else {}
            self._keep(own.stem, **_group_inputs(number, groups, matrix, pilot), **prior_inputs(named))
            self.dims[f"{own.stem}_effects"] = [own.stem, f"{own.stem}_term"]
            self.coords |= {own.stem: own.labels, f"{own.stem}_term": own.names}
        self.predictors[part] = LinearPredictor(
            part=part,
            link=defaults.link,
            names=names,
            centres=centres,
            priors=priors,
            unsupported=unsupported,
            groupings=groupings,
        )
        return pilot

    def check_levels_of_priors(self) -> None:
        """Once every part has been added."""
        known = [name for predictor in self.predictors.values() for name, _, _ in prior_lines(predictor)]
        for name in self.priors:
            if name != without_levels(name) and name not in known:
                raise DataError(f"This model has no prior called {name!r}. {suggest(name, known)}")

    def _keep(self, stem: str, **inputs: np.ndarray) -> None:
        self.inputs |= {f"{stem}_{name}": np.asarray(values, order="C") for name, values in inputs.items()}

    def _prior(self, default: Prior, part: str, *names: str) -> Prior:
        return next((self.priors[name] for name in spellings(part, *names) if name in self.priors), default)

    def _grouping(
        self, part: str, position: int, grouping: Grouping, rows: np.ndarray
    ) -> tuple[GroupEffects, Groups]:
        factor = term_name(grouping.factor)
        index, labels = self.encoder.groups(grouping.factor, self.table)
        if len(labels) == 1:
            raise DataError(
                f"{factor} has a single group, {quote(labels[0])}, so variation between groups cannot be estimated. "
                f"Take (... | {factor}) out of the formula."
            )
        if len(labels) == len(index):
            raise DataError(
                f"Every row has its own {factor}, so its effect cannot be told from the noise. Take it out."
            )
        values, names = self.encoder.matrix(grouping.terms, self.table)
        if len(names) > MAX_EFFECTS_PER_GROUP:
            raise DataError(
                f"Each {factor} has {len(names)} correlated effects, and the limit is {MAX_EFFECTS_PER_GROUP}. "
                f"For a factor, write (1 | {factor}) + (1 | {factor}:factor)."
            )
        centres = _checked_centres(values, names)
        scales = np.sqrt(((values - centres) ** 2).mean(axis=0))
        record = GroupEffects(
            stem="",  # named once the groupings are in order
            position=position,
            factor=factor,
            labels=labels,
            names=names,
            centres=centres,
            scales=scales,
            sd_priors=[self._prior(DEFAULT_SD, part, f"sd({name} | {factor})", "sd") for name in names],
            correlation_prior=self._prior(DEFAULT_CORRELATION, part, "cor") if len(names) > 1 else None,
        )
        return record, Groups(index[rows], len(labels), ((values - centres) / scales)[rows])


def _checked_centres(matrix: np.ndarray, names: list[str]) -> np.ndarray:
    """Columns are centred only if there is an intercept to take up their means."""
    require_independent(matrix, names)
    return np.r_[0, matrix.mean(axis=0)[1:]] if names[0] == "Intercept" else np.zeros(len(names))


def _as_student(prior: Prior) -> tuple[float, float, float]:
    """Degrees of freedom, centre and scale: one vector of Student-t priors then serves every coefficient."""
    given = dict(prior.parameters)
    if prior.family == "Cauchy":
        return 1.0, given["alpha"], given["beta"]
    return given.get("nu", 1e8), given["mu"], given["sigma"]


def _group_inputs(
    number: int, groupings: list[Groups], matrix: np.ndarray, pilot: Pilot
) -> dict[str, np.ndarray]:
    """What the pilot says each group's rows tell of its effects, with finer groups inside it integrated out."""
    groups, weights = groupings[number], pilot.weights
    for finer, variances in list(zip(groupings, pilot.variances, strict=True))[:number:-1]:
        pairs = np.unique(finer.index.astype(np.int64) * groups.count + groups.index)
        if len(pairs) == len(np.unique(finer.index)) and finer.count > groups.count:
            weights = weights / (1 + variances[0] * finer.total(weights)[finer.index])
    weighted = groups.values.T * weights
    return {
        "index": groups.index.astype(np.int32),
        "values": groups.values.T,
        "weighted": weighted,
        "information": np.array(
            [[groups.total(row * other) for other in groups.values.T] for row in weighted]
        ),
        "pull": np.array([groups.total(row * pilot.response) for row in weighted]),
        "overlap": np.array(
            [np.transpose([groups.total(row * column) for column in matrix.T]) for row in weighted]
        ),
    }
