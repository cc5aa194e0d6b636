"""The attacks and the audit, on the same model object and MNIST test images as the peer."""

import subprocess
import sys

import torch

from benchmarks.timing import race, ratio, timed
from teachkit import attacks, audit, checkpoints, datasets, metrics


def problem(name, count):
    data = datasets.mnist()
    return checkpoints.load(name).model, data.x_test[:count], data.y_test[:count]


def accuracy(model, x, y):
    return f"{metrics.evaluate(model, x, y).accuracy:.1%}"


def pgd():
    import foolbox
    import torchattacks

    model, x, y = problem("mnist-entropy", 500)
    (ours, result), *peers = race(
        lambda: attacks.pgd(model, x, y, eps=0.3, step_size=0.01, early_stop=True, seed=0).adversarial,
        lambda: torchattacks.PGD(model, eps=0.3, alpha=0.01, steps=40)(x, y),
        lambda: foolbox.attacks.PGD(abs_stepsize=0.01)(foolbox.PyTorchModel(model, (0, 1), "cpu"), x, y, epsilons=0.3)[
            1
        ],
    )
    yield ratio(ours, min(seconds for seconds, _ in peers), 1.5)
    yield f"accuracy {accuracy(model, result, y)}; torchattacks, foolbox: {[accuracy(model, p, y) for _, p in peers]}"


def jsma():
    import torchattacks

    model, x, y = problem("mnist-ce", 10)
    target = (y + 1) % 10  # torchattacks's choice
    (ours, result), (theirs, peer) = race(
        lambda: attacks.jsma(model, x, y, target=target, budget=0.1), lambda: torchattacks.JSMA(model, gamma=0.1)(x, y)
    )
    yield ratio(ours, theirs, 10) + f"; {result.success.sum()} and {(model(peer).argmax(1) == target).sum()} of 10 hit"
    script = (
        "from teachkit import attacks, checkpoints, datasets;"
        "data = datasets.digits(); x, y = data.x_test, data.y_test;"
        "attacks.jsma(checkpoints.load('mnist-ce').model, x[:500], y[:500], target=(y[:500] + 1) % 10);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    if sys.platform == "linux":
        peak = int(subprocess.check_output([sys.executable, "-c", script])) * 1024
        yield f"500 digits in a new process: {peak / 1e9:.2f} GB at the peak, torch included (target under 1)"


def cw():
    import foolbox

    model, x, y = problem("mnist-entropy", 30)
    ours, result = timed(lambda: attacks.cw(model, x, y, steps=1000, searches=9))
    attack = foolbox.attacks.L2CarliniWagnerAttack(binary_search_steps=9, steps=1000)
    theirs, (_, peer, fooled) = timed(lambda: attack(foolbox.PyTorchModel(model, (0, 1), "cpu"), x, y, epsilons=None))
    distance = (peer - x).flatten(1).norm(dim=1)
    yield f"{result.success.sum()} of 30, median L2 {result.distance[result.success].median():.4f}, {ours:.0f} s"
    yield f"foolbox: {fooled.sum()} of 30, median L2 {distance[fooled].median():.4f}, {theirs:.0f} s"


def autoattack():
    from pyautoattack import AutoAttack

    for name, eps in (("mnist-ce", 0.1), ("mnist-entropy", 0.1), ("mnist-pgd", 0.3)):
        model, x, y = problem(name, 500)
        ours, report = timed(lambda: audit.audit(model, x, y, eps=eps))  # noqa: B023
        suite = AutoAttack(model, norm="Linf", eps=eps, version="standard", seed=0, device="cpu")
        with torch.random.fork_rng():
            theirs, (peer, _) = timed(lambda: suite.run_standard_evaluation(x, y))  # noqa: B023
        yield f"{name} at {eps}: {report.accuracy:.1%} against {accuracy(model, peer, y)}; {ratio(ours, theirs, 5)}"


BENCHMARKS = (pgd, jsma, cw, autoattack)
