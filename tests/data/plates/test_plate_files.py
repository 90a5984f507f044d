"""The public exports, against the cells at their corners and against their tidy copies."""

import numpy as np
import pandas as pd
import pytest
from plate_exports import noted

import tailwright as tw

# Folder: options; plates, wells a plate and reads; then plate, well and (hours, reading) at both ends.
EXPORTS = {
    "gen5_gcplyr": (
        {},
        (2, 96, 97),
        [
            ("Rep1", "A1", (0.2378, 0.086), (24.2378, 0.086)),
            ("Rep1", "A12", (0.2378, 0.087), (24.2378, 0.087)),
            ("Rep2", "H1", (0.2378, 0.086), (24.2378, 0.086)),
            ("Rep2", "H12", (0.2378, 0.088), (24.2378, 0.088)),
        ],
    ),
    "gen5_qurve": (
        {"channel": "630"},
        (1, 96, 97),
        [
            ("parse_Gen5", "A1", (0.29, 0.084), (32.29, 0.291)),
            ("parse_Gen5", "A12", (0.29, 0.076), (32.29, 0.876)),
            ("parse_Gen5", "H1", (0.29, 0.074), (32.29, 0.255)),
            ("parse_Gen5", "H12", (0.29, 0.037), (32.29, 0.037)),
        ],
    ),
    "gen5_allotropy": (
        {},
        (1, 24, 20),
        [
            ("kinetic_helper_gene_growth_curve", "A1", (0.0061, -0.066), (1.2728, -0.066)),
            ("kinetic_helper_gene_growth_curve", "A6", (0.0061, -0.06), (1.2728, -0.062)),
            ("kinetic_helper_gene_growth_curve", "D1", (0.0061, -0.063), (1.2728, -0.051)),
            ("kinetic_helper_gene_growth_curve", "D6", (0.0061, -0.06), (1.2728, -0.056)),
        ],
    ),
    "bioscreen": (
        {},
        (1, 84, 73),
        [
            ("data", "1", (0.0186, 0.079), (24.0017, 0.076)),
            ("data", "84", (0.0186, 0.077), (24.0017, 0.439)),
        ],
    ),
    "omnilog_opm": (
        {},
        (1, 96, 366),
        [
            ("Example_Old_Style_1", "A1", (0.0, 18.0), (91.25, 318.0)),
            ("Example_Old_Style_1", "A12", (0.0, 156.0), (91.25, 330.0)),
            ("Example_Old_Style_1", "H1", (0.0, 40.0), (91.25, 318.0)),
            ("Example_Old_Style_1", "H12", (0.0, 58.0), (91.25, 57.0)),
        ],
    ),
    "bmg_clariostar": (
        {},
        (1, 96, 409),
        [
            ("growthData_Clario", "A1", (0, 0.407), (68.0167, 0.344)),
            ("growthData_Clario", "A12", (0, 0.331), (68.0167, 0.463)),
            ("growthData_Clario", "H1", (0, 0.288), (68.0167, 0.24)),
            ("growthData_Clario", "H12", (0, 0.245), (68.0167, 0.225)),
        ],
    ),
    "tecan_curveball": (
        {"channel": "OD"},
        (1, 96, 77),
        [
            ("Tecan_280715", "A1", (0, 0.3943), (17.6708, 0.5159)),
            ("Tecan_280715", "A12", (0, 0.5032), (17.6708, 0.4969)),
            ("Tecan_280715", "H1", (0, 0.4034), (17.6708, 0.5626)),
            ("Tecan_280715", "H12", (0, 0.1271), (17.6708, 0.6773)),
        ],
    ),
    "spectramax": (
        {},
        (1, 72, 3),
        [
            ("spectramax340_kinetic_partial_plate", "A2", (0, 0.0546), (0.0167, 0.0557)),
            ("spectramax340_kinetic_partial_plate", "A10", (0, 0.0537), (0.0167, 0.0558)),
            ("spectramax340_kinetic_partial_plate", "H2", (0, 0.1051), (0.0167, 0.1034)),
            ("spectramax340_kinetic_partial_plate", "H10", (0, 0.1067), (0.0167, 0.109)),
        ],
    ),
    "growthrates": (
        {"time_unit": "h"},
        (1, 72, 31),
        [
            ("bactgrowth", "T/2/0", (0, 0.013), (30, 0.05)),
            ("bactgrowth", "R/1/250", (0, 0.012), (30, 0.036)),
        ],
    ),
    "ecoplate_gen5_endpoint": (
        {},
        (24, 96, 4),
        [
            ("Plate 1", "A1", (24, 0.31), (60.0928, 0.672)),
            ("Plate 1", "A12", (24, 0.124), (60.0928, 0.363)),
            ("Plate 24", "H1", (24, 0.108), (59.8536, 0.403)),
            ("Plate 24", "H12", (24, 0.239), (59.8536, 0.129)),
        ],
    ),
}


@pytest.fixture(scope="module")
def growth(shared_data):
    return shared_data / "growth"


@pytest.mark.parametrize("name", EXPORTS)
def test_each_export_is_read_to_its_corners(growth, name):
    options, shape, corners = EXPORTS[name]
    frame = tw.read_plates(growth / name, **options)
    assert (frame["plate"].nunique(), frame["well"].nunique(), len(frame)) == (*shape[:2], np.prod(shape))
    for plate, well, *ends in corners:
        curve = frame[(frame["plate"] == plate) & (frame["well"] == well)]
        np.testing.assert_allclose(curve[["hours", "reading"]].iloc[[0, -1]], ends, atol=6e-5)


@pytest.mark.parametrize(
    ("name", "tidy"),
    [
        ("ecoplate_miki", "ecoplate_miki"),
        ("ecoplate_roger", "ecoplate_roger"),
        ("amiga_biolog_pm", "amiga_pm1"),
    ],
)
def test_every_cell_agrees_with_the_tidy_copy(growth, name, tidy):
    frame = tw.read_plates(growth / name, interval="10min")
    expected = pd.read_csv(growth / f"tidy_{tidy}.csv")
    expected["plate"] = expected["plate"].str.replace("^P0?", "", regex=True)
    frame = frame.sort_values(["plate", "well", "hours"])
    expected = expected.sort_values(["plate", "well", "time_h"])
    assert (
        frame[["plate", "well", "reading"]].to_numpy().tolist()
        == expected[["plate", "well", "od"]].to_numpy().tolist()
    )
    np.testing.assert_allclose(frame["hours"], expected["time_h"], atol=6e-4)


def test_the_ecoplate_folder_with_its_layout_and_samples(growth):
    samples = pd.DataFrame({"plate": ["N1", "N2", "N3", "T1", "T2", "T3"], "treatment": list("NNNTTT")})
    frame = tw.read_plates(growth / "ecoplate_miki", layout="ecoplate", samples=samples)
    assert noted(frame, "misfiled or repeated read: 20150104/20150114Eco_T1.TXT")
    eighth = tw.subtract_controls(frame).groupby(["plate", "well"]).nth(7)
    colour = eighth.groupby(["plate", "substrate"])["signal"].mean().clip(lower=0).groupby("plate").mean()
    assert colour.tolist() == pytest.approx([0.6370, 0.5483, 0.5969, 0.2975, 0.7780, 0.3829], abs=5e-5)
    assert (frame["treatment"] == frame["plate"].str[0]).all()


@pytest.mark.parametrize(
    ("name", "option"),
    [("tecan_curveball", "channel"), ("gen5_qurve", "channel"), ("amiga_biolog_pm", "interval")],
)
def test_what_an_export_does_not_say_is_asked_for(growth, name, option):
    with pytest.raises(tw.DataError, match=f" {option}="):
        tw.read_plates(growth / name)


@pytest.mark.parametrize(
    ("name", "maps", "channel", "well", "labels", "controls"),
    [
        ("gen5_gcplyr", ["design_bact.csv", "design_phg.csv"], None, "G9", ["125CGE", "-Phg"], 5),
        ("gen5_qurve", ["parse_Gen5.xlsx"], "630", "A9", ["PcatB-BCD10:GFP_ccMA", "1", "0.1"], 4),
        (
            "bmg_clariostar",
            ["growthData_Clario.xlsx"],
            None,
            "B7",
            ["PHY", "GS2", "0.25% butanol", "0.1"],
            3,
        ),
        ("tecan_curveball", ["G-RG-R.csv"], "OD", "A3", ["G", "#4daf4a"], 0),
    ],
)
def test_the_owners_maps(growth, name, maps, channel, well, labels, controls):
    frame = tw.read_plates(growth / name, layout=[growth / name / file for file in maps], channel=channel)
    wells = frame.drop_duplicates("well").set_index("well")
    assert wells.loc[well].iloc[4 : 4 + len(labels)].tolist() == labels
    assert np.sum(wells.get("control", 0)) == controls


def test_the_overflow_cells_of_a_real_export_are_lower_bounds(growth):
    frame = tw.read_plates(growth / "gen5_qurve", channel="GFP")
    assert frame["saturated"].sum() == 26
    assert (frame["reading"][frame["saturated"]] == frame["reading"].max()).all()


def test_an_export_reads_alike_as_a_file_and_as_a_folder(shared_data):
    folder = shared_data / "growth" / "spectramax"
    whole, alone = tw.read_plates(folder), tw.read_plates(next(folder.iterdir()))
    assert whole.equals(alone)
    assert len(alone) == 72 * 3  # without the four rows of the software's own results
