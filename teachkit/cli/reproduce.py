"""`teachkit reproduce`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from teachkit._support import paths
from teachkit.cli.options import Device, Overwrite


def reproduce(
    name: Annotated[
        str | None, Argument(help="The experiment. Leave it out to list them all.")
    ] = None,
    scale: Annotated[
        str,
        Option(
            help="quick takes seconds, laptop repeats the shipped results, and paper "
            "needs a GPU."
        ),
    ] = "quick",
    jobs: Annotated[
        int | None,
        Option(
            min=1,
            help="Processes to run at once. [default: one for each core, or one on "
            "a GPU]",
        ),
    ] = None,
    device: Device = "auto",
    out: Annotated[
        Path | None,
        Option(help="The folder for results and figures. [default: in the cache]"),
    ] = None,
    overwrite: Overwrite = False,
    work: Annotated[
        Path | None,
        Option(
            help="The folder for models and finished steps. [default: in the cache]"
        ),
    ] = None,
    scheduler: Annotated[
        str | None, Option(help="A Dask scheduler's address. Its workers do the work.")
    ] = None,
) -> None:
    """Rerun one of the sources' experiments.

    If it is interrupted, the same command continues from where it stopped.
    """
    from teachkit import experiments
    from teachkit.experiments.sources import description
    from teachkit.plots.results import result_files

    if name is None:
        width = max(map(len, experiments.EXPERIMENTS))
        for key in experiments.EXPERIMENTS:
            print(f"{key:{width}}  {description(key)}")
        return
    overwrite = overwrite or out is None  # what is in the cache can be made again
    out = out or paths.cache() / "results" / scale
    experiments.check(name, scale)
    paths.check_writable(out / f"{name}.json", overwrite=overwrite)
    paths.check_folder(out / name, overwrite)
    results = experiments.reproduce(
        name, scale, jobs=jobs, device=device, work=work, scheduler=scheduler
    )
    paths.write_files(result_files(results, out), overwrite)
    print(f"Saved {out / name}.json, with tables and figures in {out / name}")
