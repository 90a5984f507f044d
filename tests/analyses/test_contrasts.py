"""Contrasts against the t test, simulated truth and the designs that people really use."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tailwright as tw
from tailwright.analyses.contrasts import hierarchy
from tailwright.analyses.contrasts.cells import CellMeans
from tailwright.analyses.contrasts.design import read_design
from tailwright.analyses.contrasts.effects import estimate_effect
from tailwright.analyses.contrasts.measures import Measure, Measurement
from tailwright.models.growth.fit import GrowthBatch
from tailwright.models.growth.terms import Term


@pytest.fixture(scope="module")
def plates():
    data = tw.examples.ecoplates(seed=2, outliers=0)
    return data[data["control"] | data["well"].str.fullmatch("[BC][1-4]")]


@pytest.fixture(scope="module")
def batch(plates):
    return tw.fit_each(tw.Gompertz(), tw.subtract_controls(plates), ["plate", "well"], seed=1, workers=1)


def part(batch, keep):
    return GrowthBatch(
        batch.model, batch.by, {key: fit for key, fit in batch.results.items() if keep(*key)}, 1
    )


def differences(result, level=0.95):
    return result.summary(level).query("measure == 'difference'").set_index("quantity")


def effect_of(treated, reference, variance=1e-8, paired=False):
    """From values as (plate, substrate)."""
    values = np.concatenate([treated, reference]).reshape(len(treated) + len(reference), -1)
    plate, substrate = np.indices(values.shape).reshape(2, -1)
    keys = {
        "arm": np.where(plate < len(treated), "b", "a"),
        "plate": plate % len(treated) if paired else plate,
    }
    design = read_design(pd.DataFrame(keys | {"substrate": substrate}), None, "arm")
    wells = [Measurement(value, variance, "still rising") for value in values.ravel()]
    return estimate_effect(Measure(design, Term.of("value"), wells), ("b",), 1)


def test_with_exact_wells_and_one_spread_it_is_the_t_test(monkeypatch):
    treated, reference = np.array([5.1, 6.3, 5.6]), np.array([3.0, 4.4, 3.1])
    monkeypatch.setattr(hierarchy, "UNEQUAL_SPREADS", (1e-3,))
    for paired, test in ((False, stats.ttest_ind), (True, stats.ttest_rel)):
        _, lower, upper, below, _ = effect_of(treated, reference, paired=paired).overall.numbers(
            "difference", 0.9
        )
        expected = test(treated, reference)
        assert [lower, upper] == pytest.approx(expected.confidence_interval(0.9), abs=0.04 * (upper - lower))
        assert below == pytest.approx(expected.pvalue / 2, abs=0.003)


@pytest.mark.parametrize("spread", [1, 3])
def test_no_effect_rarely_excludes_zero(monkeypatch, spread):
    monkeypatch.setattr(hierarchy, "DRAWS", 1000)
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(300):
        groups = [
            CellMeans(rng.normal(0, s, (3, 1)) + rng.normal(0, 0.5, (3, 31)), np.full((3, 31), 0.1))
            for s in (1, spread)
        ]
        treated, reference = hierarchy.treatment_means(groups, 2, rng)
        alarms += not 0.025 < (treated > reference).mean() < 0.975
    assert alarms <= 27  # at a rate of 5%, more has probability about 0.001


def test_uncertain_wells_widen_the_interval_of_plates_that_agree_by_luck():
    lower, upper = effect_of([1.0, 1.001, 1.002], [2.0, 2.001, 2.002], 1.0).overall.numbers(
        "difference", 0.95
    )[1:3]
    assert upper - lower > 2 * 1.96 * np.sqrt(2 / 3)


def test_substrates_shrink_together_but_an_odd_one_stands_out():
    rng = np.random.default_rng(0)
    levels, ratios = rng.uniform(0.5, 2, 31), np.r_[0.2, np.full(30, 0.8)]
    treated, reference = (truth + rng.normal(0, 0.1, (3, 31)) for truth in (levels * ratios, levels))
    effect = effect_of(treated, reference)
    order, truth = list(map(int, effect.by_substrate)), levels * (ratios - 1)
    shrunk = [gap.difference.estimate for gap in effect.by_substrate.values()] - truth[order]
    assert shrunk.std() < 0.8 * ((treated - reference).mean(axis=0) - truth).std()
    assert abs(shrunk[0]) < 0.3 < abs(truth[0] - truth.mean())


def test_wells_with_no_value_neither_shift_the_mean_nor_go_unsaid():
    reference = np.arange(10.0, 110, 10) + np.array([[0.0], [0.1], [0.2]])
    treated = reference + 5
    treated[0, -1] = np.nan
    few = effect_of(treated, reference)
    assert few.means[0] - few.means[1] == pytest.approx(5)
    assert (few.note, few.doubt) == ("No value for 1 of 30 (b) and 0 of 30 (a): still rising (1).", "")
    treated[:, -3:] = np.nan
    many = effect_of(treated, reference)
    assert many.means[0] - many.means[1] == pytest.approx(5)
    assert "biased" in many.doubt
    assert "Compared on 7 of 10 substrates" in many.notes[1]
    assert effect_of(treated * np.nan, reference).overall is None


@pytest.mark.slow
def test_recovers_the_simulated_effect(batch, plates):
    result = tw.contrast(
        batch, "preservative", ["lag", "height", "time_to_threshold", "loss"], data=plates, threshold=0.3
    )
    table = result.summary(0.99).set_index(["quantity", "measure"])
    for row, truth in ((("lag", "difference"), 10), (("height", "ratio"), 0.7)):
        assert table.loc[row, "lower"] < truth < table.loc[row, "upper"]
    assert table.loc[("time_to_threshold", "difference"), "estimate"] > 5
    assert result.answer.startswith("Lag is higher with sulphite than with rosemary")
    assert "3 plates against 3" in result.verdict


def test_order_changes_nothing_and_the_reference_changes_the_sign(batch, plates):
    plain = tw.contrast(batch, "preservative", "auc", data=plates)
    backward = GrowthBatch(batch.model, batch.by, dict(reversed(batch.results.items())), 1)
    again = tw.contrast(backward, "Preservative", "auc", data=plates[::-1])
    pd.testing.assert_frame_equal(plain.substrates(), again.substrates())
    swapped = tw.contrast(batch, "preservative", "auc", data=plates, reference="Sulphite")
    assert differences(swapped)["estimate"].item() == pytest.approx(
        -differences(plain)["estimate"].item(), rel=0.02
    )


def test_one_plate_a_treatment_gives_no_interval_whatever_the_unit(batch, plates):
    for unit in (None, "well"):
        result = tw.contrast(
            part(batch, lambda plate, _: plate[1] == "1"), "preservative", data=plates, unit=unit
        )
        assert not result.reliable
        assert "plate and treatment cannot be told apart" in result.answer
        assert result.summary()["lower"].isna().all()


def test_plates_of_one_sample_are_one_replicate(batch):
    sheet = pd.DataFrame({"Plate": ["R1", "R2", "R3", "S1", "S2", "S3"], "sample": [1, 1, 2, 3, 4, 4]})
    result = tw.contrast(batch, "dose", "auc", data=sheet.assign(dose=[10, 10, 10, 2, 2, 2]))
    assert "2 samples against 2" in result.verdict
    assert result.summary().loc[0, ["treatment", "reference"]].tolist() == ["10", "2"]


def test_treatments_that_share_plates_are_paired_and_one_plate_is_not_replication(batch):
    layout = pd.DataFrame({"well": [f"{row}0{column}" for row in "BC" for column in range(1, 5)]})
    layout["strain"] = ["<b>$x$"] * 4 + ["WT"] * 4
    result = tw.contrast(batch, "strain", "auc", data=layout)
    assert "6 plates, each holding both" in result.verdict
    assert "&lt;b&gt;$x$" in result._repr_html_()
    assert "<b>$x$" in [label.get_text() for label in result.plot().texts]
    single = part(batch, lambda plate, _: plate == "R1")
    assert "nothing was replicated" in tw.contrast(single, "strain", "auc", data=layout).answer
    assert "4 wells against 4" in tw.contrast(single, "strain", "auc", data=layout, unit="well").verdict


def test_a_longer_run_is_not_a_larger_area(curve):
    runs = {plate: curve(end=96 if plate < 2 else 140, seed=plate) for plate in range(4)}
    data = pd.concat(frame.assign(plate=plate, well="A1", arm=plate // 2) for plate, frame in runs.items())
    batch = tw.fit_each(tw.Gompertz(), data, ["plate", "well"], seed=1, workers=1)
    result = tw.contrast(batch, "arm", ["auc", "empirical_auc"], data=data)
    assert differences(result)["estimate"].abs().max() < 3  # the extra 44 hours would add 66
    assert "from time 0 to 96" in result.notes[0]


def test_indices_are_compared_by_plate(plates, tmp_path):
    indices = tw.plate_indices(plates)
    result = tw.contrast(indices, "preservative", "awcd", data=plates, at=60)
    colour = indices.at(60).query("quantity == 'awcd'")["estimate"].to_numpy()
    assert differences(result)["estimate"].item() == pytest.approx(
        colour[3:].mean() - colour[:3].mean(), rel=0.05
    )
    assert "simulated" in result.report(tmp_path / "contrast.html").read_text(encoding="utf-8")
    with pytest.raises(tw.DataError, match="0 to 120"):
        tw.contrast(indices, "preservative", at=500)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"data": None}, "give data="),
        ({"compare": "preservativ"}, "Did you mean 'preservative'"),
        ({"compare": "reading"}, "more than one value for plate R1, well B1"),
        ({"data": pd.DataFrame({"plate": ["R1", "R2"], "preservative": ["Salt", "salt"]})}, "only in case"),
        ({"reference": "salt"}, "'rosemary' and 'sulphite'"),
        ({"quantities": "lagg"}, "Did you mean 'lag'"),
        ({"quantities": "doubling_time"}, "log-scale"),
        ({"quantities": "time_to_threshold"}, "threshold="),
    ],
)
def test_mistakes_name_their_remedy(batch, plates, options, message):
    with pytest.raises(tw.DataError, match=message):
        tw.contrast(batch, **{"compare": "preservative", "data": plates} | options)


@pytest.mark.slow
def test_two_variable_plates_against_six_raise_few_false_alarms(monkeypatch):
    monkeypatch.setattr(hierarchy, "DRAWS", 1000)
    rng, alarms = np.random.default_rng(0), []
    for _ in range(2000):
        groups = [CellMeans(rng.normal(0, sd, (n, 1)), np.full((n, 1), 0.005)) for n, sd in ((2, 2), (6, 1))]
        higher = np.greater(*hierarchy.treatment_means(groups, 2, rng)).mean()
        alarms.append(not 0.025 < higher < 0.975)
    assert np.mean(alarms) < 0.07


def test_a_contrast_that_fails_its_checks_gives_no_answer(batch, plates, tmp_path):
    sound = tw.contrast(batch, "preservative", ["lag", "auc"], data=plates)
    lag, auc = (replace(effect, doubt="many wells have no value") for effect in sound.effects)
    result = replace(sound, effects=[lag, sound.effects[1]])
    assert result.answer == "No answer on lag for sulphite and rosemary: many wells have no value."
    assert differences(result)["estimate"].isna().to_dict() == {"lag": True, "auc": False}
    assert result.summary(unchecked=True)["estimate"].equals(sound.summary()["estimate"])
    assert set(result.substrates()["quantity"]) == {"auc"}
    assert result.tables()[0][1]["difference"][0] == "–"
    assert len(result.plot().axes) == 1
    nothing = replace(sound, effects=[lag, auc])
    assert "<img" not in nothing.report(tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(tw.UnreliableFitError):
        nothing.plot()


@pytest.mark.parametrize("option", [{"across": "well"}, {"plate": "tray"}, {"seed": -1}])
def test_options_that_indices_cannot_use_are_refused(plates, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        tw.contrast(tw.plate_indices(plates), "preservative", **option)
