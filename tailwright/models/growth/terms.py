"""The names and units of growth quantities, as a sentence or an axis gives them."""

from dataclasses import dataclass

from tailwright.data.plates.phrases import unit_in
from tailwright.reports.numbers import with_interval

WORDS = {
    "auc": "area under the curve",
    "awcd": "average well colour",
    "empirical_auc": "area under the readings",
    "grew": "share of wells that grew",
    "max_slope": "maximum slope",
    "mu_max": "maximum specific growth rate",
    "shannon": "Shannon diversity",
    "simpson": "Simpson diversity",
}
TIME_UNITS = {1 / 3600: "second", 1 / 60: "minute", 1.0: "hour", 24.0: "day", 168.0: "week"}  # by their hours


def in_words(quantity: str) -> str:
    return WORDS.get(quantity, quantity.replace("_", " "))


def capitalised(words: str) -> str:
    """Unlike `str.capitalize`, this leaves the user's labels as they are."""
    return words[:1].upper() + words[1:]


def lag_in_words(on_log_scale: bool) -> str:
    if on_log_scale:
        return "The lag is the microbiologist's: where exponential growth, traced back, meets the starting level."
    return (
        "The lag is where the steepest tangent to the readings themselves meets the baseline. It is usually longer "
        "than the microbiologist's lag, which needs the log scale."
    )


def unit_of_time(time: str) -> str:
    """The unit that a column's name states, as "hour" for `time_h`, or else "time unit"."""
    longer = next((unit for unit in ("month", "year") if unit in str(time).lower()), "time unit")
    return TIME_UNITS.get(unit_in(str(time)) or 0, longer)


def time_axis(time: str) -> str:
    unit = unit_of_time(time)
    return str(time) if unit == "time unit" else f"Time ({unit}s)"


def spoken_unit(unit: str, time: str) -> str:
    """From "od / time_h" to "od per hour". `time` is the unit of time, or else only the name of its column."""
    one = unit_of_time(time)
    if unit == time:
        return f"{one}s"
    if unit.endswith(per := f" / {time}"):
        return f"{unit.removesuffix(per)} per {one}".removeprefix("1 ")
    if unit.endswith(times := f" × {time}"):
        return f"{unit.removesuffix(times)} × {one}s"
    return unit


@dataclass(frozen=True)
class Term:
    name: str  # as tables of numbers have it
    words: str
    unit: str = ""  # as tables of numbers have it
    spoken: str = ""

    @classmethod
    def of(cls, name: str, unit: str = "", time: str = "hours", words: str = "") -> Term:
        return cls(name, words or in_words(name), unit, spoken_unit(unit, time))

    @property
    def heading(self) -> str:
        """For an axis or a column."""
        return capitalised(self.words) + (f" ({self.spoken})" if self.spoken else "")

    def phrase(self, numbers: tuple[float, float, float], level: str = "") -> str:
        return with_interval(*numbers, unit=self.spoken, level=level)
