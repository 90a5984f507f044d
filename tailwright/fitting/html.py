"""Self-contained HTML reports, and the displays that notebooks show."""

import base64
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd

from tailwright import __version__
from tailwright.checks import check_value
from tailwright.files import replacing
from tailwright.fitting import residual_words, text, verdicts
from tailwright.fitting.verdicts import METHOD_NAMES, Tone, Verdict
from tailwright.reports.section import Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tailwright.analyses.result import Analysis
    from tailwright.fitting.batch import Batch
    from tailwright.fitting.residuals import Residuals
    from tailwright.fitting.result import Fit


MAX_TABLE_ROWS = 5000
GOODNESS = "goodness of fit"
METHOD_WORDS = {
    "importance": "adaptive importance sampling from independent searches, with Pareto-smoothed weights",
    "nuts": "the No-U-Turn sampler, with four chains",
    "compound": "four chains of PyMC's NUTS where there is a gradient, and Gibbs, Metropolis or slice steps elsewhere",
    "advi": "automatic differentiation variational inference, corrected by importance weights",
}


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("tailwright.reports")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["filled"] = text.filled
    return environment


def _fit_lead(fit: Fit, residuals: Residuals | str | None = None) -> dict[str, Any]:
    return {
        "title": text.heading(fit),
        "answer": text.answer(fit),
        "verdict": verdicts.of_fit(fit, residuals),
        "notes": fit.notes,
    }


def _batch_lead(batch: Batch, with_residuals: bool = False) -> dict[str, Any]:
    return {
        "title": f"{batch.model.title}s",
        "answer": batch.model.classes().view().batch_answer(batch),
        "verdict": verdicts.of_batch(batch, with_residuals),
        "notes": batch.notes,
    }


def _residuals_lead(residuals: Residuals) -> dict[str, Any]:
    return {
        "title": residual_words.heading(residuals),
        "answer": residual_words.answer(residuals),
        "verdict": Verdict(residual_words.verdict(residuals), verdicts.tone_of(residuals)),
        "notes": residuals.notes,
        "tables": [("", residual_words.table(residuals))],
    }


def _analysis_lead(analysis: Analysis) -> dict[str, Any]:
    return {
        "title": analysis.title,
        "answer": analysis.answer,
        "verdict": Verdict.plain(analysis.verdict, analysis.reliable),
        "notes": analysis.notes,
    }


def analysis_fragment(analysis: Analysis) -> str:
    return (
        _templates().get_template("fragment.html").render(_analysis_lead(analysis), tables=analysis.tables())
    )


def write_analysis_report(analysis: Analysis, path: Path) -> Path:
    return _write(path, analysis.sections(), "page.html", analysis.software, **_analysis_lead(analysis))


def residuals_fragment(residuals: Residuals) -> str:
    return _templates().get_template("fragment.html").render(_residuals_lead(residuals))


def fit_fragment(fit: Fit) -> str:
    return _templates().get_template("fragment.html").render(_fit_lead(fit), tables=text.estimate_tables(fit))


def batch_fragment(batch: Batch) -> str:
    tables = text.batch_tables(batch)
    return _templates().get_template("fragment.html").render(_batch_lead(batch), tables=tables)


def _residuals_section(residuals: Residuals | str) -> dict[str, Any] | None:
    if isinstance(residuals, str):
        return None
    return _residuals_lead(residuals) | {
        "caption": residual_words.CAPTION,
        "figure": _embed(residuals.plot()),
    }


def _attempt_tables(fit: Fit) -> list[tuple[str, pd.DataFrame]]:
    return [
        (
            f"{METHOD_NAMES[a.method][0].upper()}{METHOD_NAMES[a.method][1:]} ({a.settings}) "
            f"{'passed' if a.passed else 'failed'}{f': {a.error}' if a.error else '.'}",
            text.checks_table(a.checks),
        )
        for a in fit.attempts
    ]


def write_fit_report(
    fit: Fit, residuals: Residuals | str, path: Path, overview: pd.DataFrame | None = None
) -> Path:
    """`residuals` is from `residual_words.examine`."""
    view = fit.model.classes().view()
    return _write(
        path,
        **_fit_lead(fit, residuals),
        overview=pd.DataFrame() if overview is None else overview,
        caption="",
        figures=[(caption, *_embed(figure)) for caption, figure in view.figures(fit)],
        checks=_attempt_tables(fit),
        problems=pd.DataFrame(),
        residuals=_residuals_section(residuals),
        goodness=None,
        tables=text.estimate_tables(fit, MAX_TABLE_ROWS),
        model=fit.model.describe(fit.case),
        methods=[METHOD_WORDS[fit.method]],
        seed=fit.seed,
    )


def write_batch_report(
    batch: Batch,
    path: Path,
    sections: Sequence[Section] = (),
    first: Analysis | None = None,
    **extras: Any,
) -> Path:
    """The answer of `first` comes before the batch's own, and `sections` before its figures."""
    lead = _batch_lead(batch, with_residuals=True)
    if first:
        lead["answer"] = f"{first.answer} {lead['answer']}"
        if not first.reliable:
            lead["verdict"] = Verdict(first.verdict, Tone.DOUBTFUL) + lead["verdict"]
    view, status = batch.model.classes().view(), batch.status()
    fits = list(batch.fits.values())
    units, varying = _batch_units(batch)
    cut = f" The table shows {MAX_TABLE_ROWS:,} of {len(batch):,} rows." * (len(batch) > MAX_TABLE_ROWS)
    listed = "; ".join(f"{name} in {units[name]}" for name in units)
    return _write(
        path,
        sections,
        **lead,
        overview=view.overview(batch),
        caption=view.batch_caption,
        figures=[(title, *_embed(figure)) for title, figure in view.batch_figures(batch, **extras)]
        if fits
        else [],
        checks=[("", _worst_checks(fits))],
        problems=status.loc[~status["reliable"], [*batch.by, "note"]][:MAX_TABLE_ROWS],
        residuals=None,
        goodness=_goodness_section(batch, status) if any(batch.goodness_of_fit) else None,
        tables=[
            (
                f"Medians with 95% intervals{f': {listed}' * bool(listed)}.{cut}",
                _batch_table(batch, status[:MAX_TABLE_ROWS], varying),
            )
        ],
        model=view.batch_model(batch),
        methods=[METHOD_WORDS[method] for method in dict.fromkeys(fit.method for fit in fits)],
        seed=batch.seed,
    )


def _goodness_section(batch: Batch, status: pd.DataFrame) -> dict[str, Any]:
    table = status[[*batch.by, *batch.model.labels]].assign(**{GOODNESS: batch.goodness_of_fit})
    flagged = table[GOODNESS].str.startswith(("misfit", "slight departure"))
    return {"verdict": verdicts.batch_residuals(batch), "table": table[flagged][:MAX_TABLE_ROWS]}


def _worst_checks(fits: list[Fit]) -> pd.DataFrame:
    rows = [
        (METHOD_NAMES[fit.method], check.name, check.requirement, check.value)
        for fit in fits
        if fit.reliable
        for check in fit.final_attempt.checks
    ]
    table = pd.DataFrame(rows, columns=["method", "check", "needs", "value"])
    spread = table.groupby(["method", "check", "needs"], sort=False)["value"].agg(["min", "median", "max"])
    spread.columns = ["lowest", "median", "highest"]
    return spread.map(check_value).reset_index()


def _batch_units(batch: Batch) -> tuple[dict[str, str], list[str]]:
    """The main quantities' units where all fits agree, and the quantities for which they do not."""
    each = [fit.units for fit in batch.fits.values()]
    found = {name: {units.get(name, "") for units in each} for name in batch.model.headline}
    shared = {name: min(units) for name, units in found.items() if len(units) == 1 and any(units)}
    return shared, [name for name, units in found.items() if len(units) > 1]


def _batch_table(batch: Batch, status: pd.DataFrame, with_units: Sequence[str]) -> pd.DataFrame:
    goodness = pd.Series(batch.goodness_of_fit[: len(status)], name=GOODNESS)
    estimates = text.batch_estimates(batch, len(status), with_units)
    return pd.concat([status[[*batch.by, *batch.model.labels]], estimates, goodness, status["note"]], axis=1)


def _embed(figure: Figure) -> tuple[str, int]:
    """The image, and its width on the page."""
    from tailwright.reports.style import page_width, to_png

    return "data:image/png;base64," + base64.b64encode(to_png(figure)).decode(), page_width(figure)


def _write(
    path: Path,
    sections: Sequence[Section] = (),
    template: str = "report.html",
    libraries: Sequence[str] = ("PyMC", "nutpie", "NumPy"),
    **content: Any,
) -> Path:
    software = ", ".join([f"Tailwright {__version__}", *(f"{name} {version(name)}" for name in libraries)])
    page = (
        _templates()
        .get_template(template)
        .render(content, sections=sections, embed=_embed, software=software)
    )
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return path
