"""Units of concentration: an amount, perhaps of a named species, in a volume."""

import re
from typing import NamedTuple

import pandas as pd

GRAMS = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "m": 1e-3, "": 1.0}
LITRES = {"l": 1.0, "ml": 1e-3, "dl": 0.1, "m3": 1e3}
SPECIES = r"(?:[a-z][a-z0-9-]{0,5})"
UNIT = re.compile(
    rf"(?<![a-z])(?:(?P<ratio>pp[mb])|(?:(?P<prefix>[pnum]?)(?P<kind>g|mol)|(?P<count>cfu|mpn|counts?|copies))"
    rf"(?:(?:[ -]?(?P<species>{SPECIES}))? ?/ ?|[_. ]per[_. ]|[_. ]?)(?P<many>100)? ?(?P<volume>[md]?l|m3)(?:-1)?"
    rf"(?: as (?P<as>{SPECIES}))?)(?![a-z])"
)


class Unit(NamedTuple):
    kind: str
    species: str
    size: float


def _plain(text: object) -> str:
    return str(text).casefold().replace("μ", "u").replace("³", "3").replace("⁻¹", "-1").strip()


def _parse(text: str) -> Unit | None:
    if not (found := UNIT.fullmatch(_plain(text))):
        return None
    if found["ratio"]:
        return Unit("g", "", 1e-3 if found["ratio"] == "ppm" else 1e-6)
    volume = LITRES[found["volume"]] * float(found["many"] or 1)
    return Unit(
        found["kind"] or "count", found["species"] or found["as"] or "", GRAMS[found["prefix"] or ""] / volume
    )


def known_unit(text: str) -> str:
    return text if _parse(text) else ""


def unit_in_name(column: object) -> str:
    """The unit in a heading such as "inflow (mg/L)" or "in_ug_l"."""
    found = UNIT.search(_plain(column))
    return re.sub(r"l\b", "L", re.sub(r"[_. ]per[_. ]|[_.]", "/", found[0])) if found else ""


def rate_in_heading(frame: pd.DataFrame, column: str) -> str:
    """Any unit in the line under the heading, or one such as "(m3/d)" in the heading itself."""
    return frame.attrs.get("units", {}).get(column) or "".join(re.findall(r"[(\[](.*/.*)[)\]]", str(column)))


def without_unit(column: object) -> str:
    return UNIT.sub("", _plain(column))


def conversion(source: str, target: str) -> float | None:
    """What to multiply by, or None if the units cannot be converted. No unit is taken to be the target."""
    if _plain(source) in ("", _plain(target)):
        return 1.0
    first, second = _parse(source), _parse(target)
    if not (first and second) or first.kind != second.kind or len({first.species, second.species} - {""}) > 1:
        return None
    return first.size / second.size
