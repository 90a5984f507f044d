"""Leave out plates, wells and reads, and record why."""

import re

import numpy as np
import pandas as pd

from tailwright.data.columns import name_rows
from tailwright.data.columns.parsing import NUMBER
from tailwright.data.columns.times import duration_hours
from tailwright.data.plates.lists import (
    column_like,
    expand_wells,
    header_row,
    listed,
    match_plates,
    read_list,
)
from tailwright.data.plates.notes import Notes
from tailwright.data.plates.phrases import PLATE_NAME, WELL_NAME, is_named
from tailwright.data.plates.sheets import Sheet
from tailwright.errors import DataError, Place
from tailwright.naming import counted, name_source, quote

HOURS = r"(?:[ _]?\(?(?:h|hours?)\)?)?"
ROLES = {
    "plate": f"{PLATE_NAME}|plates",
    "well": WELL_NAME,
    "hours": f"hours?|time{HOURS}",
    "from": f"(?:from|start){HOURS}",
    "to": f"(?:to|until|end){HOURS}",
    "reason": "reasons?|why|notes?|comments?|remarks?",
}
ANY_ROLE = "|".join(ROLES.values())
EVERY = ("", "all", "*")
# An hour as the user has rounded it may miss the read by this share of the gap between reads.
ROUNDING = 0.25


def exclude_readings(frame: pd.DataFrame, sheets: list[Sheet], notes: Notes) -> pd.DataFrame:
    excluded = np.zeros(len(frame), dtype=bool)
    for sheet in sheets:
        header = header_row(sheet, ANY_ROLE)
        is_list = header is not None and all(is_named(ANY_ROLE, name) for name in sheet.texts(header))
        if not is_list and sheet is not sheets[0]:
            notes.add("Skipped sheets that list no exclusions", sheet.grid.source)
        elif header != len(sheet.grid.lines) - 1:
            excluded |= _excluded(frame, read_list(sheet, header, notes), notes)
    return frame[~excluded]


def _excluded(frame: pd.DataFrame, table: pd.DataFrame, notes: Notes) -> np.ndarray:
    excluded = np.zeros(len(frame), dtype=bool)
    names = {role: name for role, pattern in ROLES.items() if (name := column_like(table, pattern))}
    if unknown := [name for name in table.columns if name not in names.values()]:
        raise DataError(
            t"{name_source(table)} has the column {listed(unknown)}. "
            t"A list of exclusions may have only {listed(list(ROLES))}."
        )
    rules = pd.DataFrame({role: table[names[role]] if role in names else "" for role in ROLES})
    rules["plate"] = match_plates(rules["plate"], list(frame["plate"].cat.categories))
    for at, rule in enumerate(rules.to_dict("records")):
        where = name_rows(table, [at])
        chosen = _chosen(frame, rule, where)
        excluded |= chosen
        parts = [f"{role} {rule[role]}" for role in ROLES if role != "reason" and rule[role] not in EVERY]
        reason = rule["reason"].rstrip(".") or "no reason given"
        notes.append(f"Excluded {', '.join(parts)} ({counted(int(chosen.sum()), 'reading')}): {reason}.")
    return excluded


def _chosen(frame: pd.DataFrame, rule: dict, where: Place) -> np.ndarray:
    if all(rule[role].casefold() in EVERY for role in ROLES if role != "reason"):
        raise DataError(t"The exclusion at {where} names no plate, well or time. Name one, or remove it.")
    chosen = np.ones(len(frame), dtype=bool)
    for role in ("plate", "well"):
        if rule[role].casefold() not in EVERY:
            known = list(frame[role][chosen].unique())
            wanted = expand_wells(rule[role], set(known)) if role == "well" else [rule[role]]
            if unknown := [label for label in wanted if label not in known]:
                raise DataError(
                    t"The exclusion at {where} names {role} {listed(unknown)}, but the {role}s are {listed(known)}."
                )
            chosen &= frame[role].isin(wanted).to_numpy()
    hours = frame["hours"].to_numpy()
    if rule["from"]:
        chosen &= hours >= _hours(rule["from"], where)
    if rule["to"]:
        chosen &= hours <= _hours(rule["to"], where)
    if rule["hours"].casefold() not in EVERY:
        chosen[chosen] = _nearest_read(frame[chosen], _hours(rule["hours"], where))
    if not chosen.any():
        raise DataError(t"The exclusion at {where} matches no read. Give its time as in the column 'hours'.")
    return chosen


def _nearest_read(frame: pd.DataFrame, hours: float) -> np.ndarray:
    frame = frame.sort_values("hours").assign(miss=lambda rows: (rows["hours"] - hours).abs())
    curves = frame.groupby(["plate", "well"])
    gap = np.fmin(curves["hours"].diff(), -curves["hours"].diff(-1)).fillna(1.0)
    is_near = (frame["miss"] == curves["miss"].transform("min")) & (frame["miss"] <= ROUNDING * gap)
    return is_near.sort_index().to_numpy()


def _hours(text: str, where: Place) -> float:
    plain = text.replace(",", ".")
    hours = float(plain) if re.fullmatch(NUMBER, plain) else duration_hours(plain)
    if np.isnan(hours):
        raise DataError(t"The time {quote(text)} at {where} cannot be read. Write hours, as in 48 or 47.5.")
    return hours
