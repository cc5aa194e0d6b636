"""A real Dask cluster on loopback, whose workers have home folders of their own."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import browsing
from helpers import teachkit
from teachkit import experiments
from teachkit.experiments.runner import cluster, workspace

pytestmark = pytest.mark.slow
pytest.importorskip("distributed")
DASK = [sys.executable, "-m", "dask"]
NAME = "mnist-adversarial"  # it trains, fine-tunes and measures


@pytest.fixture
def scheduler(tmp_path):
    command = [*DASK, "scheduler", "--host=127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address=127.0.0.1:0"]
    with browsing.serving(command, tmp_path / "scheduler.log") as (url, _):
        yield url.replace("http", "tcp")


@pytest.fixture
def workers(scheduler, tmp_path):
    options = ["--nthreads=1", "--no-nanny", "--host=127.0.0.1", "--no-dashboard"]
    started = []
    for name in ("first", "second"):
        home = tmp_path / name
        home.mkdir()
        apart = {"HOME": str(home), "TMPDIR": str(home), "TEACHKIT_DATA": ""}
        with (home / "log").open("w") as log:
            started.append(
                subprocess.Popen(
                    [*DASK, "worker", scheduler, *options],
                    cwd=home,
                    env=os.environ | apart | {"OMP_NUM_THREADS": "1"},
                    stderr=log,
                )
            )
        browsing.said(home / "log", "Registered to")
    yield started
    for worker in started:
        worker.kill()


def reproduce(folder, *options):
    places = f"--out={folder / 'out'}", f"--work={folder / 'work'}", "--device=cpu"
    done = teachkit("reproduce", NAME, *places, *options, OMP_NUM_THREADS="1")
    assert done.returncode == 0, done.stderr
    return experiments.load(folder / "out" / f"{NAME}.json")


def test_the_tables_are_those_of_one_process_though_a_worker_is_killed(
    scheduler, workers, tmp_path
):
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(
            reproduce, tmp_path / "spread", f"--scheduler={scheduler}"
        )
        # Once it has made something, and is in the middle of more.
        while not (running.done() or list(tmp_path.glob("first/tmp*/*pgd*"))):
            time.sleep(0.01)
        assert not running.done(), running.result()
        workers[0].kill()
        spread = running.result()
    alone = reproduce(tmp_path / "alone", "--jobs=1")

    assert spread.info == alone.info and list(spread.tables) == list(alone.tables)
    assert all(spread.tables[key].equals(table) for key, table in alone.tables.items())
    made = [
        {path.name for path in (tmp_path / run / "work").glob("[!.]*")}
        for run in ("spread", "alone")
    ]
    assert made[0] == made[1]


def test_a_cluster_without_workers_is_named(scheduler):
    with pytest.raises(ValueError, match="at least one worker"):
        experiments.reproduce(NAME, scheduler=scheduler)


def test_a_worker_with_other_code_or_data_is_refused():
    job = experiments.EXPERIMENTS["plane"]("quick")[0]
    with pytest.raises(ValueError, match="other code or other data"):
        cluster._on_a_worker(workspace.Workspace.outcome, [job], "cpu", "another", {})
