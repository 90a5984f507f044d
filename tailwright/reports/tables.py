"""Tables of text."""

from collections.abc import Sequence

import pandas as pd

from tailwright.checks import Check

MAX_ROWS = 40

type Tables = Sequence[tuple[str, pd.DataFrame]]  # each after its title, which may be empty


def checks_table(checks: Sequence[Check]) -> pd.DataFrame:
    rows = [(c.name, c.shown, c.requirement, "passed" if c.passed else "failed") for c in checks]
    return pd.DataFrame(rows, columns=["check", "value", "needs", "result"])


def cut_table(table: pd.DataFrame, most: int = MAX_ROWS) -> pd.DataFrame:
    if len(table) <= most:
        return table
    rest = [f"and {len(table) - most:,} more", *[""] * (table.shape[1] - 1)]
    return pd.DataFrame([*table[:most].to_numpy(object), rest], columns=table.columns)


def keyed(keys: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """The user's columns and then ours, row by row. One of theirs gives way if we have its name."""
    return keys.rename(columns={name: f"{name} (given)" for name in table}).join(table)


def filled(table: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that have nothing in them."""
    return table.loc[:, (table != "").any().to_numpy()] if len(table) else table


def lead_and_tables(lead: Sequence[str], tables: Tables) -> str:
    """As plain text: a line for each of `lead`, and then the tables."""
    shown = (f"{title}\n{_aligned(filled(table))}".lstrip("\n") for title, table in tables)
    return "\n\n".join(filter(None, ["\n".join(lead), *shown]))


def _aligned(table: pd.DataFrame) -> str:
    rows = [list(map(str, row)) for row in (table.columns, *table.to_numpy())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
