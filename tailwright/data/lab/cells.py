"""What a laboratory's cells and qualifiers mean: `<0.05`, `ND`, `0.3 J`, `>2419.6`, `2 µg/L`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tailwright.data.columns.parsing import MISSING_SPELLINGS, distinct_texts, matches, numbers_from_text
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
class Cells:
    """An entry for each row."""

    number: np.ndarray  # NaN where the cell holds none
    meaning: np.ndarray  # one of MEANINGS, or "unknown"
    unit: np.ndarray
    word: np.ndarray  # a cell with no number, folded: "<loq"


def fold(text: object) -> str:
    return re.sub(r"[\s._()\[\]:-]", "", str(text).casefold())


def read_cells(cells: pd.Series, codes: Mapping[str, str]) -> Cells:
    texts, rows = distinct_texts(cells)
    number = numbers_from_text(texts)
    meaning, unit, word = (np.full(len(texts), fill, dtype=object) for fill in ("measured", "", ""))
    texts = texts.str.casefold().str.replace("−", "-")
    own = {code.strip().casefold(): sense for code, sense in codes.items()}
    words = WORDS | {fold(code): sense for code, sense in codes.items()}
    # 1,234 is read by the company it keeps.
    has_commas = matches(texts, r"\D*(?:0,\d+|\d+,(?:\d{1,2}|\d{4,}))\D*").any()
    has_points = matches(texts, r"\d+\.\d+").any()
    comma = (
        "decimal" if has_commas and not has_points else "thousands" if has_points and not has_commas else ""
    )
    coded = np.isin(number, numbers_from_text(pd.Series(list(own), dtype="str")))
    for i in np.flatnonzero(np.isnan(number) | coded):
        text = texts[i].removesuffix(".0") if coded[i] else texts[i]
        if text in own or text in MISSING_SPELLINGS or not (parts := NUMBER_INSIDE.fullmatch(text)):
            sense = own.get(text) or ("missing" if text in MISSING_SPELLINGS else words.get(fold(text)))
            number[i], meaning[i], word[i] = (
                np.nan,
                sense if sense and sense != "measured" else "unknown",
                fold(text),
            )
            continue
        number[i], unit[i] = _number(parts[2], comma), known_unit(parts[3].strip(" )"))
        senses = {words.get(fold(part), "unknown") for part in (parts[1], "" if unit[i] else parts[3])} - {
            "measured"
        }
        bracketed = parts[1].strip() in ("(", "[")  # which some laboratories write for a non-detect
        meaning[i] = (
            "unknown"
            if np.isnan(number[i]) or len(senses) > 1 or bracketed
            else next(iter(senses), "measured")
        )
    return Cells(number[rows], meaning[rows], unit[rows], word[rows])


def _number(text: str, comma: str) -> float:
    if "," in text and "." in text:
        text = text.replace("." if text.rfind(",") > text.rfind(".") else ",", "")
    elif re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", text) and comma != "decimal":
        text = text.replace(",", "") if comma or text.count(",") > 1 else ""
    try:
        return value if np.isfinite(value := float(text.replace(",", "."))) else np.nan
    except ValueError:
        return np.nan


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
