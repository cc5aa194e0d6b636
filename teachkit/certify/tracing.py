"""Record what a model does to its input, as a torch.fx graph.

The model is called on a proxy, and fx notes each operation on it. `fx.symbolic_trace`
would do the same, but it patches nn.Module for all threads, and stops at any test of a
shape. Here each proxy has an example beside it, which answers questions about shapes.
"""

from typing import Any

import torch
from torch import Tensor, fx, nn

from teachkit._support.nets import evaluating

ABOUT_THE_SHAPE = {"shape", "size", "dim", "ndim", "ndimension", "numel", "dtype"}
ABOUT_THE_SHAPE |= {"device", "is_cuda", "is_floating_point", "new_tensor"}
SHAPED_LIKE = ("to", "type_as", "expand_as")  # as in `mean.type_as(x)`


def refusal(cause: str) -> ValueError:
    return ValueError(
        f"The model can't be bounded, because it {cause}. Bounds take linear layers, "
        "convolutions, ReLU and leaky ReLU, pooling, BatchNorm, reshaping, sums, and "
        "arithmetic with constants. certify.smooth takes any model."
    )


def graph_of(model: nn.Module, x: Tensor) -> fx.Graph:
    """The model in eval mode. Weights stand in the nodes' arguments as they are.

    Each node has its value for two samples of x in `meta["example"]`.
    """
    if any(isinstance(part, torch.jit.ScriptModule) for part in model.modules()):
        raise refusal("is compiled to TorchScript")
    tracer = _Tracer(fx.Graph())
    training = torch.is_grad_enabled()  # weights that `forward` works out need it
    with evaluating(model), torch.set_grad_enabled(training):
        example = torch.stack([x[0], x[-1]]).detach()
        output = model(_Value.of(tracer.graph.placeholder("x"), example, tracer))
    if not isinstance(output, _Value):
        raise refusal("returns something that is not computed from its input")
    tracer.graph.output(tracer.create_arg(output))
    tracer.graph.eliminate_dead_code(lambda node: node.op in ("placeholder", "output"))
    return tracer.graph


def call(kind: str, target: Any, args: Any, kwargs: Any) -> Any:
    """Carry out a node's operation on these arguments."""
    if kind == "call_method":
        return getattr(args[0], target)(*args[1:], **kwargs)
    return target(*args, **kwargs)


class _Value(fx.Proxy, Tensor):  # type: ignore[misc]
    """A proxy that passes for a tensor, as torchvision's Normalize demands.

    It holds no numbers, so nothing can be computed from it without being recorded.
    """

    __hash__ = object.__hash__

    def __new__(cls, *_: Any) -> "_Value":
        return Tensor._make_subclass(cls, torch.empty(0, device="meta"))

    @classmethod
    def of(cls, node: fx.Node, example: Tensor, tracer: "_Tracer") -> "_Value":
        node.meta.update(example=example, version=example._version)
        return cls(node, tracer)

    def __getattribute__(self, name: str) -> Any:
        if name in ABOUT_THE_SHAPE:
            return getattr(self.node.meta["example"], name)
        if name in ("data", "T", "mT"):
            return self.tracer.create_proxy("call_function", getattr, (self, name), {})
        return object.__getattribute__(self, name)

    def __len__(self) -> int:
        return len(self.node.meta["example"])

    def __bool__(self) -> bool:
        raise refusal(f"branches on its input, by `{name_of(self.node)}`")


class _Tracer(fx.proxy.GraphAppendingTracer):
    def create_arg(self, value: Any) -> Any:
        if isinstance(value, _Value):
            meta = value.node.meta
            if meta["example"]._version != meta["version"]:
                raise refusal("changes a value in place through a view of it")
            return value.node
        if isinstance(value, tuple | list | dict):
            return fx.node.map_aggregate(value, self.create_arg)
        return value

    def create_proxy(  # type: ignore[override]
        self, kind: str, target: Any, args: Any, kwargs: Any, **_: Any
    ) -> Any:
        node = self.graph.create_node(kind, target, *self.create_arg((args, kwargs)))
        examples = fx.map_arg((node.args, node.kwargs), lambda n: n.meta["example"])
        with torch.no_grad():
            example = call(kind, target, *examples)
        if not isinstance(example, Tensor):
            raise refusal(f"uses `{name_of(node)}`")
        on_a_constant = bool(args) and not isinstance(args[0], _Value)
        if on_a_constant and name_of(node) in SHAPED_LIKE:
            return example
        result = _Value.of(node, example, self)
        if not args or example is not examples[0][0]:
            return result
        if on_a_constant:
            raise refusal(f"writes into a constant, by `{name_of(node)}`")
        args[0].node = node  # it worked in place, so the old name has a new value
        return args[0]


def name_of(node: fx.Node) -> str:
    """`relu`, whether it was written F.relu(z), torch.relu_(z) or z.relu()."""
    if node.target is getattr:
        return str(node.args[1])
    name = getattr(node.target, "__name__", str(node.target))
    in_place = {"__iadd__": "add", "__isub__": "sub", "__imul__": "mul"}
    return in_place.get(name, name.strip("_"))
