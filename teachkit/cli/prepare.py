"""`teachkit prepare`: what should happen at home, so that class needs no network."""

import sys
from collections.abc import Callable
from typing import Annotated

from typer import Option

from teachkit._support import extras
from teachkit.cli.options import Device


def prepare(
    device: Device = "auto",
    cifar: Annotated[
        bool, Option("--cifar", help="Also fetch CIFAR (340 MB), for the Train page.")
    ] = False,
) -> None:
    """Before class: download and train what the course needs, and say what is ready."""
    from teachkit._support import devices

    chosen = devices.pick_device(device)
    steps: dict[str, Callable[[], str]] = {
        "Device": lambda: devices.device_name(chosen),
        "Jupyter kernel": _kernel,
        "The lessons on images": _shipped,
        "MNIST, for the Train page": lambda: _images("mnist"),
    }
    if cifar:
        steps["CIFAR-10"] = lambda: _images("cifar10")
        steps["CIFAR-100"] = lambda: _images("cifar100")
    steps["Photographs, for lesson 4 and the Attack page"] = _imagenet
    steps["Lesson 8 and the Text page"] = lambda: _text(str(chosen))

    ready = [_report(name, step) for name, step in steps.items()]
    if not all(ready):
        sys.exit("Fix what is not ready and run this again. Finished steps are kept.")
    print(
        "The course now runs with no network."
        + ("" if cifar else " No lesson needs CIFAR; --cifar fetches it.")
    )


def _report(name: str, step: Callable[[], str]) -> bool:
    """A step that fails does not stop the others."""
    try:
        print(f"ready     {name}: {step()}", flush=True)
    except (OSError, ValueError, ModuleNotFoundError) as error:
        print(f"NOT READY {name}: {error}", flush=True)
        return False
    return True


def _kernel() -> str:
    """The lessons ask for the kernel "python3", which may belong to another Python."""
    jupyter = extras.load("jupyter_client")
    remedy = "With this Python, run: python -m ipykernel install --user"
    try:
        with jupyter.run_kernel(kernel_name="python3") as kernel:
            reply = kernel.execute_interactive(
                "import teachkit.widgets", timeout=300, output_hook=lambda _: None
            )
    except (jupyter.kernelspec.NoSuchKernel, RuntimeError, OSError) as error:
        raise OSError(f'the kernel "python3" does not start. {remedy}') from error
    if reply["content"]["status"] != "ok":
        raise OSError(f'the kernel "python3" cannot import teachkit. {remedy}')
    return "it starts, and imports teachkit"


def _shipped() -> str:
    from teachkit import checkpoints, experiments

    models = [checkpoints.load(name) for name in checkpoints.shipped()]
    results = [experiments.load(name) for name in experiments.shipped()]
    return (
        f"{_images('digits')}, {len(models)} trained models and the results of "
        f"{len(results)} experiments"
    )


def _images(name: str) -> str:
    from teachkit import datasets

    data = datasets.load(name)
    return f"{len(data.y_train) + len(data.y_test):,} images"


def _imagenet() -> str:
    from teachkit import imagenet

    for name in imagenet.MODELS:
        imagenet.load(name)
    return " and ".join(imagenet.MODELS.values())


def _text(device: str) -> str:
    from teachkit import text

    study = text.Study(device=device)
    pipelines = {defence: study.pipeline(defence) for defence in text.DEFENCES}
    accuracy = text.scores(
        study.test["label"], pipelines["none"].predict(study.test["text"].tolist())
    )["accuracy"]
    return (
        f"{len(pipelines)} pipelines; BERT gets {accuracy:.1%} of {len(study.test):,} "
        "unseen messages right"
    )
