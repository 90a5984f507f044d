"""Choose the blocks to read: not stray files, summaries, aborted runs or other channels."""

import re
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from pathlib import Path

from tailwright.data.plates.blocks import Block, NotReadingsError
from tailwright.data.plates.notes import Notes
from tailwright.data.plates.options import PlateOptions
from tailwright.data.plates.phrases import WAVELENGTH, is_like_channel, is_named, split_time, trimmed
from tailwright.data.plates.recognise import BlockSearch
from tailwright.data.plates.sheets import NO_READINGS, File, Sheet
from tailwright.errors import DataError, Message, Option, worded
from tailwright.naming import counted, name_file, quote, quote_all, quoted_option

DEFAULT_SHEET = r"(?:result ?)?(?:sheet|tabelle|feuil|hoja|foglio|blad) ?[0-9]*(?: \([0-9]+\))?"
# A run with no more than this share of the longest one's reads was given up.
ABORTED_SHARE = 0.2


def grouped[Item, Key: Hashable](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def select_blocks(
    files: list[File], sheets: list[Sheet], maps: set[Path], options: PlateOptions, notes: Notes
) -> list[Block]:
    """`maps` are files that the user has given for another purpose."""
    by_file = grouped(sheets, lambda sheet: sheet.file)
    blocks: list[Block] = []
    failures: list[str] = []
    for file in files:
        found, errors = _search(by_file.get(file, []), options, notes)
        if not file.named and file.path.resolve() in maps:
            blocks += [block for block in found if block.is_series and not block.doubtful]
            continue
        if not found and file.named:
            raise DataError(
                errors[0][1]
                if errors
                else t"{name_file(file)} is empty. Check that it is the file you meant."
            )
        for sheet, error in errors:
            notes.add(NO_READINGS, sheet.grid.source)
            failures.append(error)
        blocks += _without_aborted(_without_summaries(found, notes), notes)
    if not blocks:
        problem = t"Found no plate readings in {counted(len(files), 'file')}."
        reasons = failures or notes.sentences()
        raise DataError(t"{problem} {reasons[0]}" if reasons else problem)
    if not all(block.doubtful for block in blocks):
        sure = {block.sheet.file for block in blocks if not block.doubtful}
        strays = [b for b in blocks if b.doubtful and (not b.sheet.file.named or b.sheet.file in sure)]
        for block in strays:
            notes.add("Skipped tables that name no wells or no readings", block.sheet.grid.source)
        blocks = [block for block in blocks if block not in strays]
    return _of_channel(blocks, options.channels, notes)


def _search(
    sheets: list[Sheet], options: PlateOptions, notes: Notes
) -> tuple[list[Block], list[tuple[Sheet, Message]]]:
    blocks, errors = [], []
    for sheet in sheets:
        if not len(sheet.grid.lines):
            continue
        own = Notes()
        try:
            found = BlockSearch(sheet, options, own).run()
        except NotReadingsError as error:
            errors.append((sheet, error.problem))
            continue
        notes.extend(own)
        channel = split_sheet_name(sheet.name)[0] if len(sheets) > 1 else ""
        blocks += [
            block if block.channel or not channel else replace(block, channel=channel) for block in found
        ]
    return blocks, errors


def split_sheet_name(name: str) -> tuple[str, str]:
    """The channel in a name such as "Plate 1 - OD600" ("" if none), and what is left to say which plate and when."""
    name = trimmed(re.sub("(?i)raw data", "", name))
    channel = trimmed(re.sub(r"(?i)\bplat+e[ _]?[0-9a-z]+", "", split_time(name)[1]))
    return (channel, trimmed(name.replace(channel, ""))) if is_like_channel(channel) else ("", name)


def _without_summaries(blocks: list[Block], notes: Notes) -> list[Block]:
    """Beside a kinetic run, a lone grid is a map, a first check or the software's own results."""
    runs = [block for block in blocks if block.is_series]
    if len({block.heading.time for block in blocks} - {""}) > 1:
        runs += [block for block in blocks if block.heading.time]
    kinetic, kept = {block.heading.plate for block in runs}, []
    for block in blocks:
        is_lone = not (block.is_series or block.times or block.heading.time)
        is_other = all(run.is_series or run.layout != block.layout for run in runs[:1])
        if runs and is_lone and is_other and block.heading.plate in {"", *kinetic}:
            notes.add("Skipped single reads or results beside a kinetic run", block.sheet.grid.source)
        else:
            kept.append(block)
    return kept


def _without_aborted(blocks: list[Block], notes: Notes) -> list[Block]:
    """Drop runs that were given up. Some readers keep each attempt on a new sheet with a default name."""
    attempts = [
        block
        for block in blocks
        if block.times is not None and not block.plate and is_named(DEFAULT_SHEET, block.sheet.name)
    ]
    aborted = set()
    for alike in grouped(attempts, lambda block: block.heading.plate).values():
        reads = {
            sheet: max(int(block.reads.max()) + 1 for block in own)
            for sheet, own in grouped(alike, lambda block: block.sheet).items()
        }
        for sheet, count in reads.items():
            if count <= ABORTED_SHARE * max(reads.values()):
                aborted.add(sheet)
                notes.add(
                    worded(t"Skipped aborted runs in {sheet.file} ({Option('sheet')} reads one)"),
                    f"{quote(sheet.name)} with {counted(count, 'read')}",
                )
    return [block for block in blocks if block.sheet not in aborted]


def _of_channel(blocks: list[Block], wanted: tuple[str, ...], notes: Notes) -> list[Block]:
    by_file = grouped(blocks, lambda block: block.sheet.file)
    offered = {file: list(dict.fromkeys(block.channel for block in own)) for file, own in by_file.items()}
    everywhere = list(dict.fromkeys(block.channel for block in blocks if block.channel))
    if not wanted:
        for file, channels in offered.items():
            if len(set(channels) - {""}) > 1:
                raise _which(name_file(file), channels)
        if len({tuple(re.findall(WAVELENGTH, name)) or name.casefold() for name in everywhere}) > 1:
            raise _which("The files", everywhere)
        return blocks
    kept = []
    for file, channels in offered.items():
        chosen = [
            name for name in channels if name.casefold() in (each.strip().casefold() for each in wanted)
        ] or [name for name in channels if any(each.strip().casefold() in name.casefold() for each in wanted)]
        if len(chosen) > len(wanted):
            raise _which(name_file(file), chosen)
        for name in channels:
            if name not in chosen and channels != [""]:
                notes.add("Skipped other channels", quote(name or "untitled"))
        kept += [block for block in by_file[file] if block.channel in chosen or channels == [""]]
    if everywhere and not any(block.channel for block in kept):
        raise DataError(
            t"There is no channel {quote_all(wanted)}. The channels are {quote_all(everywhere, most=30)}."
        )
    return kept


def _which(subject: str, channels: list[str]) -> DataError:
    names = [name for name in channels if name]
    hint = ' If these are plates, start each title with "Plate"; if they are times, add their unit.'
    verb = "hold" if subject == "The files" else "holds"
    return DataError(
        t"{subject} {verb} {len(names)} channels: {quote_all(names, most=30)}. "
        t"Choose one, as in {quoted_option('channel', names[0])}.{'' if any(map(is_like_channel, names)) else hint}"
    )
