"""What a laboratory's cells and qualifiers mean: `<0.05`, `ND`, `0.3 J`, `>2419.6`, `2 µg/L`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwright.data.columns.decimals import Decimals
from tailwright.data.columns.parsing import MISSING_SPELLINGS, distinct_texts, numbers_from_text
from tailwright.data.lab.units import known_unit

MEANINGS = ("measured", "nondetect", "above", "missing")
LIMIT_NAMES = (
    "loq",
    "lod",
    "lloq",
    "mdl",
    "mrl",
    "pql",
    "rl",
    "dl",
    "ql",
    "detectionlimit",
    "reportinglimit",
)
SPELLINGS = {
    "measured": ("", "=", "j", "e", "d", "~", "detect", "detected"),
    "nondetect": (
        *("<", "<=", "≤", "lt", "nd", "nd<", "<nd", "u", "uj", "bdl", "bql", "blq", "bloq", "brl"),
        *("nondetect", "nondetected", "notdetected", "undetected", "belowdetection", "belowdetectionlimit"),
        *(f"<{name}" for name in LIMIT_NAMES),
    ),
    "above": (">", ">=", "≥", "gt", "tntc", "toonumeroustocount", ">uloq"),
}
WORDS = {word: meaning for meaning, words in SPELLINGS.items() for word in words}
TRUE, FALSE = ("true", "yes", "y", "t", "1"), ("false", "no", "n", "f", "0")
NUMBER_INSIDE = re.compile(r"(.*?)([-+]?(?:\d+(?:[.,]\d+)*|(?<![a-z])[.,]\d+)(?:e[-+]?\d+)?)(.*)", re.DOTALL)


@dataclass(frozen=True)
class LabCells:
    """An entry for each row."""

    number: np.ndarray  # NaN where the cell holds none
    meaning: np.ndarray  # one of MEANINGS, or "unknown"
    unit: np.ndarray
    word: np.ndarray  # a cell with no number, folded: "<loq"


def fold(text: object) -> str:
    return re.sub(r"[\s._()\[\]:-]", "", str(text).casefold())


def read_cells(cells: pd.Series, codes: Mapping[str, str]) -> LabCells:
    texts, rows = distinct_texts(cells)
    number = numbers_from_text(texts)
    meaning, unit, word = (np.full(len(texts), fill, dtype=object) for fill in ("measured", "", ""))
    texts = texts.str.casefold().str.replace("−", "-")
    own = {code.strip().casefold(): sense for code, sense in codes.items() if sense != "measured"}
    words = WORDS | {fold(code): sense for code, sense in codes.items()}
    numbers = numbers_from_text(pd.Series(list(own), dtype="str"))
    coded = np.isin(number, numbers)
    is_plain = ~np.isnan(number) & ~coded
    inside = np.where(is_plain, texts, "")  # the part of each text that spells a number
    for i in np.flatnonzero(~is_plain):
        text = list(own)[np.argmax(numbers == number[i])] if coded[i] else texts[i]
        if text in own or text in MISSING_SPELLINGS or not (parts := NUMBER_INSIDE.fullmatch(text)):
            sense = own.get(text) or ("missing" if text in MISSING_SPELLINGS else words.get(fold(text)))
            meaning[i] = "unknown" if sense in (None, "measured") else sense
            word[i] = fold(text)
            continue
        inside[i], unit[i] = parts[2], known_unit(parts[3].strip(" )"))
        marks = parts[1], "" if unit[i] else parts[3]
        senses = {words.get(fold(mark), "unknown") for mark in marks} - {"measured"}
        bracketed = parts[1].strip() in ("(", "[")  # which some laboratories write for a non-detect
        meaning[i] = "unknown" if len(senses) > 1 or bracketed else next(iter(senses), "measured")
    number = read_digits(pd.Series(inside, dtype="str"))
    meaning[np.isnan(number) & (inside != "")] = "unknown"
    return LabCells(number[rows], meaning[rows], unit[rows], word[rows])


def read_digits(texts: pd.Series) -> np.ndarray:
    """The numbers that texts spell with either decimal mark, and NaN for the rest."""
    numbers, has_comma = numbers_from_text(texts), texts.str.contains(",")
    if not has_comma.any():
        return numbers
    decimals = Decimals(texts, stored=np.full(len(texts), False))
    # `1,234` is ambiguous, so take the decimal mark from the column's other cells.
    shown = decimals.shown(np.arange(len(texts), dtype=np.int32))
    settled = decimals[shown[0]].values if len(shown) == 1 else np.nan
    only = np.fmax(decimals.point.values, decimals.comma.values)
    return np.where(has_comma, np.where(decimals.ambiguous, settled, only), numbers)


def read_qualifiers(cells: pd.Series, codes: Mapping[str, str]) -> np.ndarray:
    """Each row's meaning. What "yes" means depends on the column's name."""
    name, words = fold(cells.name), dict(WORDS)
    if re.search(r"cen|nondet|notdet|undet|below|less|bdl|nd$|^nd", name):
        words |= dict.fromkeys(TRUE, "nondetect") | dict.fromkeys(FALSE, "measured")
    elif "detect" in name:
        words |= dict.fromkeys(FALSE, "nondetect") | dict.fromkeys(TRUE, "measured")
    words |= {fold(code): sense for code, sense in codes.items()}
    texts, rows = distinct_texts(cells)
    blank = texts.str.casefold().isin(MISSING_SPELLINGS)
    senses = [words.get(fold(text.removesuffix(".0")), "unknown") for text in texts.mask(blank, "")]
    return np.array(senses, dtype=object)[rows]
