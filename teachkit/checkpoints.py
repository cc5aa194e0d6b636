"""Trained models on disk: safetensors, with how they were made in the metadata.

Nothing is unpickled.
"""

import copy
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from teachkit import __version__, metrics
from teachkit._support import paths
from teachkit._support.devices import environment
from teachkit._support.weights import KEY, pack, unpack
from teachkit.datasets import FULL_SIZES, NAMES, Dataset
from teachkit.models import MLP, LeNet5, ResNet18, ShortResNet, ToyNet
from teachkit.recipes import FOR_DIGITS, WITH_ALPHA
from teachkit.training import Recipe, Run

FORMAT = 2  # format 1 has no objective, and only the kit's own architectures
MAX_BYTES = 1000 * 2**20
ARCHITECTURES = {
    kind.__name__: kind
    for kind in (LeNet5, *FOR_DIGITS.values(), ResNet18, ShortResNet, ToyNet, MLP)
}


@dataclass(frozen=True)
class Checkpoint:
    model: nn.Module  # on the CPU, in eval mode
    info: dict[str, Any]  # its keys are listed in docs/training.md

    @property
    def recipe(self) -> Recipe:
        return Recipe(**self.info["recipe"])

    @property
    def label(self) -> str:
        """How it was trained, for a legend."""
        if not (objective := self.info.get("objective")):
            return self.recipe.label
        at_eps = f", at ε = {self.recipe.eps:.3g}" if self.recipe.eps else ""
        return f"own objective {str(objective)[:40]}{at_eps}"

    def test_data(self) -> str:
        """The bundled digits for a model that has not seen them, else its own."""
        name = self.info["data"]["name"]
        size = self.info["data"]["train"]
        if name not in NAMES:
            raise ValueError(
                f"this model was trained on {name}: give its path with --data"
            )
        return "digits" if name == "mnist" and size != FULL_SIZES[name] else name

    def check_fits(self, data: Dataset) -> None:
        """Raise unless the model takes this data's images and knows its classes."""
        known = self.info["data"].get("classes")
        if known and data.classes and known != list(data.classes):
            raise ValueError(
                f"this model's classes are {known}, and {data.name} has "
                f"{list(data.classes)}: it needs the same subfolders"
            )
        try:
            n_classes = metrics.evaluate(
                self.model, data.x_test[:1], 0 * data.y_test[:1]
            ).logits.shape[-1]
        except RuntimeError:
            n_classes = 0
        if n_classes < data.n_classes:
            raise ValueError(
                f"this model was trained on {self.info['data']['name']}, and does not "
                f"fit {data.name}"
            )

    def file_name(self) -> str:
        """One that tells this model from others that the Train page can make."""
        recipe = self.recipe
        loss = "own" if self.info.get("objective") else recipe.loss
        parts = [Path(self.info["data"]["name"]).stem, loss]
        parts += ["pretrained"] if recipe.architecture == "pretrained" else []
        parts += [f"alpha{recipe.alpha:g}"] if loss in WITH_ALPHA else []
        parts += [f"beta{recipe.beta:g}"] if loss == "trades" else []
        parts += [f"eps{recipe.eps:g}"] if recipe.eps else []
        parts += [f"epochs{recipe.epochs}", f"seed{recipe.seed}"]
        return "-".join(parts) + ".safetensors"

    def to_bytes(self) -> bytes:
        return pack(self.model.state_dict(), self.info)

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write the file. One that already exists is replaced only with `overwrite`."""
        paths.write_files({Path(path): self.to_bytes()}, overwrite)


def from_run(run: Run, parent: Checkpoint | None = None) -> Checkpoint:
    """A finished run, measured on its test set.

    `parent` is the checkpoint that it started from.
    """
    if not run.finished:
        raise ValueError(
            "this run was stopped before its end, so its recipe does not describe "
            "its weights"
        )
    is_ours = type(run.model) in ARCHITECTURES.values()
    kind = run.objective and type(run.objective).__name__
    objective = getattr(run.objective, "__name__", kind)
    test = metrics.evaluate(run.model, run.data.x_test, run.data.y_test)
    every = -(-len(run.history) // 40)  # 40 rows show the curve
    info = {
        "format": FORMAT,
        "architecture": type(run.model).__name__,
        "settings": run.model.settings if is_ours else None,
        "objective": objective,  # only its name
        "recipe": asdict(run.recipe),
        "data": run.data.describe(),
        "command": _command(run, parent is not None)
        if is_ours and not objective
        else (
            f"training.train(data, recipe, objective={objective}, "
            f"model={type(run.model).__name__}(…))"
        ),
        "parent": parent.info if parent else None,
        "results": {
            "accuracy": test.accuracy,
            "mean_entropy": float(test.entropy.mean()),
            "median_confidence": float(test.confidence.median()),
            "collapsed": run.collapsed,
        },
        "history": [
            [round(value, 4) for value in row] for row in run.history[::-every][::-1]
        ],
        **environment(run.device),
    }
    return Checkpoint(
        _build(info, run.model.state_dict(), None if is_ours else run.model), info
    )


def load(source: str | Path | bytes, model: nn.Module | None = None) -> Checkpoint:
    """Read a checkpoint: a file, its bytes, or a name that `shipped` lists.

    A file holds no code. For an architecture of your own, pass a `model` of it, a copy
    of which takes the weights.
    """
    if isinstance(source, str) and source in shipped():
        source = paths.bundled("data") / "checkpoints" / f"{source}.safetensors"
    name = "this file" if isinstance(source, bytes) else str(source)
    if not isinstance(source, bytes) and not Path(source).is_file():
        raise FileNotFoundError(
            f"{name} is neither a file nor a shipped model ({', '.join(shipped())})"
        )
    content = paths.read_bytes(source, MAX_BYTES // 2**20, name)
    weights, metadata = unpack(content, name)
    try:
        info = json.loads(metadata[KEY])
        if info["format"] > FORMAT:
            raise NotImplementedError(
                f"its format is {info['format']}, so upgrade teachkit"
            )
        _check_record(info)
        return Checkpoint(_build(info, weights, model), info)
    except (
        KeyError,
        TypeError,
        ValueError,
        RuntimeError,
        AttributeError,
        OverflowError,
    ) as error:
        cause = (
            f"it lacks {error}"
            if isinstance(error, KeyError)
            else " ".join(str(error).split())[:200]
        )
        raise ValueError(
            f"{name} is not a checkpoint that teachkit {__version__} can read: {cause}"
        ) from error


def check_size(recipe: Recipe, data: Dataset) -> None:
    """Before training: refuse a net whose checkpoint could not be read back."""
    with torch.device("meta"):
        size = sum(4 * weight.numel() for weight in recipe.new_model(data).parameters())
    if size > 0.99 * MAX_BYTES:
        limit = f"a checkpoint may have {MAX_BYTES // 2**20:,} MB"
        raise ValueError(
            f"a {recipe.architecture} of width {recipe.width} takes {size // 2**20:,} "
            f"MB, and {limit}"
        )


def shipped() -> list[str]:
    """The names of the trained models that come with the kit."""
    return sorted(
        path.stem
        for path in (paths.bundled("data") / "checkpoints").glob("*.safetensors")
    )


def _check_record(info: dict[str, Any]) -> None:
    """All that the commands and pages go on to read."""
    Recipe(**info["recipe"])
    needed = {
        "name": (info["data"], str),
        "train": (info["data"], int),
        "history": (info, list),
        "results": (info, dict),
    }
    for key, (record, kind) in needed.items():
        if not isinstance(record[key], kind):
            raise ValueError(f"its {key!r} is damaged")


def _build(
    info: dict[str, Any], weights: dict[str, torch.Tensor], own: nn.Module | None
) -> nn.Module:
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise ValueError("its weights contain NaN or infinity")
    if own is None and info["settings"] is None:
        raise ValueError(
            f"it holds the weights of a {str(info['architecture'])[:40]}, but no code. "
            "In Python, pass one: checkpoints.load(path, model=...)"
        )
    if own is None:
        kind = ARCHITECTURES[info["architecture"]]
        with torch.device("meta"):  # so that a small file cannot ask for a huge model
            fits = min(info["settings"].values()) >= 1 and _shapes(
                kind(**info["settings"]).state_dict()
            ) == _shapes(weights)
        if not fits:
            raise ValueError("its settings do not fit its weights")
    model = kind(**info["settings"]) if own is None else copy.deepcopy(own).cpu()
    model.load_state_dict(weights)
    return model.eval()


def _shapes(weights: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in weights.items()}


def _command(run: Run, fine_tuned: bool) -> str:
    """The command that repeats a run, naming what differs from the usual recipe."""
    name = run.data.name
    given = {"loss": run.recipe.loss, "eps": run.recipe.eps}
    usual = asdict(Recipe.for_data(name, architecture=run.recipe.architecture, **given))
    usual |= {"eps": 0, "architecture": Recipe.for_data(name, **given).architecture}
    words = ["teachkit train --data", run.data.name]
    if len(run.data.y_train) == FULL_SIZES.get(run.data.name):
        words.append("--full")
    for name, value in asdict(run.recipe).items():
        if fine_tuned and name in ("architecture", "width"):
            continue
        if value != usual[name] or name in ("loss", "seed"):
            flag = name.replace("_", "-")
            words.append(
                {"True": f"--{flag}", "False": f"--no-{flag}"}.get(
                    str(value), f"--{flag} {value}"
                )
            )
    return " ".join(words + ["--from PARENT"] * fine_tuned)
