"""Tables for spreadsheets and for code."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

# What a spreadsheet would run. A plain number is safe.
_FORMULA = re.compile(r"^(?![-+]?\d+(?:\.\d+)?$)(?=\s*[-=+@]|[\t\r])")


def write_table(table: pd.DataFrame, stem: Path) -> None:
    """Write `stem`.parquet with the exact values, and `stem`.csv for a spreadsheet.

    In the CSV an apostrophe goes before text that would be run as a formula, and a byte-order mark tells Excel that
    the file is UTF-8.
    """
    table.to_parquet(f"{stem}.parquet", index=False)
    texts = table.select_dtypes(exclude=["number", "bool"]).columns
    safe = table.assign(**{name: _as_text(table[name]) for name in texts})
    safe.to_csv(f"{stem}.csv", index=False, encoding="utf-8-sig", lineterminator="\r\n")


def _as_text(column: pd.Series) -> pd.Series:
    """Each distinct text is checked once, as a season repeats a few names millions of times."""
    codes, texts = pd.factorize(column)
    safe = np.array([*(_FORMULA.sub("'", str(text), count=1) for text in texts), ""], object)
    return pd.Series(safe[codes], column.index, object)
