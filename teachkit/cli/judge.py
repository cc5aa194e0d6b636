"""`teachkit judge`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from teachkit._support import paths
from teachkit.cli import options


def judge(
    folder: Annotated[
        Path, Argument(help="The folder of entries: checkpoints of at most 20 MB.")
    ],
    eps: Annotated[float, Option(help="The largest perturbation.")],
    norm: options.Norm = "linf",
    data: Annotated[
        str,
        Option(
            help="The test images: a data set, an .npz file or a folder. An entry "
            "may have been trained on public ones."
        ),
    ] = "digits",
    samples: options.Samples = 200,
    seed: int = 0,
    work_limit: Annotated[
        float,
        Option(
            min=0,
            help="The most that a net may compute for one image, in millions of "
            "multiplications. LeNet-5 needs 0.4.",
        ),
    ] = 200,
    jobs: Annotated[
        int | None,
        Option(min=1, help="Entries audited at once. [default: one for each core]"),
    ] = None,
    device: options.Device = "auto",
    out: Annotated[
        Path | None,
        Option(help="The folder for the leaderboard. [default: that of the entries]"),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Audit a class's checkpoints, and write a leaderboard as CSV and as a figure.

    No student's code is run, so an entry must be one of the kit's own nets. An entry
    that cannot be scored gets a row that says why.
    """
    from teachkit._support import devices
    from teachkit.datasets import delimited
    from teachkit.experiments.trials import contest
    from teachkit.plots.contest import leaderboard

    table, figure = ((out or folder) / name for name in contest.WRITTEN)
    paths.check_writable(table, figure, overwrite=overwrite)
    chosen = str(devices.pick_device(device))
    rules = contest.Rules(eps, norm, data, samples, seed, work_limit, chosen)
    if reading := contest.test_set(data).reading:
        print(reading)
    board = contest.judge(folder, rules, jobs)
    for row in board.itertuples():
        if row.problem:
            print(f"{'-':>4}  {row.entry!r}: {row.problem}")
        else:
            interval = f"{row.low:.1%} to {row.high:.1%}"
            print(f"{row.rank:>4}  {row.entry!r}: {row.accuracy:.1%} ({interval})")
    print("Entries that share a rank are too close to tell apart on these images.")
    files = {
        table: delimited.to_csv(board.round(4)),
        figure: leaderboard(board).render(),
    }
    paths.write_files(files, overwrite)
    print(f"Saved {table} and {figure}")
