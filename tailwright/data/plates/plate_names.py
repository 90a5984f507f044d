"""Decide which plate each block belongs to, from its heading and the names of its sheet, file and folders."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from tailwright.data.plates.blocks import Block
from tailwright.data.plates.headings import DATE
from tailwright.data.plates.notes import Notes
from tailwright.data.plates.phrases import is_like_channel, is_named, split_counter, split_time, trimmed
from tailwright.data.plates.selection import DEFAULT_SHEET, grouped
from tailwright.data.plates.sheets import File
from tailwright.errors import DataError, Option
from tailwright.naming import join_words, quote, quote_all

DATE_IN_NAME = re.compile(
    r"(?<![0-9])((?:19|20)[0-9]{2})([-_.]?)(0[1-9]|1[0-2])\2(0[1-9]|[12][0-9]|3[01])"
    r"(?:[T_ -]?([01][0-9]|2[0-3])[-_.:h]?([0-5][0-9])(?:[-_.:]?([0-5][0-9]))?)?(?![0-9])"
)
COPY = re.compile(r"^copy of | - (?:copy|kopie|copie)(?: \([0-9]+\))?$|[ _]copy(?: [0-9]+)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Name:
    """A name, parted into what says when and what says which."""

    rest: str = ""
    time: str = ""
    date: str = ""
    counter: str = ""
    joined: str = ""
    """Letters that follow the date without a break, as "Eco" does in 20141216Eco_N1."""

    @property
    def when(self) -> tuple[str, str, str]:
        return self.time, self.date, self.counter

    @classmethod
    def of(cls, text: str) -> Name:
        date = joined = ""
        text = COPY.sub("", text)
        if found := DATE_IN_NAME.search(text):
            date = f"{found[1]}-{found[3]}-{found[4]}"
            date += f" {found[5]}:{found[6]}:{found[7] or '00'}" if found[5] else ""
            letters = re.match("[A-Za-z]+(?=[_ -].)", text[found.end() :])
            joined = letters[0] if letters and not found.start() else ""
        elif found := DATE.search(text):
            date = found[0]
        if found:
            text = text[: found.start()] + "_" + text[found.end() :]
        time, text = split_time(text)
        counter, text = split_counter(text)
        return cls(trimmed(text), time, date, counter, joined)

    def within(self, outer: Name) -> Name:
        return replace(
            self,
            time=self.time or outer.time,
            date=self.date or outer.date,
            counter=self.counter or outer.counter,
        )


@dataclass(frozen=True)
class Placed:
    block: Block
    plate: str
    name: Name
    """What the names of its sheet, file and folders say."""
    stated_time: str = ""
    """Taken by the user's pattern."""
    guessed: bool = False
    """Nothing names it as the same plate as the other reads that it joins."""


def place_blocks(blocks: list[Block], pattern: re.Pattern[str] | None, notes: Notes) -> list[Placed]:
    by_file = grouped(blocks, lambda block: block.sheet.file)
    matches = {} if pattern is None else _matches(list(by_file), pattern, notes)
    inside = {file: _inside(own) for file, own in by_file.items() if pattern is None or file in matches}
    whole = [file for file, own in inside.items() if _holds_whole_runs(own)]
    names = _file_names([file for file in inside if file not in whole])
    stems = Counter(file.relative.with_suffix("") for file in whole)
    clashing = {stem for stem, count in Counter(path.name for path in stems).items() if count > 1}
    for file in whole:
        stem = file.relative.with_suffix("").as_posix() if file.path.stem in clashing else file.path.stem
        names[file] = replace(Name.of(file.path.stem), rest=COPY.sub("", stem))
    prefixed = _files_to_tell_apart(inside, names, whole)

    placed = []
    for file, own in inside.items():
        stated, time = matches.get(file, ("", ""))
        outer = stated or names[file].rest
        several = len({each.plate for each in own}) > 1
        for each in own:
            guessed = each.guessed
            if several or (each.block.plate and not stated):
                plate = f"{outer} {each.plate}".strip() if stated or file in prefixed else each.plate
                guessed |= file not in whole and not stated and file not in prefixed and not each.block.plate
            else:
                plate = outer or each.plate
            plate = plate or outer or file.path.parents[len(file.relative.parts) - 1].name or "plate"
            placed.append(Placed(each.block, plate, each.name.within(names[file]), time, guessed))
    return placed if pattern is not None else _by_own_labels(placed, whole)


def _matches(files: list[File], pattern: re.Pattern[str], notes: Notes) -> dict[File, tuple[str, str]]:
    """The plate and time that the pattern takes from each file's name."""
    matches = {}
    for file in files:
        found = pattern.search(file.path.stem) or pattern.search(str(file))
        if found is None:
            notes.add("Skipped for not matching the pattern", str(file))
            continue
        time = found.groupdict().get("time") or ""
        others = [found[at] for at in range(1, pattern.groups + 1) if at != pattern.groupindex.get("time")]
        parts = (
            [found["plate"]] if "plate" in pattern.groupindex else others if pattern.groups else [found[0]]
        )
        matches[file] = (" ".join(filter(None, parts)), time)
    if unmatched := [file for file in files if file not in matches and (file.named or not matches)]:
        raise DataError(
            f"The pattern {pattern.pattern!r} matches no part of {quote_all(unmatched)}. "
            "Its group in brackets should take the plate's name, as '_([A-Z][0-9])$' takes N1 from day3_N1.txt."
        )
    return matches


def _inside(blocks: list[Block]) -> list[Placed]:
    """The plates of one file, as far as its columns, headings and sheets tell them apart."""
    sheets = grouped(blocks, lambda block: block.sheet)
    names = {}
    for sheet, own in sheets.items():
        name = Name.of(sheet.name)
        rest = trimmed(re.sub(f"(?:^| - ){DEFAULT_SHEET}$", "", name.rest, flags=re.IGNORECASE))
        if len(sheets) == 1 or (is_like_channel(rest) and rest == own[0].channel):
            rest = ""
        elif not rest and any(block.is_series for block in own):
            rest = sheet.name
        names[sheet] = replace(name, rest=rest)
    rests = {
        label: {names[block.sheet].rest for block in own}
        for label, own in grouped(blocks, lambda block: block.plate or block.heading.plate).items()
    }
    placed = []
    for block in blocks:
        label, name = block.plate or block.heading.plate, names[block.sheet]
        if not block.plate and (not label or len(rests[label]) > 1):
            label = f"{name.rest} {label}".strip() if len(rests) > 1 else name.rest or label
        guessed = len(sheets) > 1 and is_named(DEFAULT_SHEET, block.sheet.name) and len(rests) == 1
        placed.append(Placed(block, label, name, guessed=guessed))
    return placed


def _holds_whole_runs(own: list[Placed]) -> bool:
    reads = Counter((each.plate, each.block.wells[0]) for each in own)
    return max(reads.values()) > 1 or any(each.block.is_series for each in own)


def _file_names(files: list[File]) -> dict[File, Name]:
    """For files of one read, the name less its time. Folders count where the names alone would clash."""
    names = {file: Name.of(file.path.stem) for file in files}
    if len(joined := {name.joined for name in names.values() if name.date}) == 1:
        letters = joined.pop()
        names = {
            file: replace(name, rest=trimmed(name.rest.removeprefix(letters))) for file, name in names.items()
        }
    folders = {file: [Name.of(part) for part in file.relative.parts[:-1]] for file in files}
    homes = {file: "/".join(part.rest for part in parts if part.rest) for file, parts in folders.items()}
    for alike in grouped(files, lambda file: names[file].rest).values():
        is_spread = len({homes[file] for file in alike}) > 1
        for file in alike:
            if is_spread:
                names[file] = replace(names[file], rest=f"{homes[file]}/{names[file].rest}".strip("/"))
            for part in reversed(folders[file]):
                names[file] = names[file].within(part)
    return names


def _files_to_tell_apart(
    inside: dict[File, list[Placed]], names: dict[File, Name], whole: list[File]
) -> set[File]:
    """Files that use the same labels for what must be different plates."""
    users: dict[tuple, set[str]] = {}
    for file, own in inside.items():
        if file in whole or any(names[file].when):
            for each in own:
                if not each.block.plate:
                    key = each.plate, file in whole or names[file].when
                    users.setdefault(key, set()).add(names[file].rest)
    clashes = {(label, when is True) for (label, when), rests in users.items() if len(rests) > 1}
    return {
        file for file, own in inside.items() if any((each.plate, file in whole) in clashes for each in own)
    }


def _by_own_labels(placed: list[Placed], whole: list[File]) -> list[Placed]:
    """For files of one read whose names do not group them into plates, use the plate names in their headings."""
    labels = {each.block.heading.plate for each in placed}
    files, plates = {each.block.sheet.file for each in placed}, {each.plate for each in placed}
    if len(files) < 2 or not files.isdisjoint(whole):
        return placed
    if len(plates) < len(files):
        # One name and one time for differently labelled plates, as in run_20240301_0900 and _0905.
        if not (len(plates) == 1 and "" not in labels and 1 < len(labels) < len(files)):
            return placed
    elif len(placed) > len(files) or any(each.block.plate for each in placed):
        return placed
    if "" not in labels and len(labels) < len(files):
        return [replace(each, plate=each.block.heading.plate, guessed=True) for each in placed]
    if len(labels) < len(files) and not all(any(each.name.when) for each in placed):
        raise DataError(
            t"Each of {join_words([quote(each.block.sheet.file) for each in placed], most=3)} holds one read, and "
            t"their names do not show which are of the same plate. Give {Option('pattern')} with a group that "
            t"takes the plate's name: '^(.+)_' takes N1 from N1_3.txt, and '(.+)' makes each file a plate of its own."
        )
    return placed
