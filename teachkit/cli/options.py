"""What several commands have in common."""

import contextlib
import importlib.util
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Option

Device = Annotated[
    str,
    Option(help="auto, cuda, mps or cpu. auto takes the first of these that works."),
]
Norm = Annotated[str, Option(help="The norm in which eps is measured: linf or l2.")]
Samples = Annotated[
    int, Option(min=1, help="The number of test images to attack, from the first.")
]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace files that already exist.")
]
Model = Annotated[
    str | None,
    Option(
        "--model",
        metavar="FILE.py:CLASS",
        help="A torch.nn.Module of your own, or a function that returns one. The file "
        "is imported, and CLASS is called with no arguments.",
    ),
]
Mean = Annotated[
    str | None,
    Option(
        help="For a --model that takes (x - mean) / std, where pixels run from 0 to 1. "
        "One number, or one for each channel: 0.49,0.48,0.45"
    ),
]
Std = Annotated[
    str | None, Option(help="The standard deviation that goes with --mean.")
]


def own_model(name: str) -> Any:
    """The new module that FILE.py:CLASS names. This runs the user's file."""
    from torch import nn

    file, _, class_name = name.rpartition(":")
    spec = importlib.util.spec_from_file_location("own_model", file)
    if not (spec and spec.loader and class_name):
        raise ValueError(f"--model takes FILE.py:CLASS, such as net.py:Net, not {name}")
    if not Path(file).is_file():
        raise FileNotFoundError(f"there is no file {file}")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(Path(file).resolve().parent))  # for the files that it imports
    try:
        with contextlib.redirect_stdout(sys.stderr):  # keeps --json's output clean
            spec.loader.exec_module(module)
            model = getattr(module, class_name)()
    except (Exception, SystemExit) as error:
        raise ValueError(
            f"{class_name}() of {file} failed with {type(error).__name__}: {error}. "
            "If the class needs arguments, name a function that passes them. Any "
            'training code belongs under `if __name__ == "__main__":`'
        ) from error
    if not isinstance(model, nn.Module):
        raise ValueError(f"{class_name}() of {file} is not a torch.nn.Module")
    return model


def standardisation(model: str | None, mean: str | None, std: str | None) -> Any:
    """--mean and --std as keyword arguments; none if they are not given."""
    if mean is None and std is None:
        return {}
    if not (model and mean and std):
        raise ValueError("--mean and --std go together, and with --model")
    try:
        return {
            "mean": [float(each) for each in mean.split(",")],
            "std": [float(each) for each in std.split(",")],
        }
    except ValueError:
        raise ValueError("--mean and --std take numbers, such as 0.5,0.5,0.5") from None


@contextlib.contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """A function that takes the share done, and the name of what is at work."""
    from tqdm import tqdm

    layout = "{percentage:3.0f}%|{bar}| {elapsed} {desc}"
    with tqdm(total=1, bar_format=layout, leave=False) as bar:

        def progress(done: float, doing: str) -> None:
            bar.n = done
            bar.set_description_str(doing)

        yield progress
