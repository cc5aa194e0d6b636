"""The state between two epochs, from which training goes on after a stop."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from teachkit._support import paths

History = Sequence[Sequence[float]]


@dataclass
class ResumeState:
    """Each trainer has a model, an optimiser and batches. With no path, it is idle.

    In the file, the names that belong to the second of several begin with 1, and so on.
    """

    path: Path | None
    trainers: Sequence[Any]

    def save(self, histories: Sequence[History]) -> None:
        if self.path is None:
            return
        state = {
            _key(index, "history"): torch.tensor(history, dtype=torch.float64)
            for index, history in enumerate(histories)
        }
        for index, trainer in enumerate(self.trainers):
            streams = [each.get_state() for each in trainer.batches.generators]
            state[_key(index, "generator")] = torch.cat(streams)
            for name, tensor in trainer.model.state_dict().items():
                state[_key(index, f"model/{name}")] = tensor
            for name, weight in trainer.model.named_parameters():
                for kind, tensor in trainer.optimizer.state[weight].items():
                    state[_key(index, f"optimizer/{name}/{kind}")] = tensor
        # Copies, since the format refuses tied weights.
        plain = {key: each.cpu().contiguous().clone() for key, each in state.items()}
        paths.write_atomically(self.path, safetensors.torch.save(plain))

    def restore(self, runs: int) -> list[History]:
        """Put the saved state back, if there is one, and return each run's history."""
        if self.path is None or not self.path.exists():
            return [[]] * runs
        try:
            state = safetensors.torch.load(self.path.read_bytes())
            for index, trainer in enumerate(self.trainers):
                _put_back(trainer, state, _key(index, ""))
            return [state[_key(index, "history")].tolist() for index in range(runs)]
        except (safetensors.SafetensorError, KeyError, RuntimeError) as error:
            raise OSError(
                f"{self.path} is damaged or is another run's. Delete it, and that run "
                "starts again."
            ) from error


def _key(index: int, name: str) -> str:
    return f"{index or ''}{name}"


def _put_back(trainer: Any, state: dict[str, Tensor], prefix: str) -> None:
    generators = trainer.batches.generators
    streams = state[f"{prefix}generator"].view(len(generators), -1)
    for generator, stream in zip(generators, streams, strict=True):
        generator.set_state(stream.clone())
    model = trainer.model
    model.load_state_dict(
        {name: state[f"{prefix}model/{name}"] for name in model.state_dict()}
    )
    for key, tensor in state.items():
        if key.startswith(f"{prefix}optimizer/"):
            _, name, kind = key.split("/")
            weight = model.get_parameter(name)
            if tensor.ndim:  # a fused optimiser needs it laid out like the weight
                tensor = torch.empty_like(weight).copy_(tensor)
            trainer.optimizer.state[weight][kind] = tensor.to(weight)
