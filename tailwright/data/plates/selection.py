"""Choose the blocks to read: not stray files, summaries, aborted runs or other channels."""

import re
from dataclasses import replace
from pathlib import Path

from tailwright.data.plates.blocks import Block, NotReadingsError, grouped, skipped
from tailwright.data.plates.notes import Notes
from tailwright.data.plates.options import PlateOptions
from tailwright.data.plates.phrases import WAVELENGTH, is_like_channel, is_named, split_time, trimmed
from tailwright.data.plates.ranges import SAY_WHERE
from tailwright.data.plates.recognise import BlockSearch
from tailwright.data.plates.sheets import File, Sheet
from tailwright.data.tables.grid import empty_file
from tailwright.errors import DataError, Message, Option, worded
from tailwright.naming import counted, name_file, quote, quote_all, quoted_option

DEFAULT_SHEET = r"(?:result ?)?(?:sheet|tabelle|feuil|hoja|foglio|blad) ?[0-9]*(?: \([0-9]+\))?"
# A run with no more than this share of the longest one's reads was given up.
ABORTED_SHARE = 0.2


def select_blocks(
    files: list[File], sheets: list[Sheet], maps: set[Path], options: PlateOptions, notes: Notes
) -> list[Block]:
    """`maps` are files that the user has given for another purpose."""
    by_file = grouped(sheets, lambda sheet: sheet.file)
    blocks: list[Block] = []
    failures: list[str] = []
    for file in files:
        own = [sheet for sheet in by_file.get(file, []) if len(sheet.grid.lines)]
        found, failed = _search(own, options, notes)
        if not file.named and file.path.resolve() in maps:
            blocks += [block for block in found if block.is_series and not block.doubtful]
            continue
        if not found and file.named:
            raise DataError(next(iter(failed.values()))) if failed else empty_file(name_file(file))
        for place in failed if own else [str(file)]:
            notes.add("Skipped for holding no plate readings", place)
        failures += failed.values()
        blocks += _without_aborted(_without_summaries(found, notes), notes)
    if not blocks:
        reason = (failures or notes or [""])[0]
        raise DataError(t"Found no plate readings in {counted(len(files), 'file')}. {reason}")
    if not all(block.doubtful for block in blocks):
        sure = {block.sheet.file for block in blocks if not block.doubtful}
        strays = [b for b in blocks if b.doubtful and (not b.sheet.file.named or b.sheet.file in sure)]
        blocks = skipped(blocks, strays, "tables that name no wells or no readings", notes)
    return _of_channel(blocks, options.channels, notes)


def _search(sheets: list[Sheet], options: PlateOptions, notes: Notes) -> tuple[list[Block], dict[str, str]]:
    """The blocks of a file's sheets, and why each of the other sheets has none."""
    blocks: list[Block] = []
    failed: dict[str, str] = {}
    for sheet in sheets:
        channel = split_sheet_name(sheet.name)[0] if len(sheets) > 1 else ""
        try:
            found = BlockSearch(sheet, options, notes).run()
            blocks += [replace(block, channel=block.channel or channel) for block in found]
        except DataError as error:
            failed[sheet.grid.source] = error.problem if error.option else Message(t"{error} {SAY_WHERE}")
            if not isinstance(error, NotReadingsError):
                raise DataError(failed[sheet.grid.source]) from None
    return blocks, failed


def split_sheet_name(name: str) -> tuple[str, str]:
    """The channel in a name such as "Plate 1 - OD600" ("" if none), and what is left to say which plate and when."""
    name = trimmed(re.sub("(?i)raw data", "", name))
    channel = trimmed(re.sub(r"(?i)\bplat+e[ _]?[0-9a-z]+", "", split_time(name)[1]))
    return (channel, trimmed(name.replace(channel, ""))) if is_like_channel(channel) else ("", name)


def _without_summaries(blocks: list[Block], notes: Notes) -> list[Block]:
    """Beside timed reads of its plate, a block with no time is a map, a first check or the software's own results."""
    are_timed = len({block.heading.time for block in blocks} - {""}) > 1
    runs = [block for block in blocks if block.times is not None or (are_timed and block.heading.time)]
    runs = runs or [block for block in blocks if block.is_series]
    plates = {"", *(run.heading.plate for run in runs)}
    layouts = {run.layout for run in runs if not run.is_series}
    untimed = [block for block in blocks if runs and block not in runs and not block.heading.time]
    summaries = [block for block in untimed if block.layout not in layouts and block.heading.plate in plates]
    return skipped(blocks, summaries, "single reads or results beside a kinetic run", notes)


def _without_aborted(blocks: list[Block], notes: Notes) -> list[Block]:
    """Drop runs that were given up. Some readers keep each attempt on a new sheet with a default name."""
    attempts = [block for block in blocks if block.times and is_named(DEFAULT_SHEET, block.sheet.name)]
    aborted = set()
    for alike in grouped(attempts, lambda block: block.plate or block.heading.plate).values():
        reads = {block.sheet: block.reads.max() + 1 for block in sorted(alike, key=lambda b: b.reads.max())}
        for sheet, count in reads.items():
            if count <= ABORTED_SHARE * max(reads.values()):
                aborted.add(sheet)
                note = t"Skipped aborted runs in {sheet.file} ({Option('sheet')} reads one)"
                notes.add(worded(note), f"{quote(sheet.name)} with {counted(int(count), 'read')}")
    return [block for block in blocks if block.sheet not in aborted]


def _of_channel(blocks: list[Block], wanted: tuple[str, ...], notes: Notes) -> list[Block]:
    everywhere = list(dict.fromkeys(block.channel for block in blocks if block.channel))
    parts = [each.strip().casefold() for each in wanted] or [""]
    kept = []
    for file, own in grouped(blocks, lambda block: block.sheet.file).items():
        names = list(dict.fromkeys(block.channel for block in own if block.channel))
        exact = [name for name in names if name.casefold() in parts]
        chosen = exact or [name for name in names if any(part in name.casefold() for part in parts)]
        if len(chosen) > len(parts):
            raise _which(name_file(file), chosen)
        for block in own:
            if block.channel in chosen or not (names and wanted):
                kept.append(block)
            else:
                notes.add("Skipped other channels", quote(block.channel or "untitled"))
    kinds = {tuple(re.findall(WAVELENGTH, name)) or name.casefold() for name in everywhere}
    if len(kinds) > 1 and not wanted:
        raise _which("The set of files", everywhere)
    if everywhere and not any(block.channel for block in kept):
        raise DataError(
            t"There is no channel {quote_all(wanted)}. The channels are {quote_all(everywhere, most=30)}."
        )
    return kept


def _which(subject: str, names: list[str]) -> DataError:
    return DataError(
        t"{subject} holds {len(names)} channels: {quote_all(names, most=30)}. Choose one, as in "
        t"{quoted_option('channel', names[0])}. Titles of plates must start with 'Plate', and times need a unit."
    )
