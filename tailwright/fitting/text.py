"""Results in plain words: the answer first, then the verdict, then the numbers."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from tailwright.checks import Check
from tailwright.fitting import residual_words, verdicts
from tailwright.fitting.verdicts import METHOD_NAMES
from tailwright.naming import counted
from tailwright.reports.numbers import interval_parts, rounded

if TYPE_CHECKING:
    from tailwright.fitting.batch import Batch
    from tailwright.fitting.residuals import Residuals
    from tailwright.fitting.result import Fit

MAX_ROWS, MAX_COLUMNS, MAX_NOTES = 40, 6, 5


def heading(fit: Fit) -> str:
    return fit.model.title + (f" for {', '.join(map(str, fit.key))}" if fit.key else "")


def answer(fit: Fit) -> str:
    return fit.model.classes().view().answer(fit) if fit.reliable else "No answer: the fit failed its checks."


def status_note(fit: Fit) -> str:
    if not fit.reliable:
        return verdicts.computation(fit)
    by_reason = defaultdict(list)
    for quantity, reason in fit.undetermined.items():
        by_reason[reason].append(quantity)
    gaps = [f"Not determined ({reason}): {', '.join(names)}." for reason, names in by_reason.items()]
    earlier = dict.fromkeys(METHOD_NAMES[a.method] for a in fit.attempts if a.method != fit.method)
    retried = [f"Refitted after {' and '.join(earlier)} failed."] if earlier else []
    return " ".join([*fit.notes, *gaps, *retried])


def estimate_parts(fit: Fit, name: str, numbers: Sequence[float]) -> tuple[str, str]:
    """A quantity's estimate and interval or, in their place, what is known and why that is all."""
    if end := fit.bounds.get(name):
        known = f"at least {rounded(numbers[1])}" if end == "lower" else f"at most {rounded(numbers[2])}"
        return known, fit.undetermined[name]
    return (
        ("not determined", fit.undetermined[name]) if name in fit.undetermined else interval_parts(*numbers)
    )


def estimate_tables(fit: Fit, most: int = MAX_ROWS) -> list[tuple[str, pd.DataFrame]]:
    """Titled tables of text, with the reason wherever there is no number."""
    if not fit.reliable:
        return []
    view, names = fit.model.classes().view(), fit.posterior.quantities
    rows = [
        (name, *estimate_parts(fit, name, numbers))
        for name, numbers in zip(names, fit.estimates(), strict=True)
    ]
    table = pd.DataFrame(rows, columns=["quantity", "estimate", "95% interval"])
    for column, cells in view.extra_columns(fit).items():
        table[column] = ["" if name in fit.undetermined else cells.get(name, "") for name in names]
    return [
        (title, cut_table(table, most))
        for title, table in (*view.tables(fit), (view.estimates_title(fit), table))
    ]


def checks_table(checks: Sequence[Check]) -> pd.DataFrame:
    rows = [(c.name, c.shown, c.requirement, "passed" if c.passed else "failed") for c in checks]
    return pd.DataFrame(rows, columns=["check", "value", "needs", "result"])


def cut_table(table: pd.DataFrame, most: int) -> pd.DataFrame:
    if len(table) <= most:
        return table
    rest = [f"and {len(table) - most:,} more", *[""] * (table.shape[1] - 1)]
    return pd.DataFrame([*table[:most].to_numpy(object), rest], columns=table.columns)


def lead_and_tables(lead: Sequence[str], tables: Sequence[tuple[str, pd.DataFrame]]) -> str:
    shown = (f"{title}\n{_aligned(table)}".lstrip("\n") for title, table in tables)
    return "\n\n".join(["\n".join(lead), *shown])


def first_notes(notes: Sequence[str], most: int) -> list[str]:
    """The notes on a batch's table can run to hundreds."""
    rest = f"({counted(len(notes) - most, 'more note')} on the data: see the report.)"
    return [*notes[:most], *[rest] * (len(notes) > most)]


def fit_text(fit: Fit, residuals: Residuals | str | None = None, overview: pd.DataFrame | None = None) -> str:
    notes = (
        [*first_notes(fit.data_notes, MAX_NOTES), *fit.notes[len(fit.data_notes) :]] if fit.key else fit.notes
    )
    lead = [heading(fit), answer(fit), verdicts.of_fit(fit, residuals).text, *notes]
    return lead_and_tables(lead, [*([] if overview is None else [("", overview)]), *estimate_tables(fit)])


def residuals_text(residuals: Residuals) -> str:
    lead = [
        residual_words.heading(residuals),
        residual_words.answer(residuals),
        residual_words.verdict(residuals),
        *residuals.notes,
    ]
    return "\n".join([*lead, "", _aligned(residual_words.table(residuals))])


def batch_estimates(batch: Batch, most: int, with_units: Sequence[str] = ()) -> pd.DataFrame:
    """A row for each of the first items, and a column for each of the main quantities."""

    def cells(result: Fit | str) -> dict[str, str]:
        if isinstance(result, str) or not result.reliable:
            return {}
        numbers = dict(zip(result.posterior.quantities, result.posterior.estimates, strict=True))
        row = {
            name: estimate_parts(result, name, numbers[name])[0]
            if name in result.undetermined
            else "{} ({})".format(*interval_parts(*numbers[name]))
            for name in batch.model.headline or list(numbers)[:MAX_ROWS]
            if name in numbers
        }
        for name in with_units:
            if name in row and (name not in result.undetermined or name in result.bounds):
                row[name] = f"{row[name]} {result.units.get(name, '')}".rstrip()
        return row

    return pd.DataFrame([cells(result) for result in list(batch.results.values())[:most]]).fillna("")


def batch_tables(batch: Batch) -> list[tuple[str, pd.DataFrame]]:
    """The model's own overview or, if it has none, the first estimates."""
    if not (overview := batch.model.classes().view().overview(batch)).empty:
        return [("", cut_table(overview, MAX_ROWS))]
    if (estimates := batch_estimates(batch, MAX_ROWS)).empty:
        return []
    keys, count = pd.DataFrame(list(batch), columns=batch.by).astype(str), estimates.shape[1]
    table = pd.concat([keys, estimates.iloc[:, :MAX_COLUMNS]], axis=1).fillna("")
    more = f", of the first {MAX_COLUMNS} quantities" * (count > MAX_COLUMNS)
    return [(f"Medians with 95% intervals{more}", cut_table(table, MAX_ROWS))]


def batch_text(batch: Batch, with_residuals: bool = False, most_notes: int = MAX_NOTES) -> str:
    verdict = verdicts.of_batch(batch, with_residuals)
    lead = [
        batch.model.classes().view().batch_answer(batch),
        verdict.text,
        *first_notes(batch.notes, most_notes),
    ]
    return lead_and_tables(lead, batch_tables(batch))


def filled(table: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that have nothing in them."""
    return table.loc[:, (table != "").any().to_numpy()] if len(table) else table


def _aligned(table: pd.DataFrame) -> str:
    table = filled(table)
    rows = [list(map(str, row)) for row in (table.columns, *table.to_numpy())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
