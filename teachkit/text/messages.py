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
LABEL_HEADINGS = ("label", "class", "category", "type", "target", "v1", "is_spam", "spam")  # by preference
TEXT_HEADINGS = ("text", "message", "sms", "body", "content", "v2")
MAX_MEGABYTES = 20
SAMPLE = Path(__file__).with_name("sample.tsv")  # model-written


def load_messages(path: str | Path) -> pd.DataFrame:
    """Every row of a file, as the columns label ("ham" or "spam") and text.

    Tabs, semicolons or commas separate the two, in either order. Other columns need a header row.
    """
    try:
        content = spreadsheets.read_text(path, MAX_MEGABYTES)
        delimiter = max(spreadsheets.DELIMITERS, key=lambda each: _labelled_lines(content, each))
        return pd.DataFrame(_messages(_rows(content, delimiter), delimiter), columns=["label", "text"])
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


def _labelled_lines(content: str, delimiter: str) -> int:
    lines = [line.split(delimiter) for line in content.splitlines()]
    return sum(len(cells) > 1 and any(_label(cell.strip('" ')) for cell in cells) for cells in lines)


def _rows(content: str, delimiter: str) -> Rows:
    """Quotes are CSV's only if they pair up and swallow no row. In the UCI file they are part of the messages."""
    raw = spreadsheets.split_rows(content, delimiter, quoting=csv.QUOTE_NONE)
    spaced = delimiter != "\t" and all(row[1].startswith(" ") for row in raw.values() if len(row) > 1)
    row_inside = re.compile(rf"\n(ham|spam|0|1){delimiter}|{delimiter}(ham|spam|0|1)\n", re.IGNORECASE)
    with contextlib.suppress(csv.Error):
        rows = spreadsheets.split_rows(content, delimiter, skipinitialspace=spaced)
        cells = [cell for row in rows.values() for cell in row]
        needed = delimiter != "\t" or any(re.search('[",;\t\n]', cell) for cell in cells) or '"\t"' in content
        if needed and not any(map(row_inside.search, cells)):
            return rows
    if delimiter != "\t" and re.search(rf'{delimiter}"[^"\n]*{delimiter}[^"\n]*"\r?$', content, re.MULTILINE):
        sound = re.compile(rf'(("([^"]|"")*"|[^"{delimiter}]*)({delimiter}|$))+')
        line = next((line for line, row in raw.items() if not sound.fullmatch(delimiter.join(row))), 1)
        raise ValueError(f"it quotes its messages, but the quotation marks on line {line} do not pair up")
    return raw


def _messages(rows: Rows, delimiter: str) -> list[tuple[str, str]]:
    first = next((line for line, row in rows.items() if len(row) > 1 or _label(row[0])), None)  # a title has one cell
    if not any(len(row) > 1 and any(map(_label, row)) for row in rows.values()) or first is None:
        raise ValueError("no row has a label (ham or spam, or 0 or 1) and a text")
    rows = {line: row for line, row in rows.items() if line >= first}
    names = [cell.strip().lower() for cell in rows[first]]
    label, text = (next((names.index(n) for n in each if n in names), None) for each in (LABEL_HEADINGS, TEXT_HEADINGS))
    numeric = not any(cell.strip().lower() in LABELS for row in list(rows.values())[1:] for cell in row)
    if (label, text) != (None, None) and (not any(map(_label, names)) or (text is not None and numeric)):
        del rows[first]  # a header, even if a column is headed "spam"
    else:
        label = text = None

    widths = {len(row) for row in rows.values()}
    if label is None or text is None:
        if len(names) > 2 and (first not in rows or (len(rows) > 1 and widths == {len(names)})):
            raise ValueError("it has more than two columns, so name two of them label and text")
        at_start = sum(bool(_label(row[0])) - bool(_label(row[-1])) for row in rows.values()) >= 0
        label, cells = (0, slice(1, None)) if at_start else (-1, slice(-1))
    elif text == len(names) - 1:  # a last column also takes what spilled beyond it
        cells = slice(text, None)
    elif long := [line for line, row in rows.items() if len(row) > len(names)]:
        raise ValueError(f"line {long[0]} has more cells than the header. Put its text in quotation marks")
    else:
        cells = slice(text, text + 1)

    messages = []
    for line, row in rows.items():
        cell = row[label] if label < len(row) else ""
        if not (name := _label(cell)):
            raise ValueError(f"the label on line {line} is {cell[:30]!r}, not ham or spam (or 0 or 1)")
        messages.append((name, delimiter.join(row[cells])))
    return messages
