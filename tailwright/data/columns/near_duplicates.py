"""Refuse labels that are one name typed in two ways, and would otherwise split a group."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tailwright.data.columns.parsing import distinct_texts
from tailwright.errors import DataError
from tailwright.naming import name_rows, quote_all


def refuse_near_duplicates(
    frame: pd.DataFrame,
    column: str,
    *,
    within: Sequence[str] = (),
    remedy: str = "rename one",
    with_rows: bool = True,
) -> None:
    """Near duplicates differ only in letter case, spaces or a closing mark.

    Args:
        within: Columns that, with this one, tell every row apart. Labels that occur with the same values of these
            are distinct.
        remedy: What to do if the labels do differ.
        with_rows: Whether the user knows the frame's rows.
    """
    texts, codes = distinct_texts(frame[column])
    spellings, names = pd.factorize(texts.str.normalize("NFC"))
    labels, codes = pd.Series(names), spellings[codes]
    plain = labels.str.normalize("NFKC").str.casefold().str.rstrip(".,;").str.replace(r"\s+", " ", regex=True)
    if not within:  # Short labels, such as the genotypes Aa and aa, do differ by case.
        plain = plain[(labels.str.len() > 2) | (plain == "no")]
    for _, alike in plain[plain.duplicated(keep=False)].groupby(plain, sort=False):
        rows = np.isin(codes, alike.index)
        if within:
            places = frame[list(within)].iloc[rows].set_axis(range(len(within)), axis="columns")
            if places.assign(label=codes[rows]).drop_duplicates().duplicated(list(places)).any():
                continue
        rarest = alike.index[np.bincount(codes)[alike.index].argmin()]
        where = t" See {name_rows(frame, codes == rarest)}." if with_rows else ""
        raise DataError(
            t"Column {column!r} has labels that differ only in letter case or typing: "
            t"{quote_all(labels[alike.index])}.{where} "
            t"Spell them alike or, if they do differ, {remedy}."
        )
