"""Labelled messages: the SMS Spam Collection, a file of the user's, or the small sample."""

import contextlib
import csv
import hashlib
import re
from pathlib import Path

import pandas as pd

from teachkit import downloads, spreadsheets
from teachkit.spreadsheets import Rows

LABELS = ("ham", "spam")  # class 0 and class 1
LABEL_SPELLINGS = {"ham": "ham", "spam": "spam", "0": "ham", "1": "spam"}
LABEL_HEADINGS = ("label", "class", "category", "type", "target", "v1")
TEXT_HEADINGS = ("text", "message", "sms", "body", "content", "v2")
MAX_MEGABYTES = 20
SAMPLE = Path(__file__).with_name("sample.tsv")  # model-written


def load_messages(path: str | Path) -> pd.DataFrame:
    """Every row of a file, as the columns label ("ham" or "spam") and text.

    Tabs, semicolons or commas separate the two, in either order. Other columns need a header row.
    """
    try:
        content = spreadsheets.read_text(path, MAX_MEGABYTES)
        rows, delimiter = max(
            ((_rows(content, delimiter), delimiter) for delimiter in spreadsheets.DELIMITERS),
            key=lambda reading: sum(len(row) > 1 and any(map(_label, row)) for row in reading[0].values()),
        )
        return pd.DataFrame(_messages(rows, delimiter), columns=["label", "text"])
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path} cannot be used: {error}") from None


def sms_collection() -> pd.DataFrame:
    """The SMS Spam Collection (Almeida, Gómez Hidalgo and Yamakami, 2011), downloaded if need be."""
    return load_messages(downloads.sms())


def split_messages(messages: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """About four fifths to train on, and a fifth to test on, both shuffled.

    A hash of the text, without case and spacing, decides. So repeats fall on one side; the test part has each once.
    """
    keys = ["".join(text.casefold().split()).encode() for text in messages["text"]]
    draw = pd.Series([int.from_bytes(hashlib.sha256(key).digest()[:6]) for key in keys], messages.index)
    order = draw.to_numpy().argsort(kind="stable")
    messages, draw = messages.iloc[order], draw.iloc[order]
    train, test = messages[draw % 5 != 0], messages[(draw % 5 == 0) & ~draw.duplicated()]
    return train.reset_index(drop=True), test.reset_index(drop=True)


def _label(cell: str) -> str | None:
    return LABEL_SPELLINGS.get(cell.strip().lower())


def _rows(content: str, delimiter: str) -> Rows:
    """Quotes are CSV's only if they pair up and swallow no row. In the UCI file they are part of the messages."""
    with contextlib.suppress(csv.Error):
        rows = spreadsheets.split_rows(content, delimiter)
        if delimiter != "\t" and all(row[1].startswith(" ") for row in rows.values() if len(row) > 1):
            rows = spreadsheets.split_rows(content, delimiter, skipinitialspace=True)
        row_inside = re.compile(rf"\n(ham|spam){delimiter}|{delimiter}(ham|spam)\n", re.IGNORECASE)
        cells = [cell for row in rows.values() for cell in row]
        needed = delimiter != "\t" or any(re.search('[",;\t\n]', cell) for cell in cells) or '"\t"' in content
        if needed and not any(map(row_inside.search, cells)):
            return rows
    return spreadsheets.split_rows(content, delimiter, quoting=csv.QUOTE_NONE)


def _messages(rows: Rows, delimiter: str) -> list[tuple[str, str]]:
    first = next((line for line, row in rows.items() if len(row) > 1 and any(map(_label, row))), None)
    if first is None:
        raise ValueError("no row has a label (ham or spam, or 0 or 1) and a text")
    above = [row for line, row in rows.items() if line < first and len(row) > 1]  # a title has one cell
    header = [cell.strip().lower() for cell in above[-1]] if above else []
    label, text = (
        next((column for column, name in enumerate(header) if name in names), None)
        for names in (LABEL_HEADINGS, TEXT_HEADINGS)
    )
    if header and label is None and text is None:
        raise ValueError(
            f"the row above line {first} is neither a message nor a header. Name the columns label and text"
        )
    if len(header) > 2 and None in (label, text):
        raise ValueError("it has more than two columns, so name two of them label and text")
    if label is None or text is None:
        label, cells = (0, slice(1, None)) if _label(rows[first][0]) else (-1, slice(-1))
    else:  # a last column also takes what spilled beyond it
        cells = slice(text, None if text == len(header) - 1 else text + 1)

    messages = []
    for line, row in rows.items():
        if line >= first or (_label(row[0]) and len(row) == 1):
            cell = row[label] if label < len(row) else ""
            if not (name := _label(cell)):
                raise ValueError(f"the label on line {line} is {cell[:30]!r}, not ham or spam (or 0 or 1)")
            messages.append((name, delimiter.join(row[cells])))
    return messages
