"""From a traced graph to steps: what each of torch's operations is, to the bounds."""

import inspect
import math
from collections.abc import Callable, Collection
from functools import partial, reduce
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, fx
from torch.nn import grad

from teachkit.certify.steps import Affine, MaxPool, Relu, Rounding, Step, Sum
from teachkit.certify.tracing import call, name_of, refusal

# The bounds are rounded too, in float64. This is added to the model's u to cover that.
OWN_ROUNDING = 2.0**-36
# Each method of `Reader` that reads an operation, and the operations' names.
READERS = {
    "linear": "linear",
    "matmul": "matmul mm",
    "convolution": "conv1d conv2d",
    "batch_norm": "batch_norm",
    "relu": "relu",
    "leaky_relu": "leaky_relu",
    "max_pool": "max_pool2d adaptive_max_pool2d",
    "average": "avg_pool1d avg_pool2d adaptive_avg_pool1d adaptive_avg_pool2d mean sum",
    "interpolate": "interpolate",
    "add": "add",
    "sub": "sub",
    "neg": "neg",
    "mul": "mul",
    "div": "div truediv itruediv idiv",
    "cat": "cat concat",
    "reshape": "view reshape flatten unflatten squeeze unsqueeze view_as contiguous "
    "clone detach data to type type_as float double cpu cuda",
    "move": "getitem permute transpose pad repeat",
    "expand": "expand",
    "dropout": "dropout dropout1d dropout2d",
    "softmax": "log_softmax softmax",
}
READER_OF = {name: key for key, names in READERS.items() for name in names.split()}


def steps_of(
    graph: fx.Graph,
    like: Tensor,
    *,
    rounding: bool = True,
    batch_norms: Collection[Tensor] = (),
) -> list[Step]:
    """The graph as steps, which compute in the dtype and on the device of `like`.

    rounding      allow for the model's own rounding errors.
    batch_norms   the running means of the BatchNorm layers that are being trained.
                  These layers use the statistics of the batch `like` instead.
    """
    first, *nodes, last = graph.nodes
    reader = Reader(first, like, rounding, batch_norms)
    read = {first: reader.steps[0]}
    for node in nodes:
        read[node] = reader.read(node, read)
    return reader.steps[: reader.steps.index(read[last.args[0]]) + 1]


class Reader:
    """Its methods take an operation's own arguments, with steps in place of values."""

    def __init__(
        self, node: fx.Node, like: Tensor, rounding: bool, trained: Collection[Tensor]
    ) -> None:
        self.node = node
        self.like = like
        self.precision = node.meta["example"].dtype
        self.rounding = rounding
        self.trained = {id(running_mean) for running_mean in trained}
        self.steps = [Step((), self.shape, torch.clone)]
        self.values = {self.steps[0]: like}
        self.one = like.new_ones(())

    def read(self, node: fx.Node, earlier: dict[fx.Node, Step]) -> Step:
        self.node = node
        example = node.meta["example"]
        if name_of(node) not in READER_OF:
            raise self.refusal()
        if example.dtype != self.precision:
            raise self.refusal(f" to give {example.dtype}")
        if example.shape[:1] != (2,):
            raise self.refusal(" across the samples of a batch")
        value_of: Callable[[fx.Node], Any] = earlier.__getitem__
        self.args, self.kwargs = fx.map_arg((node.args, node.kwargs), value_of)
        method = getattr(self, READER_OF[name_of(node)])
        try:
            inspect.signature(method).bind(*self.args, **self.kwargs)
        except TypeError:
            raise self.refusal(" with arguments that are not covered") from None
        return method(*self.args, **self.kwargs)

    # Layers with weights

    def linear(self, z: Step, weight: Any, bias: Any = None) -> Step:
        weight, bias = self.constant(weight), self.constant(bias)
        return self.affine(
            z,
            partial(F.linear, weight=weight, bias=bias),
            times=lambda weight, z: z @ weight.T,
            weight=weight,
            transposed=lambda rows: rows @ weight,
            terms=weight.shape[1],
            bias_size=bias,
        )

    def matmul(self, z: Step, matrix: Any) -> Step:
        if self.constant(matrix).ndim != 2:
            raise self.refusal(" with something other than a matrix")
        return self.linear(z, matrix.T)

    def convolution(
        self, z: Step, weight: Any, bias: Any = None, *options: Any, **named: Any
    ) -> Step:
        weight, bias = self.constant(weight), self.constant(bias)
        convolve = F.conv2d if weight.ndim == 4 else F.conv1d
        transpose = grad.conv2d_input if weight.ndim == 4 else grad.conv1d_input
        by_name = any(isinstance(each, str) for each in (*options, *named.values()))

        def transposed(rows: Tensor) -> Tensor:
            return transpose((len(rows), *z.shape), weight, rows, *options, **named)

        return self.affine(
            z,
            lambda z: convolve(z, weight, bias, *options, **named),
            times=lambda weight, z: convolve(z, weight, None, *options, **named),
            weight=weight,
            transposed=None if by_name else transposed,  # as in padding="same"
            terms=weight[0].numel(),
            bias_size=None if bias is None else self.by_channel(bias),
        )

    def batch_norm(
        self,
        z: Step,
        running_mean: Any,
        running_var: Any,
        weight: Any = None,
        bias: Any = None,
        training: bool = False,
        momentum: float = 0.1,
        eps: float = 1e-5,
    ) -> Step:
        if training:
            raise self.refusal(" with no running statistics, which mixes the samples")
        mean, var, weight, bias = map(
            self.constant, (running_mean, running_var, weight, bias)
        )
        forward = partial(F.batch_norm, weight=weight, bias=bias, eps=eps)
        forward = partial(forward, running_mean=mean, running_var=var)
        if trained := id(running_mean) in self.trained:
            values = self.value_of(z).transpose(0, 1).flatten(1)
            var, mean = torch.var_mean(values, 1, correction=0)
        scale = self.by_channel((var + eps).rsqrt() * (1 if weight is None else weight))
        shift = -self.by_channel(mean) * scale
        bias = 0 * shift if bias is None else self.by_channel(bias)
        return self.affine(
            z,
            partial(torch.addcmul, shift + bias, scale) if trained else forward,
            times=torch.mul,
            weight=scale,
            transposed=scale.mul,
            roundings=12,
            bias_size=shift.abs() + bias.abs(),
        )

    # ReLU, pooling and the like

    def relu(self, z: Step, inplace: bool = False) -> Step:
        return self.keep(Relu((z,), z.shape, torch.relu))

    def leaky_relu(
        self, z: Step, negative_slope: float = 0.01, inplace: bool = False
    ) -> Step:
        """s·z + (1 − s)·ReLU(z)"""
        bent = self.mul(self.relu(z), 1 - negative_slope)
        return self.add(self.mul(z, negative_slope), bent)

    def max_pool(self, z: Step, *_: Any, dilation: Any = 1, **__: Any) -> Step:
        pool = self.same_operation()
        return self.keep(MaxPool((z,), self.shape, pool, dilation))

    def average(self, z: Step, *_: Any, **__: Any) -> Step:
        terms = z.shape.numel()
        if "pool" in name_of(self.node):
            terms //= z.shape[0]  # at most a whole channel
        return self.affine(z, self.within_a_sample(z), terms=terms)

    def interpolate(self, z: Step, *_: Any, **__: Any) -> Step:
        """Down the columns and then along the rows, with the model's own weights."""
        if len(z.shape) != 3:
            raise self.refusal(" on something other than images")
        height, width = z.shape[1:]
        unit = partial(torch.eye, dtype=self.precision, device=self.like.device)
        resize = self.same_operation()
        down = resize(unit(height)[:, None, :, None].expand(-1, 1, -1, width))
        along = resize(unit(width)[:, None, None].expand(-1, 1, height, -1))
        for weight, times, terms in (
            (down[:, 0, :, 0].T, torch.matmul, height),
            (along[:, 0, 0], lambda weight, z: z @ weight, width),
        ):
            weight = self.constant(weight)
            forward = partial(times, weight)
            shape = forward(self.like.new_zeros(z.shape)).shape
            z = self.affine(z, forward, times, weight, terms, roundings=16, shape=shape)
        return z

    def dropout(self, z: Step, p: float = 0.5, training: bool = True, **_: Any) -> Step:
        if training and p:
            raise self.refusal(" in eval mode too (pass training=self.training)")
        return z

    def softmax(self, z: Step, dim: int | None = None, *_: Any, **__: Any) -> Step:
        """At the end it changes no decision, unless its rounding makes a tie."""
        is_last = all(user.op == "output" for user in self.node.users)
        if not is_last or dim not in (1, -1, None) or len(z.shape) != 1:
            raise self.refusal(" other than at its end, over the classes")
        size = self.one + math.log(z.shape.numel())
        return self.affine(z, torch.clone, roundings=8, bias_size=size)

    # Arithmetic

    def add(self, z: Any, other: Any) -> Step:
        if not isinstance(z, Step):
            return self.add(other, z)
        if isinstance(other, Step):
            both = self.expand(z), self.expand(other)
            total = self.keep(Sum(both, self.shape, torch.add))
        else:
            # The model rounds a Python number to its own precision before it adds.
            other = torch.as_tensor(other, dtype=self.precision)
            shift = partial(torch.add, other=self.same_for_all(other))
            total = self.affine(
                self.expand(z), shift, lambda _, z: z, roundings=0, transposed=_same
            )
        return self.affine(total, _same, roundings=1, transposed=_same)

    def sub(self, z: Any, other: Any) -> Step:
        return self.add(z, self.neg(other) if isinstance(other, Step) else -other)

    def neg(self, z: Step) -> Step:
        return self.scaled(z, -self.one, roundings=0)

    def mul(self, z: Any, factor: Any) -> Step:
        if not isinstance(z, Step):
            return self.mul(factor, z)
        return self.scaled(z, self.same_for_all(factor), roundings=3)

    def div(self, z: Any, divisor: Any) -> Step:
        return self.scaled(z, 1 / self.same_for_all(divisor), roundings=3)

    def scaled(self, z: Step, factor: Tensor, roundings: int) -> Step:
        return self.affine(
            self.expand(z), factor.mul, torch.mul, factor, 1, roundings, factor.mul
        )

    # Values that are only moved

    def reshape(self, z: Step, *_: Any, **__: Any) -> Step:
        if z.shape == (shape := self.shape):
            return z
        forward = partial(torch.reshape, shape=(-1, *shape))
        return self.affine(z, forward, roundings=0, transposed=_same)

    def move(self, z: Step, *_: Any, **__: Any) -> Step:
        return self.affine(z, self.within_a_sample(z), roundings=0)

    def expand(self, z: Step, *_: Any, **__: Any) -> Step:
        if len(z.shape) != len(shape := self.shape):
            raise self.refusal(" across the samples of a batch")
        if z.shape == shape:
            return z
        return self.affine(z, lambda z: z.expand(-1, *shape), roundings=0)

    def cat(self, parts: list[Any], dim: int = 0) -> Step:
        """Each part is padded with zeros where the others go, and all are added."""
        if not all(isinstance(part, Step) for part in parts):
            raise self.refusal(" with a constant")
        axis = dim - 1 if dim > 0 else len(self.shape) + dim
        padded = []
        before = 0
        for part in parts:
            after = self.shape[axis] - before - part.shape[axis]
            padding = [0, 0] * (len(self.shape) - 1 - axis) + [before, after]
            padded.append(self.affine(part, partial(F.pad, pad=padding), roundings=0))
            before += part.shape[axis]
        return reduce(lambda *both: self.keep(Sum(both, self.shape, torch.add)), padded)

    # What the methods above share

    @property
    def shape(self) -> torch.Size:
        """Of the present operation's output, for one sample."""
        return self.node.meta["example"].shape[1:]

    def refusal(self, how: str = "") -> ValueError:
        return refusal(f"uses `{name_of(self.node)}`{how}")

    def keep(self, step: Step) -> Step:
        self.steps.append(step)
        return step

    def affine(
        self,
        z: Step,
        forward: Callable[[Tensor], Tensor],
        times: Callable[[Tensor, Tensor], Tensor] | None = None,
        weight: Tensor | None = None,
        terms: int = 1,
        roundings: int = 2,
        transposed: Callable[[Tensor], Tensor] | None = None,
        bias_size: Tensor | None = None,
        shape: torch.Size | None = None,
    ) -> Step:
        """With no `times`, `forward` is itself W·z, and W has no negative entry.

        A term meets `roundings` roundings, besides those of adding up the terms.
        """
        weight = self.one if weight is None else weight
        times = times or (lambda _, z: forward(z))
        rounding = None
        if self.rounding and roundings:
            limits = torch.finfo(self.precision)
            gamma = math.expm1(
                (terms - 1 + roundings) * (limits.eps / 2 + OWN_ROUNDING)
            )
            size = 0 * self.one if bias_size is None else bias_size.abs()
            underflow = (terms + roundings) * limits.tiny
            overflow = (limits.max / 2 - size.max()) / (terms * weight.abs().max())
            rounding = Rounding(gamma, gamma * size + underflow, overflow)
        shape = shape or self.shape
        return self.keep(
            Affine((z,), shape, forward, weight, times, terms, rounding, transposed)
        )

    def constant(self, value: Any) -> Any:
        if isinstance(value, Step):
            raise self.refusal(" with a factor that depends on the input")
        if value is None:
            return None
        if not isinstance(value, Tensor):
            return self.one * value
        # Only float32 convolves faster with the channels last.
        value = value.to(self.like.device).to(self.like.dtype)
        return value.contiguous() if value.dtype == torch.float64 else value

    def same_for_all(self, value: Any) -> Tensor:
        """A constant that is combined with every sample of a batch."""
        if isinstance(value, Tensor) and value.ndim > len(self.shape):
            if len(value) > 1 and not value[0].equal(value[1]):
                raise self.refusal(" with values that are random, or differ by sample")
            value = value[0]
        return self.constant(value)

    def by_channel(self, values: Tensor) -> Tensor:
        return values.view(-1, *[1] * (len(self.shape) - 1))

    def same_operation(self) -> Callable[[Tensor], Tensor]:
        """The present operation, for any other value as its first argument."""
        node, rest, kwargs = self.node, self.args[1:], self.kwargs
        return lambda z: call(node.op, node.target, (z, *rest), kwargs)

    def within_a_sample(self, z: Step) -> Callable[[Tensor], Tensor]:
        """Likewise, if it adds no constant and keeps the samples of a batch apart."""
        operation = self.same_operation()
        if self.rounding:  # a proof depends on it; training need not wait for it
            for sample in (0, 1):
                probe = self.like.new_zeros(2, *z.shape)
                probe[sample] = 1
                if operation(probe)[1 - sample].any() or operation(probe).min() < 0:
                    raise self.refusal(" across samples, or to fill in a constant")
        return operation

    def value_of(self, wanted: Step) -> Tensor:
        """What a step gives for the batch itself."""
        for step in self.steps[len(self.values) :]:
            self.values[step] = step.forward(*map(self.values.get, step.inputs))
        return self.values[wanted]


def _same(z: Tensor) -> Tensor:
    return z
