"""The background of one plate, from its control wells, and which of those wells look wrong."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# A change is marked when it passes all three: a share of the samples' growth, a share of the
# controls' own level (a flat experiment has no growth to compare with), and the controls' noise.
SHARE_OF_GROWTH = 0.15
SHARE_OF_LEVEL = 0.5
NOISE_MULTIPLE = 8.0
MANY_READS = 10


@dataclass(frozen=True)
class ControlCurve:
    """One control well's readings, in order of time."""

    well: str
    times: NDArray[np.float64]
    readings: NDArray[np.float64]

    @classmethod
    def of(cls, well: str, times: NDArray[np.float64], readings: NDArray[np.float64]) -> ControlCurve:
        """Readings that share a time are averaged."""
        distinct, places = np.unique(times, return_inverse=True)
        return cls(well, distinct, np.bincount(places, readings) / np.bincount(places))

    def covers(self, times: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Within half a read of this well's own reads, as wells read one after another are."""
        margin = np.median(np.diff(self.times)) / 2 if len(self.times) > 1 else 0.0
        return (times >= self.times[0] - margin) & (times <= self.times[-1] + margin)


def background(
    controls: list[ControlCurve], times: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The controls' median at each time, and where none was read and their nearest reads stand in."""
    distinct, places = np.unique(times, return_inverse=True)
    levels = np.array([np.interp(distinct, control.times, control.readings) for control in controls])
    covered = np.array([control.covers(distinct) for control in controls])
    uncovered = ~covered.any(axis=0)
    return np.nanmedian(np.where(covered | uncovered, levels, np.nan), axis=0)[places], uncovered[places]


def screen_controls(controls: list[ControlCurve], growth: float) -> tuple[list[ControlCurve], dict[str, str]]:
    """Those to subtract, and what is wrong with each odd one. `growth` is how far the better-growing samples move."""
    level = abs(np.median([control.readings[0] for control in controls]))
    # The median absolute second difference of white noise is 1.65 standard deviations. With few reads
    # it would measure the bend of a growing control instead.
    bends = [np.abs(np.diff(c.readings, 2)) for c in controls if len(c.readings) >= MANY_READS]
    noise = np.median(np.concatenate(bends)) / 1.65 if bends else 0.0
    marked = max(SHARE_OF_GROWTH * growth, SHARE_OF_LEVEL * level, NOISE_MULTIPLE * noise)
    rises = {control.well: _rise(control.readings) for control in controls}

    # When most controls grow, the median grows with them, and the well that departs from it is the sound one.
    growing = [well for well, rise in rises.items() if rise > marked]
    if 2 * len(growing) >= len(controls):
        wanders = (_sustained_peak(np.abs(own.readings - own.readings[0])) for own in controls)
        if min(wanders) < marked / 2:  # one is clearly flat
            kept = [control for control in controls if control.well not in growing]
            return kept, {well: f"rose by {rises[well]:.3g}, and was left out" for well in growing}
        role = "is the plate's only control" if len(controls) == 1 else "pulls the controls' median up"
        return controls, {
            well: f"rose by {rises[well]:.3g} and {role}, so the plate's signals may be too low"
            for well in growing
        }
    odd = {}
    for control in controls:
        others = [other for other in controls if other is not control]
        centre, uncovered = background(others if len(others) == 1 else controls, control.times)
        departure = _sustained_peak(np.where(uncovered, 0.0, np.abs(control.readings - centre)))
        if departure > marked:
            effect = "the median limits its effect" if len(others) > 1 else "half of that is in every signal"
            rise = f"rose by {rises[control.well]:.3g} and " if control.well in growing else ""
            odd[control.well] = f"{rise}departs from the other controls by {departure:.3g}; {effect}"
    return controls, odd


def _rise(readings: NDArray[np.float64]) -> float:
    start = np.median(readings[:3]) if len(readings) >= 2 * MANY_READS else readings[0]
    return _sustained_peak(readings - start)


def _sustained_peak(changes: NDArray[np.float64]) -> float:
    """The largest change, passing over wild reads where there are reads to spare."""
    return float(np.sort(changes)[-2 - len(changes) // 10 if len(changes) >= MANY_READS else -1])
