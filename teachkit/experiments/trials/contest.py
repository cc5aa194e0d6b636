"""A class competition: every checkpoint in a folder, audited alike, and ranked.

An entry is only ever weights for one of the kit's own nets. No code of it is run.
"""

import functools
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy
from torch.utils.flop_counter import FlopCounterMode

from teachkit import audit, checkpoints, datasets, metrics
from teachkit._support import devices, paths
from teachkit.attacks.ball import Ball
from teachkit.experiments import statistics
from teachkit.experiments.runner import runner

MAX_MEGABYTES = 20
WRITTEN = ("leaderboard.csv", "leaderboard.png")  # these two are not entries
RISK = 0.05  # of finding any difference at all among equally good entries
BEHIND = ["behind", "behind_low", "behind_high"]
WORDS = ["trained_with", "signs", "problem"]
COLUMNS = ["rank", "entry", "accuracy", "low", "high", "clean", *BEHIND, *WORDS]


@dataclass(frozen=True)
class Rules:
    eps: float
    norm: str = "linf"
    data: str = "digits"
    samples: int = 200
    seed: int = 0
    # Millions of multiplications for one image. Unlike seconds, that is the same on
    # every machine, and a robust net needs no more of it than a weak one.
    work_limit: float = 200
    device: str = "cpu"


def judge(folder: Path, rules: Rules, jobs: int | None = None) -> pd.DataFrame:
    """A row for each entry in the folder or below it: ranked, or with its problem."""
    Ball(rules.eps, rules.norm, None)
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder} is not a folder")
    files = [path for path in _entries(folder) if path != folder]
    if not files:
        raise ValueError(f"{folder} holds no files")
    available = len(test_set(rules.data).y_test)
    if rules.samples > available:
        raise ValueError(
            f"{rules.data} has {available:,} test images, fewer than {rules.samples}"
        )

    jobs = jobs or runner.usual_jobs(rules.device)
    row = functools.partial(_row, rules=rules)
    rows = runner.side_by_side("auditing", row, files, jobs)
    names = [path.relative_to(folder).as_posix() for path in files]
    for each, name in zip(rows, names, strict=True):
        short = name.removesuffix(".safetensors")
        each["entry"] = name if short in names else short
    hardware = devices.environment(devices.pick_device(rules.device))["hardware"]
    settings = asdict(rules) | {"processor": hardware["processor"]}
    return ranked([_printable(each) for each in rows]).assign(**_printable(settings))


def ranked(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """The rows with their ranks, best first. Those with a problem come last."""
    scored = [row for row in rows if "robust" in row]
    scored.sort(key=lambda row: -row["robust"].sum())
    robust = np.array([row["robust"] for row in scored])
    for row, rank in zip(scored, ranks(robust) if scored else [], strict=True):
        row["rank"], row["accuracy"] = rank, row["robust"].mean()
        hits, images = int(row["robust"].sum()), len(row["robust"])
        row["low"], row["high"] = metrics.wilson_interval(hits, images)
    for row in scored[1:]:
        gap = statistics.paired(robust[0], row["robust"])
        row.update(zip(BEHIND, (gap.value, gap.low, gap.high), strict=True))
    others = [row for row in rows if "robust" not in row]
    blank = dict.fromkeys(WORDS, "")
    board = pd.DataFrame([blank | row for row in scored + others], columns=COLUMNS)
    return board.astype({"rank": "Int64"})


def ranks(robust: np.ndarray) -> np.ndarray:
    """Each entry's rank, from its outcomes: (entries, images), the best entry first.

    Two entries differ if a sign test on the images where they disagree says so. RISK
    is divided among all pairs (Bonferroni), so a large class finds no more false
    differences than a small one. A group that holds a differing pair is cut in two,
    until no group does. Each group then shares the rank of its first entry.
    """
    count = len(robust)
    wins = robust.astype(int) @ (~robust).astype(int).T  # images where only i is robust
    # The test is one-sided: is i better than j?
    p_values = scipy.stats.binom.sf(wins - 1, wins + wins.T, 0.5)
    better = p_values * count * (count - 1) < RISK if count > 1 else np.zeros((1, 1))
    accuracy = robust.mean(1)

    def within(first: int, end: int) -> list[int]:
        def spread(cut: int) -> float:
            parts = accuracy[first:cut], accuracy[cut:end]
            return sum(len(part) * part.var() for part in parts)

        cuts = [
            cut
            for cut in range(first + 1, end)
            if accuracy[cut - 1] > accuracy[cut] and better[first:cut, cut:end].any()
        ]
        if not cuts:
            return [first + 1] * (end - first)
        cut = min(cuts, key=spread)  # the one that leaves the tightest two groups
        return within(first, cut) + within(cut, end)

    return np.array(within(0, count))


@functools.lru_cache(maxsize=1)
def test_set(name: str) -> datasets.Dataset:
    return datasets.load(name)


def _entries(path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file, also in linked folders. An empty folder is an entry itself."""
    try:
        real = path.resolve()
        loops = any(each.is_relative_to(real) for each in above)
        inside = [] if loops else sorted(filter(_is_wanted, path.iterdir()))
    except (OSError, RuntimeError):  # a file, or something that cannot be listed
        inside = []
    if not inside:
        yield path
    for each in inside:
        if each.name not in WRITTEN:
            yield from _entries(each, (*above, real))


def _is_wanted(path: Path) -> bool:
    """Not what an archiver or a desktop leaves behind."""
    hidden = path.name.startswith(".") and path.suffix != ".safetensors"
    return not (hidden or path.name.startswith(("._", "__MACOSX")))


def _row(path: Path, rules: Rules) -> dict[str, Any]:
    try:
        return _audited(path, rules)
    except Exception as error:  # no entry may stop the others
        return {"problem": " ".join(str(error).split())[:300] or type(error).__name__}


def _audited(path: Path, rules: Rules) -> dict[str, Any]:
    if path.is_dir():
        raise ValueError("this folder is empty, unreadable, or a link to one above it")
    if not path.is_file():
        raise ValueError("it is not an ordinary file, or it is a broken link")
    checkpoint = checkpoints.load(paths.read_bytes(path, MAX_MEGABYTES, "it"))
    model = checkpoint.model.to(rules.device)
    data = checkpoint.check_fits(test_set(rules.data))
    if (classes := checkpoint.info["settings"]["n_classes"]) != data.n_classes:
        raise ValueError(
            f"it has {classes} classes, and {data.name} has {data.n_classes}"
        )
    x = data.x_test[: rules.samples].to(rules.device)
    y = data.y_test[: rules.samples].to(rules.device)
    with FlopCounterMode(display=False) as counter:
        model(x[:1])
    if (work := counter.get_total_flops() / 2e6) > rules.work_limit:
        raise ValueError(
            f"it needs {work:.3g} million multiplications for one image, which is over "
            f"the limit of {rules.work_limit:g} million"
        )
    checkpoint.check_learned(data)
    report = audit.audit(model, x, y, eps=rules.eps, norm=rules.norm, seed=rules.seed)
    return {
        "robust": report.robust.cpu().numpy(),
        "clean": report.stages[0].accuracy,
        "trained_with": checkpoint.label,
        "signs": " ".join(report.signs),
    }


def _printable(row: dict[str, Any]) -> dict[str, Any]:
    """A file name that is not UTF-8 gets its odd bytes as escapes, such as \\udce9."""
    return {
        key: value.encode(errors="backslashreplace").decode()
        if isinstance(value, str)
        else value
        for key, value in row.items()
    }
