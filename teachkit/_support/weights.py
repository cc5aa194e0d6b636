"""Tensors and one JSON record in a safetensors file. Nothing is unpickled."""

import json
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

KEY = "teachkit"


def pack(weights: dict[str, Tensor], record: dict[str, Any]) -> bytes:
    """Each tensor is copied, since the format refuses ones that share memory."""
    plain = {name: each.cpu().contiguous().clone() for name, each in weights.items()}
    return safetensors.torch.save(plain, metadata={KEY: json.dumps(record)})


def unpack(content: bytes, name: str) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors and the metadata."""
    try:
        weights = safetensors.torch.load(content)
    except safetensors.SafetensorError as error:
        raise ValueError(
            f"{name} is cut short or is not a safetensors file. Pickles such as .pt "
            "files are never opened."
        ) from error
    # The library reads metadata only from a path.
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return weights, header.get("__metadata__") or {}
