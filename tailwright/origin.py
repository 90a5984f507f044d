"""Remember which line of its file each row of a frame came from."""

import base64
import json
import zlib

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def record_lines(frame: pd.DataFrame, lines: NDArray[np.int64]) -> None:
    """Store the file line of each row of a frame that has a fresh RangeIndex.

    pandas deep-copies `attrs` at nearly every operation, so the record is one short string.
    """
    steps = np.diff(lines, prepend=0).astype("<i4")
    # Checksums of a few cells show later whether the index was reset. They are best taken from measurements,
    # which vary and, unlike labels, are seldom respelled.
    measured = frame.head(200).select_dtypes("float").dropna(axis="columns", how="all")
    varied = (frame.head(200) if measured.empty else measured).nunique().idxmax()
    rows = np.unique(np.geomspace(1, len(frame), 24).round().astype(int) - 1)
    frame.attrs["lines"] = json.dumps(
        {
            "steps": base64.b64encode(zlib.compress(steps.tobytes())).decode(),
            "column": varied,
            "rows": rows.tolist(),
            "checksums": _checksums(frame[varied].iloc[rows]),
        }
    )


def recall_lines(frame: pd.DataFrame, positions: NDArray[np.intp]) -> NDArray[np.int64] | None:
    """The file lines of the rows at these positions, or None if the index no longer tells them."""
    if not isinstance(frame.attrs.get("lines"), str) or not pd.api.types.is_integer_dtype(frame.index):
        return None
    record = json.loads(frame.attrs["lines"])
    lines = np.frombuffer(zlib.decompress(base64.b64decode(record["steps"])), "<i4").cumsum(dtype=np.int64)
    labels = frame.index.to_numpy()
    if not len(labels) or labels.min() < 0 or labels.max() >= len(lines):
        return None
    # `attrs` outlive reset_index, after which labels point at other lines: a few known cells reveal that.
    if record["column"] in frame.columns:
        known = dict(zip(record["rows"], record["checksums"], strict=True))
        cells = frame[record["column"]][np.isin(labels, record["rows"])]
        if _checksums(cells) != [known[label] for label in cells.index]:
            return None
    return lines[labels[positions]]


def trust_lines(frame: pd.DataFrame) -> None:
    """Keep naming lines after columns are rewritten. The caller vouches that the index is the one that was read."""
    if "lines" in frame.attrs:
        frame.attrs["lines"] = json.dumps(json.loads(frame.attrs["lines"]) | {"column": None})


def _checksums(cells: pd.Series) -> list[int]:
    return [zlib.crc32(ascii(str(cell).removesuffix(".0")).encode()) for cell in cells]
