"""Results in plain words: the answer first, then the verdict, then the numbers."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from tailwright.columns.naming import counted
from tailwright.reports.numbers import interval_parts, rounded
from tailwright.reports.residuals import words
from tailwright.reports.views import view_of

if TYPE_CHECKING:
    from tailwright.fitting.batch import Batch
    from tailwright.fitting.residuals.result import Residuals
    from tailwright.fitting.result import Fit

METHOD_NAMES = {
    "importance": "importance sampling",
    "nuts": "NUTS",
    "advi": "ADVI",
    "compound": "PyMC's compound sampler",
}
MAX_ROWS = 40


def heading(fit: "Fit") -> str:
    return fit.model.title + (f" for {', '.join(map(str, fit.key))}" if fit.key else "")


def answer(fit: "Fit") -> str:
    return view_of(fit.model).answer(fit) if fit.reliable else "No answer: the fit failed its checks."


def verdict(fit: "Fit") -> str:
    attempt = fit.final_attempt
    name = METHOD_NAMES[attempt.method]
    if fit.reliable:
        retries = len(fit.attempts) - 1
        return f"Reliable: {name} passed its checks" + (
            f", after {counted(retries, 'failed attempt')}." if retries else "."
        )
    if any(attempt.method in ("nuts", "compound") for attempt in fit.attempts):
        remedy = "Look for parameters that the data cannot tell apart, and give them tighter priors."
    else:
        remedy = 'Fit again with method="auto", or add fallback="nuts".'
    return f"Not reliable: {name} ended with {attempt.faults}. {remedy}"


def status_note(fit: "Fit") -> str:
    if not fit.reliable:
        return verdict(fit)
    by_reason = defaultdict(list)
    for quantity, reason in fit.undetermined.items():
        by_reason[reason].append(quantity)
    gaps = [f"Not determined ({reason}): {', '.join(names)}." for reason, names in by_reason.items()]
    earlier = dict.fromkeys(METHOD_NAMES[a.method] for a in fit.attempts if a.method != fit.method)
    retried = [f"Refitted after {' and '.join(earlier)} failed."] if earlier else []
    return " ".join([*fit.notes, *gaps, *retried])


def estimate_parts(fit: "Fit", name: str, numbers: Sequence[float]) -> tuple[str, str]:
    """A quantity's estimate and interval or, in their place, what is known and why that is all."""
    if end := fit.bounds.get(name):
        known = f"at least {rounded(numbers[1])}" if end == "lower" else f"at most {rounded(numbers[2])}"
        return known, fit.undetermined[name]
    return (
        ("not determined", fit.undetermined[name]) if name in fit.undetermined else interval_parts(*numbers)
    )


def estimate_tables(fit: "Fit", most: int = MAX_ROWS) -> list[tuple[str, pd.DataFrame]]:
    """Titled tables of text, with the reason wherever there is no number."""
    if not fit.reliable:
        return []
    view, names = view_of(fit.model), fit.posterior.quantities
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


def cut_table(table: pd.DataFrame, most: int) -> pd.DataFrame:
    if len(table) <= most:
        return table
    return pd.concat(
        [table[:most], pd.DataFrame({table.columns[0]: [f"and {len(table) - most:,} more"]})]
    ).fillna("")


def lead_and_tables(lead: Sequence[str], tables: Sequence[tuple[str, pd.DataFrame]]) -> str:
    shown = (f"{title}\n{_aligned(table)}".lstrip("\n") for title, table in tables)
    return "\n\n".join(["\n".join(lead), *shown])


def fit_text(fit: "Fit") -> str:
    return lead_and_tables([heading(fit), answer(fit), verdict(fit), *fit.notes], estimate_tables(fit))


def residuals_text(residuals: "Residuals") -> str:
    lead = [words.heading(residuals), words.answer(residuals), words.verdict(residuals), *residuals.notes]
    return "\n".join([*lead, "", _aligned(words.table(residuals))])


def batch_verdict(batch: "Batch") -> str:
    fits = batch.fits.values()
    methods = Counter(METHOD_NAMES[fit.method] for fit in fits if fit.reliable)
    passed, item = methods.total(), view_of(batch.model).item
    how = ", ".join(f"{count:,} by {name}" for name, count in methods.most_common())
    if passed == len(batch):
        return f"Reliable: every fit passed its checks ({how})."
    faults = {"failed the checks": len(fits) - passed, "could not be fitted": len(batch) - len(fits)}
    listed = " and ".join(f"{count:,} {fault}" for fault, count in faults.items() if count)
    return (
        f"Reliable for {passed:,} of {counted(len(batch), item)}{f' ({how})' if how else ''}; "
        f"{listed}. The status table says why."
    )


def batch_text(batch: "Batch") -> str:
    view = view_of(batch.model)
    lines = [view.batch_answer(batch), batch_verdict(batch), *batch.notes[:5]]
    if len(batch.notes) > 5:
        lines.append(f"({counted(len(batch.notes) - 5, 'more note')} on the data: see the report.)")
    overview = view.overview(batch)
    return "\n".join(lines if overview.empty else [*lines, "", _aligned(cut_table(overview, MAX_ROWS))])


def _aligned(table: pd.DataFrame) -> str:
    rows = [list(map(str, row)) for row in (table.columns, *table.to_numpy())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
