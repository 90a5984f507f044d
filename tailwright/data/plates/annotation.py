"""Give each curve the labels of its well and its plate."""

import numpy as np
import pandas as pd

from tailwright.data.columns.labels import read_truths
from tailwright.data.plates.controls import FLAG_NAME
from tailwright.data.plates.lists import listed
from tailwright.data.plates.maps import Labels
from tailwright.data.plates.notes import Notes
from tailwright.data.plates.phrases import is_named
from tailwright.data.plates.wells import well_position
from tailwright.errors import DataError, Option
from tailwright.naming import counted, join_words, quote

RESERVED = ("plate", "well", "hours", "reading", "saturated", "signal")
# "Control" is left out: as a treatment, it is an untreated culture and must not be subtracted.
BLANK = r"(?i:(?:(?:medium|media) )?(?:blank|blk)[ _-]?[0-9]*|sterile|uninoculated|(?:medium|media) only|no cells)"


def label_curves(
    curves: pd.DataFrame, own: pd.DataFrame, sources: list[Labels], notes: Notes
) -> pd.DataFrame:
    """`curves` (columns `plate` and `well`) with their labels, in the user's order and under the same index.

    `own` holds the labels that came with the readings, which a map or sample sheet may overrule.
    """
    columns: dict[str, pd.Series] = {}
    flags = [_flags(own.pop(name), "the readings") for name in list(own.columns) if is_named(FLAG_NAME, name)]
    plate_ranks: list[pd.Series] = []
    well_ranks: list[pd.Series] = []
    mapped = pd.Series(False, curves.index)
    for labels in sources:
        rows = _rows_of(curves, labels, notes)
        found = labels.columns.reindex(rows).set_axis(curves.index).fillna("")
        place = pd.Series(np.where(rows < 0, np.inf, rows), curves.index)
        if "plate" in labels.keys:
            rank = place.groupby(curves["plate"]).transform("min")
            plate_ranks.insert(len(plate_ranks) if "well" in labels.keys else 0, rank)
        if "well" in labels.keys:
            well_ranks.append(place)
            mapped |= (found != "").any(axis="columns")
        for name, texts in found.items():
            if "well" in labels.keys and is_named(FLAG_NAME, name):
                flags.append(_flags(texts, labels.source))
                continue
            if "well" in labels.keys and (blanks := texts.str.fullmatch(BLANK)).any():
                flags.append(blanks.to_numpy())
                notes.add("Took as controls the wells labelled", quote(texts[blanks].iloc[0]))
            name = _free_name(str(name), labels.source, notes)
            columns[name] = _merged(columns[name], texts, curves, labels.source) if name in columns else texts
    _check_cover(curves, sources)
    if well_ranks and not mapped.all():
        unmapped = curves["well"][~mapped]
        notes.append(
            f"The map has no labels for {counted(len(unmapped), 'well')}: {join_words(list(unmapped.unique()))}."
        )
    for name, texts in own.items():
        if name in columns:
            notes.add("Replaced columns of the readings by those of the map or sample sheet", quote(name))
        columns.setdefault(_free_name(str(name), "the readings", notes), texts)
    labelled = curves.assign(**{name: texts.mask(texts == "") for name, texts in columns.items()})
    if flags:
        labelled["control"] = np.any(flags, axis=0)
    ranks = [*plate_ranks, pd.factorize(curves["plate"])[0], *well_ranks, _well_order(curves)]
    return labelled.iloc[np.lexsort(ranks[::-1])]


def _rows_of(curves: pd.DataFrame, labels: Labels, notes: Notes) -> np.ndarray:
    """For each curve its row of the labels, or -1. A row with no plate is for every plate."""
    keys, names = labels.keys, list(labels.keys.columns)
    is_new = ~pd.concat([keys, labels.columns], axis="columns", ignore_index=True).duplicated()
    keys = keys[is_new]
    if (twice := keys.duplicated()).any():
        what = " of ".join(f"{name} {keys[name][twice].iloc[0]}" for name in names)
        otherwise = "" if "plate" in names else ", or add a column 'plate' if they are on different plates"
        raise DataError(t"{labels.source} lists {what} twice, with different labels. Keep one{otherwise}.")
    index = pd.MultiIndex.from_frame(keys)
    places = index.get_indexer(pd.MultiIndex.from_frame(curves[names]))
    if len(names) == 2:
        general = index.get_indexer(pd.MultiIndex.from_frame(curves[names].assign(plate="")))
        places = np.where(places < 0, general, places)
    if "well" in names and not keys["well"].isin(curves["well"]).any():
        raise DataError(
            t"No well of {labels.source} is among the readings. It has {listed(keys['well'].unique())}, "
            t"and they have {listed(curves['well'].unique())}."
        )
    for name in names:
        if len(unknown := keys[name][~keys[name].isin([*curves[name].unique(), ""])].unique()):
            notes.append(f"{labels.source} lists {name}s that have no readings: {join_words(list(unknown))}.")
    return np.where(places < 0, -1, keys.index.to_numpy()[places])


def _check_cover(curves: pd.DataFrame, sources: list[Labels]) -> None:
    """Refuse a plate that the sample sheet or the maps leave out, since its name is probably misspelt."""
    for by_well in (False, True):
        alike = [
            labels for labels in sources if "plate" in labels.keys and ("well" in labels.keys) == by_well
        ]
        named = list(dict.fromkeys(plate for labels in alike for plate in labels.keys["plate"].unique()))
        absent = [plate for plate in curves["plate"].unique() if plate not in named]
        if alike and absent and "" not in named:
            raise DataError(
                t"{alike[0].source} says nothing of plate {listed(absent)}; it names {listed(named)}. Add or "
                t"respell the plate there, leave it out with {Option('exclude')}, or name the plates otherwise "
                t"with {Option('pattern')}."
            )


def _flags(texts: pd.Series, source: str) -> np.ndarray:
    true, false = read_truths(texts)
    if (unclear := true & false).any():
        raise DataError(
            t"Column {texts.name!r} of {source} holds {listed(texts[unclear].unique())}. Write true for the "
            t"wells to subtract and false for the others, or rename the column."
        )
    return true


def _free_name(name: str, source: str, notes: Notes) -> str:
    if name.casefold() not in RESERVED and not is_named(FLAG_NAME, name):
        return name
    notes.append(f"Column {name!r} of {source} is now called 'original_{name}'.")
    return f"original_{name}"


def _merged(earlier: pd.Series, later: pd.Series, curves: pd.DataFrame, source: str) -> pd.Series:
    if (disputed := (earlier != "") & (later != "") & (earlier != later)).any():
        at = disputed.idxmax()
        raise DataError(
            t"Well {curves['well'][at]} of plate {curves['plate'][at]} has {quote(later[at])} for {later.name!r} in "
            t"{source}, and {quote(earlier[at])} elsewhere. Give each map or column a name of its own, "
            t'or title each grid with its plate, as in "Plate 1".'
        )
    return earlier.mask(earlier == "", later)


def _well_order(curves: pd.DataFrame) -> np.ndarray:
    """Wells go along the plate's rows, and other curves as they came."""
    places, wells = pd.factorize(curves["well"])
    positions = [position for well in wells if (position := well_position(well))]
    if len(positions) < len(wells) or not any(well.startswith(("A", "B")) for well in wells):
        return places
    return np.argsort(sorted(range(len(wells)), key=positions.__getitem__))[places]
