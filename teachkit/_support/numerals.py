"""Numbers as people write them: 1,234.5 or 1.234,5, with a currency or a % sign."""

import math
import re

import pandas as pd

LONGEST = 40  # characters; no pattern here is ever run on more
MARKS = {".": "point", ",": "comma"}
PATTERNS = {  # by decimal mark: an optional other mark groups the thousands
    point: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{group}]\d{{3}})+|\d+)([{point}]\d*)?|[{point}]\d+)(e[+-]?\d+)?",
        re.I,
    )
    for point, group in ((".", ","), (",", "."))
}


def is_number(cell: str) -> bool:
    return any(_fits(cell, mark) for mark in MARKS)


def decimal_mark(cells: pd.DataFrame, delimiter: str) -> str:
    """The mark that fits most cells.

    Where both fit all, as in 1,234, it is the one that is usual with the delimiter.

    The cells are indexed by line.
    """
    fitting = {mark: cells.map(_fits, mark=mark).sum().sum() for mark in MARKS}
    if min(fitting.values()) < cells.size:
        return max(fitting, key=lambda mark: fitting[mark])
    unusual = {",": None, ";": "."}.get(delimiter, ",")
    for (line, _), cell in cells.stack().items():
        if unusual and unusual in cell:
            raise ValueError(
                f"{cell!r} on line {line} may have thousands or decimals. Choose the "
                "decimal mark"
            )
    return "," if delimiter == ";" else "."


def parse(cells: pd.DataFrame, mark: str) -> pd.DataFrame:
    """The cells, indexed by line, as floats."""
    if mark not in MARKS:
        raise ValueError(f'the decimal mark must be "." or ",", not {mark!r}')
    for (line, _), cell in cells.stack().items():
        if not _fits(cell, mark):
            raise ValueError(
                f"line {line} has {cell[:30]!r}, which is not a number with a decimal "
                f"{MARKS[mark]}"
            )
    values = cells.map(_value, mark=mark)
    if not values.map(math.isfinite).all(axis=None):
        raise ValueError("a number is too large")
    return values


def _fits(cell: str, mark: str) -> bool:
    return len(cell) <= LONGEST and bool(PATTERNS[mark].fullmatch(_bare(cell)))


def _value(cell: str, mark: str) -> float:
    thousands = "," if mark == "." else "."
    value = float(_bare(cell).replace(thousands, "").replace(",", "."))
    return value / 100 if cell.endswith("%") else value


def _bare(cell: str) -> str:
    """Without currency and % signs, or spaces and apostrophes between thousands."""
    return (
        re.sub(r"[$€£¥]\s*|\s*[$€£¥%]$|[\s'’](?=\d{3}(?!\d))", "", cell)
        .replace("−", "-")
        .replace("–", "-")
    )
