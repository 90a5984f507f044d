"""The mixed model against SciPy and simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import tailwright as tw
from tailwright.cli import main
from tailwright.fitting.posterior import compile_model
from tailwright.inference.density import Density

pytestmark = pytest.mark.slow

FORMULA = "cover ~ grass + altitude + (1 | plot)"


@pytest.fixture(scope="module")
def data():
    return tw.examples.plant_cover(outliers=0.05, zeros=0.15, seed=1)


@pytest.fixture(scope="module")
def fit(data):
    return tw.fit(tw.Proportion(FORMULA), data, seed=1)


def assert_covers(fit, truth):
    table = fit.summary(0.999).set_index("quantity")
    for name, value in truth.items():
        assert table.loc[name, "lower"] < value < table.loc[name, "upper"], name


def density_of(model, frame):
    [case] = model.prepare(frame, [np.arange(len(frame))])
    return case, Density(compile_model(model, case), case.inputs)


def at(density, point):
    return {name: values[0, 0] for name, values in density.constrain(point[None, None]).items()}


@pytest.mark.parametrize("group_effects", ["normal", "student_t"])
def test_the_density_is_the_stated_model_whatever_the_coordinates(group_effects):
    """Correlated slopes, crossed groups, a precision formula and zeros, rebuilt from SciPy's parts."""
    frame = tw.examples.plant_cover(4, 8, zeros=0.2, seed=2).assign(year=[1, 2] * 16)
    formula = "cover ~ grass + (1 + grass | plot) + (1 | year)"
    model = tw.Proportion(formula, "beta", precision="~ grass", zeros="~ 1", group_effects=group_effects)
    case, density = density_of(model, frame)
    y, x, plot, year = (frame[name].to_numpy() for name in ("cover", "grass", "plot", "year"))
    centred, plot = x - x.mean(), np.unique(plot, return_inverse=True)[1]

    def natural(point):
        v = at(density, point)
        sds = np.linalg.norm(v["location_group1_factor"], axis=1)
        cor = v["location_group1_factor"][1, 0] / sds[1]
        names = (
            "location_coefficients",
            "precision_coefficients",
            "zero_coefficients",
            "location_group0_effects",
        )
        parts = [v[name].ravel() for name in (*names, "location_group1_effects", "location_group0_factor")]
        return np.concatenate([*parts, sds, [cor], [v["group_nu"]] if "group_nu" in v else []])

    def expected(point):
        values = natural(point)
        b, g, [zero], years, plots, [sd_year], sds, [cor], nu = np.split(
            values, np.cumsum([2, 2, 1, 2, 8, 1, 2, 1])
        )
        plots, df = plots.reshape(4, 2), nu[0] if len(nu) else np.inf
        m = special.expit(
            b[0] + b[1] * centred + years[year - 1] + plots[plot, 0] + plots[plot, 1] * centred / x.std()
        )
        rho = np.exp(g[0] + g[1] * centred)
        terms = [
            stats.beta.logpdf(y, m * rho, (1 - m) * rho)[y > 0],
            stats.bernoulli.logpmf(y == 0, special.expit(zero)),
            stats.t.logpdf([b[0], g[0] - 2.5, zero], 4, 0, 2.5),
            stats.norm.logpdf([b[1], g[1]], 0, np.array([2, 1]) / x.std()),
            np.log(2) + stats.t.logpdf([sd_year, *sds], 4, 0, 1.5),
            np.log(0.75 * (1 - cor**2)),
            stats.t.logpdf(years, df, 0, sd_year),
            stats.multivariate_t(shape=np.outer(sds, sds) * [[1, cor], [cor, 1]], df=df).logpdf(plots),
            stats.lognorm.logpdf(nu - 2, 1, scale=3),
        ]
        jacobian = [(natural(point + h) - natural(point - h)) / 2e-6 for h in 1e-6 * np.eye(len(point))]
        return sum(map(np.sum, terms)) + np.linalg.slogdet(jacobian)[1]

    points = np.random.default_rng(0).normal(0, 0.6, (2, density.size))
    np.testing.assert_allclose(density.logp(points.T), [expected(point) for point in points], atol=1e-5)
    assert case.predictors["location"].groupings[0].factor == "year"


def test_censored_bounds_contribute_their_tail_probabilities():
    frame = pd.DataFrame({"y": [0, 0, 2, 3, 55, 90, 100], "x": np.arange(7.0)})
    _, density = density_of(tw.Proportion("y ~ x", "beta", percent=True, boundary="censored"), frame)
    v = at(density, np.full(3, 0.3))
    m, rho = (
        special.expit(v["location_coefficients"] @ [np.ones(7), frame["x"] - 3]),
        np.exp(v["precision_coefficients"]),
    )
    each = stats.beta(m * rho, (1 - m) * rho)
    expected = each.logcdf(0.015)[:2].sum() + each.logpdf(frame["y"] / 100)[2:6].sum() + each.logsf(0.905)[6]
    assert density.terms(np.full((3, 1), 0.3))[1, 0] == pytest.approx(expected)


def test_recovers_the_truth_past_outliers_and_zeros(fit):
    assert fit.reliable
    truth = {
        "Intercept": -0.4,
        "grass": -0.8,
        "altitude": 0.002,
        "sd(Intercept | plot)": 0.4,
        "zero: grass": 0,
    }
    assert_covers(fit, truth)
    assert fit.coefficients().set_index("quantity").loc["grass", ["p_negative", "p_positive"]].tolist() == [
        1,
        0,
    ]
    line = "Intercept ~ StudentT(nu=4, mu=0, sigma=2.5): logit scale, with the predictors at their means"
    assert line in fit.model.describe(fit.case)


def test_predictions_match_a_simulation_from_the_draws(fit, data):
    draws, rng = fit.draws().sample(200_000, replace=True, random_state=0), np.random.default_rng(0)

    def linear(prefix):
        fixed = draws[f"{prefix}Intercept"] + draws[f"{prefix}grass"] + 250 * draws[f"{prefix}altitude"]
        return fixed + rng.normal(0, draws[f"{prefix}sd(Intercept | plot)"])

    y = special.expit(linear("") + rng.standard_t(draws["nu"]) / draws["precision"])
    y *= rng.random(len(y)) > special.expit(linear("zero: "))
    new = pd.DataFrame({"grass": [1, 1], "altitude": 250, "plot": ["elsewhere", "P1"]})
    observed = fit.predict_observation(new, 0.5).iloc[0]
    assert observed[["estimate", "lower", "upper"]].tolist() == pytest.approx(
        y.quantile([0.5, 0.25, 0.75]).tolist(), abs=0.02
    )
    means = fit.predict(new)
    assert means["estimate"][0] == pytest.approx(y.mean(), abs=0.02)
    assert means["new_group"].tolist() == [True, False]
    widths = means["upper"] - means["lower"]
    assert widths[0] > 1.2 * widths[1]
    pd.testing.assert_frame_equal(fit.predict(new.drop(columns="plot")[:1]), means.drop(columns="plot")[:1])
    assert fit.predict(new, quantile=0.02)["estimate"].tolist() == [0, 0]  # inside the mass of zeros
    assert fit.predict().index.tolist() == list(range(len(data)))


def test_the_median_of_a_typical_group_is_the_linear_predictor():
    frame = tw.examples.plant_cover(seed=3).assign(cover=lambda f: 100 * f["cover"])
    fit = tw.fit(tw.Proportion("cover ~ grass", quantile=0.8, percent=True), frame, seed=1)
    draws = fit.draws()
    predicted = fit.predict({"grass": [1]}, quantile=0.8)["estimate"][0]
    assert predicted == pytest.approx(100 * special.expit(draws["Intercept"] + draws["grass"]).median())
    assert (frame["cover"][frame["grass"] == 1] < predicted).mean() == pytest.approx(0.8, abs=0.1)


def test_effects_are_differences_between_average_predictions(fit, data):
    def average(**changes):
        return 100 * fit.predict(data.assign(**changes))["estimate"].mean()

    effects = fit.effects().set_index("term")
    assert effects["contrast"].tolist() == ["1 − 0", "per unit"]
    widths = effects["upper"] - effects["lower"]
    assert (
        abs(effects.loc["grass", "estimate"] - (average(grass=1) - average(grass=0))) < 0.08 * widths["grass"]
    )
    slope = (average(altitude=data["altitude"] + 5) - average(altitude=data["altitude"] - 5)) / 10
    assert abs(effects.loc["altitude", "estimate"] - slope) < 0.08 * widths["altitude"]


def test_row_order_and_a_predictors_units_change_nothing_else(fit, data):
    shuffled = tw.fit(fit.model, data.sample(frac=1, random_state=0), seed=1)
    pd.testing.assert_frame_equal(shuffled.summary(), fit.summary(), check_exact=True)
    rescaled = tw.fit(fit.model, data.assign(altitude=data["altitude"] * 1000 + 5e6), seed=1)
    assert 0.39 < (1000 * rescaled.draws()["altitude"] < fit.draws()["altitude"].median()).mean() < 0.61


def test_correlated_slopes_in_nested_groups_are_recovered():
    rng = np.random.default_rng(4)
    plot, x = np.repeat(np.arange(60), 12), rng.normal(10, 2, 720)
    own = rng.multivariate_normal([0, 0], [[1, -0.16], [-0.16, 0.04]], 60)[plot]
    logits = (
        -1 + 0.1 * x + own[:, 0] + own[:, 1] * x + rng.normal(0, 0.5, 12)[plot // 5] + rng.normal(0, 0.3, 720)
    )
    frame = pd.DataFrame({"y": special.expit(logits), "x": x, "site": plot // 5, "plot": plot % 5})
    fit = tw.fit(tw.Proportion("y ~ x + (1 | site) + (1 + x | site:plot)"), frame, seed=1)
    spreads = {
        "sd(Intercept | site:plot)": 1,
        "sd(x | site:plot)": 0.2,
        "cor(Intercept, x | site:plot)": -0.8,
    }
    assert_covers(fit, {"x": 0.1, "sd(Intercept | site)": 0.5, **spreads})
    slopes = fit.groups().query("quantity == 'x'")["estimate"]
    assert np.corrcoef(slopes, own[::12, 1])[0, 1] > 0.9


def test_contrasts_missing_rows_replaced_priors_and_batches():
    frame = tw.examples.plant_cover(6, 20, seed=5).assign(
        soil=["sand", "clay", "peat"] * 40, half=[1, 2] * 60
    )
    frame.loc[[7, 9], "cover"] = np.nan
    model = tw.Proportion(
        "cover ~ soil", "beta", priors={"soil[peat]": tw.Prior("Normal", mu=1, sigma=0.001)}
    )
    fit = tw.fit(model, frame, seed=1)
    assert "2 of 120 rows were left out for missing cover: rows 7, 9." in fit.notes
    assert fit.summary().set_index("quantity").loc["soil[peat]", "estimate"] == pytest.approx(1, abs=0.01)
    contrasts = fit.contrasts("soil").set_index("contrast")["estimate"]
    means = 100 * fit.predict({"soil": ["peat", "sand"]})["estimate"]
    assert list(contrasts.index) == ["peat − clay", "sand − clay", "sand − peat"]
    assert contrasts["sand − peat"] == pytest.approx(means[1] - means[0], abs=0.6)
    with pytest.raises(tw.DataError, match="'loam' at row 0, which was not in the fitted data"):
        fit.predict({"soil": ["loam"]})
    batch = tw.fit_each(model, frame, "half", seed=1)
    assert batch.reliable
    assert len(batch.plot().axes) == 4


def test_a_transformed_predictors_slope_is_finite_and_labels_survive():
    frame = tw.examples.plant_cover(6, 20, seed=6).assign(
        dose=[0.0, 1, 4, 9, 16] * 24, soil=["clay", "peat", "NA"] * 40
    )
    frame["cover"] = special.expit(special.logit(frame["cover"]) + 0.3 * np.sqrt(frame["dose"]))
    frame.index = [f"q{i}" for i in frame.index]
    fit = tw.fit(tw.Proportion("cover ~ sqrt(dose) + soil"), frame, seed=1)
    overall = 100 * np.ptp(fit.predict({"dose": [0, 16], "soil": "clay"})["estimate"]) / 16
    assert overall < fit.effects()["estimate"][0] < 2 * overall
    assert fit.predict().index.tolist() == frame.index[frame["soil"] != "NA"].tolist()
    assert len(fit.predict({"dose": 2, "soil": "peat"})) == 1


def test_a_level_with_only_zeros_gets_no_coefficient():
    frame = tw.examples.plant_cover(6, 10, seed=5).assign(soil=["clay", "peat", "sand"] * 20)
    frame.loc[frame["soil"] == "sand", "cover"] = 0
    fit = tw.fit(tw.Proportion("cover ~ soil"), frame, seed=1)
    assert list(fit.undetermined) == ["soil[sand]"]
    assert fit.predict({"soil": ["sand"]})["estimate"][0] < 0.1


def test_a_saved_fit_predicts_and_reports_as_before(fit, tmp_path):
    loaded = tw.load(fit.save(tmp_path / "fit.nc"))
    new = {"grass": [0, 1], "altitude": [200, 300], "plot": ["new", "P2"]}
    for table in (lambda f: f.predict(new, seed=3), lambda f: f.effects(), lambda f: f.groups()):
        pd.testing.assert_frame_equal(table(loaded), table(fit), check_exact=True)
    assert repr(loaded) == repr(fit)
    assert loaded.report(tmp_path / "fit.html").read_text(encoding="utf-8").count("data:image/png") == 4
    assert "sd(Intercept | plot)" in loaded.trace["posterior"]


@pytest.mark.parametrize(
    ("formula", "spoil", "message"),
    [
        (FORMULA, lambda f: f.assign(cover=100 * f["cover"]), "percent=True"),
        (FORMULA, lambda f: f.assign(cover="12%"), "per cent signs"),
        (FORMULA, lambda f: f.assign(cover=f["cover"] - 0.1), "must lie between 0 and 1, but runs from -0.1"),
        (FORMULA, lambda f: f.assign(cover=f["grass"]), "logistic regression"),
        (FORMULA, lambda f: f.assign(plot="P1"), "single group"),
        (FORMULA, lambda f: f.assign(plot=f.index), "its own plot"),
        (
            FORMULA,
            lambda f: f.assign(altitude=3 - 2 * f["grass"]),
            "Intercept, grass and altitude are collinear",
        ),
        (FORMULA, lambda f: f.assign(altitude=5), "altitude is constant"),
        (
            FORMULA,
            lambda f: f.assign(altitude=f["altitude"].astype(object).mask(f.index == 4, "high")),
            "'high'",
        ),
        (FORMULA, lambda f: f.assign(plot=f["plot"].mask(f.index == 4, "p10")), "differ only in letter case"),
        (FORMULA, lambda f: f.assign(altitude=f["altitude"].astype(str)), r"write factor\(altitude\)"),
        (FORMULA, lambda f: f.assign(grass=f["grass"].astype(object).mask(f.index == 4, "#REF!")), "#REF!"),
        (FORMULA, lambda f: f.drop(columns="grass"), "grass"),
        ("cover ~ log(grass)", lambda f: f, r"log\(grass\) is not a finite number at row"),
    ],
)
def test_mistakes_in_the_data_name_their_cause(data, formula, spoil, message):
    with pytest.raises(tw.DataError, match=message):
        tw.fit(tw.Proportion(formula), spoil(data))


def test_a_mistake_keeps_its_rows_and_the_option_that_settles_it(data):
    with pytest.raises(tw.DataError) as caught:
        tw.fit(tw.Proportion(FORMULA), data.assign(cover=data["cover"].mask(data.index == 4, 12)))
    assert (caught.value.place.rows, caught.value.option.flag) == ((4,), "--percent")


def test_per_cent_signs_and_decimal_commas_are_read():
    frame = pd.DataFrame({"y": ["12,5 %", "50%", None, " 7.25", "0%"]})
    case, _ = density_of(tw.Proportion("y ~ 1", percent=True), frame)
    assert case.y == pytest.approx([0, 0.0725, 0.125, 0.5])
    assert frame["y"][0] == "12,5 %"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "jonson_t"}, "Did you mean 'johnson_t'"),
        ({"family": "beta", "quantile": 0.9}, "models the mean"),
        ({"priors": {"gras": tw.Prior("Normal", mu=0, sigma=1)}}, "Did you mean 'grass'"),
        ({"priors": {"sd": tw.Prior("Normal", mu=0, sigma=1)}}, "cannot be negative"),
        ({"priors": {"grass[tall]": tw.Prior("Normal", mu=0, sigma=1)}}, "no prior called"),
        ({"priors": {"grass": tw.Prior("HalfNormal", sigma=1)}}, "must be Normal or StudentT or Cauchy"),
        ({"priors": {"cor": tw.Prior("HalfNormal", sigma=1)}}, "must be LKJ"),
        ({"family": "rectangular_beta", "priors": {"phi": tw.Prior("HalfNormal", sigma=1)}}, "must be Beta"),
        ({"boundary": "censored", "zeros": "~ grass"}, "no formula of their own"),
    ],
)
def test_mistakes_in_the_model_are_errors(data, options, message):
    with pytest.raises(ValueError, match=message):
        tw.fit(tw.Proportion(FORMULA, **options), data)


def test_the_command_gives_the_same_numbers_from_a_typed_file(fit, data, tmp_path, capsys):
    typed = data.assign(cover=100 * data["cover"]).rename(columns={"cover": "Cover"})
    (tmp_path / "plots.csv").write_text("Survey\n\n" + typed.to_csv(index=False, sep=";", decimal=","))
    arguments = ["proportions", str(tmp_path / "plots.csv"), FORMULA, "--out", str(tmp_path / "out")]
    assert main(arguments) == 2
    assert "--percent" in capsys.readouterr().err
    assert main([*arguments, "--percent"]) == 0
    assert "percentage points" in capsys.readouterr().out
    written, expected = pd.read_csv(tmp_path / "out" / "summary.csv"), fit.summary()
    assert (
        (written["estimate"] - expected["estimate"]).abs() < 0.1 * (expected["upper"] - expected["lower"])
    ).all()
    assert len(pd.read_csv(tmp_path / "out" / "groups.csv")) == 40
