"""On an NVIDIA GPU: test, time, and train the paper's CIFAR recipe.

Each call ends within ten minutes, and the next goes on from there. The figures go in a
file named after the card.
"""

import argparse
import json
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from teachkit import checkpoints, datasets, losses, training
from teachkit._support import devices, paths
from teachkit.experiments import first_look, zoo

ROOT = Path(__file__).parents[1]


def cuda_tests():
    files = ["tests/test_training.py", "tests/attacks/test_contract.py"]
    command = [sys.executable, "-m", "pytest", "-q", *files, "-k", "cuda"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout)
    return done.stdout.splitlines()[-1]


def plain_loop(data, recipe, device):
    """As a tutorial writes it: a DataLoader, float32, and torch's default layout."""
    model = recipe.new_model(data).to(device, memory_format=torch.contiguous_format)
    optimizer = torch.optim.SGD(model.parameters(), recipe.learning_rate, momentum=0.9)
    pairs = torch.utils.data.TensorDataset(data.x_train, data.y_train)
    loader = torch.utils.data.DataLoader(pairs, recipe.batch_size, shuffle=True)
    for _ in range(recipe.epochs):
        for x, y in loader:
            optimizer.zero_grad()
            logits = model(x.to(device))
            loss = losses.entropy_loss(logits, y.to(device), recipe.alpha)
            loss.backward()
            optimizer.step()
    loss.item()  # waits for the GPU


def speed(device, scale):
    """Batches of one size, and no crops. The first of four turns only warms up."""
    specs = {
        "LeNet-5": zoo.mnist(scale, "entropy"),
        "ResNet-18": zoo.cifar(scale, "cifar10", "entropy"),
    }
    found = {}
    for name, spec in specs.items():
        data = datasets.load(spec.data)
        few = slice(spec.recipe.samples)
        data = replace(data, x_train=data.x_train[few], y_train=data.y_train[few])
        recipe = replace(spec.recipe, epochs=1, augment=False, weight_decay=0)
        turns = []
        for _ in range(4):
            started = time.perf_counter()
            training.train(data, recipe, device=device, report=lambda run: None)
            between = time.perf_counter()
            plain_loop(data, recipe, device)
            turns.append((between - started, time.perf_counter() - between))
        ours, plain = torch.tensor(turns[1:]).median(0).values.tolist()
        found[name] = {"seconds": ours, "plain loop": plain, "ratio": plain / ours}
    return found


def papers_recipe(spec, device, folder, deadline):
    """Its figures, or None if the time ran out first."""
    data = datasets.load(spec.data, full=spec.full)
    run = training.train(
        data,
        spec.recipe,
        device=device,
        stop=lambda: time.monotonic() > deadline,
        resume=folder / f"{spec.name}.state",
    )
    if not run.finished:
        return None
    checkpoint = checkpoints.from_run(run)
    checkpoint.save(folder / f"{spec.name}.safetensors")
    count = spec.recipe.samples or 1000
    x = data.x_test[:count].to(device)
    y = data.y_test[:count].to(device)
    look = first_look.look({"net": run.model}, x, y, eps=zoo.CIFAR_EPS)
    made = {key: checkpoint.info[key] for key in ("command", "data", "results")}
    attacked = {"eps": look.eps, "samples": count, "accuracy": look.accuracy["net"]}
    return made | attacked


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "gpu-results")
    parser.add_argument("--minutes", type=float, default=8, help="of training")
    parser.add_argument("--rehearse", action="store_true", help="tiny, on the CPU")
    options = parser.parse_args()
    deadline = time.monotonic() + 60 * options.minutes
    device = devices.pick_device("cpu" if options.rehearse else "cuda")
    scale = "quick" if options.rehearse else "paper"
    folder = options.out / devices.device_name(device)
    file = folder.with_name(f"{folder.name}.json")
    figures = devices.environment(device) | {"rehearsal": options.rehearse}
    figures = json.loads(file.read_bytes()) if file.exists() else figures

    steps = {} if options.rehearse else {"tests": cuda_tests}
    steps["speed"] = lambda: speed(device, scale)
    for spec in (zoo.cifar(scale, "cifar10", loss) for loss in ("ce", "entropy")):
        steps[spec.name] = partial(papers_recipe, spec, device, folder, deadline)
    for name in (name for name in steps if name not in figures):
        if (found := steps[name]()) is None:
            return print(f"{name} is not finished. Run this again to go on.")
        figures[name] = found
        paths.write_atomically(file, json.dumps(figures, indent=1).encode())
        print(f"{name}: {found}", flush=True)
    print(f"All done. The figures are in {file}")


if __name__ == "__main__":
    try:
        main()
    except (ValueError, OSError) as error:
        sys.exit(f"Error: {error}")
