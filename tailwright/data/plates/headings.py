"""Read the plate, title, time and date from the lines above a block."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from tailwright.data.columns.dates import MONTH
from tailwright.data.plates.blocks import Heading
from tailwright.data.plates.phrases import (
    CHANNEL_NAME,
    PLATE_NAME,
    TWELVE_HOUR,
    is_named,
    split_counter,
    split_time,
    trimmed,
)

DATE = re.compile(
    r"(?<![0-9./-])(?:(?:19|20)[0-9]{2}([-/.])[0-9]{1,2}\1[0-9]{1,2}|[0-9]{1,2}([-/.])[0-9]{1,2}\2(?:19|20)?[0-9]{2}"
    rf"|[0-9]{{1,2}}[- ]{MONTH}[- ](?:19|20)?[0-9]{{2}}|{MONTH} [0-9]{{1,2}},? [0-9]{{4}})(?![0-9]|\.[0-9])",
    re.IGNORECASE,
)
TIME_OF_DAY = re.compile(
    rf"(?<![0-9:])(?:{TWELVE_HOUR}|[0-9]{{1,2}}:[0-9]{{2}}(?::[0-9]{{2}})?)", re.IGNORECASE
)
# Lines whose dates and durations are not those of the read.
SETTING = re.compile(
    r"path|file|version|firmware|software|serial|saved|export|print|created|modified|calibrat|expir|\bend\b"
    r"|interval|runtime|duration|shak|settle|lag time|integration|delay|wait|inocul|set ?up|speed|\\",
    re.IGNORECASE,
)
NO_PLATE_NAME = re.compile(
    r"\b(?:wells?|flat|bottom|type|format|reader|layout|map|area|size|mode|stacker|in|out)\b", re.IGNORECASE
)
TEMPERATURE = re.compile(
    r"(?:actual )?(?:temp(?:erature)?\.?|t ?°)[^0-9]{0,10}[0-9.,]+ ?(?:°? ?c\b)?|[0-9.,]+ ?°c", re.IGNORECASE
)
NO_TITLE = (
    r"results?|data|(?:start |read )?time|date|rows?|wells?|x|.*:|~?end.*|note|(?:cycles|zyklen) / well"
)
CLOCK_NAME = "(?:start |read )?(?:time|zeit|uhrzeit)?(?: of .*)?"
LINES_OF_TITLE = 4
LONGEST_LINE = 300


def read_heading(lines: Iterable[list[str]]) -> Heading:
    """Later lines overrule earlier ones."""
    heading = Heading()
    said = [_read_line(tuple(cell[:LONGEST_LINE] for cell in cells[:8])) for cells in lines if cells]
    awaits_clock = False
    for distance, line in zip(range(len(said), 0, -1), said, strict=True):
        heading = replace(heading, plate=line.plate or heading.plate, title=line.title or heading.title)
        if line.date:
            heading = replace(heading, date=line.date, clock=line.clock)
        elif line.clock and awaits_clock:
            heading = replace(heading, clock=line.clock)
        elif line.time and distance <= LINES_OF_TITLE:
            heading = replace(heading, time=line.time)
        awaits_clock = bool(line.date and not line.clock)
    return heading


@lru_cache(maxsize=1024)
def _read_line(cells: tuple[str, ...]) -> Heading:
    # Some countries write the time of day as 12.13.17, which would pass for a date.
    text, plate = (
        re.sub(r"(?i)^(time:? [0-9]{1,2})\.([0-9]{2})\.([0-9]{2})$", r"\1:\2:\3", " ".join(cells)),
        "",
    )
    if len(cells) > 1 and is_named(f"(?:{PLATE_NAME}):?", cells[0]):
        plate = "" if NO_PLATE_NAME.search(cells[1]) else cells[1]
        text = " ".join(cells[2:])
    if SETTING.search(text):
        return Heading(plate=plate)
    date = clock = time = ""
    if found := DATE.search(text):
        date, after = found[0], TIME_OF_DAY.search(text, found.end())
        clock = after[0] if after else ""
        text = text[: found.start()] + text[after.end() if after else found.end() :]
    time, text = split_time(text)
    if not date and TIME_OF_DAY.fullmatch(time) and is_named(CLOCK_NAME, text):
        clock = time
    text = trimmed(TEMPERATURE.sub("", split_counter(text)[1]))
    if found := re.match(rf"(?:{PLATE_NAME})(?![a-z])(:?) *([^,;|]*?)(?: - |[,;|]|$)", text, re.IGNORECASE):
        if found[2] and not NO_PLATE_NAME.search(found[0]):
            plate = found[2] if found[1] else trimmed(found[0])
        text = trimmed(text[found.end() :])
    is_setting = (len(cells) > 1 and not time) or cells[-1].endswith(":") or (date and ":" in text)
    if keyed := re.match(rf"(?:label|{CHANNEL_NAME})s?\b[: ]+(.+)", text, re.IGNORECASE):
        text = keyed[1]
    elif is_setting or is_named(NO_TITLE, text):
        text = ""
    return Heading(plate, text, time, date, clock)
