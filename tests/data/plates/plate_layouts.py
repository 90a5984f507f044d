"""One simulated run, in each layout and spelling."""

import datetime as dt

from plate_exports import LETTERS, Run, clock

RUN, OTHER = Run(), Run(seed=1)
LARGE, SMALL = Run(shape=(16, 24)), Run(shape=(4, 6))
START = dt.datetime(2024, 3, 14, 23, 0)
SECONDS = [round(3600 * hours) for hours in RUN.hours]
PREAMBLE = [
    ["Software Version", "3.11.19"],
    ["Plate Number", "Plate 1"],
    ["Date", "3/4/2024"],
    ["Time", "1:29:17 PM"],
    ["Plate Type", "96 WELL PLATE"],
    ["Start Kinetic", "Runtime 24:00:00 (HH:MM:SS), Interval 0:30:00, 49 Reads"],
    ["Read", "Absorbance Endpoint"],
    ["End Kinetic"],
    [],
]
MAP = [
    ["Layout"],
    ["", *range(1, 13)],
    *([r, *(f"SPL{c}" for c in range(12)), "Well ID"] for r in "ABCDEFGH"),
]


def stamp(hours, style="%Y-%m-%d %H:%M:%S"):
    return (START + dt.timedelta(hours=hours)).strftime(style)


def beside(rows, at, name, cells):
    return [[*row[:at], cell, *row[at:]] for row, cell in zip(rows, [name, *cells], strict=True)]


def gen5(run, title="600"):
    return [[title], [], *(["", *row] for row in beside(run.across(), 1, f"T° {title}", [30.1] * 5)), []]


def tecan(run, title="OD"):
    lanes = [["Cycle Nr.", *range(1, 11)], ["Time [s]", *SECONDS], ["Temp. [°C]", *[30.1] * 5]]
    return [[title], *lanes, *run.down()[1:], []]


def softmax(run, times):
    rows = [["Plate:", "Plate1", 1.3, "PlateFormat", "Kinetic"], ["", "Temperature(°C)", *range(1, 13)]]
    for time, grid in zip(times, run.values, strict=True):
        rows += [[*([time, 37.0] if not at else ["", ""]), *row] for at, row in enumerate(grid)] + [[]]
    return [*rows, ["~End"]]


def layered(read):
    rows = [["", *range(1, 13)]]
    for at in range(8):
        rows += [[LETTERS[at], *RUN.values[read, at], 590], ["", *OTHER.values[read, at], 750]]
    return rows


def titled(words):
    return lambda at, hours: [[words.format(n=at + 1, h=hours, m=round(60 * hours), c=clock(hours))]]


def by_well(well, hours):
    return [well[0], int(well[1:])]


LAYOUTS = {
    "across": RUN.across(),
    "across below settings and a map": [*PREAMBLE, *MAP, [], *gen5(RUN)],
    "across above filler and results": [
        *gen5(RUN)[:-1],
        ["", "0:00:00"],
        ["", "0:00:00"],
        [],
        ["Results"],
        *OTHER.grid(0),
    ],
    "across with padded wells": RUN.across(
        wells=[f"{well[0].lower()}{int(well[1:]):02}" for well in RUN.wells]
    ),
    "across with wells in brackets": RUN.across(wells=[f"Un{at:04} ({w})" for at, w in enumerate(RUN.wells)]),
    "across in minutes": RUN.across([60 * hours for hours in RUN.hours], "Time (min)"),
    "across in days": RUN.across([f"{hours / 24:.10f}" for hours in RUN.hours], "days"),
    "across in words": RUN.across(["0 h", "0 h 30 min", "1 h", "1 h 30 min", "2 h"]),
    "across with no name for the time": RUN.across(name=""),
    "across with a row of units": [RUN.across()[0], ["[s]", *["OD"] * 96], *RUN.across(SECONDS)[1:]],
    "across with cycles": beside(RUN.across(SECONDS, "Time [s]"), 0, "Cycle Nr.", range(1, 6)),
    "across with seconds and hours": beside(RUN.across(SECONDS, "Time [s]"), 0, "Time [h]", RUN.hours),
    "across with stamps": RUN.across(map(stamp, RUN.hours), "Timestamp"),
    "across with dates beside times": beside(
        RUN.across([stamp(h, "%I:%M %p") for h in RUN.hours]),
        0,
        "Date",
        [stamp(h, "%m/%d/%Y") for h in RUN.hours],
    ),
    "across on a 12-hour clock": RUN.across([stamp(hours, "%I:%M:%S %p") for hours in RUN.hours]),
    "across on a 24-hour clock": RUN.across([stamp(hours, "%H:%M:%S") for hours in RUN.hours]),
    "across in h:mm": RUN.across(["0:00", "0:30", "1:00", "1:30", "2:00"], "Time (hh:mm)"),
    "across, last read first": [RUN.across()[0], *RUN.across()[:0:-1]],
    "across with a remark and a mean": [
        *RUN.across()[:3],
        ["lid opened"],
        [],
        *RUN.across()[3:],
        ["Mean", *OTHER.flat[0]],
    ],
    "across with its header repeated": [*RUN.across()[:3], RUN.across()[0], *RUN.across()[3:]],
    "across below three header lines": [
        ["Well", "", *RUN.wells],
        ["Content", "Time", *(f"Sample X{at}" for at in range(96))],
        ["Group", "", *"AB" * 48],
        *(["Raw Data (600)", *row] for row in RUN.across()[1:]),
    ],
    "down": RUN.down(),
    "down below cycles": [
        ["Date:", "14/03/2024"],
        ["Time:", "09:25:05"],
        ["Wavelength", 600, "nm"],
        *tecan(RUN),
    ],
    "down below seconds": [["Well positions", "Raw data"], *RUN.down([f"{s}s" for s in SECONDS], "")],
    "down below worded times": RUN.down([f"OD600 t={hours}h" for hours in RUN.hours], "Well"),
    "down beside labels": beside(RUN.down(name="Well"), 1, "Dilution", [0.1] * 96),
    "down beside rows and columns": [
        [
            "Well Row",
            "Well Col",
            "Content",
            *(f"Raw Data (600) {at + 1} - {h} h" for at, h in enumerate(RUN.hours)),
        ],
        *([*by_well(well, 0), "Sample X1", *row] for well, *row in RUN.down()[1:]),
    ],
    "down in two parts": [*RUN.down()[:49], ["second half"], *RUN.down()[49:]],
    "grids below durations": RUN.grids(titled("Time: {c}")),
    "grids below cycles": RUN.grids(titled("Cycle {n} ({m} min)")),
    "grids below settings": [*PREAMBLE, *RUN.grids(titled("600 - Time {n} ({c})"))],
    "grids below lanes": RUN.grids(
        lambda at, hours: [["Cycle Nr.", at + 1], ["Time [s]", SECONDS[at]], ["Temp. [°C]", 30 + at / 10]],
        corner="<>",
    ),
    "grids below stamps": RUN.grids(lambda at, hours: [["Measured " + stamp(hours, "%d.%m.%Y %H:%M")]]),
    "grids below a date and a time": RUN.grids(
        lambda at, h: [["Date", stamp(h, "%m/%d/%Y")], ["Time", stamp(h, "%I:%M:%S %p")]]
    ),
    "grids below a time with points": RUN.grids(
        lambda at, h: [["Date", stamp(h, "%m/%d/%Y")], ["Time", stamp(h, "%H.%M.%S")]]
    ),
    "grids without letters": RUN.grids(titled("{h} h"), letters=False),
    "grids without numbers": RUN.grids(titled("{h} h"), numbers=False),
    "grids without labels": RUN.grids(titled("t = {m} min"), letters=False, numbers=False),
    "grids with the time in the corner": [
        r for at, h in enumerate(RUN.hours) for r in RUN.grid(at, corner=f"{h}h")
    ],
    "grids beside a column of times": [
        ["Time", "Row", *range(1, 13)],
        *([clock(hours), *row] for at, hours in enumerate(RUN.hours) for row in RUN.grid(at)[1:]),
    ],
    "grids turned": [
        row
        for at, h in enumerate(RUN.hours)
        for row in [[f"{h} h"], *map(list, zip(*RUN.grid(at), strict=True))]
    ],
    "grids side by side": [
        [cell for hours in RUN.hours for cell in [f"{hours} h", *[""] * 13]],
        *([cell for at in range(5) for cell in [*RUN.grid(at)[row], ""]] for row in range(9)),
    ],
    "grids timed at their left": softmax(RUN, ["0:00", "30:00", "1:00:00", "1:30:00", "2:00:00"]),
    "long": RUN.long(),
    "long below a title": [["Growth in LB"], [], *RUN.long()],
    "long with rows and columns": RUN.long(
        ("Row", "Col", "time_h", "value"), lambda w, h: [*by_well(w, h), h]
    ),
    "long with stamps": RUN.long(("well", "datetime", "abs"), lambda well, hours: [well, stamp(hours)]),
    "long with an unusual reading": RUN.long(("well", "hours", "turbidity")),
    "long with a row of units": [
        ["well", "time", "od"],
        ["", "min", ""],
        *RUN.long(row=lambda w, h: [w, 60 * h])[1:],
    ],
}
