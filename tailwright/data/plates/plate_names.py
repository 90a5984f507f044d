"""Decide which plate each block belongs to, from its heading and the names of its sheet, file and folders."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from tailwright.data.plates.blocks import Block, grouped
from tailwright.data.plates.headings import DATE
from tailwright.data.plates.notes import Notes
from tailwright.data.plates.phrases import is_named, split_counter, split_time, trimmed
from tailwright.data.plates.selection import DEFAULT_SHEET, split_sheet_name
from tailwright.data.plates.sheets import File
from tailwright.errors import DataError, Option
from tailwright.naming import join_words, quote_all

DATE_IN_NAME = re.compile(
    r"(?<![0-9])((?:19|20)[0-9]{2})([-_.]?)(0[1-9]|1[0-2])\2(0[1-9]|[12][0-9]|3[01])"
    r"(?:[T_ -]?([01][0-9]|2[0-3])[-_.:h]?([0-5][0-9])(?:[-_.:]?([0-5][0-9]))?)?(?![0-9])"
)
COPY = re.compile(r"^copy of | - (?:copy|kopie|copie)(?: \([0-9]+\))?$|[ _]copy(?: [0-9]+)?$", re.IGNORECASE)
# What a reader calls a plate that its operator did not name.
DEFAULT_LABEL = (
    r"(?:(?:eco ?)?plat+e|untitled|default|unknown|none|n/?a|no ?(?:read|barcode))?[ _#-]*[0-9]{0,3}"
)
# The number in oak_3, oak_T3 or oak3 may count the reads. That in N1, oak_P1 or oak_rep3 names the plate.
NUMBERED = re.compile(
    r"(?!.*(?:(?<![a-z])(?:[a-ce-su-z]|no)|(?:rep|replicate|plate|sample|strain)[ _-]?)[0-9]+$)(?![td][0-9]+$)"
    r"(?P<stem>.*?)[ _.-]*(?:(?<![a-z])[td])?(?P<count>[0-9]+)",
    re.IGNORECASE,
)
NAME_THE_PLATES = (
    t"Give {Option('pattern')} with a group that takes the plate's name from a file's: '^(.+)_' takes N1 from "
    t"N1_3.txt, '(.+)' keeps each file apart, and '' goes by the labels inside the files."
)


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
        time, date, counter = (own or other for own, other in zip(self.when, outer.when, strict=True))
        return replace(self, time=time, date=date, counter=counter)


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
    numbered = {} if pattern else _numbered_reads(names, inside)
    names |= numbered
    stems = Counter(file.relative.with_suffix("") for file in whole)
    clashing = {stem for stem, count in Counter(path.name for path in stems).items() if count > 1}
    for file in whole:
        stem = file.relative.with_suffix("").as_posix() if file.path.stem in clashing else file.path.stem
        names[file] = replace(Name.of(file.path.stem), rest=COPY.sub("", stem))
    by_label = not pattern.pattern if pattern else not whole and _labels_say_more(inside, names)
    reused = set() if by_label else _reused_labels(inside, names, whole)

    placed = []
    for file, own in inside.items():
        stated, time = matches.get(file, ("", ""))
        outer = stated or names[file].rest
        labels = {each.plate for each in own}
        for each in own:
            if len(labels) > 1 or by_label or (each.block.plate and not stated):
                plate = f"{outer} {each.plate}".strip() if stated or labels & reused else each.plate
            else:
                plate = outer or each.plate
            plate = plate or outer or file.path.parents[len(file.relative.parts) - 1].name or "plate"
            guessed = not pattern and (each.guessed or by_label or file in numbered)
            placed.append(Placed(each.block, plate, each.name.within(names[file]), time, guessed))
    if not pattern and (doubtful := quote_all(_doubtful_files(placed, names), most=3)):
        raise DataError(t"Nothing shows which of {doubtful} are of the same plate. {NAME_THE_PLATES}")
    for plate, own in grouped(placed, lambda each: each.plate).items():
        if len(files := list(grouped(own, lambda each: each.block.sheet.file.relative.as_posix()))) > 1:
            notes.add("Grouped files into plates", f"{plate} ({join_words(files, most=3)})")
    return placed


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
        raise DataError(t"{pattern.pattern!r} matches no part of {quote_all(unmatched)}. {NAME_THE_PLATES}")
    return matches


def _inside(blocks: list[Block]) -> list[Placed]:
    """The plates of one file, as far as its columns, headings and sheets tell them apart."""
    sheets = grouped(blocks, lambda block: block.sheet)
    names = {}
    for sheet, own in sheets.items():
        name = Name.of(split_sheet_name(sheet.name)[1])
        rest = trimmed(re.sub(f"(?:^| - ){DEFAULT_SHEET}$", "", name.rest, flags=re.IGNORECASE))
        if len(sheets) == 1:
            rest = ""
        elif not rest and any(block.is_series for block in own):
            rest = sheet.name
        names[sheet] = replace(name, rest=rest)
    by_label = grouped(blocks, lambda block: block.plate or block.heading.plate)
    rests = {label: {names[block.sheet].rest for block in own} for label, own in by_label.items()}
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
        for file, name in names.items():
            names[file] = replace(name, rest=trimmed(name.rest.removeprefix(letters)))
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


def _reused_labels(inside: dict[File, list[Placed]], names: dict[File, Name], whole: list[File]) -> set[str]:
    """Labels that files of different names use for the same time or, if a reader gave them, for no stated time."""
    users: dict[tuple, set[str]] = {}
    for file, own in inside.items():
        name = names[file]
        for each in own:
            if not each.block.plate and (file in whole or any(name.when) or not _is_telling(each.plate)):
                users.setdefault((each.plate, file in whole or (name.time, name.date)), set()).add(name.rest)
    return {label for (label, _), rests in users.items() if len(rests) > 1}


def _numbered_reads(names: dict[File, Name], inside: dict[File, list[Placed]]) -> dict[File, Name]:
    """Names that end in a number and give no time count the reads, if the headings give each its own time."""
    numbered = {}
    for file, name in names.items():
        if any(name.when) or not (found := NUMBERED.fullmatch(name.rest)):
            return {}
        numbered[file] = replace(name, rest=found["stem"].rstrip("/"), counter=found["count"])
    headings = [(numbered[file].rest, each.block.heading) for file in names for each in inside[file]]
    are_timed = all(heading.date or heading.time for _, heading in headings)
    return numbered if are_timed and len(set(headings)) == len(headings) > len(set(dict(headings))) else {}


def _is_telling(label: str) -> bool:
    return not is_named(DEFAULT_LABEL, label)


def _labels_say_more(inside: dict[File, list[Placed]], names: dict[File, Name]) -> bool:
    """Whether the labels inside files of one read group them, and no names that differ speak against that."""
    pairs = {(each.plate, names[file].rest) for file, own in inside.items() for each in own}
    labels, rests = ({pair[at] for pair in pairs} for at in (0, 1))
    if "" in labels or len(labels) >= len(inside):
        return False
    return len(labels) > 1 if len(rests) == 1 else len(rests) == len(inside) and all(map(_is_telling, labels))


def _doubtful_files(placed: list[Placed], names: dict[File, Name]) -> list[File]:
    """Lone reads that nothing sets apart, or the files of a plate whose names or labels disagree."""
    curves = grouped(placed, lambda each: (each.plate, each.block.wells[0]))
    are_lone = len(curves) == len(placed) and not any(
        each.block.is_series or each.block.plate for each in placed
    )
    are_alike = len({each.block.heading.plate for each in placed}) < len(placed)
    if len(names) > 1 and are_lone and are_alike and not all(any(each.name.when) for each in placed):
        return list(names)
    for (plate, _), own in curves.items():
        labels = {each.block.sheet.file: each.block.heading.plate for each in own}
        stems = {re.sub("[0-9]+$", "", Name.of(names[file].rest).rest) for file in labels}
        telling = list(filter(_is_telling, labels.values()))
        is_numbered_alike = own[0].block.plate and not _is_telling(plate) and len(stems) > 1
        if is_numbered_alike or 1 < len(set(telling)) < len(telling):
            return list(labels)
    return []
