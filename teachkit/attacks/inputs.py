"""A model and its inputs, checked before an attack or a proof."""

import math
from collections.abc import Callable
from itertools import chain

import torch
from torch import Tensor, nn

from teachkit._support import checks
from teachkit._support.logits import are_probabilities, logarithm
from teachkit._support.vectors import Bounds


def checked(
    model: nn.Module, x: Tensor, y: Tensor, bounds: Bounds
) -> tuple[Callable[[Tensor], Tensor], Tensor, Tensor, int]:
    """The `classifier`, copies of x and y on its device, and the number of classes."""
    x = checked_x(model, x, bounds)
    logits, n_classes = classifier(model, x)
    y = checks.class_indices("y", y, len(x), n_classes)
    return logits, x, y.to(x.device), n_classes


def checked_x(model: nn.Module, x: Tensor, bounds: Bounds) -> Tensor:
    if not isinstance(x, Tensor) or x.ndim < 2:
        raise ValueError("x must be a torch tensor that holds a batch, shaped (B, ...)")
    if x.dtype not in (torch.float32, torch.float64):
        raise ValueError(
            f"x must be float32 or float64, not {x.dtype}: divide whole pixels by 255. "
            "For staying within eps, half precision is too coarse"
        )
    if (dtype := next(model.parameters(), x).dtype) != x.dtype:
        raise ValueError(
            f"the model is {dtype} but x is {x.dtype}: make both float32 or float64"
        )
    check_range("x", x, bounds)
    device = next(chain(model.parameters(), model.buffers()), x).device
    # A copy can take part in autograd even if x was made in inference mode.
    return x.detach().to(device, memory_format=torch.contiguous_format, copy=True)


def check_range(name: str, x: Tensor, bounds: Bounds) -> None:
    if bounds is not None and not -math.inf < bounds[0] < bounds[1] < math.inf:
        raise ValueError(
            f"bounds must be two finite numbers, the lower first, or None; not {bounds}"
        )
    if x.numel() == 0:
        return
    low, high = x.min(), x.max()
    if not (low.isfinite() and high.isfinite()):
        raise ValueError(f"{name} contains NaN or infinity")
    if bounds is not None and (low < bounds[0] or high > bounds[1]):
        raise checks.refusal(
            f"{name} runs from {low:.3g} to {high:.3g}, outside bounds {bounds}. "
            "Divide 0–255 pixels by 255, or move any standardisation inside the model.",
            "In Python, pass bounds=None for unbounded inputs.",
        )


def classifier(model: nn.Module, x: Tensor) -> tuple[Callable[[Tensor], Tensor], int]:
    """The model as a function from inputs to (B, N) logits, and N.

    If the model returns probabilities, their logarithms serve as its logits.
    """
    if len(x) == 0:  # many models fail on an empty batch
        return model, 0
    layout = torch.contiguous_format
    if x.ndim == 4 and x.is_cpu:  # pooling is then several times faster
        layout = torch.channels_last
    try:
        outputs = _try_out(model, x[:2], layout)
    except RuntimeError:  # a model that flattens with `.view` refuses that layout
        layout = torch.contiguous_format
        outputs = _try_out(model, x[:2], layout)
    ends_in_softmax = are_probabilities(outputs)

    def logits(points: Tensor) -> Tensor:
        found = checks.model_output(model(points.to(memory_format=layout)), len(points))
        return logarithm(found) if ends_in_softmax else found

    return logits, outputs.shape[1]


def _try_out(model: nn.Module, x: Tensor, layout: torch.memory_format) -> Tensor:
    copy = x.clone(memory_format=layout)
    outputs = checks.model_output(model(copy), len(x))
    if not copy.equal(x):
        raise ValueError(
            "the model changes its input in place: write x = x - mean, not x -= mean"
        )
    checks.no_nan(outputs)
    return outputs
