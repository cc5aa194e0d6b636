"""A class competition: every checkpoint in a folder, audited alike, and ranked.

An entry is only ever weights for one of the kit's own nets. No code of it is run.
"""

import functools
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from teachkit import audit, checkpoints, datasets, metrics
from teachkit._support import devices, paths
from teachkit.attacks.ball import Ball
from teachkit.experiments.runner import results, runner
from teachkit.experiments.runner.jobs import scored
from teachkit.experiments.statistics import intervals

MAX_MEGABYTES = 20
BOARD = "leaderboard"  # the name of what is written, which is no entry
COLUMNS = [
    "rank",
    "entry",
    "accuracy",
    "low",
    "high",
    "clean",
    "behind",
    "behind_low",
    "behind_high",
    "trained_with",
    "signs",
    "problem",
]


@dataclass(frozen=True)
class Rules:
    eps: float
    norm: str = "linf"
    data: str = "digits"
    samples: int = 200
    seed: int = 0
    time_limit: float = 300  # seconds for one entry
    device: str = "cpu"


def judge(folder: Path, rules: Rules, jobs: int | None = None) -> pd.DataFrame:
    """A row for each file in the folder or below it: ranked, or with its problem."""
    Ball(rules.eps, rules.norm, None)
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder} is not a folder")
    files = [path for path in sorted(folder.rglob("*")) if _is_entry(path, folder)]
    if not files:
        raise ValueError(f"{folder} holds no files")
    available = len(_test_set(rules.data).y_test)
    if rules.samples > available:
        raise ValueError(
            f"{rules.data} has {available:,} test images, fewer than {rules.samples}"
        )

    jobs = jobs or runner.usual_jobs(rules.device)
    rows = runner.side_by_side(
        "auditing", functools.partial(_audited, rules=rules), files, jobs
    )
    names = [
        path.relative_to(folder).as_posix().removesuffix(".safetensors")
        for path in files
    ]
    board = ranked(pd.DataFrame(rows).assign(entry=names))
    hardware = devices.environment(devices.pick_device(rules.device))["hardware"]
    return board.assign(**asdict(rules), processor=hardware["processor"])


def ranked(rows: pd.DataFrame) -> pd.DataFrame:
    """An entry's rank is 1 plus the number that are ahead of it beyond doubt.

    That is, the paired 95% interval on their lead is above 0. So a tie shares a rank.
    """
    board = rows.reindex(columns=[*COLUMNS, "right"])
    board = board.sort_values(
        "accuracy", ascending=False, kind="stable", ignore_index=True
    )
    outcomes = [results.outcomes([cell]) for cell in board["right"].dropna()]
    for index, own in enumerate(outcomes):
        leads = [intervals.paired(other, own) for other in outcomes[: index + 1]]
        board.loc[index, "rank"] = 1 + sum(lead.low > 0 for lead in leads)
        if index > 0:
            board.loc[index, ["behind", "behind_low", "behind_high"]] = (
                leads[0].value,
                leads[0].low,
                leads[0].high,
            )
    board = board.sort_values("rank", kind="stable", ignore_index=True)
    words = dict.fromkeys(("trained_with", "signs", "problem"), "")
    return (
        board[COLUMNS]
        .astype({"rank": "Int64"} | dict.fromkeys(words, object))
        .fillna(words)
    )


def _is_entry(path: Path, folder: Path) -> bool:
    """Not what an archiver or a desktop leaves behind, nor an earlier leaderboard."""
    parts = path.relative_to(folder).parts
    hidden = any(part.startswith((".", "__MACOSX")) for part in parts)
    return not (hidden or path.is_dir() or (len(parts) == 1 and path.stem == BOARD))


@functools.lru_cache(maxsize=1)
def _test_set(name: str) -> datasets.Dataset:
    return datasets.load(name)


def _audited(path: Path, rules: Rules) -> dict[str, Any]:
    try:
        return _score(path, rules)
    except (ValueError, OSError, RuntimeError, MemoryError) as error:
        return {"problem": " ".join(str(error).split())[:300]}


def _score(path: Path, rules: Rules) -> dict[str, Any]:
    if not path.is_file():
        raise ValueError("it is not an ordinary file")
    checkpoint = checkpoints.load(paths.read_bytes(path, MAX_MEGABYTES, "it"))
    data = _test_set(rules.data)
    checkpoint.check_fits(data)
    if (classes := checkpoint.info["settings"]["n_classes"]) != data.n_classes:
        raise ValueError(
            f"it has {classes} classes, and {data.name} has {data.n_classes}"
        )

    deadline = time.monotonic() + rules.time_limit

    def look_at_the_clock(*_: object) -> None:
        if time.monotonic() > deadline:
            raise TimeoutError(
                f"its audit took over the limit of {rules.time_limit:g} s"
            )

    model = checkpoint.model.to(rules.device)
    model.register_forward_pre_hook(look_at_the_clock)
    x = data.x_test[: rules.samples].to(rules.device)
    y = data.y_test[: rules.samples].to(rules.device)
    if metrics.evaluate(model, x, y).collapsed:
        raise ValueError("it has collapsed: it gives nearly every image the same class")
    report = audit.audit(model, x, y, eps=rules.eps, norm=rules.norm, seed=rules.seed)
    return scored(report.robust) | {
        "clean": report.stages[0].accuracy,
        "trained_with": checkpoint.label,
        "signs": " ".join(report.signs),
    }
