"""The one reader of tables as people save them, and a writer of safe ones."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd

from teachkit._support import paths

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", " ": "spaces"}
# By preference: the library's own ranking misreads short files.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
PREVIEW = 100_000  # characters, from which the delimiter is chosen
MAX_ABOVE = 20  # rows of titles and headings, beyond the limit on rows
Rows = dict[int, list[str]]  # by line number


class BrokenQuotes(ValueError):
    """The file's quotation marks cannot be those of CSV."""


@dataclass(frozen=True)
class Delimited:
    text: str
    delimiter: str
    max_rows: int

    def rows(self, *, quoted: bool = True, skip_spaces: bool = False) -> Rows:
        """Without empty rows, empty columns or trailing empty cells.

        Unless `quoted`, quotation marks are characters like any other.
        """
        reader = csv.reader(
            io.StringIO(self.text, newline=None),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=skip_spaces,
            strict=True,
        )
        rows = {}
        try:
            for cells in filter(any, reader):
                while cells and not cells[-1].strip():
                    cells.pop()
                if cells:
                    rows[reader.line_num] = cells
                if len(rows) > self.max_rows + MAX_ABOVE:
                    raise ValueError(
                        f"the file has more than the limit of {self.max_rows:,} rows"
                    )
        except csv.Error as error:
            if quoted and '"' in self.text:
                raise BrokenQuotes(
                    f"its quotation marks do not pair up ({error})"
                ) from None
            raise ValueError("a cell is far too long") from None
        return _without_empty_columns(rows)


def read(
    source: str | Path | bytes,
    is_data: Callable[[list[str]], bool],
    megabytes: int,
    max_rows: int,
    delimiters: Iterable[str] = DELIMITERS,
) -> Delimited:
    """A file, from its path or its bytes. `is_data` recognises a rightly split row.

    The delimiter is the first with which most rows are such, or else the best one.
    """
    text = _decoded(source, megabytes)
    lines = text[:PREVIEW].splitlines()[:2000]
    shares = {}
    for delimiter in delimiters:
        # Between tabs, a quotation mark is usually just a character.
        quoting: Any = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
        split = csv.reader(
            lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True
        )
        rows = [[cell for cell in row if cell.strip()] for row in split]
        shares[delimiter] = sum(map(is_data, rows)) / max(1, sum(map(bool, rows)))
        if shares[delimiter] > 0.5:
            break
    return Delimited(text, max(shares, key=shares.__getitem__), max_rows)


def _decoded(source: str | Path | bytes, megabytes: int) -> str:
    content = paths.read_bytes(source, megabytes)
    readings = charset_normalizer.from_bytes(
        content, cp_isolation=ENCODINGS, threshold=1
    )
    text = min(
        readings, key=lambda reading: ENCODINGS.index(reading.encoding), default=None
    )
    if text is None or "\0" in str(text):
        raise ValueError(
            "the file is not text. From a spreadsheet, save it as CSV in UTF-8"
        )
    return str(text)


def _without_empty_columns(rows: Rows) -> Rows:
    columns = zip(*(row for row in rows.values() if len(row) > 1), strict=False)
    empty = {
        index for index, column in enumerate(columns) if not "".join(column).strip()
    }
    return {
        line: [
            cell for index, cell in enumerate(row) if index not in empty or cell.strip()
        ]
        for line, row in rows.items()
    }


def to_csv(table: pd.DataFrame) -> bytes:
    """UTF-8 with the BOM that Excel needs.

    Text that it would run as a formula gets an apostrophe in front.
    """

    def inert(cell: object) -> object:
        formula = (
            isinstance(cell, str)
            and re.match(r"\s*[=+\-@]", cell)
            and not re.fullmatch(r"[+-][\d.]+", cell)
        )
        return f"'{cell}" if formula else cell

    return (
        table.map(inert)
        .rename(columns=inert)
        .to_csv(index=False, lineterminator="\n")
        .encode("utf-8-sig")
    )
