"""A net as the bounds see it: a list of steps, each of which reads earlier ones.

The first step is the input and the last gives the logits. `operations.py` makes them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    inputs: tuple["Step", ...]
    shape: torch.Size  # of its output, for one sample
    forward: Callable[..., Tensor]

    @property
    def mixes(self) -> bool:
        """Whether an output depends on several values."""
        return isinstance(self, Sum | MaxPool)


class Sum(Step):
    """Two values of one shape, added."""


class Relu(Step):
    """max(z, 0)"""


@dataclass(frozen=True)
class Rounding:
    """How far the model's own arithmetic can be from the exact W·z + b.

    A sum of n products, added in any order, is off by at most γ·(|W|·|z| + |b|), where
    γ = (1 + u)ⁿ − 1 and u is the rounding error of one operation.
    """

    gamma: float
    of_bias: Tensor  # γ·|b|
    overflow: Tensor  # with an input of this size, the sum might overflow

    def of_input(self, low: Tensor, high: Tensor) -> Tensor:
        """γ·|z|, for any z between low and high."""
        size = torch.maximum(-low, high)
        if not size.max() < self.overflow:
            size = size.where(size < self.overflow, math.inf)
        return self.gamma * size


@dataclass(frozen=True, eq=False, repr=False)
class Affine(Step):
    """z ↦ W·z + b. W need not be a matrix: a convolution stores only its filters."""

    weight: Tensor
    times: Callable[[Tensor, Tensor], Tensor]  # (weight, z) ↦ W·z
    terms: int  # the most products that one output adds up
    rounding: Rounding | None  # None in training, and if values are only moved
    transposed: Callable[[Tensor], Tensor] | None  # rows ↦ rows·W, if autograd is slow

    @property
    def mixes(self) -> bool:
        return self.terms > 1

    @cached_property
    def bias(self) -> Tensor:
        """b, flattened."""
        return self.forward(self.weight.new_zeros(1, *self.inputs[0].shape)).flatten()

    def backward(self, rows: Tensor) -> Tensor:
        """rows·W, from (..., outputs) to (..., inputs)."""
        shaped = rows.reshape(-1, *self.shape)
        if self.transposed is not None:
            return self.transposed(shaped).reshape(*rows.shape[:-1], -1)
        training = torch.is_grad_enabled()
        with torch.enable_grad():  # rows·W is the gradient of rows·W·z
            z = rows.new_zeros(len(shaped), *self.inputs[0].shape, requires_grad=True)
            output = self.times(self.weight, z)
            (gradient,) = torch.autograd.grad(output, z, shaped, create_graph=training)
        return gradient.reshape(*rows.shape[:-1], -1)

    def error(self, low: Tensor, high: Tensor) -> Tensor:
        """(B, outputs) the most that rounding adds, for inputs between low and high."""
        if self.rounding is None:
            return low.new_zeros(len(low), self.shape.numel())
        error = self.times(self.weight.abs(), self.rounding.of_input(low, high))
        return (error + self.rounding.of_bias).flatten(1)


@dataclass(frozen=True, eq=False, repr=False)
class MaxPool(Step):
    dilation: int | tuple[int, ...]

    @cached_property
    def windows(self) -> Tensor:
        """(outputs, size) the places in the flattened input that each output sees.

        The layer itself says where a window begins and ends, whatever its padding and
        stride. A window that an edge cuts short repeats its last places.
        """
        shape = self.inputs[0].shape
        height, width = shape[-2:]
        down, across = torch.tensor(self.dilation).expand(2).tolist()
        row = torch.arange(height)[:, None].expand(1, height, width).float()
        column = torch.arange(width).expand(1, height, width).float()

        def seen(position: Tensor, gap: int) -> Tensor:
            first = -self.forward(-position).reshape(-1, 1)
            last = self.forward(position).reshape(-1, 1)
            offsets = torch.arange(0, int((last - first).max()) + 1, gap)
            return torch.minimum(first + offsets, last).long()

        places = seen(row, down)[:, :, None] * width + seen(column, across)[:, None]
        channels = torch.arange(0, shape.numel(), height * width)
        return (channels[:, None, None] + places.flatten(1)).flatten(0, 1)


def run(steps: list[Step], x: Tensor) -> Tensor:
    """The logits that the steps give for x."""
    values = {steps[0]: x}
    for step in steps[1:]:
        values[step] = step.forward(*(values[source] for source in step.inputs))
    return values[steps[-1]]
