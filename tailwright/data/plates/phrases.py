"""How exports name their columns, and how times are worded inside titles and names."""

import re
from functools import lru_cache

from tailwright.data.columns.times import CLOCK_DURATION, TWO_PART_CLOCK

UNITS = {
    "s|secs?|seconds?|sek": 1 / 3600,
    "ms|msec": 1 / 3_600_000,
    "m|mins?|minutes?|minuten|m+:ss": 1 / 60,
    "h|hrs?|hours?|std|stunden|h+:mm(?::ss)?": 1.0,
    "d|days?|tage?": 24.0,
    "wk|weeks?": 168.0,
}
UNIT = "|".join(UNITS)
TIME_NAME = (
    r"(?:(?:elapsed|kinetic|read|reading|incubation|storage|run|relative|measurement|meas\.|avg\.?|average"
    r"|clock|sampling)[ _.]?)?(?:time(?:[ _]?(?:stamp|point|of day|elapsed))?|t|elapsed|duration|zeit|uhrzeit"
    r"|temps|tiempo|heure|hora|h|hours?|hrs?|minutes|min|seconds?|secs?|days?|weeks?|clock|datum|fecha"
    rf"|date(?:[ _/&]*time)?)(?:[ _./,]*(?:in[ _])?(?:{UNIT})\.?| ?[(\[][^°)\]]*[)\]])?:?"
)
COUNTER_NAME = r"(?:kinetic )?(?:cycle|zyklus|read|repeat|measurement)(?:[ _]?(?:nr|no|number|#)\.?)?"
WELL_NAME = r"wells?(?:[ _.]?(?:positions?|name|label|location|id))?|curve|position|pos"
PLATE_NAME = r"(?:plate|tray|platte)(?:[ _.-]?(?:id|code|name|number|no|nr|#|barcode)\.?)?|barcode"
ROW_NAME = r"(?:well[ _.]?|plate[ _.]?)?row"
COLUMN_NAME = r"(?:well[ _.]?|plate[ _.]?)?col(?:umn)?"
CHANNEL_NAME = r"channel|wavelength(?: ?[(\[]nm[)\]])?|filter|measurement[ _]type"
WAVELENGTH = r"(?<![0-9.])[2-9][0-9]{2}(?![0-9.])"
MEASURE = r"o\.?d\.?|abs|absorb[a-z]*|optical density|fluor[a-z]*|lum|lumin[a-z]*|r[fl]u|[gryc]fp|mcherry"
RESPONSE_NAME = (
    rf"(?:raw[ _]?)?(?:{MEASURE}|readings?|signal|values?|measurements?|raw[ _]?data)"
    r"(?:[ _.@:]*[0-9]+ ?(?:nm)?)?(?: ?[(\[].*[)\]])?|(?:a|read ?[0-9]+:)? ?[2-9][0-9]{2}(?:,[0-9]{3})? ?(?:nm)?"
)
MEAN_NAME = "mean|average|avg|mittelwert"
# Columns of numbers that an export puts beside its curves.
BESIDE_NAME = (
    rf"{COUNTER_NAME}|t ?[°∞º].*|temp.*|.*°c.*|c?o2.*|humidity.*|index|n[or]\.?|#|unnamed.*|{MEAN_NAME}"
    r"|median|sd|std.*|cv.*|count|min|max"
)

# "T24" or "D7", which is a well anywhere but above the readings of a list of wells.
LETTERED_TIME = r"[td][ _]?[0-9]+(?:\.[0-9]+)?"
TWELVE_HOUR = r"[0-9]{1,2}:[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)? ?[ap]\.?m\.?"
CLOCK = rf"{TWELVE_HOUR}|{CLOCK_DURATION.removeprefix('(-)?')}|{TWO_PART_CLOCK}"
_AMOUNT = r"[0-9]+(?:[.,][0-9]+)?"
_WORDED = rf"{_AMOUNT} ?(?:days?|h(?:rs?|ours?)?|min(?:s|utes?)?|sec(?:s|onds?)?|(?-i:[ds]))(?![a-z])"
_TIME_INSIDE = re.compile(
    rf"(?<![a-z0-9.])(?:(?:time|t) ?[=:_]? ?)?(?P<plain>{CLOCK}|{_WORDED}(?:,? ?{_WORDED})*)(?![a-z0-9:])"
    rf"|(?<![a-z0-9])(?P<unit>day|hour|week)s?[ _:=-]*(?P<count>{_AMOUNT})(?![a-z0-9])"
    rf"|(?<![a-z0-9])time ?[(\[](?P<stated>{UNIT})[)\]][ :=]*(?P<amount>{_AMOUNT})(?![0-9:])",
    re.IGNORECASE,
)
_COUNTER_INSIDE = re.compile(
    rf"(?<![a-z0-9])(?:{COUNTER_NAME}|time(?: ?point)?|tp)[ _:#=-]*(?P<number>{_AMOUNT})(?![0-9a-z]|:\S)",
    re.IGNORECASE,
)
_LIKE_CHANNEL = re.compile(
    rf"(?<![a-z])(?:{MEASURE}|raw data)(?![a-z])|[0-9] ?nm\b|(?:^|:){WAVELENGTH}(?:,[0-9]+)?$", re.IGNORECASE
)


def is_named(pattern: str, text: str) -> bool:
    return re.fullmatch(pattern, text, re.IGNORECASE) is not None


def is_like_channel(text: str) -> bool:
    return _LIKE_CHANNEL.search(text) is not None


def unit_hours(unit: str) -> float | None:
    return next((hours for spellings, hours in UNITS.items() if is_named(spellings, unit)), None)


def unit_in(label: str) -> float | None:
    """The hours in the unit that a name such as "Time [s]" states."""
    return next(filter(None, map(unit_hours, re.findall("[a-z]+(?::[a-z]+)*", label.lower())[::-1])), None)


@lru_cache(maxsize=4096)
def split_time(text: str) -> tuple[str, str]:
    """The duration or time of day inside a text ("" if none), and the rest of the text."""
    found = _TIME_INSIDE.search(text)
    if found is None:
        return "", text
    time = found["plain"]
    if time is None:
        amount = float((found["count"] or found["amount"]).replace(",", "."))
        unit = found["unit"] or found["stated"]
        time = f"{amount * (unit_hours(unit) or 1):.9f} h" if ":" not in unit else found["amount"]
    return re.sub(r"(?<=[0-9]),(?=[0-9])", ".", time), trimmed(text[: found.start()] + text[found.end() :])


def split_counter(text: str) -> tuple[str, str]:
    """The number in "Cycle 3" or "Read 3" ("" if none), and the rest of the text."""
    found = _COUNTER_INSIDE.search(text)
    return ("", text) if found is None else (found["number"], trimmed(_COUNTER_INSIDE.sub("", text)))


def trimmed(text: str) -> str:
    """Without the punctuation that is left when a phrase is cut out."""
    text = re.sub(r"\( *\)|\[ *\]", "", text)
    return " ".join(re.sub(r"([_-])[_-]+", r"\1", text).split()).strip(" _-–,;:./=@")
