"""Nothing in a figure rests on hue alone, and a figure of one panel fits a phone."""

import numpy as np
import pytest

import tailwright as tw
from tailwright.analyses.sources.figures import overlap_figure
from tailwright.models.growth.figures import sheets_figure
from tailwright.models.growth.sheet_layout import CurveSheet
from tailwright.reports.style import PHONE_WIDTH


def without_colour(line):
    return line.get_marker(), line.get_linestyle(), line.get_markersize()


def words_of(legend):
    return [text.get_text() for text in legend.get_texts()]


@pytest.fixture(scope="module")
def wells():
    curves = tw.examples.growth_curves(seed=1)
    flat = curves.assign(signal=np.random.default_rng(1).normal(0, 0.01, len(curves)), well="A2")
    both = curves.assign(well="A1").merge(flat, how="outer")
    return tw.fit_each(tw.Gompertz(), both, "well", seed=1, workers=1)


@pytest.fixture(scope="module")
def sources():
    quick = {"learner": "linear", "source_learner": "linear", "shuffles": 39, "bootstraps": 39}
    labels = {"direct": "asked in person, for $a^$", "indirect": "recalled by a younger relative"}
    survey = tw.examples.recall_survey(200).replace({"source": labels})
    return tw.compare_sources(survey, "fluency", "source", ["born"], seed=1, **quick)


def test_fourteen_plates_have_fourteen_kinds_of_line():
    figure = tw.plate_indices(tw.examples.ecoplates(7, reads=6), seed=1).plot()
    drawn = [without_colour(line) for line in figure.axes[0].lines]
    assert len(set(drawn)) == 14
    assert drawn == [without_colour(line) for line in figure.legends[0].legend_handles]


@pytest.mark.slow
def test_the_sides_of_a_river_differ_in_every_mark():
    samples = tw.examples.river_samples(20, censored=0.5, seed=1)
    figure = tw.fit(tw.River(), samples, seed=1).plot()
    assert {"inflow level", "inflow below the limit", "outflow below the limit"} < set(
        words_of(figure.legends[0])
    )
    lines = figure.axes[0].lines
    assert len({without_colour(line) for line in lines}) == len(lines) == 6


@pytest.mark.parametrize(("columns", "label"), [(12, "no growth"), (48, "ng")])
def test_a_shape_is_written_in_its_cell_however_small(wells, columns, label):
    sheet = CurveSheet("", "plate", 2, columns, {(0, 0): ("A1",), (0, 1): ("A2",)}, is_plate=True)
    figure = sheets_figure(wells, [sheet])
    assert label in [text.get_text() for text in figure.axes[0].texts]
    assert ("no growth (ng)" in words_of(figure.legends[0])) == (label == "ng")


def test_the_heaps_of_two_sources_differ_in_outline(sources):
    assert len({heap.get_linestyle() for heap in overlap_figure(sources).axes[0].patches}) == 2


def test_the_residuals_crosses_are_named_when_there_are_any():
    simulated = np.random.default_rng(1).normal(np.arange(50)[:, None], size=(50, 250))
    central = np.arange(50.0)
    assert tw.residuals(central, simulated, seed=1).plot().legends == []
    wild = tw.residuals(central + 9 * (central == 7), simulated, seed=1)
    assert words_of(wild.plot().legends[0]) == ["far in the tails"]


def test_single_panels_fit_a_phone_whole(wells, sources):
    for figure in (wells["A1"].plot(), sources.plot(), overlap_figure(sources)):
        figure.draw_without_rendering()
        box = figure.get_tightbbox()
        assert 0 <= box.x0 < box.x1 <= PHONE_WIDTH


def test_no_figure_is_wider_than_jupyterlab_leaves_room_for_at_1280(wells):
    _, metadata = wells.plot()._repr_mimebundle_()
    assert metadata["image/png"]["width"] <= 833
