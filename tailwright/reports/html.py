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
from tailwright.errors import DataError
from tailwright.files import replacing
from tailwright.reports import text
from tailwright.reports.numbers import interval_parts
from tailwright.reports.residuals import words
from tailwright.reports.section import Section
from tailwright.reports.views import view_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from tailwright.analyses.result import Analysis
    from tailwright.fitting.batch import Batch
    from tailwright.fitting.residuals.result import Residuals
    from tailwright.fitting.result import Fit


MAX_TABLE_ROWS = 5000
GOODNESS_HEADING = {"goodness_of_fit": "goodness of fit"}
METHOD_WORDS = {
    "importance": "adaptive importance sampling from independent searches, with Pareto-smoothed weights",
    "nuts": "the No-U-Turn sampler (nutpie), with four chains",
    "compound": "PyMC's Gibbs and Metropolis steps for discrete unknowns and NUTS for the rest, with four chains",
    "advi": "automatic differentiation variational inference, corrected by importance weights",
}


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("tailwright.reports")
    return jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )


def _fit_lead(fit: "Fit") -> dict[str, Any]:
    return {
        "title": text.heading(fit),
        "answer": text.answer(fit),
        "verdict": text.verdict(fit),
        "reliable": fit.reliable,
        "notes": fit.notes,
    }


def _batch_lead(batch: "Batch") -> dict[str, Any]:
    return {
        "title": f"{batch.model.title}s",
        "answer": view_of(batch.model).batch_answer(batch),
        "verdict": text.batch_verdict(batch),
        "reliable": batch.reliable,
        "notes": batch.notes,
    }


def _residuals_lead(residuals: "Residuals") -> dict[str, Any]:
    return {
        "title": words.heading(residuals),
        "answer": words.answer(residuals),
        "verdict": words.verdict(residuals),
        "reliable": residuals.passed,
        "notes": residuals.notes,
        "tables": [("", words.table(residuals))],
    }


def _analysis_lead(analysis: "Analysis") -> dict[str, Any]:
    return {name: getattr(analysis, name) for name in ("title", "answer", "verdict", "reliable", "notes")}


def analysis_fragment(analysis: "Analysis") -> str:
    return (
        _templates().get_template("fragment.html").render(_analysis_lead(analysis), tables=analysis.tables())
    )


def write_analysis_report(analysis: "Analysis", path: Path) -> Path:
    return _write(path, analysis.sections(), "page.html", analysis.software, **_analysis_lead(analysis))


def residuals_fragment(residuals: "Residuals") -> str:
    return _templates().get_template("fragment.html").render(_residuals_lead(residuals))


def fit_fragment(fit: "Fit") -> str:
    return _templates().get_template("fragment.html").render(_fit_lead(fit), tables=text.estimate_tables(fit))


def batch_fragment(batch: "Batch") -> str:
    tables = [("", view_of(batch.model).overview(batch))]
    return _templates().get_template("fragment.html").render(_batch_lead(batch), tables=tables)


def _residuals_section(fit: "Fit") -> dict[str, Any] | None:
    if not fit.reliable:
        return None
    try:
        residuals = fit.residuals()
    except DataError as error:
        return {"reason": f"The residuals were not checked. {error}"}
    return _residuals_lead(residuals) | {"caption": words.CAPTION, "figure": _embed(residuals.plot())}


def write_fit_report(fit: "Fit", path: Path, overview: pd.DataFrame | None = None) -> Path:
    view = view_of(fit.model)
    attempts = [
        (
            text.METHOD_NAMES[a.method],
            a.settings,
            "passed" if a.passed else "failed",
            a.error or "; ".join(map(str, a.checks)),
        )
        for a in fit.attempts
    ]
    return _write(
        path,
        **_fit_lead(fit),
        overview=pd.DataFrame() if overview is None else overview,
        caption="",
        figures=[(caption, *_embed(figure)) for caption, figure in view.figures(fit)],
        checks=pd.DataFrame(attempts, columns=["method", "settings", "result", "checks"]),
        problems=pd.DataFrame(),
        residuals=_residuals_section(fit),
        goodness=None,
        tables=text.estimate_tables(fit, MAX_TABLE_ROWS),
        model=fit.model.describe(fit.case),
        methods=[METHOD_WORDS[fit.method]],
        seed=fit.seed,
    )


def write_batch_report(
    batch: "Batch", path: Path, sections: Sequence[Section] = (), lead: str = "", **extras: Any
) -> Path:
    """`lead` comes before the batch's own answer, and `sections` before its figures."""
    view, status = view_of(batch.model), batch.status()
    fits = list(batch.fits.values())
    units = fits[0].units if fits else {}
    cut = f" The table shows {MAX_TABLE_ROWS:,} of {len(batch):,} rows." * (len(batch) > MAX_TABLE_ROWS)
    listed = "; ".join(f"{name} in {units[name]}" for name in batch.model.headline if name in units)
    return _write(
        path,
        sections,
        **_batch_lead(batch) | {"answer": f"{lead} {view.batch_answer(batch)}".strip()},
        overview=view.overview(batch),
        caption=view.batch_caption,
        figures=[(title, *_embed(figure)) for title, figure in view.batch_figures(batch, **extras)]
        if fits
        else [],
        checks=_worst_checks(fits),
        problems=status.loc[~status["reliable"], [*batch.by, "note"]][:MAX_TABLE_ROWS],
        residuals=None,
        goodness=_goodness_section(batch, status) if "goodness_of_fit" in status else None,
        tables=[
            (
                f"Medians with 95% intervals{f': {listed}' * bool(listed)}.{cut}",
                _batch_table(batch, status[:MAX_TABLE_ROWS]),
            )
        ],
        model=batch.model.describe(),
        methods=[METHOD_WORDS[method] for method in dict.fromkeys(fit.method for fit in fits)],
        seed=batch.seed,
    )


def _goodness_section(batch: "Batch", status: pd.DataFrame) -> dict[str, Any]:
    verdicts = status["goodness_of_fit"]
    flagged = status.loc[
        ~verdicts.isin(["", "ok", words.WILD]), [*batch.by, *batch.model.labels, "goodness_of_fit"]
    ]
    return {
        "sentence": words.batch_sentence(list(verdicts)),
        "table": flagged[:MAX_TABLE_ROWS].rename(columns=GOODNESS_HEADING),
    }


def _worst_checks(fits: list["Fit"]) -> pd.DataFrame:
    rows = [
        (text.METHOD_NAMES[fit.method], check.name, check.requirement, check.value)
        for fit in fits
        if fit.reliable
        for check in fit.final_attempt.checks
    ]
    table = pd.DataFrame(rows, columns=["method", "check", "needs", "value"])
    spread = table.groupby(["method", "check", "needs"], sort=False)["value"].agg(["min", "median", "max"])
    spread.columns = ["lowest", "median", "highest"]
    return spread.map(
        lambda value: f"{value:,.0f}" if value >= 100 or value == 0 else f"{value:.3f}"
    ).reset_index()


def _batch_table(batch: "Batch", status: pd.DataFrame) -> pd.DataFrame:
    def cells(result: "Fit | str") -> dict[str, str]:
        if isinstance(result, str) or not result.reliable:
            return {}
        numbers = dict(zip(result.posterior.quantities, result.posterior.estimates, strict=True))
        return {
            name: text.estimate_parts(result, name, numbers[name])[0]
            if name in result.undetermined
            else "{} ({})".format(*interval_parts(*numbers[name]))
            for name in batch.model.headline or list(numbers)[: text.MAX_ROWS]
            if name in numbers
        }

    estimates = pd.DataFrame(
        [cells(result) for result in list(batch.results.values())[: len(status)]]
    ).fillna("")
    goodness = status.filter(["goodness_of_fit"]).rename(columns=GOODNESS_HEADING)
    return pd.concat([status[[*batch.by, *batch.model.labels]], estimates, goodness, status["note"]], axis=1)


def _embed(figure: "Figure") -> tuple[str, int]:
    """The image, and its width on the page."""
    from tailwright.reports.style import to_png

    return "data:image/png;base64," + base64.b64encode(to_png(figure)).decode(), round(
        100 * figure.get_figwidth()
    )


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
