"""`teachkit audit`"""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from teachkit.cli import options


def audit(
    checkpoint: Annotated[
        str,
        Argument(
            help="A file from `teachkit train`, or a shipped model such as mnist-ce. "
            "With --model, also a state_dict in a .pt or .safetensors file."
        ),
    ],
    own: options.Model = None,
    mean: options.Mean = None,
    std: options.Std = None,
    eps: Annotated[
        float | None,
        Option(help="The largest perturbation. [default: 0.1 in linf, 1.5 in l2]"),
    ] = None,
    norm: options.Norm = "linf",
    data: Annotated[
        str | None,
        Option(
            help="The data set whose test images are attacked. [default: the one that "
            "the checkpoint names, or else mnist]"
        ),
    ] = None,
    samples: options.Samples = 200,
    seed: int = 0,
    prove: Annotated[
        bool, Option("--certify", help="Also try to prove each image robust, in linf.")
    ] = False,
    method: Annotated[
        str, Option(help="For --certify: interval, linear or exact.")
    ] = "linear",
    time_limit: Annotated[
        float, Option(min=0, help="The exact method's seconds for one image.")
    ] = 10,
    device: options.Device = "auto",
    as_json: Annotated[
        bool, Option("--json", help="Print the report as JSON.")
    ] = False,
) -> None:
    """Run many attacks on a model, and look for signs of gradient masking."""
    from teachkit import audit, certify, checkpoints, datasets
    from teachkit._support import devices

    if prove and norm != "linf":
        raise ValueError("--certify proves robustness in linf only")
    eps = {"linf": 0.1}.get(norm, 1.5) if eps is None else eps
    scaling = options.standardisation(own, mean, std)
    loaded = checkpoints.load(
        checkpoint, options.own_model(own) if own else None, **scaling
    )
    chosen = devices.pick_device(device)
    model = loaded.model.to(chosen)
    data = data or loaded.test_data()
    if "recipe" not in loaded.info:
        print(_assumptions(data, "standardisation" in loaded.info), file=sys.stderr)
    dataset = loaded.check_fits(datasets.load(data))
    if dataset.reading:
        print(dataset.reading, file=sys.stderr)
    loaded.check_learned(dataset)
    if samples > len(dataset.y_test):
        raise ValueError(
            f"{data} has {len(dataset.y_test):,} test images, fewer than --samples "
            f"{samples}"
        )

    x, y = dataset.x_test[:samples].to(chosen), dataset.y_test[:samples].to(chosen)
    with options.progress_bar() as progress:
        if prove:  # first, since it may refuse the model
            how: dict[str, Any] = {"method": method, "time_limit": time_limit}
            proof = certify.certify(model, x, y, eps=eps, progress=progress, **how)
        report = audit.audit(
            model, x, y, eps=eps, norm=norm, seed=seed, progress=progress
        )

    flags = {"model": own, "mean": mean, "std": std, "eps": eps, "norm": norm}
    flags |= {"data": data, "samples": samples, "seed": seed}
    command = f"teachkit audit {shlex.quote(Path(checkpoint).name)}" + "".join(
        f" --{flag} {shlex.quote(str(value))}"
        for flag, value in flags.items()
        if value is not None
    )
    record = report.to_dict() | {"data": data, "checkpoint": loaded.info}
    text = f"Test images: {data}\n{report}"
    if prove:
        bracket = audit.bracket(report, proof)
        record["bracket"] = bracket.to_dict()
        command += f" --certify --method {method} --time-limit {time_limit}"
        text += f"\n\n{bracket}"
    record |= {"command": command} | devices.environment(chosen)
    print(json.dumps(record, indent=2) if as_json else text)


def _assumptions(data: str, standardised: bool) -> str:
    """A plain state_dict says nothing of its training, so say what is assumed."""
    note = f"The file does not name its data. The test images are those of {data}."
    if data == "digits":
        note += " They come from MNIST's training set, so the model may have seen them."
    if not standardised:
        note += (
            " The model gets pixels from 0 to 1. If it was trained on standardised "
            "images, pass --mean and --std."
        )
    return note
