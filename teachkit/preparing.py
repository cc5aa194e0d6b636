"""Everything that should happen at home, so that nothing needs the network or a long wait in class."""

from collections.abc import Callable, Iterator
from typing import Any

from teachkit import checkpoints, datasets, devices, experiments, text


def prepare(device: str, cifar: bool) -> Iterator[tuple[bool, str]]:
    """Do each step, and say whether that part is ready. One that fails does not stop the others."""
    chosen = devices.pick_device(device)
    steps: dict[str, Callable[[], str]] = {
        "Device": lambda: devices.device_name(chosen),
        "Jupyter kernel": _kernel,
        "Lessons 0 to 7": _shipped,
        "MNIST, for the Train page": lambda: _images("mnist"),
        **({"CIFAR-10": lambda: _images("cifar10"), "CIFAR-100": lambda: _images("cifar100")} if cifar else {}),
        "Lesson 8 and the Text page": lambda: _text(str(chosen)),
    }
    for name, step in steps.items():
        try:
            yield True, f"{name}: {step()}"
        except (OSError, ValueError, ModuleNotFoundError) as error:
            yield False, f"{name}: {error}"


def _kernel() -> str:
    """The lessons ask for the kernel "python3", which may belong to another Python."""
    from jupyter_client.kernelspec import NoSuchKernel
    from jupyter_client.manager import run_kernel

    remedy = "With this Python, run: python -m ipykernel install --user"
    try:
        with run_kernel(kernel_name="python3") as client:
            kernel: Any = client  # it is a blocking one, though not declared so
            reply = kernel.execute_interactive("import teachkit.widgets", timeout=300, output_hook=lambda _: None)
    except (NoSuchKernel, RuntimeError, OSError) as error:
        raise OSError(f'the kernel "python3" does not start. {remedy}') from error
    if reply["content"]["status"] != "ok":
        raise OSError(f'the kernel "python3" cannot import teachkit. {remedy}')
    return "it starts, and imports teachkit"


def _shipped() -> str:
    models = [checkpoints.load(name) for name in checkpoints.shipped()]
    results = [experiments.load(name) for name in experiments.shipped()]
    return f"{_images('digits')}, {len(models)} trained models and the results of {len(results)} experiments"


def _images(name: str) -> str:
    data = datasets.load(name)
    return f"{len(data.y_train) + len(data.y_test):,} images"


def _text(device: str) -> str:
    study = text.Study(device=device)
    pipelines = {defence: study.pipeline(defence) for defence in text.DEFENCES}
    accuracy = text.scores(study.test["label"], pipelines["none"].predict(study.test["text"].tolist()))["accuracy"]
    return f"{len(pipelines)} pipelines; BERT gets {accuracy:.1%} of {len(study.test):,} unseen messages right"
