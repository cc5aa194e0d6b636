"""Random small nets in every accepted spelling, with their bounds against brute force.

    PYTHONPATH=tests python -m certify.random_nets COUNT FILE

adds a line of JSON to FILE for each seed below COUNT that it lacks, and prints totals.
"""

# ruff: noqa: E501 (a line of a net stays whole)

import collections
import json
import random
import re
import sys
from pathlib import Path
from unittest import mock

import numpy
import torch
import torch.nn.functional as F
from torch import nn

from teachkit import attacks, certify

# Lines of a `forward`. «a|b» is a choice. z is the latest value, shaped (B, c, ..., n),
# and `old` an earlier one. `w` gives weights, and `m` makes a layer.
# A line that does not fit z's shape is drawn again.
LAYERS = """
z = m(nn.Linear, n, «2|3|5», bias=«True|False»)(z)
z = F.linear(z, w(4, n)«|, w(4)|, bias=w(4)»)
z = «z @ w(n, 3)|z.matmul(w(3, n).T)|torch.mm(z, w(n, 4))|w(2, z.shape[-2]) @ z[:, :, :]»
z = m(nn.Conv2d, c, 2, «1|2|3|(1, 2)», «1|2|(2, 1)», «0|1|(1, 0)», «1|1|2», «1|1|2»)(z)
z = m(nn.Conv2d, c, 2, «2|3», 1, «1|'same'», padding_mode='«reflect|circular|replicate»')(z)
z = «F|torch».conv2d(z, w(2, c, «2|3», «1|2|3»), «None|w(2)», 1, '«same|valid»', «1|2»)
z = m(nn.Conv1d, c, 2, «1|2|3», «1|2», «0|1|2», «1|2», «1|2», «True|False»)(z)
z = F.conv1d(z, w(2, c, «2|3»), padding='«same|valid»', dilation=«1|2|3»)
z = m(nn.BatchNorm«1|2»d, c, affine=«True|False»)(z)
z = F.batch_norm(z, w(c).detach(), w(c).detach().exp(), «None|w(c)», «None|w(c)», eps=0.1)
"""
ACTIVATIONS = """
z = «z.relu()|F.relu(z)|torch.relu(z)|m(nn.ReLU)(z)|z.clamp(min=0)|z.clamp_min(0)»
z = «F.leaky_relu(z)|F.leaky_relu(z, -0.5)|m(nn.LeakyReLU, 0.2)(z)|F.leaky_relu(z, 3.0)»
z = «z.relu()|F.relu(z + 0.1)|F.relu(-z)»
z = «F.relu6(9 * z)|m(nn.ReLU6)(z)|F.hardtanh(z, -0.2, 0.3)|z.clip(0, 1)|z.clamp_max(0.1)»
z = «torch.sigmoid|F.tanh|F.silu|F.gelu|F.elu|F.softplus»(«z|4 * z|30 * z»)
z = m(«nn.Sigmoid|nn.Tanh|nn.SiLU|nn.GELU|nn.GELU, 'tanh'|nn.ELU, 2.0|nn.ELU, -1.0»)(z)
z = F.softplus(z, «0.5|3|-2», «1|20»)
"""
POOLING = """
z = m(nn.MaxPool2d, «2|3|(1, 2)», «1|2», «0|1», «1|2», ceil_mode=«True|False»)(z)
z = «torch.max_pool2d(z, 2, 1, 0, (1, 2))|F.max_pool2d(z, 2, return_indices=True)[0]»
z = F.adaptive_«max|avg»_pool2d(z, «1|2|(3, 2)»)
z = F.avg_pool2d(z, «2|3|(1, 2)», «1|2», «0|1», «True|False», «True|False», «None|None|3»)
z = «F.adaptive_avg_pool1d(z, 3)|F.avg_pool1d(z, 2)|F.avg_pool1d(z, 3, 2, 1, True, False)»
z = z.«mean|sum»(«1|-1|(2, 3)|(1, -1)», keepdim=«True|False»)
z = F.interpolate(z, «(3, 5)|2|None, 1.5», '«nearest|nearest-exact|area|linear|bilinear|bicubic»')
z = F.interpolate(z, (3, 2), mode='«bilinear|bicubic»', «antialias|align_corners»=True)
"""
ARITHMETIC = """
z = z «+|-|*|/» «0.3|-2|w(n)|w(1, *z.shape[1:])|w(n).exp().to(z)|torch.full((n,), 0.7)»
z = «0.3|w(n)|w(2, 1).type_as(z)|w(n).expand_as(z)|torch.ones_like(z)» «+|-|*» z
z = «z + old|z - old|old.add(z)|torch.sub(old, z)|z + z.relu()|z - z.mean(-1, True)»
z = «-z|z.neg()|z.mul(2)|z.div(3)|torch.rsub(z, 1)|z / w().item()|z * z.shape[1]»
z = z + «torch.zeros_like(z)|torch.full_like(z, 0.2)|z.new_ones(n)|z.new_zeros(n)»
"""
MOVES = """
z = z.«flatten(1)|view(len(z), -1)|reshape(-1, 1, z[0].numel())|unflatten(-1, (2, -1))»
z = z.«unsqueeze(1)|squeeze(1)|view_as(old)|reshape_as(old)|contiguous()|clone()»
z = «z.detach()|z.data|z.to(z.dtype)|z.type_as(old)|z.cpu()|z[...]|z.to(z.dtype, copy=True)»
z = «m(nn.Dropout)(z)|F.dropout(z, 0.0)|F.dropout2d(z[:, :, :, :], 0.5, False)»
z = z.«transpose(1, -1)|permute(0, 2, 3, 1)|movedim(1, -1)|t().t()|t().T|mT.mT»
z = z[«:, 1:|..., ::2|:, 0|:, None|..., [1, 0, 1]|:, -2:, ..., :2»]
z = z.«narrow(1, 0, 2)|index_select(1, torch.arange(2))|flip(-1)|roll(1, 1)»
z = z.«chunk(2, 1)|split(1, -1)|split([1, n - 1], -1)|unbind(1)»[«0|1»]
z = «z[:, :1].expand(-1, 2, *z.shape[2:])|z.repeat(1, 2, *[1] * (z.ndim - 2))»
z = torch.«cat|concat|stack»([z, «old|z.relu()|torch.ones_like(z)»], «1|-1»)
z = F.pad(z, «(1, 0)|(-1, 2)|(1, 1, 0, 1)», «value=0.5|mode='constant'»)
z = F.pad(z, «(1, 0)|(-1, 2)|(1, 1, 0, 1)», '«reflect|replicate|circular»')
z = «z.masked_fill(torch.arange(n) == 0, -1.5)|z[..., torch.arange(n) != 1]»
"""
IN_PLACE = """
z = z + 0.1; z.«relu_()|sigmoid_()|tanh_()|clamp_(0, 1)|neg_()|transpose_(1, -1)|unsqueeze_(1)»
z = «z.relu().add_(z)|(z * 2).sub_(old)|m(nn.ReLU6, True)(-z)|F.silu(-z, True)|F.elu_(-z)»
z = z.clone(); z «+= old|-= 0.5|*= w(n)|/= 3»; z = F.leaky_relu(z, 0.1, True)
z = -z; z[:, «0|1:»]«.relu_()| = 0.5| *= 2| = z[:, :1].clone() if z.ndim == 2 else 0»
z = -z; z.view(len(z), -1)[:, :2].mul_(-3); z = z * torch.tensor([2.0])
z = m(nn.BatchNorm2d, c)(z).relu_(); z = F.max_pool2d(z, 2).to(z.dtype, copy=True)
"""
# Each may be refused, but must not get a false bound. h is 0 at the centre of the ball,
# so a check there sees nothing.
TRAPS = {
    "a write through .data": "h.data.mul_(«9|-9»)",
    "an assignment to .data": "h.data = «9|-9» * h",
    "out=": "g = torch.zeros(len(h), n); torch.mm(h, 9 * w(n, n), out=g); h = h + g",
    "a constant changed after use": "s = torch.tensor(«8.0|-8.0»); h = h * s; s /= 8",
    "an array changed after use": "s = numpy.ones(n, numpy.float32); "
    "h = h * torch.from_numpy(s) * 8; s /= 8",
    "random weights": "h = h * torch.randn(n)",
    "a random flip": "h = h.flip(1) * 9 if «torch.rand(())|random.random()» < 0.5 else h",
    "len(x)": "h = «9|-9» * h / len(h)",
    "a write into .contiguous()": "h[:, 1:].contiguous().mul_(«9|-9»)",
    "a positional dilation": "h = torch.max_pool2d((h @ w(n, 9)).view(-1, 1, 3, 3), "
    "2, 1, 0, 2).flatten(1) * «9|-9»",
    "a masked class": "h = z * torch.randn(n); mask = torch.tensor([0, 0, -1e9])",
    "a negative circular pad": "h = F.pad((z @ w(n, 4)).view(-1, 2, 2), [-1, 2], "
    "'circular').flatten(1) @ w(6, n)",
    "avg_pool1d on (B, L)": "h = F.avg_pool1d(z[:, :, None].expand(-1, -1, 250)"
    ".reshape(len(z), -1), 250)",
    "a branch": "h = «9|-9» * h if h.«sum()|max().item()» > 0 else h",
    "a branch on a running total": "t = torch.zeros(()); t += h.sum(); "
    "h = «9|-9» * h if t > 0 else h",
    "torch.equal": "h = h if «torch.equal|torch.allclose»(h, 0 * h) else «9|-9» * h",
}
KINDS = [LAYERS, ACTIVATIONS, POOLING, ARITHMETIC, MOVES, IN_PLACE]
SHARES = [8, 10, 5, 3, 5, 1]
ENDINGS = ["", "", "", "; z = F.log_softmax(z, 1)", "; z = z.softmax(-1)"]
NAMES = {"torch": torch, "F": F, "nn": nn, "random": random, "numpy": numpy}


class RandomNet(nn.Module):
    def __init__(self, x, generator):
        super().__init__()
        self.x, self.generator = x, generator
        self.lines = []
        self.weights = nn.ParameterList()
        self.layers = nn.ModuleList()

    def forward(self, x):
        weights, layers = iter(self.weights), iter(self.layers)
        names = {"w": lambda *_: next(weights), "m": lambda *_, **__: next(layers)}
        names |= {"z": x, "old": x, "mask": None}
        for _, code in self.lines:
            run(code, names)
        return names["z"]

    @torch.no_grad()
    def add(self, line, names, tolerant=True):
        """The names after that line, which is kept only if it fits."""
        weights, layers = [], []

        def w(*shape):
            weights.append(torch.randn(shape, dtype=self.x.dtype))
            return weights[-1]

        def m(kind, *arguments, **options):
            layers.append(kind(*arguments, **options).to(self.x.dtype).eval())
            for name, values in layers[-1].state_dict().items():
                values.copy_(
                    torch.randn(values.shape).exp()
                    if "var" in name
                    else w(*values.shape)
                )
            del weights[:]
            return layers[-1]

        choose = self.generator.choice
        line = re.sub("«(.*?)»", lambda found: choose(found[1].split("|")), line)
        code = compile(line, "<net>", "exec")
        after = names | {"w": w, "m": m}
        try:
            run(code, after)
        except (RuntimeError, IndexError, ValueError, TypeError):
            if tolerant:
                return names
            raise
        z = after["z"]
        is_batch = z.ndim > 1 and len(z) == len(self.x)
        if tolerant and not (
            is_batch and 0 < z[0].numel() <= 150 and z.abs().max() < 1e6
        ):
            return names
        self.lines.append((line, code))
        self.weights.extend(weights)
        self.layers.extend(layers)
        return after


def run(code, names):
    z = names["z"]
    names |= {"c": z.shape[1], "n": z.shape[-1]}
    exec(code, NAMES, names)
    names["old"] = z


def problem(seed):
    """A net, samples, ε, and the name of the trap in it, if any."""
    generator = random.Random(seed)
    torch.manual_seed(seed)
    trap = list(TRAPS)[seed // 20 % len(TRAPS)] if seed % 20 == 0 else None
    shape = (
        (2,) if trap else generator.choice([(2,), (2,), (2, 5), (2, 4, 4), (1, 5, 4)])
    )
    dtype = torch.float64 if not trap and generator.random() < 0.15 else torch.float32
    # No other axis has 11 entries, so a line that moves the batch's axis is noticed.
    x = torch.rand(11, *shape, dtype=dtype)
    net = RandomNet(x, generator)
    names = {"z": x, "old": x, "mask": None}
    eps = generator.choice([0, 0.01, 0.1, 0.1, 0.3])
    if trap:
        eps = 0 if "avg_pool1d" in trap else 0.3
        hide = f"h = F.relu(z - {x[0].max().item() + 0.02:.3f})"
        names = net.add(f"{hide}; {TRAPS[trap]}; z = z + h", names, tolerant=False)
    else:
        if shape == (2,) and generator.random() < 0.7:  # a picture of two numbers
            names = net.add("z = (z @ w(2, 32)).view(-1, 2, «4, 4|16»)", names)
        count = len(net.lines) + generator.choice([1, 2, 2, 3, 3, 4, 5])
        while len(net.lines) < count:
            (kind,) = generator.choices(KINDS, SHARES)
            names = net.add(generator.choice(kind.strip().splitlines()), names)
    ending = "z = z.flatten(1); z = z @ w(z.shape[1], 3)"
    ending += (
        "; z = z + mask" if trap == "a masked class" else generator.choice(ENDINGS)
    )
    net.add(ending, names, tolerant=False)
    return net.eval(), x[: 1 if trap else generator.choice([1, 1, 3])], eps, trap


def margins(net, x, y):
    """In float64, and on the scale of the logits."""
    output = net(x).double()
    if ".softmax" in net.lines[-1][0]:
        output = output.log().where(output > 1e-30, torch.nan)
    return output[:, [y]] - output


def brute_force(net, x, y, eps, one_by_one):
    """The lowest margin on a grid or at random corners, and at the steepest corners."""
    count = x.numel()
    if count == 2:
        offsets = torch.cartesian_prod(
            *[torch.linspace(-1, 1, 5 if one_by_one else 21)] * 2
        )
    else:
        offsets = torch.cat(
            [torch.randn(150, count).sign(), torch.rand(50, count) * 2 - 1]
        )

    def at(offsets):
        points = x + eps * offsets.to(x).view(-1, *x.shape)
        parts = points.split(1) if one_by_one else [points]
        return torch.cat([margins(net, part, y) for part in parts])

    rises = at(torch.eye(count)) - at(-torch.eye(count))
    found = at(torch.cat([offsets, -rises.nan_to_num().sign().T, 0 * offsets[:1]]))
    found[:, y] = torch.inf
    return found.nan_to_num(torch.inf).min().item()


def give_up(model, x, y, **_):
    return attacks.AttackResult(x, torch.zeros(len(x), dtype=torch.bool), y * 0)


@torch.no_grad()
def trial(seed):
    """What became of that seed's net: its bounds are sound or false, or it is refused."""
    net, x, eps, trap = problem(seed)
    try:
        net(x[:1])
    except RuntimeError:  # torch refuses some circular pads, but only for one sample
        return {"seed": seed, "trap": trap, "outcome": "invalid"}
    y = net(x).argmax(1)
    generator = random.Random(f"method {seed}")
    (method,) = generator.choices(
        ["linear", "interval", "exact", "training"], [16, 1, 2, 1]
    )
    source = "\n".join(line for line, _ in net.lines)
    if trap or (
        method == "exact"
        and re.search("(?i)sigm|[^d]tanh|[gi]e?lu|[.]elu|softp", source)
    ):
        method = "linear"
    record = {"seed": seed, "trap": trap, "method": method, "eps": eps}
    try:
        with (
            mock.patch.object(attacks, "apgd", give_up),  # so the solver does the work
            # Rows of such small nets would hardly ever count as sparse.
            mock.patch.object(
                certify.linear, "FULL", generator.choice([0.25, 1, 1]), create=True
            ),
        ):
            if method == "training":
                found = certify.worst_margins(net, x, y, eps, None)
                found = found.scatter(1, y[:, None], torch.inf).amin(1)
                bounds = found - 1e-3 * (1 + found.abs())  # they allow for no rounding
            else:
                options = {"eps": eps, "method": method, "time_limit": 0.3}
                bounds = certify.certify(net, x, y, bounds=None, **options).margin
    except ValueError as error:
        if "not computed from its input" in str(error) and net(x).equal(net(9 * x - 4)):
            return record | {"outcome": "constant"}
        return record | {"outcome": "refused", "cause": str(error)[:150]}
    except Exception as error:
        return record | {"outcome": "crashed", "cause": repr(error)[:150]}
    lowest = [
        brute_force(net, *each, eps, bool(trap))
        for each in zip(x, y.tolist(), strict=True)
    ]
    # The bound is rounded to x's dtype, so the truth is too.
    false = (bounds > torch.tensor(lowest, dtype=torch.float64).to(bounds)).any()
    outcome = "false" if false else "sound"
    return record | {"outcome": outcome, "bounds": bounds.tolist(), "lowest": lowest}


def is_right(record):
    allowed = "sound", "invalid", "refused" if record["trap"] else "constant"
    # torch.export miscounts some masks, and then a refusal is the right answer.
    miscounted = "torch.export got wrong" in record.get("cause", "")
    return record["outcome"] in allowed or miscounted


def main(seeds, file):
    file.touch()
    records = [json.loads(line) for line in file.read_text().splitlines()]
    for seed in sorted(set(seeds) - {record["seed"] for record in records}):
        records.append(trial(seed))
        with file.open("a") as lines:
            print(json.dumps(records[-1]), file=lines)
    totals = collections.Counter(
        (each["trap"] or "no trap", each["outcome"]) for each in records
    )
    for (trap, outcome), count in sorted(totals.items()):
        print(f"{count:6} {outcome:8} {trap}")
    print("Wrong, by seed:", [each["seed"] for each in records if not is_right(each)])


if __name__ == "__main__":
    main(range(int(sys.argv[1])), Path(sys.argv[2]))
