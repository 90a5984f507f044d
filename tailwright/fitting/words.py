"""The content of a fit and of a batch: the answer first, then the verdict, then the numbers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from tailwright.checks import check_value
from tailwright.fitting import verdicts
from tailwright.fitting.residual_words import Goodness, Grade
from tailwright.fitting.verdicts import METHOD_NAMES
from tailwright.reports.content import Content
from tailwright.reports.section import Section
from tailwright.reports.tables import MAX_ROWS, Tables, checks_table, cut_table

if TYPE_CHECKING:
    from tailwright.fitting.batch import Batch
    from tailwright.fitting.result import Fit

MAX_COLUMNS, MAX_PAGE_ROWS = 6, 5000
GOODNESS = "goodness of fit"
METHOD_WORDS = {
    "importance": "adaptive importance sampling from independent searches, with Pareto-smoothed weights",
    "nuts": "the No-U-Turn sampler, with four chains",
    "compound": "four chains of PyMC's NUTS where there is a gradient, and Gibbs, Metropolis or slice steps elsewhere",
    "advi": "automatic differentiation variational inference, corrected by importance weights",
}


def fit_content(fit: Fit, goodness: Goodness | None = None, overview: pd.DataFrame | None = None) -> Content:
    """`overview` is a table to lead with."""
    estimates, first = _estimate_tables(fit), [] if overview is None else [("", overview)]

    def sections() -> Iterator[Section]:
        residuals = goodness and goodness.residuals
        yield Section("", tables=first)
        if figures := list(fit.view.figures(fit)):
            yield Section("Figures", figures=figures)
        yield _checks(_attempt_tables(fit), bool(residuals))
        if residuals:
            yield residuals.section()
        if estimates:
            yield Section(
                "Estimates", tables=[(title, cut_table(t, MAX_PAGE_ROWS)) for title, t in estimates]
            )
        yield from _methods(fit.model.describe(fit.case), [fit], fit.seed)

    tables = [*first, *((title, cut_table(table)) for title, table in estimates)]
    shared, verdict = fit.data_notes if fit.key else (), verdicts.of_fit(fit, goodness)
    notes = fit.notes[len(shared) :]
    return Content(fit.title, fit.answer, verdict, notes, tables, sections, batch_notes=shared)


def batch_content(batch: Batch, thorough: bool, first: Sequence[Section] = (), **extras: Any) -> Content:
    """The sections of `first` come before the batch's own, and `extras` go to the view's `batch_figures`."""
    view, fits = batch.view, list(batch.fits.values())
    overview = view.overview(batch)

    def sections() -> Iterator[Section]:
        status, caption = batch.status(), view.batch_caption
        yield Section("", tables=[("", overview)])
        yield from first
        if fits:
            figures = view.batch_figures(batch, **extras)
            yield Section("Figures", [caption] if caption else [], figures, shows_captions=not caption)
        checks = [("", _worst_checks(fits))]
        if len(problems := status.loc[~status["reliable"], [*batch.by, "note"]]):
            checks.append(("These have no answer:", problems[:MAX_PAGE_ROWS]))
        yield _checks(checks, any(batch.goodness))
        keyed = status[[*batch.by, *batch.model.labels]].assign(**{GOODNESS: batch.goodness_of_fit})
        if any(batch.goodness):
            flagged = [
                own is not None and own.grade in (Grade.MISFIT, Grade.SLIGHT) for own in batch.goodness
            ]
            yield Section(
                "Residuals",
                [
                    "Each fit's residuals are tested at the 5% level, so up to 1 in 20 can be flagged by chance."
                ],
                tables=[("", keyed[flagged][:MAX_PAGE_ROWS])],
                verdict=verdicts.batch_residuals(batch),
            )
        yield _batch_estimates_section(batch, keyed[:MAX_PAGE_ROWS].join(status["note"]))
        yield from _methods(view.batch_model(batch), fits, batch.seed)

    return Content(
        f"{batch.model.title}s",
        view.batch_answer(batch),
        verdicts.of_batch(batch, thorough),
        (),
        _first_estimates(batch) if overview.empty else [("", cut_table(overview))],
        sections,
        batch_notes=batch.notes,
        prints_title=False,
    )


def status_note(fit: Fit) -> str:
    if not fit.reliable:
        return verdicts.computation(fit).text
    by_reason = defaultdict(list)
    for quantity, reason in fit.undetermined.items():
        by_reason[reason].append(quantity)
    gaps = [f"Not determined ({reason}): {', '.join(names)}." for reason, names in by_reason.items()]
    earlier = dict.fromkeys(METHOD_NAMES[a.method] for a in fit.attempts if a.method != fit.method)
    retried = [f"Refitted after {' and '.join(earlier)} failed."] if earlier else []
    return " ".join([*fit.notes, *gaps, *retried])


def _estimate_tables(fit: Fit) -> Tables:
    if not fit.reliable:
        return []
    view, names = fit.view, fit.posterior.quantities
    rows = [
        (name, *view.estimate_parts(fit, name, row)) for name, row in zip(names, fit.estimates(), strict=True)
    ]
    table = pd.DataFrame(rows, columns=["quantity", "estimate", "95% interval"])
    for column, cells in view.extra_columns(fit).items():
        table[column] = ["" if name in fit.undetermined else cells.get(name, "") for name in names]
    return [*view.tables(fit), (view.estimates_title(fit), table)]


def _batch_estimates(batch: Batch, most: int, with_units: Sequence[str] = ()) -> pd.DataFrame:
    """A row for each of the first items, and a column for each of the main quantities."""

    def cells(result: Fit | str) -> dict[str, str]:
        if isinstance(result, str) or not result.reliable:
            return {}
        numbers, row = dict(zip(result.posterior.quantities, result.posterior.estimates, strict=True)), {}
        for name in filter(numbers.__contains__, batch.model.headline or list(numbers)[:MAX_ROWS]):
            estimate, interval = batch.view.estimate_parts(result, name, numbers[name])
            row[name] = estimate if name in result.undetermined else f"{estimate} ({interval})"
            if name in with_units and (name not in result.undetermined or name in result.bounds):
                row[name] = f"{row[name]} {result.units.get(name, '')}".rstrip()
        return row

    return pd.DataFrame([cells(result) for result in list(batch.results.values())[:most]]).fillna("")


def _first_estimates(batch: Batch) -> Tables:
    if (estimates := _batch_estimates(batch, MAX_ROWS)).empty:
        return []
    keys = pd.DataFrame(list(batch), columns=batch.by).astype(str)
    table = pd.concat([keys, estimates.iloc[:, :MAX_COLUMNS]], axis=1).fillna("")
    more = f", of the first {MAX_COLUMNS} quantities" if estimates.shape[1] > MAX_COLUMNS else ""
    return [(f"Medians with 95% intervals{more}", cut_table(table))]


def _batch_estimates_section(batch: Batch, status: pd.DataFrame) -> Section:
    """The estimates go before the last two columns of `status`. A unit that all fits share goes in the title."""
    each = [fit.units for fit in batch.fits.values()]
    found = {name: {units.get(name, "") for units in each} for name in batch.model.headline}
    shared = "; ".join(f"{name} in {min(own)}" for name, own in found.items() if len(own) == 1 and any(own))
    title = f"Medians with 95% intervals: {shared}." if shared else "Medians with 95% intervals."
    if len(status) < len(batch):
        title += f" The table shows {len(status):,} of {len(batch):,} rows."
    estimates = _batch_estimates(batch, len(status), [name for name, own in found.items() if len(own) > 1])
    table = pd.concat([status.iloc[:, :-2], estimates, status.iloc[:, -2:]], axis=1)
    return Section("Estimates", tables=[(title, table)])


def _attempt_tables(fit: Fit) -> Tables:
    tables = []
    for attempt in fit.attempts:
        name, result = METHOD_NAMES[attempt.method], "passed" if attempt.passed else "failed"
        ending = f": {attempt.error}" if attempt.error else "."
        title = f"{name[0].upper()}{name[1:]} ({attempt.settings}) {result}{ending}"
        tables.append((title, checks_table(attempt.checks)))
    return tables


def _worst_checks(fits: list[Fit]) -> pd.DataFrame:
    rows = [
        (METHOD_NAMES[fit.method], check.name, check.requirement, check.value)
        for fit in fits
        if fit.reliable
        for check in fit.final_attempt.checks
    ]
    table = pd.DataFrame(rows, columns=["method", "check", "needs", "value"])
    by_check = table.groupby(["method", "check", "needs"], sort=False)["value"]
    return by_check.agg(lowest="min", median="median", highest="max").map(check_value).reset_index()


def _checks(tables: Tables, has_residuals: bool) -> Section:
    paragraph = (
        "These checks ask whether the computation found the model's posterior. The effective sample size says how "
        "precisely it was found; R-hat, Pareto k and the agreement of independent runs say whether any of it was "
        "missed. Whether the model suits the data is a separate question"
    )
    ending = ", which the residuals take up below." if has_residuals else ": look at the figures."
    return Section("Checks", [paragraph + ending], tables=tables)


def _methods(equations: list[str], fits: list[Fit], seed: int) -> Iterator[Section]:
    yield Section("Methods", ["The model and priors were as follows."], listing=equations)
    methods = ", or by ".join(dict.fromkeys(METHOD_WORDS[fit.method] for fit in fits))
    how = f"Posteriors were found by {methods}. " if methods else ""
    ending = f"Estimates are posterior medians with 95% equal-tailed intervals. The seed was {seed}."
    yield Section("", [how + ending])
