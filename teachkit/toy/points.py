"""A user's own points: a CSV file with two features, in any units, and a label."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from teachkit._support import numerals
from teachkit._support.delimited import DELIMITERS
from teachkit.toy._sheets import LABEL_HEADINGS, Sheet, read_sheet

MAX_CLASSES = 10
MAX_TRAINING = 1000
ROW_HEADINGS = ("id", "index", "row", "no", "no.", "#", "unnamed: 0")
Column = str | int  # a heading, or a place counted from 0


@dataclass(frozen=True)
class Points:
    table: pd.DataFrame  # the two features in the file's units, then the label
    classes: list[str]  # the labels, sorted: class 0, class 1, …
    x: Tensor  # each feature scaled to run from −1 to 1
    y: Tensor
    reading: str = ""  # how the file was read, in words

    def split(self, seed: int) -> tuple[Tensor, Tensor]:
        """The rows to train on, and the others.

        It takes 70% of each class, or less to keep to about 1,000.
        """
        random = np.random.default_rng(int(seed))
        share = min(0.7, MAX_TRAINING / len(self.y))
        place = np.empty(len(self.y))  # of each row in its shuffled class, from 0 to 1
        for label, size in enumerate(self.y.bincount().tolist()):
            place[self.y.numpy() == label] = random.permutation(size) / (size - 1)
        order = torch.from_numpy(place.argsort(kind="stable"))
        count = int((place < share).sum())
        return order[:count], order[count:]


def load_points(
    source: str | Path | bytes | Sheet,
    *,
    features: Sequence[Column] | None = None,
    label: Column | None = None,
    decimal: str | None = None,
) -> Points:
    """`features` and `label` are headings, or places from 0. `decimal` is a mark.

    What is not given is guessed, and `.reading` says how the file was read.
    """
    sheet = source if isinstance(source, Sheet) else read_sheet(source)
    features, label = _columns(sheet, features, label)
    if len({*features, label}) != 3 or len(features) != 2:
        raise ValueError(
            f"choose two different features beside the label {label!r}, from "
            f"{_listed(list(sheet.cells))}"
        )
    points = _read(sheet, features, label, decimal)
    if not sheet.has_header:
        points.table.columns = ["feature 1", "feature 2", "label"]
    return points


def load_table(source: str | Path | bytes, *, label: Column | None = None) -> Points:
    """As `load_points`, with every column of numbers as a feature."""
    sheet = read_sheet(source)
    return _read(sheet, *_columns(sheet, None, label), decimal=None)


def from_frame(frame: pd.DataFrame, label: str | None = None) -> Points:
    """The label is by default the column headed so, or else the last."""
    headed = [name for name in frame if str(name).lower() in LABEL_HEADINGS]
    label = (headed or list(frame))[-1] if label is None else label
    if label not in frame:
        raise ValueError(f"there is no column {label!r}: choose from {list(frame)}")
    for name, column in frame.items():
        if column.isna().any() or (name != label and column.dtype.kind not in "biuf"):
            raise ValueError(f"the column {name!r} has gaps or is not numbers")
    return _scaled(
        frame.drop(columns=label).assign(**{str(label): frame[label].astype(str)}), ""
    )


def _read(sheet: Sheet, features: list[str], label: str, decimal: str | None) -> Points:
    cells = sheet.cells[[*features, label]]
    needed = "two" if len(features) == 2 else len(features)
    for line, filled in cells.ne("").sum(axis=1).items():
        if filled <= len(features):
            raise ValueError(
                f"line {line} has {filled} values. Each row needs {needed} numbers "
                "and a label"
            )

    decimal = decimal or numerals.decimal_mark(cells[features], sheet.delimiter)
    table = numerals.parse(cells[features], decimal).join(cells[label].map(_short))
    reading = (
        f"{len(table):,} rows, split at {DELIMITERS[sheet.delimiter]}, with a decimal "
        f"{numerals.MARKS[decimal]}. Features: {' and '.join(map(repr, features))}. "
        f"Label: {label!r}, with {table[label].nunique()} classes."
    )
    return _scaled(table.reset_index(drop=True), reading)


def _scaled(table: pd.DataFrame, reading: str) -> Points:
    """The table's last column is the label."""
    labels = table.iloc[:, -1]
    classes = _classes(labels)
    values = table.iloc[:, :-1].to_numpy(float)
    low = values.min(0) / 2  # halved, so that their difference cannot overflow
    high = values.max(0) / 2
    x = (values - (low + high)) / np.where(high > low, high - low, 1)
    y = [classes.index(name) for name in labels]
    return Points(
        table, classes, torch.tensor(x, dtype=torch.float32), torch.tensor(y), reading
    )


def _columns(
    sheet: Sheet, features: Sequence[Column] | None, label: Column | None
) -> tuple[list[str], str]:
    names = list(sheet.cells)
    if isinstance(features, str):
        raise ValueError("choose two different columns as the features, in a list")
    chosen = [_named(column, names) for column in features or ()]
    others = [name for name in names if name not in chosen]
    if len(names) > 3:
        others = [name for name in others if not _names_rows(sheet, name)] or others
    if not others:
        raise ValueError("no column is left for the label")
    label = _guess_label(sheet, others) if label is None else _named(label, names)

    if not chosen:
        chosen = [name for name in others if name != label]
    if features is None and len(chosen) > 2:
        chosen = [name for name in chosen if not _is_wordy(sheet.cells[name])]
    return chosen, label


def _guess_label(sheet: Sheet, names: list[str]) -> str:
    """The first of: the one headed so, of words, of fewest values, the last."""
    counts = sheet.cells[names].nunique()
    few = [name for name in names if 2 <= counts[name] <= MAX_CLASSES]
    headed = [name for name in names if name.lower() in LABEL_HEADINGS]
    wordy = [name for name in names if _is_wordy(sheet.cells[name])]
    fewest = [
        name
        for name in few
        if counts[name] == counts[few].min()
        and (sheet.has_header or names[-1] not in few)
    ]
    return (
        headed or [name for name in wordy if name in few] or wordy or fewest or names
    )[-1]


def _is_wordy(column: pd.Series) -> bool:
    return column[:100].map(numerals.is_number).mean() < 0.5


def _names_rows(sheet: Sheet, name: str) -> bool:
    """Whether the column only tells rows apart, as pandas' and R's first does."""
    column = sheet.cells[name]
    counts_up = column.is_unique and column.str.isdigit().all()
    return name.lower() in ROW_HEADINGS or (
        name == "column 1" and bool(sheet.has_header or counts_up)
    )


def _named(column: Column, names: list[str]) -> str:
    if column in range(len(names)):
        return names[int(column)]
    if column not in names:
        raise ValueError(f"there is no column {column!r}: choose from {_listed(names)}")
    return str(column)


def _listed(names: list[str]) -> str:
    return ", ".join(repr(name[:30]) for name in names)


def _short(label: str) -> str:
    """numpy.savetxt writes the class 1 as 1.000000000000000000e+00."""
    return (
        f"{float(label):g}" if re.fullmatch(r"-?\d\.\d{6,}e[+-]\d\d", label) else label
    )


def _classes(labels: pd.Series) -> list[str]:
    counts = Counter(labels)
    classes = sorted(counts, key=str.casefold)
    for first, second in pairwise(classes):
        if first.casefold() == second.casefold():
            raise ValueError(
                f"the labels {first!r} and {second!r} differ only in case. Spell each "
                "class one way"
            )
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise ValueError(
            f"the column {labels.name!r} has {len(classes):,} different labels, and "
            f"needs 2 to {MAX_CLASSES}"
        )
    if rare := [name for name in classes if counts[name] < 2]:
        raise ValueError(
            f"the label {rare[0][:30]!r} has one row. A class needs one to train on "
            "and one to test on"
        )
    return classes
