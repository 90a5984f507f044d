"""One known table or plate, written in random ways, comes back equal, or does so with the option that is asked for."""

import datetime as dt

import numpy as np
import pandas as pd
from hypothesis import event, given, settings
from hypothesis import strategies as st
from plate_exports import Run, clock, write

import tailwright as tw
from tailwright.data.lab.dates import as_stamps, read_dates
from tailwright.errors import Option

SEPARATORS = st.sampled_from("\t,;|")
MARKS = st.sampled_from([(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", " ")])
DATE_STYLES = {
    **{style: {"dayfirst": True} for style in ("%d/%m/%Y", "%d.%m.%Y", "%d.%m.%y", "%d-%m-%y")},
    **{style: {"dayfirst": False} for style in ("%m/%d/%Y", "%m/%d/%y")},
    **{style: {"yearfirst": True} for style in ("%y/%m/%d", "%y-%m-%d")},
    **{style: {} for style in ("%Y-%m-%d", "%d %b %Y")},
}
YEARLESS = {
    "%d.%m": {"dayfirst": True},
    "%d.%m.": {"dayfirst": True},
    "%m/%d": {"dayfirst": False},
    "%d-%b": {},
}


def following_advice(read, truths):
    """Only an option that an error names is given, and with the value that is true of the file."""
    options = {}
    while True:
        try:
            return read(**options)
        except tw.DataError as error:
            named = {part.name for part in error.problem.parts if isinstance(part, Option)}
            advised = {name: truths[name] for name in named & truths.keys() - options.keys()}
            assert advised, f"No option leads on from: {error}"
            event(f"asked for {sorted(advised)}")
            options |= advised


def spelt(number, marks, decimals):
    return f"{number:,.{decimals}f}".translate({ord("."): marks[0], ord(","): marks[1]})


@settings(max_examples=80)
@given(
    start=st.dates(dt.date(1995, 1, 1), dt.date(2026, 12, 31)),
    step=st.sampled_from([1, 7, 14, 30]),
    size=st.integers(8, 30),
    style=st.sampled_from([*DATE_STYLES, *YEARLESS]),
    scales=st.tuples(*[st.sampled_from([(3, 3), (900, 0), (4000, 0), (900, 1), (2e6, 0), (0.5, 2)])] * 2),
    marks=MARKS,
    separator=SEPARATORS,
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1251"]),
    decoration=st.sets(st.sampled_from(["title", "units", "total", "remark", "indent"])),
)
def test_a_table(start, step, size, style, scales, marks, separator, encoding, decoration, tmp_path_factory):
    dates, rng = pd.date_range(start, periods=size, freq=f"{step}D"), np.random.default_rng(size)
    values = np.array([(scale * rng.uniform(0.5, 2, size)).round(decimals) for scale, decimals in scales]).T

    def cells(numbers):
        return [spelt(number, marks, decimals) for number, (_, decimals) in zip(numbers, scales, strict=True)]

    rows = [
        *[["Samples of the river"], []] * ("title" in decoration),
        ["date", "place", "inflow", "outflow"],
        *[["", "", "mg/L", "mg/L"]] * ("units" in decoration),
        *([f"{date:{style}}", "Мост", *cells(own)] for date, own in zip(dates, values, strict=True)),
        *[["", "Итого", *cells(values.sum(axis=0))]] * ("total" in decoration),
        *[[], ["Checked by the laboratory"]] * ("remark" in decoration),
    ]
    rows = [[""] * ("indent" in decoration) + row for row in rows]
    path = write(tmp_path_factory.mktemp("table") / "lab.csv", rows, separator, encoding=encoding)

    def read(**options):
        table = tw.read_table(path, **options)
        if any("If that is garbled" in note for note in table.attrs["notes"]):
            raise tw.DataError(t"{Option('encoding')}")
        return table, read_dates(table, "date")

    truths = (DATE_STYLES | YEARLESS)[style] | {"decimal": marks[0], "year": start.year, "encoding": encoding}
    table, days = following_advice(read, truths)
    np.testing.assert_array_equal(table[["inflow", "outflow"]], values)
    assert list(as_stamps(days.values)) == list(dates) and set(table["place"]) == {"Мост"}


def run_file(run, layout):
    """Tecan's layouts have the times in seconds."""
    seconds, wells = [round(3600 * hours) for hours in run.hours], run.down()[1:]
    counts = list(range(1, len(seconds) + 1))
    if layout == "grids":
        return run.grids(lambda at, hours: [[f"Time {clock(hours)}"]])
    if layout == "times below":
        return [["Cycle Nr.", *counts], *(row for own in wells for row in (own, ["Time [s]", *seconds]))]
    if layout == "a table each":
        tables = (
            [[well, *counts], ["Zeit [s]", *seconds], ["Mittelwert", *own], ["0;1", *own[::-1]], []]
            for well, *own in wells
        )
        return [row for table in tables for row in table]
    return getattr(run, layout)()


# A name for each read, and the pattern that takes its plate.
NAMES = {
    "{plate}_{hours}h": "^(.+)_",
    "{plate}_T{count}": "^(.+)_",
    "{plate}{count}": "^([a-z]+)",
    "T{count}_{plate}": "_(.+)",
    "{plate}_r{count}": "^(.+)_",
    "{plate}_{letter}": "^(.+)_",
    "{plate}/read{count}": "^(.+)/",
    "{plate}/{letter}": "^(.+)/",
    "{date:%Y%m%d}_{plate}": "_(.+)",
}


@settings(max_examples=60)
@given(
    layout=st.sampled_from(
        ["across", "down", "long", "grids", "times below", "a table each", *NAMES, *NAMES]
    ),
    start=st.datetimes(dt.datetime(2015, 1, 1), dt.datetime(2026, 1, 1)),
    offset=st.sampled_from([0.05, 3, 24 * 7]),
    style=st.sampled_from(list(DATE_STYLES)),
    label=st.sampled_from(["", "Plate 1", "Plate {count}", "EcoPlate"]),
    scale=st.sampled_from([(1, 3), (1000, 0)]),
    marks=MARKS,
    separator=SEPARATORS,
    decoration=st.sets(st.sampled_from(["version", "remark", "indent"])),
)
def test_two_plates(
    layout, start, offset, style, label, scale, marks, separator, decoration, tmp_path_factory
):
    folder = tmp_path_factory.mktemp("plates")
    runs = {plate: Run([0, 24, 48, 96], (4, 6), seed) for seed, plate in enumerate(["oak", "pine"])}

    def save(name, rows, date, count):
        heading = [
            *[["Software Version", "3.11.19"]] * ("version" in decoration),
            *[["Plate Number", label.format(count=count)]] * bool(label),
            *(["Date", f"{date:{style}}"], ["Time", f"{date:%H:%M}:00"], []),
        ]
        rows = [
            [spelt(c * scale[0], marks, scale[1]) if isinstance(c, float) else c for c in row] for row in rows
        ]
        rows = [*heading, *rows, *[[], ["End of the export"]] * ("remark" in decoration)]
        write(folder / f"{name}.txt", [[""] * ("indent" in decoration) + row for row in rows], separator)

    for number, (plate, run) in enumerate(runs.items()):
        dates = [start + dt.timedelta(hours=number * offset + hours) for hours in run.hours]
        if layout not in NAMES:
            save(plate, run_file(run, layout), dates[0], 1)
        for at, date in enumerate(dates if layout in NAMES else ()):
            name = layout.format(plate=plate, hours=run.hours[at], count=at + 1, letter="wxyz"[at], date=date)
            save(name, run.grid(at), date, at + 1)

    truths = DATE_STYLES[style] | {"decimal": marks[0], "pattern": NAMES.get(layout, "(.+)")}
    frame = following_advice(lambda **options: tw.read_plates(folder, **options), truths)
    assert frame["plate"].unique().tolist() == list(runs)
    for plate, run in runs.items():
        own, truth = frame[frame["plate"] == plate], run.truth()
        assert own["well"].tolist() == truth["well"].tolist()
        np.testing.assert_allclose(own[["hours", "reading"]], truth[["hours", "reading"]] * [1, scale[0]])
