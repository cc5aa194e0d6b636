"""A file of points as named columns of text, before any is given its part."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from teachkit._support import delimited
from teachkit._support.delimited import Rows
from teachkit._support.numerals import is_number

MAX_ROWS = 5000
MAX_COLUMNS = 50
MAX_CELL = 500
MAX_MEGABYTES = 2
LABEL_HEADINGS = ("label", "class", "category", "target", "group", "type", "species")


@dataclass(frozen=True)
class Sheet:
    # Indexed by line number; a column without a heading is "column 1", "column 2", …
    cells: pd.DataFrame
    delimiter: str
    has_header: bool


def read_sheet(source: str | Path | bytes) -> Sheet:
    rows, delimiter = _rows(source)
    header = rows.pop(min(rows)) if _has_header(rows) else []
    if not 0 < len(rows) <= MAX_ROWS:
        raise ValueError(
            f"the file has {len(rows):,} rows of data, and the limit is from 4 to "
            f"{MAX_ROWS:,}"
        )

    width = int(pd.Series(map(len, rows.values())).mode().max())
    if header[:1] == ["#"] and len(header) > width:  # as numpy.savetxt writes it
        header = header[1:]
    # As R's write.table does, over its row names.
    if delimiter == " " and len(header) == width - 1:
        header = ["", *header]
    if delimiter == " " and len(header) != width:  # it was a title
        header = []
    width = max(width, len(header))
    for line, row in rows.items():
        if len(row) > width:
            raise ValueError(
                f"line {line} has {len(row)} values, and the other rows have {width}"
            )
    cells = pd.DataFrame(
        [row + [""] * (width - len(row)) for row in rows.values()], index=list(rows)
    )
    cells.columns = _names(header, width)
    return Sheet(cells, delimiter, bool(header))


def _rows(source: str | Path | bytes) -> tuple[Rows, str]:
    """The rows below any titles, and their delimiter."""
    file = delimited.read(source, lambda row: len(row) >= 3, MAX_MEGABYTES, MAX_ROWS)
    rows = {line: _tidy(line, row) for line, row in file.rows(skip_spaces=True).items()}
    wide = [line for line, row in rows.items() if len(row) >= 3]
    if 2 * len(wide) <= len(rows):
        raise ValueError(
            "most rows need two numbers and a label, separated by commas, "
            "semicolons, tabs or spaces"
        )
    return _below_titles(rows, wide[0], file.delimiter), file.delimiter


def _tidy(line: int, row: list[str]) -> list[str]:
    if len(row) > MAX_COLUMNS:
        raise ValueError(
            f"line {line} has {len(row):,} cells, and the limit is {MAX_COLUMNS}"
        )
    if (longest := max(map(len, row))) > MAX_CELL:
        raise ValueError(
            f"line {line} has a cell of {longest:,} characters, and the limit is "
            f"{MAX_CELL}"
        )
    return [unicodedata.normalize("NFC", cell.strip()) for cell in row]


def _below_titles(rows: Rows, first_wide: int, delimiter: str) -> Rows:
    numeric = next(
        (line for line, row in rows.items() if any(map(is_number, row))), first_wide
    )
    first = min(first_wide, numeric)
    # A title has spaces too, so only the last row above the numbers can be the header.
    if delimiter == " ":
        first = max((line for line in rows if line < numeric), default=numeric)
    return {line: row for line, row in rows.items() if line >= first}


def _has_header(rows: Rows) -> bool:
    """It has no number, or starts with an empty cell, or names the label."""
    first, *others = rows.values()
    below = {cell for row in others for cell in row}
    names_label = any(
        cell.lower() in LABEL_HEADINGS and cell not in below for cell in first
    )
    over_row_numbers = len(first) >= 4 and not first[0]
    return (
        names_label
        or over_row_numbers
        or not (any(map(is_number, first)) or first[-1] in below)
    )


def _names(header: list[str], width: int) -> list[str]:
    header = [name.removeprefix("# ") for name in header] + [""] * (width - len(header))
    names = [
        name if name and header.count(name) == 1 else f"column {i}"
        for i, name in enumerate(header, start=1)
    ]
    return (
        names
        if len(set(names)) == width
        else [f"column {i}" for i in range(1, width + 1)]
    )
