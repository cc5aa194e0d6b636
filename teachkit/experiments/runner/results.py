"""An experiment's tables, with the record of how they were made."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from teachkit._support import delimited, paths

FORMAT = 2  # format 1 has no outcomes by image, and names no commit


@dataclass(frozen=True)
class Results:
    # format, name, scale, command, data, models, seeds, commit, versions, hardware.
    info: dict[str, Any]
    tables: dict[str, pd.DataFrame]

    def save(self, folder: Path) -> Path:
        """NAME.json holds everything. Beside it, NAME/ holds each table as CSV."""
        name = self.info["name"]
        tables = {}
        for key, table in self.tables.items():
            tables[key] = (
                table.astype(object)
                .where(table.notna(), None)
                .to_dict("split", index=False)
            )
            paths.write_atomically(
                folder / name / f"{key}.csv", delimited.to_csv(table)
            )
        paths.write_atomically(
            folder / f"{name}.json",
            (json.dumps(self.info | {"tables": tables}) + "\n").encode(),
        )
        return folder / f"{name}.json"


def load(source: str | Path) -> Results:
    """Read a JSON file of `teachkit reproduce`, or the shipped results so named."""
    path = (
        paths.bundled("data") / "results" / f"{source}.json"
        if source in shipped()
        else Path(source)
    )
    try:
        info = json.loads(path.read_bytes())
        if info["format"] > FORMAT:
            raise ValueError(f"its format is {info['format']}, so upgrade teachkit")
        return Results(
            info,
            {key: pd.DataFrame(**table) for key, table in info.pop("tables").items()},
        )
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{path} does not hold results that this version can read: {error}"
        ) from error


def shipped() -> list[str]:
    """The names of the experiments whose results come with the kit."""
    return sorted(
        path.stem for path in (paths.bundled("data") / "results").glob("*.json")
    )


def letters(right: Iterable[object]) -> str:
    """Each sample's outcome, as it is stored: "y" if the model was right, else "n"."""
    return "".join("y" if each else "n" for each in right)


def outcomes(cells: Iterable[str]) -> np.ndarray:
    """Such strings, as rows of true and false."""
    return np.array([np.frombuffer(cell.encode(), "S1") for cell in cells]) == b"y"
