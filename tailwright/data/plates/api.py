"""`read_plates`."""

import datetime as dt
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tailwright.data.columns.curves import CurveColumns
from tailwright.data.plates.annotation import label_curves
from tailwright.data.plates.blocks import Block
from tailwright.data.plates.exclusions import exclude_readings
from tailwright.data.plates.joining import join_as_written, join_blocks, read_cells
from tailwright.data.plates.lists import Source, source_sheets
from tailwright.data.plates.maps import read_map, read_samples
from tailwright.data.plates.notes import Notes
from tailwright.data.plates.options import PlateOptions, compiled_pattern, interval_hours, several
from tailwright.data.plates.plate_names import place_blocks
from tailwright.data.plates.selection import select_blocks
from tailwright.data.plates.sheets import find_files, load_sheets
from tailwright.errors import Option, worded
from tailwright.naming import counted, join_words, quote
from tailwright.progress import task

type PathName = str | os.PathLike[str]


@task("Reading the plates")
def read_plates(
    paths: PathName | Sequence[PathName],
    *,
    layout: Source | Sequence[Source] | None = None,
    samples: Source | None = None,
    exclude: Source | None = None,
    channel: str | int | Sequence[str] | None = None,
    interval: str | float | dt.timedelta | None = None,
    pattern: str | re.Pattern[str] | None = None,
    time_unit: str | None = None,
    time: str | None = None,
    response: str | None = None,
    well: str | Sequence[str] | None = None,
    plate: str | None = None,
    saturation: float | None = None,
    every: int | None = None,
    as_written: bool = False,
    replicates: str | Sequence[str] | None = None,
    **file_options: Any,
) -> pd.DataFrame:
    r"""Read a plate reader's exports. Where they are ambiguous, DataError names the option to give.

    Args:
        paths: A file, a folder (searched through its subfolders), or several.
        layout: "ecoplate", a plate map as a file or frame (a grid or a list), or several of these.
        samples: A file or frame with a row for each plate.
        exclude: A file or frame with columns among `plate`, `well`, `hours`, `from`, `to` and `reason`.
        channel: The name, or part of it, of the measurement to read where there are several.
        interval: The time between reads, such as "10min", for exports that have no times.
        pattern: A regular expression whose group takes the plate's name from a file's. A group called `time`
            takes the time of the read.
        time_unit: "s", "min", "h" or "d" for times that do not show it, or "clock" for times of day.
        time: The column of times, in a table with a row for each reading. In any other layout, this and the
            next three are ranges of cells, such as "B2:M9".
        response: The column of readings.
        well: The column of wells. Several columns may together name the well.
        plate: The column of plates.
        saturation: The reader's highest reading, if it has one.
        every: How many lines further down any ranges of cells repeat.
        as_written: Let long tables that can be fitted as they stand keep their own columns and unit of time.
            `attrs["columns"]` then names their time, response, well and plate.
        replicates: The columns of such a table whose labels tell only replicates apart.
        **file_options: Those of `read_table`, but for `text`. The readings start at the line `header`.

    Returns:
        A row for each reading, with `plate`, `well`, `hours`, `reading`, `saturated` (the reading is a lower
        bound), the labels as text, and `control` if a map marks controls. `attrs["notes"]` say what was read
        and what was skipped.

    Examples:
        >>> from pathlib import Path
        >>> size = Path("run.csv").write_text("Time,A1,A2\n0:00:00,0.10,0.11\n1:30:00,0.12,0.25\n")
        >>> tw.read_plates("run.csv")[["well", "hours", "reading"]]
          well  hours  reading
        0   A1    0.0     0.10
        1   A1    1.5     0.12
        2   A2    0.0     0.11
        3   A2    1.5     0.25
    """
    given, maps, notes = several(paths), several(layout), Notes()
    files = find_files(given)
    plates_only = (layout, samples, exclude, channel, interval, pattern or None, time_unit)
    as_written &= all(each is None for each in plates_only) and all(file.named for file in files)
    options = PlateOptions(
        channels=tuple(map(str, several(channel))),
        interval=interval_hours(interval, time_unit),
        pattern=compiled_pattern(pattern),
        time_unit=time_unit,
        time=time,
        response=response,
        wells=tuple(map(str, several(well))),
        plate=plate,
        saturation=saturation,
        every=every,
        as_written=as_written,
        replicates=tuple(several(replicates)),
        **file_options,
    )
    others = [each for each in (*maps, samples, exclude) if isinstance(each, str | os.PathLike)]
    lists = {Path(each).expanduser().resolve() for each in others}
    blocks = select_blocks(files, load_sheets(files, options, notes), lists, options, notes)
    if plate is not None and not any(block.plate for block in blocks):
        reason = "it names a column of a table with a row for each reading"
        notes.append(worded(t"The option {Option('plate')} was not used, since {reason}."))
    placed = place_blocks(blocks, options.pattern, notes)
    if options.as_written and all(block.written for block in blocks):
        return join_as_written(placed, options, notes)
    cells = join_blocks(placed, options, notes)
    plates, wells = list(cells.frame["plate"].cat.categories), set(cells.frame["well"].cat.categories)
    frame = cells.frame
    if exclude is not None:
        frame = exclude_readings(frame, source_sheets(exclude, "exclude", options, notes), notes)
    frame = read_cells(cells, frame, options, notes)

    labels = [each for source in maps for each in read_map(source, plates, wells, options, notes)]
    if samples is not None:
        labels.append(read_samples(source_sheets(samples, "samples", options, notes), plates, wells, notes))
    first = frame.index.to_series().groupby([frame["plate"], frame["well"]]).transform("first")
    own = cells.curve_labels(frame.index, first, notes)
    curves = label_curves(frame.loc[own.index, ["plate", "well"]].astype("str"), own, labels, notes)
    ranks = curves.index.get_indexer(first)
    order = np.lexsort((frame["hours"], ranks))
    result = curves.iloc[ranks[order]].reset_index(drop=True)
    for at, name in enumerate(("hours", "reading", "saturated"), start=2):
        result.insert(at, name, frame[name].to_numpy()[order])
    CurveColumns().refuse_split_curves(result, with_rows=False)
    result.attrs = {
        "source": join_words([Path(path).absolute().name for path in given], most=3),
        "notes": [_overview(result, cells.blocks), *notes.sentences()],
    }
    return result


def _overview(result: pd.DataFrame, blocks: list[Block]) -> str:
    files = {block.sheet.file for block in blocks}
    source = counted(len(files), "file") if len(files) > 1 else str(files.pop())
    if len({block.sheet for block in blocks}) == 1:
        source = blocks[0].sheet.grid.source
    how = list(dict.fromkeys(block.layout for block in blocks))
    how += [f"channel {quote(name)}" for name in dict.fromkeys(block.channel for block in blocks) if name]
    plates, reads = result["plate"].unique(), result.groupby(["plate", "well"]).size()
    fewest, most = reads.min(), reads.max()
    count = counted(most, "read") if fewest == most else f"{fewest} to {most} reads"
    return (
        f"Read {counted(len(plates), 'plate')} ({join_words(list(plates))}) from {source} ({'; '.join(how)}): "
        f"{counted(len(reads), 'well')} with {count}, "
        f"from {result['hours'].min():.4g} to {result['hours'].max():.4g} h."
    )
