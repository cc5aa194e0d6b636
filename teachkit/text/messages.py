"""Labelled messages: the SMS Spam Collection, a user's file, or the sample."""

import contextlib
import difflib
import hashlib
import re
import warnings
from functools import partial
from pathlib import Path

import pandas as pd

from teachkit._support import delimited, downloads
from teachkit._support.delimited import Rows

LABELS = ("ham", "spam")  # class 0 and class 1
OTHER_SPELLINGS = {
    "ham": (
        "0",
        "0.0",
        "false",
        "no",
        "not spam",
        "non spam",
        "nonspam",
        "no spam",
        "legit",
        "legitimate",
        "normal",
    ),
    "spam": ("1", "1.0", "true", "yes", "junk"),
}
SPELLINGS = {
    spelling: name for name in LABELS for spelling in (name, *OTHER_SPELLINGS[name])
}
# By preference.
LABEL_HEADINGS = (
    "label",
    "labels",
    "class",
    "category",
    "type",
    "target",
    "v1",
    "is_spam",
    "spam",
)
TEXT_HEADINGS = (
    "text",
    "texts",
    "message",
    "messages",
    "msg",
    "sms",
    "body",
    "content",
    "v2",
)
MAX_MEGABYTES = 20
MAX_ROWS = 200_000
SAMPLE = Path(__file__).with_name("sample.tsv")  # model-written
BURIED_ROW = re.compile(r"\n(ham|spam)\t")
Spellings = dict[str, str]


def load_messages(
    path: str | Path,
    *,
    label: str | None = None,
    text: str | None = None,
    classes: tuple[str, str] | None = None,
) -> pd.DataFrame:
    """Every row of a file, as the columns label ("ham" or "spam") and text.

    Tabs, semicolons or commas separate the two, in either order. Other columns need a
    header row. `label` and `text` are headings to use, and `classes` the file's own
    words for ham and for spam. `.attrs["reading"]` says how the file was read.
    """
    spellings = (
        SPELLINGS
        if classes is None
        else dict(zip(map(_bare, classes), LABELS, strict=True))
    )
    try:
        file = delimited.read(
            path,
            partial(_is_labelled, spellings=spellings),
            MAX_MEGABYTES,
            MAX_ROWS,
            "\t;,",
        )
        delimiter = file.delimiter
        rows = _below_titles(_rows(file), spellings)
        header = (
            rows.pop(min(rows)) if label or text or _has_header(rows, spellings) else []
        )
        if len(rows) > MAX_ROWS:
            raise ValueError(f"it has more than the limit of {MAX_ROWS:,} rows")
        messages = _messages(
            rows, _columns(header, rows, label, text, spellings), delimiter, spellings
        )
    except ValueError as error:
        raise ValueError(f"{path} cannot be used: {error}") from None
    table = pd.DataFrame(_unburied(messages, path), columns=["label", "text"])
    counts = ", ".join(f"{(table['label'] == name).sum():,} {name}" for name in LABELS)
    table.attrs["reading"] = f"{counts}; split at {delimiter!r}; " + (
        f"header {header}" if header else "no header"
    )
    return table


def sms_collection() -> pd.DataFrame:
    """The SMS Spam Collection (Almeida et al., 2011), downloaded if need be."""
    return load_messages(downloads.sms())


def split_messages(messages: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """About four fifths to train on, and a fifth to test on, both shuffled.

    A hash of the text, without case and spacing, decides. So repeats fall on one side;
    the test part has each once.
    """
    keys = ["".join(text.casefold().split()).encode() for text in messages["text"]]
    draw = pd.Series(
        [int.from_bytes(hashlib.sha256(key).digest()[:6]) for key in keys],
        messages.index,
    )
    order = draw.to_numpy().argsort(kind="stable")
    messages = messages.iloc[order]
    draw = draw.iloc[order]
    train = messages[draw % 5 != 0]
    test = messages[(draw % 5 == 0) & ~draw.duplicated()]
    return train.reset_index(drop=True), test.reset_index(drop=True)


def _bare(cell: str) -> str:
    return re.sub("[-_]", " ", str(cell)[:100].strip().lower())


def _is_labelled(row: list[str], spellings: Spellings) -> bool:
    return len(row) > 1 and any(_bare(cell).strip('"') in spellings for cell in row)


def _rows(file: delimited.Delimited) -> Rows:
    """Quotes are CSV's only if they pair up and swallow no row.

    In the UCI file they are part of the messages.
    """
    content = file.text
    delimiter = file.delimiter
    raw = file.rows(quoted=False)
    spaced = delimiter != "\t" and all(
        row[1].startswith(" ") for row in raw.values() if len(row) > 1
    )
    row_inside = re.compile(
        rf"\n(ham|spam|0|1){delimiter}|{delimiter}(ham|spam|0|1)\n", re.IGNORECASE
    )
    with contextlib.suppress(delimited.BrokenQuotes):
        rows = file.rows(skip_spaces=spaced)
        cells = [cell for row in rows.values() for cell in row]
        needed = (
            delimiter != "\t"
            or any(re.search('[",;\t\n]', cell) for cell in cells)
            or '"\t"' in content
        )
        if needed and not any(map(row_inside.search, cells)):
            return rows
    if delimiter != "\t" and re.search(
        rf'{delimiter}"[^"\n{delimiter}]*+{delimiter}[^"\n]*+"\r?$',
        content,
        re.MULTILINE,
    ):
        sound = re.compile(rf'(("([^"]|"")*+"|[^"{delimiter}]*+)({delimiter}|$))++')
        line = next(
            (
                line
                for line, row in raw.items()
                if not sound.fullmatch(delimiter.join(row))
            ),
            1,
        )
        raise ValueError(
            f"it quotes its messages, but the quotation marks on line {line} do not "
            "pair up"
        )
    return raw


def _below_titles(rows: Rows, spellings: Spellings) -> Rows:
    """A title has one cell."""
    if not any(_is_labelled(row, spellings) for row in rows.values()):
        raise ValueError(
            "no row has a label and a text. For labels of your own, pass "
            'classes=("good", "bad")'
        )
    first = next(
        line for line, row in rows.items() if len(row) > 1 or _bare(row[0]) in spellings
    )
    return {line: row for line, row in rows.items() if line >= first}


def _has_header(rows: Rows, spellings: Spellings) -> bool:
    """Short cells, none of which is a label or a misspelt one.

    Above labels such as 0 and 1, "spam" is a heading.
    """
    first, *others = (
        [_bare(cell) for cell in row] for row in list(rows.values())[:1000]
    )
    if _uses([first], tuple(spellings)):
        return (
            _uses([first], TEXT_HEADINGS)
            and _uses([first], LABELS)
            and not _uses(others, LABELS)
        )
    if _uses([first], (*LABEL_HEADINGS, *TEXT_HEADINGS)):
        return True
    misspelt = any(
        difflib.get_close_matches(cell, LABELS, cutoff=0.66)
        for cell in first
        if len(cell) <= 5
    )
    return not misspelt and all(len(cell.split()) <= 3 for cell in first)


def _uses(rows: list[list[str]], words: tuple[str, ...]) -> bool:
    return any(cell in words for row in rows for cell in row)


def _columns(
    header: list[str],
    rows: Rows,
    label: str | None,
    text: str | None,
    spellings: Spellings,
) -> tuple[int, slice]:
    """Where the label is, and which cells are the text."""
    names = [cell.strip().lower() for cell in header]
    at_label = _place(label, LABEL_HEADINGS, names)
    at_text = _place(text, TEXT_HEADINGS, names)
    if at_label is None or at_text is None:
        widths = {len(row) for row in rows.values()}
        if len(names) > 2 or (len(rows) > 1 and len(widths) == 1 and max(widths) > 2):
            raise ValueError(
                "it has more than two columns, so name two of them label and text, "
                "or pass their headings"
            )
        at_start = (
            sum(
                (_bare(row[0]) in spellings) - (_bare(row[-1]) in spellings)
                for row in rows.values()
            )
            >= 0
        )
        return (0, slice(1, None)) if at_start else (-1, slice(-1))
    if at_text == len(names) - 1:  # a last column also takes what spilled beyond it
        return at_label, slice(at_text, None)
    if long := [line for line, row in rows.items() if len(row) > len(names)]:
        raise ValueError(
            f"line {long[0]} has more cells than the header. Put its text in "
            "quotation marks"
        )
    return at_label, slice(at_text, at_text + 1)


def _place(asked: str | None, usual: tuple[str, ...], names: list[str]) -> int | None:
    if asked is not None and asked.lower() not in names:
        raise ValueError(f"its header has no column {asked!r}, only {names}")
    return next(
        (
            names.index(name)
            for name in ([asked.lower()] if asked else usual)
            if name in names
        ),
        None,
    )


def _messages(
    rows: Rows, columns: tuple[int, slice], delimiter: str, spellings: Spellings
) -> list[tuple[str, str]]:
    (label, text) = columns
    messages = []
    for line, row in rows.items():
        cell = row[label] if label < len(row) else ""
        if _bare(cell) not in spellings:
            raise ValueError(
                f"the label on line {line} is {cell[:30]!r}, which stands for neither "
                "ham nor spam"
            )
        messages.append((spellings[_bare(cell)], delimiter.join(row[text])))
    return messages


def _unburied(
    messages: list[tuple[str, str]], path: str | Path
) -> list[tuple[str, str]]:
    """A stray quotation mark makes a converter put the next rows into one cell."""
    found: list[tuple[str, str]] = []
    for label, text in messages:
        parts = [label, *BURIED_ROW.split(text)]
        found += zip(parts[::2], parts[1::2], strict=True)
    if buried := len(found) - len(messages):
        warnings.warn(
            f"{path} has {buried:,} rows buried in other messages. They were read as "
            "rows.",
            stacklevel=3,
        )
    return found
