"""A user's own points: a CSV file with two features, in any units, and a label."""

import csv
import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from teachkit import spreadsheets
from teachkit.spreadsheets import Rows

MAX_ROWS, MAX_CLASSES, MAX_MEGABYTES = 5000, 10, 2
MAX_TRAINING = 1000
LABEL_HEADINGS = ("label", "class", "category", "target", "group", "type", "species")
NUMBERS = {  # by decimal mark: an optional other mark groups the thousands
    point: re.compile(rf"[+-]?(([1-9]\d{{0,2}}([{group}]\d{{3}})+|\d+)([{point}]\d*)?|[{point}]\d+)(e[+-]?\d+)?", re.I)
    for point, group in ((".", ","), (",", "."))
}


@dataclass(frozen=True)
class Points:
    table: pd.DataFrame  # the two features in the file's units, then the label
    classes: list[str]  # the labels, sorted: class 0, class 1, …
    x: Tensor  # each feature scaled to run from −1 to 1
    y: Tensor

    def split(self, seed: int) -> tuple[Tensor, Tensor]:
        """The rows to train on, and the others. It takes 70% of each class, or less to keep to about 1,000."""
        random, share = np.random.default_rng(seed), min(0.7, MAX_TRAINING / len(self.y))
        place = np.empty(len(self.y))  # of each row in its shuffled class, from 0 to 1
        for label, size in enumerate(self.y.bincount().tolist()):
            place[self.y.numpy() == label] = random.permutation(size) / (size - 1)
        order, count = torch.from_numpy(place.argsort(kind="stable")), int((place < share).sum())
        return order[:count], order[count:]


def load_points(source: str | Path | bytes) -> Points:
    """The label is the column headed so, or else the one that is not numbers, or else the last."""
    rows, delimiter = _rows(unicodedata.normalize("NFC", spreadsheets.read_text(source, MAX_MEGABYTES)))
    header = rows.pop(min(rows)) if _has_header(rows) else None
    if header and not header[0] and len(header) == 4:  # row numbers, as pandas and R write them
        header, rows = header[1:], {line: row[1:] for line, row in rows.items()}
    if not 0 < len(rows) <= MAX_ROWS:
        raise ValueError(f"the file has {len(rows):,} rows of data, and the limit is from 4 to {MAX_ROWS:,}")
    for line, row in rows.items():
        if len(row) != 3 or not all(row):
            raise ValueError(f"line {line} has {sum(map(bool, row))} values. Each row needs two numbers and a label")

    cells = pd.DataFrame(rows.values(), index=list(rows))
    named = [column for column, name in enumerate((header or [])[:3]) if name.lower() in LABEL_HEADINGS]
    wordy = [column for column in cells if cells[column].map(_is_number).mean() < 0.5]
    label = (named or wordy or [2])[-1]
    features = [column for column in cells if column != label]
    table = _numbers(cells[features], delimiter).assign(label=cells[label]).reset_index(drop=True)
    names = [header[column] for column in (*features, label)] if header and len(header) == 3 else []
    table.columns = names if len(set(names)) == 3 else ["feature 1", "feature 2", "label"]

    classes, values = _classes(table.iloc[:, 2]), table.iloc[:, :2].to_numpy(float)
    low, high = values.min(0) / 2, values.max(0) / 2
    x = torch.tensor((values - (low + high)) / np.where(high > low, high - low, 1), dtype=torch.float32)
    return Points(table, classes, x, torch.tensor([classes.index(name) for name in table.iloc[:, 2]]))


def _rows(text: str) -> tuple[Rows, str]:
    """Split by the first delimiter that gives most rows three cells or more. Titles above them are dropped."""
    problem = "most rows need two numbers and a label, separated by commas, semicolons or tabs"
    for delimiter in spreadsheets.DELIMITERS:
        try:
            rows = spreadsheets.split_rows(text, delimiter, skipinitialspace=True)
        except csv.Error as error:
            problem = f"its quotation marks do not pair up ({error})" if delimiter in text else problem
            continue
        wide = [line for line, row in rows.items() if len(row) >= 3]
        if 2 * len(wide) > len(rows):
            first = min(wide[:1] + [line for line, row in rows.items() if any(map(_is_number, row))])
            return {line: [cell.strip() for cell in row] for line, row in rows.items() if line >= first}, delimiter
    raise ValueError(problem)


def _has_header(rows: Rows) -> bool:
    """It has no number; or it starts with an empty cell, or names the label, as a row of data would not."""
    first, *others = rows.values()
    below = {cell for row in others for cell in row}
    names_label = any(cell.lower() in LABEL_HEADINGS and cell not in below for cell in first)
    return names_label or (len(first) == 4 and not first[0]) or not (any(map(_is_number, first)) or first[-1] in below)


def _plain(cell: str) -> str:
    """Without currency signs, a percent sign, or the spaces and apostrophes that group thousands."""
    return re.sub(r"[$€£¥]\s*|\s*[$€£¥%]$|[\s'’](?=\d{3}(?!\d))", "", cell).replace("−", "-").replace("–", "-")


def _is_number(cell: str) -> bool:
    return any(pattern.fullmatch(_plain(cell)) for pattern in NUMBERS.values())


def _numbers(cells: pd.DataFrame, delimiter: str) -> pd.DataFrame:
    """With the decimal mark that fits every cell. Where both do, 1,234 is refused, and with semicolons 1.234 too."""
    plain = cells.map(_plain)
    fits = {point: plain.map(pattern.fullmatch).notna() for point, pattern in NUMBERS.items()}
    point = max(fits, key=lambda mark: fits[mark].sum().sum())
    for (line, column), cell in plain.stack().items():
        if not fits[point].loc[line, column]:
            raise ValueError(f"line {line} has {cells.loc[line, column][:30]!r}, which is not a number like the rest")
        if re.search("[.,]" if delimiter == ";" else ",", cell) and all(fit.all(axis=None) for fit in fits.values()):
            raise ValueError(f"{cell!r} on line {line} may have thousands or decimals. Show more or fewer decimals")
    values = plain.map(lambda cell: float(cell.replace("," if point == "." else ".", "").replace(",", ".")))
    if not values.map(math.isfinite).all(axis=None):
        raise ValueError("a number is too large")
    return values / cells.map(lambda cell: 100 if cell.endswith("%") else 1)


def _classes(labels: pd.Series) -> list[str]:
    counts = Counter(labels)
    classes = sorted(counts, key=str.casefold)
    for first, second in pairwise(classes):
        if first.casefold() == second.casefold():
            raise ValueError(f"the labels {first!r} and {second!r} differ only in case. Spell each class one way")
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise ValueError(
            f"the column {labels.name!r} has {len(classes):,} different labels, and needs 2 to {MAX_CLASSES}"
        )
    if rare := [name for name in classes if counts[name] < 2]:
        raise ValueError(f"the label {rare[0][:30]!r} has one row. A class needs one to train on and one to test on")
    return classes
