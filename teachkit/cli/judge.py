"""`teachkit judge`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from teachkit._support import paths
from teachkit.cli.options import Device


def judge(
    folder: Annotated[
        Path, Argument(help="The entries: checkpoints, of 20 MB at most.")
    ],
    eps: Annotated[float, Option(help="The attacker's budget.")],
    norm: Annotated[str, Option(help="linf or l2.")] = "linf",
    data: Annotated[
        str, Option(help="Whose test images: a name, an .npz file or a folder.")
    ] = "digits",
    samples: Annotated[int, Option(min=1, help="How many, from the first.")] = 200,
    seed: int = 0,
    time_limit: Annotated[float, Option(min=0, help="Seconds for one entry.")] = 300,
    jobs: Annotated[int | None, Option(min=1, help="[default: one a core]")] = None,
    device: Device = "auto",
    out: Annotated[
        Path | None, Option(help="A folder. [default: that of the entries]")
    ] = None,
) -> None:
    """Audit a class's checkpoints, and write a leaderboard as CSV and as a figure.

    No code of an entry is ever run. One that cannot be scored gets a row with the
    cause.
    """
    from teachkit._support import delimited, devices
    from teachkit.experiments.trials import contest
    from teachkit.plots.contest import leaderboard

    stem = (out or folder) / contest.BOARD
    if folder.is_dir():
        paths.check_writable(stem.with_suffix(".csv"), overwrite=True)
    chosen = str(devices.pick_device(device))
    rules = contest.Rules(eps, norm, data, samples, seed, time_limit, chosen)
    board = contest.judge(folder, rules, jobs)
    paths.write_atomically(stem.with_suffix(".csv"), delimited.to_csv(board.round(4)))
    paths.write_atomically(stem.with_suffix(".png"), leaderboard(board).render())

    for row in board.itertuples():
        if row.problem:
            print(f"{'-':>4}  {row.entry!r}: {row.problem}")
        else:
            interval = f"{row.low:.1%} to {row.high:.1%}"
            print(f"{row.rank:>4}  {row.entry!r}: {row.accuracy:.1%} ({interval})")
    print(
        f"Saved {stem}.csv and .png. Entries of one rank are too close to tell apart."
    )
