"""`teachkit train`"""

import contextlib
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from teachkit._support import paths
from teachkit.cli.options import Device

if TYPE_CHECKING:
    from teachkit.checkpoints import Checkpoint


def train(
    data: Annotated[
        str,
        Option(
            help="digits (bundled), mnist, cifar10, cifar100, an .npz file, or a "
            "folder with a subfolder of pictures for each class."
        ),
    ] = "digits",
    loss: Annotated[
        str,
        Option(
            help="ce, entropy (CE - alpha*H), smoothing, gce, objective11, trades or "
            "certified. The last two need --eps."
        ),
    ] = "entropy",
    alpha: Annotated[float, Option(help="For entropy and smoothing.")] = 1.0,
    beta: Annotated[float, Option(help="For trades.")] = 1.0,
    architecture: Annotated[
        str | None,
        Option(
            help="lenet5, convnet, intervalnet, shallow, resnet18, mlp, or pretrained "
            "(most of ImageNet's ResNet-18, a 47 MB download)."
        ),
    ] = None,
    width: Annotated[
        int | None, Option(help="For all but lenet5 and pretrained. [default: 16]")
    ] = None,
    samples: Annotated[
        int | None, Option(help="Train on only the first so many images.")
    ] = None,
    full: Annotated[
        bool, Option("--full", help="Use all of MNIST or CIFAR, with nothing held out.")
    ] = False,
    epochs: int | None = None,
    batch_size: int | None = None,
    optimizer: Annotated[str | None, Option(help="sgd, adam or adamw.")] = None,
    learning_rate: float | None = None,
    schedule: Annotated[
        str | None, Option(help="constant, cosine, one-cycle or steps.")
    ] = None,
    weight_decay: float | None = None,
    augment: Annotated[
        bool | None, Option("--augment/--no-augment", help="Random crops and flips.")
    ] = None,
    seed: int = 0,
    eps: Annotated[
        float,
        Option(help="Above 0, train on PGD's worst case in this L-infinity ball."),
    ] = 0.0,
    attack_steps: Annotated[
        int, Option(help="PGD's steps in training; 1 is FGSM.")
    ] = 10,
    attack_step_size: Annotated[
        float | None, Option(help="[default: 2.5*eps/steps]")
    ] = None,
    ramp: Annotated[
        float, Option(help="The share of the run over which eps rises from 0.")
    ] = 0.3,
    start: Annotated[
        str | None, Option("--from", help="Fine-tune this checkpoint or shipped model.")
    ] = None,
    device: Device = "auto",
    out: Annotated[
        Path | None, Option(help="[default: a new file in the cache folder]")
    ] = None,
) -> None:
    """Train a model, and write a safetensors checkpoint.

    Options left out follow the data's usual recipe. digits: LeNet-5, Adam at 0.002, 10
    epochs. mnist: LeNet-5, SGD at 0.01, 20 epochs. Others: ResNet-18, SGD from 0.1, 12
    epochs. Certified training on digits or mnist: intervalnet, Adam from 0.002, 10
    epochs. The pretrained net: AdamW in one cycle up to 0.002, 5 epochs.
    """
    options = {name: value for name, value in locals().items() if value is not None}
    from tqdm import tqdm

    from teachkit import checkpoints, datasets, training
    from teachkit._support import devices

    fields = training.Recipe.__dataclass_fields__
    parent = checkpoints.load(start) if start else None
    if parent and (architecture or width):
        raise ValueError(
            "--from sets the architecture and the width, so leave those options out"
        )
    if parent:
        options |= {
            "architecture": parent.recipe.architecture,
            "width": parent.recipe.width,
        }
    recipe = training.Recipe.for_data(
        data, **{name: options[name] for name in fields if name in options}
    )
    name = f"{Path(data).stem}-{loss}-{time.strftime('%Y%m%d-%H%M%S')}.safetensors"
    out = out or paths.cache() / "checkpoints" / name
    paths.check_writable(out)
    chosen = devices.pick_device(device)
    dataset = datasets.load(data, full=full)
    if parent:
        parent.check_fits(dataset)
    else:
        checkpoints.check_size(recipe, dataset)
    print(
        f"Training with {recipe.label}, on {dataset.name}. Device: "
        f"{devices.device_name(chosen)}"
    )
    if recipe.augment:
        print(
            "Images are shifted and mirrored at random. For digits, letters and the "
            "like, add --no-augment."
        )

    layout = (
        "{percentage:3.0f}%|{bar}| epoch {n:.1f}/{total} "
        "[{elapsed}<{remaining}{postfix}]"
    )
    with tqdm(
        total=recipe.epochs,
        bar_format=layout,
        mininterval=0.1 if sys.stderr.isatty() else 5,
    ) as bar:

        def report(run: training.Run) -> None:
            now = run.history[-1]
            bar.set_postfix_str(
                f"loss {now.loss:.3f}, accuracy {now.accuracy:.1%}", refresh=False
            )
            bar.update(now.epoch - bar.n)

        run = training.train(
            dataset,
            recipe,
            model=parent.model if parent else None,
            device=chosen,
            report=report,
        )
    checkpoint = checkpoints.from_run(run, parent)
    out = _save_somewhere(checkpoint.to_bytes(), out)
    _describe(checkpoint, dataset.n_classes)
    print(f"Saved {out}")


def _describe(checkpoint: "Checkpoint", n_classes: int) -> None:
    results = checkpoint.info["results"]
    summary = (
        "Test accuracy {accuracy:.2%}, mean entropy {mean_entropy:.3f}, median "
        "confidence {median_confidence:.4f}"
    )
    print(summary.format(**results))
    if target := checkpoint.recipe.target_confidence(n_classes):
        print(f"The loss is least at p* = {target:.4f}")
    _, last_loss, _ = checkpoint.info["history"][-1]
    if last_loss < 0:
        print(
            "A negative loss is normal here: it includes a reward, which is subtracted."
        )
    if results["collapsed"]:
        print(
            "The model collapsed: it gives nearly every image the same class. It is "
            "not robust; it is useless."
        )


def _save_somewhere(content: bytes, out: Path) -> Path:
    """An hour's training is not lost to a full disk while another folder has room."""
    for path in (
        out,
        paths.cache() / "checkpoints" / out.name,
        Path(tempfile.gettempdir()) / out.name,
    ):
        if path != out and path.exists():
            continue
        try:
            paths.write_atomically(path, content)
            return path
        except OSError as error:
            print(f"Could not save {path}: {error.strerror}", file=sys.stderr)
    while sys.stdin.isatty():
        path = typer.prompt(
            "Make room and press Enter, or type another path", default=out, type=Path
        )
        with contextlib.suppress(OSError):
            paths.write_atomically(path, content)
            return path
    raise OSError(f"there is no room for the model at {out}")
