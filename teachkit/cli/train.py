"""`teachkit train`"""

import sys
import tempfile
import time
import uuid
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from teachkit._support import paths
from teachkit.cli import options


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
            help="ce, entropy (CE - alpha*H), smoothing, gce, tying, objective11, "
            "trades or certified. The last two need --eps."
        ),
    ] = "entropy",
    alpha: Annotated[
        float,
        Option(help="The weight of the entropy bonus, for entropy and smoothing."),
    ] = 1.0,
    beta: Annotated[float, Option(help="The weight of the KL term, for trades.")] = 1.0,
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
    own: options.Model = None,
    mean: options.Mean = None,
    std: options.Std = None,
    samples: Annotated[
        int | None, Option(help="Train on only this many images, from the first.")
    ] = None,
    full: Annotated[
        bool, Option("--full", help="Use all of MNIST or CIFAR, with nothing held out.")
    ] = False,
    epochs: int | None = None,
    batch_size: int | None = None,
    optimizer: Annotated[str | None, Option(help="sgd, adam or adamw.")] = None,
    learning_rate: float | None = None,
    schedule: Annotated[
        str | None, Option(help="constant, cosine, one-cycle, triangle or steps.")
    ] = None,
    weight_decay: float | None = None,
    augment: Annotated[
        bool | None,
        Option(
            "--augment/--no-augment",
            help="Shift images at random. [default: not for digits or mnist]",
        ),
    ] = None,
    mirror: Annotated[
        bool | None,
        Option(
            "--mirror/--no-mirror",
            help="Also mirror them at random. [default: only for CIFAR]",
        ),
    ] = None,
    seed: int = 0,
    eps: Annotated[
        float,
        Option(help="Above 0, train on adversarial examples within this eps, in linf."),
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
    device: options.Device = "auto",
    out: Annotated[
        Path | None, Option(help="[default: a new file in the cache folder]")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Train a model, and write a safetensors checkpoint.

    Options left out follow the data's usual recipe. digits: LeNet-5, Adam at 0.002, 10
    epochs. mnist: LeNet-5, SGD at 0.01, 20 epochs. Others: ResNet-18, SGD from 0.1, 12
    epochs. Certified training on digits or mnist: intervalnet, Adam from 0.002, 10
    epochs. The pretrained net: AdamW in one cycle up to 0.002, 5 epochs.
    """
    given = {name: value for name, value in locals().items() if value is not None}
    import torch
    from tqdm import tqdm

    from teachkit import checkpoints, datasets, training
    from teachkit._support import devices
    from teachkit.checkpoints import weights

    unique = f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
    name = f"{Path(data).stem}-{loss}-{unique}.safetensors"
    in_cache = paths.cache() / "checkpoints" / name
    out = out or in_cache
    paths.check_writable(out, overwrite=overwrite)
    if (start or own) and (architecture or width):
        raise ValueError(
            f"{'--from' if start else '--model'} sets the architecture and the width, "
            "so leave those options out"
        )
    scaling = options.standardisation(own, mean, std)
    torch.manual_seed(seed)  # a class of the user's draws its first weights from it
    model = options.own_model(own) if own else None
    parent = checkpoints.load(start, model, **scaling) if start else None
    if parent:
        model = parent.model
    elif model is not None and scaling:
        model = weights.Standardised(model, **scaling)
    if parent and not own:
        given |= {key: parent.info["recipe"][key] for key in ("architecture", "width")}
    fields = training.Recipe.__dataclass_fields__
    recipe = training.Recipe.for_data(
        data, **{key: value for key, value in given.items() if key in fields}
    )
    if mirror and not recipe.augment:
        raise ValueError("--mirror is part of the augmentation, so add --augment")

    chosen = devices.pick_device(device)
    dataset = datasets.load(data, full=full)
    if dataset.reading:
        print(dataset.reading)
    if parent:
        dataset = parent.check_fits(dataset)
    elif model is not None:
        checkpoints.count_outputs(model, dataset)
    with torch.device("meta"):  # shapes only
        _check_size(recipe.new_model(dataset) if model is None else model)
    print(
        f"Training with {recipe.label}, on {dataset.name}. Device: "
        f"{devices.device_name(chosen)}"
    )
    layout = "{l_bar}{bar}| epoch {n:.1f}/{total} [{elapsed}<{remaining}{postfix}]"
    pause = 0.1 if sys.stderr.isatty() else 5
    with tqdm(total=recipe.epochs, bar_format=layout, mininterval=pause) as bar:

        def report(run: training.Run) -> None:
            now = run.history[-1]
            figures = f"loss {now.loss:.3f}, accuracy {now.accuracy:.1%}"
            bar.set_postfix_str(figures, refresh=False)
            bar.update(now.epoch - bar.n)

        run = training.train(dataset, recipe, model=model, device=chosen, report=report)

    checkpoint = checkpoints.from_run(run, parent, model_option=own)
    spare = [in_cache, Path(tempfile.gettempdir()) / name]
    out = _save_somewhere(checkpoint.to_bytes(), [out, *spare], overwrite)
    _describe(checkpoint.info, recipe.target_confidence(dataset.n_classes))
    print(f"Saved {out}")


def _check_size(model: Any) -> None:
    """Refuse a net whose checkpoint could not be read back."""
    from teachkit.checkpoints import MAX_MEGABYTES

    # With room for the record, in megabytes.
    size = 0.1 + sum(4 * weight.numel() for weight in model.parameters()) / 2**20
    if size > MAX_MEGABYTES:
        raise ValueError(
            f"a checkpoint may have {MAX_MEGABYTES:,} MB, and this net has {size:,.1f}"
        )


def _describe(info: dict[str, Any], target_confidence: float | None) -> None:
    summary = (
        "Test accuracy {accuracy:.2%}, mean entropy {mean_entropy:.3f}, median "
        "confidence {median_confidence:.4f}"
    )
    print(summary.format(**info["results"]))
    if target_confidence:
        print(
            f"The loss has its minimum at a confidence of p* = {target_confidence:.4f}"
        )
    _, last_loss, _ = info["history"][-1]
    if last_loss < 0:
        print("A negative loss is normal here, because a reward is subtracted from it.")
    if info["results"]["collapsed"]:
        print(
            "The model collapsed: it gives nearly every image the same class. That "
            "does not count as robustness."
        )


def _save_somewhere(content: bytes, places: list[Path], overwrite: bool) -> Path:
    """In the first place that works, so that a full disk does not lose the training."""
    out = places[0]
    while places:
        path = places.pop(0)
        try:
            paths.write_files({path: content}, overwrite and path == out)
            return path
        except OSError as error:
            print(f"Could not save {path}: {error.strerror or error}", file=sys.stderr)
        if not places and sys.stdin.isatty():
            question = "Make room and press Enter, or type another path"
            places.append(typer.prompt(question, default=out, type=Path))
    raise OSError(f"there is no room for the model at {out}")
