"""Simulated readings, and writers that lay them out as plate readers do."""

import numpy as np
import openpyxl
import pandas as pd

LETTERS = "ABCDEFGHIJKLMNOP"


class Run:
    """Every cell differs from its neighbours, so that a reading in the wrong place shows."""

    def __init__(self, hours=(0, 0.5, 1, 1.5, 2), shape=(8, 12), seed=0):
        self.hours, self.shape = list(hours), shape
        self.values = np.random.default_rng(seed).uniform(0.05, 2.5, (len(hours), *shape)).round(3)
        self.wells = [f"{LETTERS[row]}{column + 1}" for row, column in np.ndindex(shape)]
        self.flat = self.values.reshape(len(hours), -1)

    def truth(self, plate="run", hours=None):
        times = self.hours if hours is None else hours
        return pd.DataFrame(
            [(plate, w, t, self.flat[i, j]) for j, w in enumerate(self.wells) for i, t in enumerate(times)],
            columns=["plate", "well", "hours", "reading"],
        )

    def across(self, times=None, name="Time", wells=None):
        times = map(clock, self.hours) if times is None else times
        return [[name, *(wells or self.wells)], *([t, *row] for t, row in zip(times, self.flat, strict=True))]

    def down(self, times=None, name="Time"):
        return [list(row) for row in zip(*self.across(times, name), strict=True)]

    def grid(self, read, *, letters=True, numbers=True, corner=""):
        rows = [[LETTERS[at]] * letters + list(row) for at, row in enumerate(self.values[read])]
        return [[corner] * letters + list(range(1, self.shape[1] + 1))] * numbers + rows

    def grids(self, title, **labels):
        return [
            row
            for at, hours in enumerate(self.hours)
            for row in [*title(at, hours), *self.grid(at, **labels), []]
        ]

    def long(self, header=("Well", "Time", "OD600"), row=lambda well, hours: [well, clock(hours)]):
        truth = self.truth().sort_values("hours", kind="stable")
        return [list(header), *([*row(w, t), y] for _, w, t, y in truth.itertuples(index=False))]


def clock(hours):
    seconds = round(hours * 3600)
    return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def write(path, rows, separator="\t", decimal=".", encoding="utf-8"):
    def spell(cell):
        text = f"{cell:g}".replace(".", decimal) if isinstance(cell, float) else str(cell)
        return f'"{text}"' if separator in text and separator != " " else text

    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(separator.join(map(spell, row)) + "\n" for row in rows), encoding=encoding)
    return path


def write_book(path, sheets, merged=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([None if cell == "" else cell for cell in row])
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(path)
    return path


def assert_reads(frame, *truths):
    key = ["plate", "well", "hours"]
    expected = pd.concat(truths).astype({"hours": float}).sort_values(key, ignore_index=True)
    found = frame[[*key, "reading"]].sort_values(key, ignore_index=True)
    pd.testing.assert_frame_equal(found, expected, rtol=0, atol=1e-6)


def noted(frame, words):
    return any(words in note for note in frame.attrs["notes"])
