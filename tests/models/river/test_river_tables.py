"""Laboratory tables as they come. Nothing here runs a sampler."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tailwright as tw
from tailwright.cli import main
from tailwright.models.river.sanity_checks import simple_tests

DATES = ["2024-01-13", "2024-01-20", "2024-02-02", "2024-02-15"]
WIDE = pd.DataFrame(
    {"date": DATES, "inflow": ["5", "7.5", None, ">20"], "outflow": ["<0.25", "1", "2", "0.5"]}
)


def case_of(frame, *columns, **options):
    [case] = tw.River(*columns, **options).prepare(frame, [np.arange(len(frame))])
    if isinstance(case, tw.DataError):
        raise case
    return case


def readings(frame, *columns, **options):
    case = case_of(frame, *columns, **options)
    arrays = case.time, case.channel, case.result, case.censor
    return list(zip(*(values.round(9).tolist() for values in arrays), strict=True))


def first_outflow(cell, **options):
    extra = {name: [value, *[None] * 3] for name, value in options.pop("columns", {}).items()}
    found = readings(WIDE.assign(outflow=[cell, "1", "2", "0.5"], **extra), **options)
    return next((reading[2:] for reading in found if reading[:2] == (19735, 1)), "missing")


@pytest.mark.parametrize(
    "cell, expected",
    [
        *((cell, (0.05, -1)) for cell in ("<0.05", "< 0,05", "≤.05", "ND (0.05)", "0.05 U", "n.d.<5e-2")),
        *((cell, (2419.6, 1)) for cell in (">2419.6", "> 2,419.6", ">2.419,6", ">=2419,6")),
        ("0.3 J", (0.3, 0)),
        ("1,200", (1200, 0)),
        *((cell, "missing") for cell in ("", "NA", "?", None)),
    ],
)
def test_cells_as_laboratories_write_them(cell, expected):
    assert first_outflow(cell) == expected


def test_non_detects_take_their_own_limits():
    assert first_outflow("ND", detection_limit=0.1) == (0.1, -1)
    assert first_outflow("<0.3", detection_limit=0.1) == (0.3, -1)
    assert first_outflow("<LOQ", columns={"LOD": 0.1, "LOQ": 0.3}) == (0.3, -1)
    assert first_outflow("0.2", columns={"outflow_qual": "ND"}) == (0.2, -1)
    assert first_outflow("0.1", columns={"outflow flag": "U", "outflow MDL": 0.2}) == (0.2, -1)
    assert first_outflow(None, columns={"outflow_qual": "<", "RL": 0.2}) == (0.2, -1)
    assert first_outflow("5", columns={"outflow_qual": "U", "MDL": 0.2}) == (5, -1)
    for cell, columns in (("<LOQ", {"LOD": 0.1}), ("ND", {"limit": 10})):
        with pytest.raises(tw.DataError, match="no limit"):
            first_outflow(cell, columns=columns)
    assert first_outflow("0.2", columns={"OutflowCen": True}) == (0.2, -1)
    assert first_outflow("0.2", columns={"outflow_detected": "no"}) == (0.2, -1)
    with pytest.raises(tw.DataError, match=r"no limit at row 0.*detection_limit="):
        first_outflow("ND")


def test_an_empty_result_beside_a_limit_is_missing():
    assert first_outflow(None, columns={"LOQ": 0.3}) == "missing"


def test_zero_is_never_dropped_or_guessed():
    with pytest.raises(tw.DataError, match=r"zero or negative at row 0.*zeros="):
        first_outflow("0")
    assert first_outflow("0", zeros="nondetect", detection_limit=0.1) == (0.1, -1)
    assert first_outflow("0", zeros="missing") == "missing"
    assert first_outflow("0", log=False) == (0, 0)
    notes = case_of(WIDE.assign(outflow=[0, 1, 2, 3]), zeros="missing").notes
    assert any("zero or less" in note and "row 0" in note for note in notes)


def test_unknown_tokens_are_named_with_the_option():
    with pytest.raises(tw.DataError, match=r"'outflow' holds 'DNM' at row 0.*codes="):
        first_outflow("DNM")
    with pytest.raises(tw.DataError, match=r"'outflow_qual' holds 'R'"):
        first_outflow("1", columns={"outflow_qual": "R"})
    assert first_outflow("DNM", codes={"dnm": "missing"}) == "missing"
    assert first_outflow("-999", codes={-999: "missing"}) == "missing"
    assert first_outflow("1", columns={"outflow_qual": "B"}, codes={"B": "measured"}) == (1, 0)
    with pytest.raises(tw.DataError, match="could mean either"):
        first_outflow("1", columns={"flag": "ND"})
    with pytest.raises(tw.DataError, match="decimals or thousands"):
        readings(WIDE.assign(outflow=["1,200", "3", "4", "5"]))


def test_mixed_units_are_converted_or_refused():
    long = WIDE.melt("date", var_name="station", value_name="res").assign(units="mg/L")
    mixed = long.copy()
    mixed.loc[5, ["res", "units"]] = "1000", "µg/L"
    with pytest.raises(tw.DataError, match=r"units are mixed.*row 5.*unit="):
        readings(mixed, result="res")
    assert readings(mixed, result="res", unit="mg/l") == readings(WIDE)
    limited = long.assign(res=long["res"].replace("<0.25", "ND"), LOQ=250, LOQ_unit="ug/L")
    with pytest.raises(tw.DataError, match="units are mixed"):
        readings(limited, result="res")
    assert readings(limited, result="res", unit="mg/L") == readings(WIDE)
    with pytest.raises(tw.DataError, match="units are mixed"):
        readings(
            WIDE.set_axis(["date", "in (mg/L)", "out (ug/L)"], axis=1), "date", "in (mg/L)", "out (ug/L)"
        )
    with pytest.raises(tw.DataError, match="cannot be converted"):
        readings(mixed.replace("µg/L", "NTU"), result="res", unit="mg/L")


def test_side_by_side_long_and_two_files_are_the_same(tmp_path):
    long = WIDE.melt("date", var_name="Station", value_name="Result").sample(frac=1, random_state=1)
    assert readings(long.assign(Station=long["Station"].str.title()), result="result") == readings(WIDE)
    for side in ("inflow", "outflow"):
        WIDE[["date", side]].rename(columns={side: "value"}).to_csv(tmp_path / f"{side}.csv", index=False)
        across = (
            WIDE.set_index("date")[[side]].T.add_suffix("_1").rename_axis("name").rename(index={side: "Cd"})
        )
        across.to_csv(tmp_path / f"{side}_across.csv")
    assert readings(
        tw.read_sides(tmp_path / "inflow.csv", tmp_path / "outflow.csv"), result="value"
    ) == readings(WIDE)
    across = tw.read_sides(tmp_path / "inflow_across.csv", tmp_path / "outflow_across.csv")
    assert readings(across, result="result") == readings(WIDE)
    with pytest.raises(tw.DataError, match=r"long.*result="):
        readings(long)


@pytest.mark.parametrize("style", ["%d/%m/%Y", "%m/%d/%y", "D-%-d/%-m/%y", "%d %b %Y", "%Y%m%d", "stamps"])
def test_dates_in_any_spelling(style):
    stamps = pd.to_datetime(WIDE["date"])
    dates = stamps if style == "stamps" else stamps.dt.strftime(style.replace("%-", "%"))
    assert readings(WIDE.assign(date=dates.astype(int) if style == "%Y%m%d" else dates)) == readings(WIDE)


def test_ambiguous_and_missing_dates_are_refused():
    with pytest.raises(tw.DataError, match="dayfirst"):
        readings(WIDE.assign(date=["01/02/2024", "03/02/2024", "05/03/2024", "02/04/2024"]))
    with pytest.raises(tw.DataError, match="'date' is empty at row 1"):
        readings(WIDE.assign(date=[DATES[0], None, *DATES[2:]]))
    with pytest.raises(tw.DataError, match="'spring'"):
        readings(WIDE.assign(date=["spring", *DATES[1:]]))


def test_pollutants_are_not_mixed_and_other_stations_are_reported():
    with pytest.raises(tw.DataError, match="by='analyte'"):
        readings(pd.concat([WIDE.assign(analyte=name) for name in ("Cd", "Cu")]))
    long = WIDE.assign(middle="3").melt("date", var_name="station")
    assert any("'middle'" in note for note in case_of(long, result="value").notes)


def test_a_mistyped_pollutant_is_refused_in_python_as_in_the_command():
    both = pd.concat([WIDE.assign(metal=name) for name in ("Total zinc", "total zinc")])
    with pytest.raises(tw.DataError, match="differ only in letter case"):
        tw.fit_each(tw.River(), both, "metal")


def test_a_flag_for_both_sides_is_refused_beside_an_unrelated_column_called_side():
    with pytest.raises(tw.DataError, match="could mean either"):
        readings(WIDE.assign(side="left bank", flag=[None, "U", None, None]))


@pytest.mark.parametrize(
    "outflow, flags, expected",
    [
        ("ND", [], "give --detection-limit a column or a number"),
        ("ND", ["--detection-limit", "0,1"], "'x' holds '<', which may mark non-detects"),
        ("0", [], 'with --zeros "nondetect" or --zeros "missing"'),
        ("1", ["--season"], "--season needs dates"),
        ("1", ["--side", "x"], "concentrations with --result."),
        ("ND", ["--detection-limit", "0,1", "--detection-limit", "LOQ"], "no column 'LOQ'"),
    ],
)
def test_the_command_gives_its_flags_to_the_reader_and_names_them(outflow, flags, expected, tmp_path, capsys):
    WIDE.assign(outflow=[outflow, "1", "2", "3"], x=["<", *[None] * 3]).to_csv(
        tmp_path / "lab.csv", index=False
    )
    ignored = [] if "may mark" in expected else ["--qualifier", "none"]
    assert main(["river", str(tmp_path / "lab.csv"), *flags, *ignored, "--out", str(tmp_path / "out")]) == 2
    assert expected in capsys.readouterr().err


def test_travel_time_and_events_pair_the_samples():
    long = WIDE.melt("date", var_name="station").assign(storm=[1, 2, 3, 4] * 2)
    late = long.assign(date=pd.to_datetime(long["date"]) + pd.to_timedelta([0] * 4 + [31] * 4, unit="h"))
    for options in ({"travel_time": "31h"}, {"travel_time": 31 / 24}, {"event": "storm"}):
        assert readings(late, result="value", **options) == readings(WIDE)


@pytest.mark.slow
@given(st.integers(0, 1000), st.booleans())
def test_row_order_changes_nothing(seed, timed):
    frame = tw.examples.river_samples(8, replicates=3, missing=0.1, seed=5)
    first, second = (
        case_of(f, "date" if timed else None) for f in (frame, frame.sample(frac=1, random_state=seed))
    )
    assert all(np.array_equal(first.inputs[name], second.inputs[name]) for name in first.inputs)


@pytest.mark.parametrize(
    "options",
    [{"zeros": "drop"}, {"target": 100}, {"travel_time": -1}, {"removal": "y ~ x"}, {"priors": {"alfa": 1}}],
)
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(ValueError):
        tw.River(**options)


def test_too_few_and_too_many_samples():
    with pytest.raises(tw.DataError, match="3 occasions, and the inflow has 2"):
        readings(WIDE[:3])
    with pytest.raises(tw.DataError, match="limit is 50,000"):
        readings(pd.DataFrame({"date": np.arange(25_001), "inflow": 2.0, "outflow": 1.0}))


def test_the_simple_tests_match_published_values(shared_data):
    model = tw.River(None, "Sept", "June")
    atrazine = case_of(
        tw.read_table(shared_data / "water/nada2_atrazine/NADA_atrazine.csv"), None, "Sept", "June"
    )
    rank = simple_tests(model, atrazine).set_index("test").loc["censored signed rank"]
    assert (rank["statistic"], rank["p_value"]) == pytest.approx((-3.319, 0.0009033), rel=1e-3)
    plant = tw.read_table(shared_data / "water/uci_wwtp/water-treatment.data", header=False)
    t = simple_tests(model, case_of(plant, "column 1", "column 5", "column 25")).iloc[0]
    assert t[["pairs", "estimate", "lower", "upper"]].tolist() == pytest.approx(
        [496, 90.09, 89.70, 90.47], abs=0.006
    )


LONG = WIDE.melt("date", var_name="station", value_name="res")


@pytest.mark.parametrize(
    "name", ["Data Qualifier", "QA Flag", "result.qualifier.notation", "Less than", "Q", "x"]
)
def test_flags_under_any_name_are_read_or_refused(name):
    flagged = LONG.assign(res=LONG["res"].replace("<0.25", "0.25"), Remarks="after heavy rain")
    flagged[name] = np.where(LONG["res"] == "<0.25", "<", None)
    if len(name) == 1:
        with pytest.raises(tw.DataError, match="may mark non-detects"):
            readings(flagged, result="res")
    assert readings(flagged, result="res", qualifier=name if len(name) == 1 else None) == readings(WIDE)


@pytest.mark.parametrize(
    "first, second, factor",
    [
        ("(mg N/L)", "(ug N/L)", 1e-3),
        ("_mgL", "_ugL", 1e-3),
        ("(CFU/100mL)", "(CFU/mL)", 100),
        ("ppm", "[µg l-1]", 1e-3),
    ],
)
def test_units_in_headings(first, second, factor):
    names = "date", f"in {first}", f"out {second}"
    with pytest.raises(tw.DataError, match="units are mixed"):
        readings(WIDE.set_axis(names, axis=1), *names)
    converted = readings(WIDE.set_axis(names, axis=1), *names, unit=first.strip("()_"))
    assert converted[1][2] == pytest.approx(0.25 * factor)


def test_units_in_other_places(tmp_path):
    (tmp_path / "lab.csv").write_text(WIDE.to_csv(index=False).replace("outflow\n", "outflow\n,mg/L,ug/L\n"))
    for frame, options in (
        (tw.read_table(tmp_path / "lab.csv"), {}),
        (LONG.assign(**{"ResultMeasure/MeasureUnitCode": ["mg/l"] * 7 + ["ug/l"]}), {"result": "res"}),
        (WIDE.replace("0.5", "500 ug/L"), {}),
    ):
        with pytest.raises(tw.DataError, match="unit="):
            readings(frame, **options)
    assert readings(WIDE.replace("0.5", "500 ug/L"), unit="mg/L") == readings(WIDE)
    with pytest.raises(tw.DataError, match="one unit"):
        readings(WIDE.assign(**{"a (L/s)": 1, "b (m3/d)": 86}), flow=("a (L/s)", "b (m3/d)"))


@pytest.mark.parametrize(
    "dates", [[20231130, 20231232, 20240105, 20240201], [231130, 231215, 240105, 240201], ["03/04/2022"] * 4]
)
def test_dates_that_could_pass_for_something_else(dates):
    with pytest.raises(tw.DataError, match="2024-02-13"):
        readings(WIDE.assign(date=dates))
