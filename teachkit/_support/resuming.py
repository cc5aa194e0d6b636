"""A run's state between two epochs, from which it goes on as if it had not stopped."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from torch import nn
from torch.optim import Optimizer

from teachkit._support import paths


@dataclass
class Bookmark:
    """With no path, it keeps nothing."""

    path: Path | None
    model: nn.Module
    optimizer: Optimizer
    generator: torch.Generator

    def save(self, history: Sequence[Sequence[float]]) -> None:
        if self.path is None:
            return
        state = {
            "generator": self.generator.get_state(),
            "history": torch.tensor(history, dtype=torch.float64),
        }
        for name, tensor in self.model.state_dict().items():
            state[f"model/{name}"] = tensor
        for name, weight in self.model.named_parameters():
            for kind, tensor in self.optimizer.state[weight].items():
                state[f"optimizer/{name}/{kind}"] = tensor
        plain = {key: tensor.cpu().contiguous() for key, tensor in state.items()}
        paths.write_atomically(self.path, safetensors.torch.save(plain))

    def restore(self) -> list[list[float]]:
        """Put the saved state back, if there is one, and return its history."""
        if self.path is None or not self.path.exists():
            return []
        try:
            state = safetensors.torch.load(self.path.read_bytes())
            self._put_back(state)
            return state["history"].tolist()
        except (safetensors.SafetensorError, KeyError, RuntimeError) as error:
            raise OSError(
                f"{self.path} is damaged or is another run's. Delete it, and that run "
                "starts again."
            ) from error

    def _put_back(self, state: dict[str, torch.Tensor]) -> None:
        self.generator.set_state(state["generator"])
        weights = {name: state[f"model/{name}"] for name in self.model.state_dict()}
        self.model.load_state_dict(weights)
        for key, tensor in state.items():
            if not key.startswith("optimizer/"):
                continue
            _, name, kind = key.split("/")
            weight = self.model.get_parameter(name)
            if tensor.ndim:  # a fused optimiser needs it laid out like the weight
                tensor = torch.empty_like(weight).copy_(tensor)
            self.optimizer.state[weight][kind] = tensor.to(weight)
