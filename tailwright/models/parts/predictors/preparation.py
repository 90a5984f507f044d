"""From a table and formulas to linear predictors: their records, their priors and the graph's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from tailwright.errors import DataError
from tailwright.fitting.priors import Prior
from tailwright.models.parts.formulas.design import Encoder, dependent_columns, require_independent
from tailwright.models.parts.formulas.terms import Formula, Grouping, Smooth, Term, term_name
from tailwright.models.parts.predictors.inputs import predictor_inputs
from tailwright.models.parts.predictors.pilot import Groups, Pilot, PilotDesign, States
from tailwright.models.parts.predictors.priors import (
    DEFAULT_CORRELATION,
    default_bends,
    default_sd,
    prior_lines,
    spellings,
    without_levels,
)
from tailwright.models.parts.predictors.records import Curves, GroupEffects, LinearPredictor, centred
from tailwright.naming import join_words, quote, suggest

MAX_EFFECTS_PER_GROUP = 6
MAX_GROUP_EFFECTS = 30_000


@dataclass(frozen=True)
class PartDefaults:
    """The scale that one part of a model is on, and priors that suit that scale."""

    link: str
    intercept: Prior
    slope_sd: float  # of a slope's normal prior, in units per SD of its predictor
    unit: float = 1.0  # a large change on this scale


@dataclass
class PredictorBuilder:
    """Collects the fields of a `FormulaCase`, one part at a time."""

    table: pd.DataFrame
    priors: Mapping[str, Prior]  # the user's replacements
    encoder: Encoder
    which: (
        np.ndarray
    )  # each row's response, if there are several with their own coefficients, and otherwise 0
    predictors: dict[str, LinearPredictor] = field(default_factory=dict)
    inputs: dict[str, np.ndarray] = field(default_factory=dict)
    dims: dict[str, list[str]] = field(default_factory=dict)
    coords: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add(
        self, part: str, formula: Formula, defaults: Sequence[PartDefaults], rows: np.ndarray
    ) -> PilotDesign:
        """There are defaults for each response. Scales come from the whole table, and the design only from `rows`."""
        matrix, names = self._without_empty_cells(formula.terms)
        unsupported = [names[column] for column in dependent_columns(matrix[rows])]
        owners, intercepts, centres = self._centres(matrix, names)
        matrix, units = centred(matrix, centres, intercepts), np.array([own.unit for own in defaults])
        default_priors = self._coefficient_priors(matrix, names, defaults, owners, intercepts)
        priors = [self._prior(prior, part, name) for prior, name in zip(default_priors, names, strict=True)]

        pairs = [self._grouping(part, *numbered, rows, units) for numbered in enumerate(formula.groupings)]
        pairs.sort(key=lambda pair: pair[1].count)
        groupings = [replace(own, stem=f"{part}_group{number}") for number, (own, _) in enumerate(pairs)]
        groups = [own for _, own in pairs]
        if (total := sum(own.count * own.values.shape[1] for own in groups)) > MAX_GROUP_EFFECTS:
            raise DataError(f"The model has {total:,} group effects, and the limit is {MAX_GROUP_EFFECTS:,}.")
        smooths = [self._smooth(part, *numbered, units) for numbered in enumerate(formula.smooths)]
        sizes = np.array([own.size for own, _, _ in smooths for _ in own.names], int)

        self.dims[f"{part}_coefficients"], self.coords[f"{part}_term"] = [f"{part}_term"], names
        for own in groupings:
            self.dims[f"{own.stem}_effects"] = [own.stem, f"{own.stem}_term"]
            self.coords |= {own.stem: own.labels, f"{own.stem}_term": own.names}
        self.predictors[part] = LinearPredictor(
            part=part,
            link=defaults[0].link,
            names=names,
            centres=centres,
            intercepts=intercepts,
            priors=priors,
            unsupported=unsupported,
            groupings=groupings,
            smooths=[own for own, _, _ in smooths],
        )
        offset = self.encoder.offset(formula.offsets, self.table)
        return PilotDesign(
            matrix=np.hstack([matrix, *(columns for _, columns, _ in smooths)])[rows],
            prior=np.array([as_student(prior)[1:] for prior in priors]).T,
            curve=np.repeat(np.arange(len(sizes)), sizes),
            curve_units=np.concatenate([[], *(own for _, _, own in smooths)]),
            groupings=groups,
            offset=0.0 if offset is None else offset[rows],
            row_units=units[self.which[rows]],
        )

    def keep(self, part: str, design: PilotDesign, pilot: Pilot, process: States | None = None) -> None:
        """Take the sampler's coordinates for a part from its pilot."""
        predictor = self.predictors[part]
        student = np.array([as_student(prior) for prior in predictor.priors]).T
        inputs = predictor_inputs(predictor, design, pilot, process) | {f"{part}_prior": student}
        self.inputs |= {name: np.asarray(values, order="C") for name, values in inputs.items()}

    def check_levels_of_priors(self, others: Sequence[str] = ()) -> None:
        """Once every part has been added. `others` are the names of the model's other priors."""
        known = [name for predictor in self.predictors.values() for name, _, _ in prior_lines(predictor)]
        for name in self.priors:
            if name != without_levels(name) and name not in (*known, *others):
                raise DataError(f"This model has no prior called {name!r}. {suggest(name, known)}")

    def _without_empty_cells(self, terms: Sequence[Term]) -> tuple[np.ndarray, list[str]]:
        """An interaction has no coefficient for a combination of levels that has no rows."""
        matrix, names = self.encoder.matrix(terms, self.table)
        if not (cells := self.encoder.empty_cells(terms, self.table)):
            return matrix, names
        kept = list(range(len(names)))
        while tied := [kept[i] for i in dependent_columns(matrix[:, kept]) if names[kept[i]].count("]") > 1]:
            kept.remove(tied[-1])
        if left_out := [name for column, name in enumerate(names) if column not in kept]:
            note = (
                f"{join_words(cells)} {'has' if len(cells) == 1 else 'have'} no rows, so the model leaves out "
                f"{join_words(left_out)}. Any answer there is extrapolated from the other combinations."
            )
            self.notes += [] if note in self.notes else [note]
        return matrix[:, kept], [names[column] for column in kept]

    def _owners(self, matrix: np.ndarray) -> np.ndarray:
        """The response that each column belongs to."""
        return self.which[np.argmax(matrix != 0, axis=0)]

    def _centres(
        self, matrix: np.ndarray, names: list[str]
    ) -> tuple[np.ndarray, list[int] | None, np.ndarray]:
        """Each column's response, its intercept and its centre. Only an intercept can take up a column's mean."""
        require_independent(matrix, names)
        owners, count = self._owners(matrix), self.which.max() + 1
        if names[0] == "Intercept":
            return owners, None, np.r_[0, matrix.mean(axis=0)[1:]]
        if count == 1 or not np.array_equal(matrix[:, :count], np.eye(count)[self.which]):
            return owners, None, np.zeros(len(names))
        centres = matrix.sum(axis=0) / np.bincount(self.which)[owners]
        return owners, owners.tolist(), np.where(np.arange(len(names)) < count, 0, centres)

    def _coefficient_priors(
        self,
        matrix: np.ndarray,
        names: list[str],
        defaults: Sequence[PartDefaults],
        owners: np.ndarray,
        intercepts: list[int] | None,
    ) -> list[Prior]:
        # Scaling by the spread that other columns leave keeps a prior wide enough for x beside x², or g beside g:x.
        lengths = np.linalg.norm(matrix, axis=0)
        inflation = np.linalg.norm(np.linalg.inv(np.linalg.qr(matrix / lengths, "r")), axis=1)
        spreads = lengths / inflation / np.sqrt(np.bincount(self.which)[owners])
        firsts, means = intercepts or [0] * (names[0] == "Intercept"), np.zeros(len(names))
        levels = np.array([as_student(own.intercept)[1] for own in defaults])
        if not firsts and levels.any():  # the coefficients must then carry the response's level themselves
            means = np.linalg.lstsq(matrix / lengths, levels[self.which])[0] / lengths
            means[np.abs(means * lengths) < 1e-9 * np.abs(means * lengths).max()] = 0
        return [
            own.intercept
            if column in firsts
            else Prior("Normal", mu=mean, sigma=own.slope_sd * own.unit / spread)
            for column, (owner, mean, spread) in enumerate(zip(owners, means, spreads, strict=True))
            for own in [defaults[owner]]
        ]

    def _prior(self, default: Prior, part: str, *names: str) -> Prior:
        return next((self.priors[name] for name in spellings(part, *names) if name in self.priors), default)

    def _smooth(
        self, part: str, number: int, smooth: Smooth, units: np.ndarray
    ) -> tuple[Curves, np.ndarray, np.ndarray]:
        """Its record, its columns and each curve's unit."""
        columns, names = self.encoder.bends(smooth, self.table)
        units = units[self._owners(np.abs(columns).sum(axis=2))]
        priors = [
            self._prior(default_bends(unit), part, f"sd({name})", f"sd({smooth.name})")
            for name, unit in zip(names, units, strict=True)
        ]
        if len({prior.family for prior in priors}) > 1:
            raise DataError(f"The curves of {smooth} need priors of one family.")
        record = Curves(stem=f"{part}_smooth{number}", names=names, size=columns.shape[2], sd_priors=priors)
        return record, columns.reshape(len(columns), -1), units

    def _grouping(
        self, part: str, position: int, grouping: Grouping, rows: np.ndarray, units: np.ndarray
    ) -> tuple[GroupEffects, Groups]:
        factor = term_name(grouping.factor)
        index, labels = self.encoder.groups(grouping.factor, self.table)
        if len(labels) == 1:
            raise DataError(
                f"{factor} has a single group, {quote(labels[0])}, so variation between groups cannot be estimated. "
                f"Take (... | {factor}) out of the formula."
            )
        values, names = self.encoder.matrix(grouping.terms, self.table)
        if len(names) > MAX_EFFECTS_PER_GROUP:
            raise DataError(
                f"Each {factor} has {len(names)} correlated effects, and the limit is {MAX_EFFECTS_PER_GROUP}. "
                f"Write || for independent ones or, for a factor, (1 | {factor}) + (1 | {factor}:factor)."
            )
        owners, intercepts, centres = self._centres(values, names)
        values = centred(values, centres, intercepts)
        scales, units = np.sqrt((values**2).sum(axis=0) / np.bincount(self.which)[owners]), units[owners]
        record = GroupEffects(
            stem="",  # named once the groupings are in order
            position=position,
            factor=factor,
            labels=labels,
            names=names,
            centres=centres,
            intercepts=intercepts,
            scales=scales,
            sd_priors=[
                self._prior(default_sd(unit), part, f"sd({name} | {factor})", "sd")
                for name, unit in zip(names, units, strict=True)
            ],
            correlation_prior=self._prior(DEFAULT_CORRELATION, part, "cor") if len(names) > 1 else None,
        )
        return record, Groups(index[rows], len(labels), (values / scales)[rows], units)


def as_student(prior: Prior) -> tuple[float, float, float]:
    """Degrees of freedom, centre and scale: one vector of Student-t priors then serves every coefficient."""
    given = dict(prior.parameters)
    if prior.family == "Cauchy":
        return 1.0, given["alpha"], given["beta"]
    return given.get("nu", 1e8), given["mu"], given["sigma"]
