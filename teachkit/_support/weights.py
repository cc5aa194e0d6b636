"""Files of weights, and how they get into a model. No code in a file is ever run."""

import io
import json
import re
from collections.abc import Mapping
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

Weights = dict[str, Tensor]
KEY = "teachkit"  # of our record, in a safetensors file's metadata
# Training scripts often save the state_dict under one of these keys, beside the epoch.
WRAPPERS = ("state_dict", "model_state_dict", "model", "net")
# DataParallel and torch.compile put these in front of every key.
PREFIXES = re.compile(r"^(module\.|_orig_mod\.)+")
# How torch.save's files begin: a zip archive, or a bare pickle before torch 1.6.
TORCH_FILES = (b"PK\x03\x04", b"\x80\x02\x8a\x0a")


def pack(weights: Weights, record: dict[str, Any]) -> bytes:
    """Each tensor is copied, since the format refuses ones that share memory."""
    plain = {name: each.cpu().contiguous().clone() for name, each in weights.items()}
    return safetensors.torch.save(plain, metadata={KEY: json.dumps(record)})


def unpack(content: bytes) -> tuple[Weights, dict[str, Any] | None]:
    """The tensors of a safetensors file, and our record if it has one."""
    try:
        weights = safetensors.torch.load(content)
    except safetensors.SafetensorError as error:
        raise ValueError("it is cut short or is not a safetensors file") from error
    # The library reads metadata only from a path.
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return weights, json.loads((header.get("__metadata__") or {}).get(KEY, "null"))


def from_torch_save(content: bytes) -> Weights:
    """The state_dict in a file of `torch.save`, bare or under one of WRAPPERS."""
    advice = "Save only the weights: torch.save(model.state_dict(), path)"
    try:
        saved = torch.load(io.BytesIO(content), "cpu", weights_only=True)
    except Exception as error:  # a damaged file raises many kinds
        raise ValueError(
            f"it is damaged, or holds Python objects such as a whole model. {advice}"
        ) from error
    wrapped = [saved.get(key) for key in WRAPPERS] if isinstance(saved, dict) else []
    for each in (*wrapped, saved):
        if isinstance(each, dict) and all(map(torch.is_tensor, each.values())):
            return each
    raise ValueError(f"it holds no state_dict. {advice}")


def renamed_for(model: nn.Module, weights: Mapping[str, Tensor]) -> Weights:
    """The weights under the model's own keys. Raises at the first key that differs."""
    given = {PREFIXES.sub("", key): tensor for key, tensor in weights.items()}
    renamed = {}
    for key, needed in model.state_dict().items():
        tensor = given.pop(PREFIXES.sub("", key), None)
        if tensor is None and key.endswith("num_batches_tracked"):
            tensor = needed  # older files lack this counter, which changes no output
        if tensor is None:
            other = f" (its next key is {next(iter(given))!r})" if given else ""
            raise ValueError(f"the model needs {key!r}, which the file lacks{other}")
        if not nn.parameter.is_lazy(needed) and tensor.shape != needed.shape:
            raise ValueError(
                f"{key!r} has the shape {tuple(tensor.shape)} in the file, and "
                f"{tuple(needed.shape)} in the model"
            )
        renamed[key] = tensor
    if given:
        raise ValueError(f"the file has {next(iter(given))!r}, which the model lacks")
    return renamed


class Standardised(nn.Module):
    """A model that was trained on (x − mean) / std, made to take x itself.

    Attacks and proofs then measure ε in pixels from 0 to 1.
    """

    def __init__(self, model: nn.Module, mean: Any, std: Any) -> None:
        super().__init__()
        self.model = model
        # One number, or one for each channel.
        self.mean, self.std = (
            nn.Buffer(torch.as_tensor(each).float().view(-1, 1, 1), persistent=False)
            for each in (mean, std)
        )
        if not ((self.mean.abs() <= 1).all() and (self.std > 0).all()):
            raise ValueError(
                "mean and std describe pixels from 0 to 1, so mean must be at most 1 "
                f"and std above 0, not {mean} and {std}. Divide by 255 if need be"
            )

    def forward(self, x: Tensor) -> Tensor:
        return self.model((x - self.mean) / self.std)
