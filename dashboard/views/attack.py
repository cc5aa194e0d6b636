"""One digit, one model, one attack."""

from typing import Any

import streamlit as st
import torch
from torch import Tensor, nn

import shared
from settings import Setting, controls, steps
from teachkit import attacks, metrics, plots

IN_A_BALL = {
    "fgsm": "FGSM",
    "bim": "BIM",
    "mim": "MIM",
    "pgd": "PGD",
    "apgd": "APGD",
    "square": "Square (scores only)",
    "transfer": "Transfer (PGD on another model)",
    "noise": "Random noise",
}
ATTACKS = IN_A_BALL | {"cw": "CW (L2)", "jsma": "JSMA (L0)", "boundary": "Boundary (answers only)"}
STEP_NAMES = {
    "cw": "round of the search",
    "square": "progress, in 20s of queries",
    "boundary": "progress, in 20s of steps",
}


def in_a_ball(values: dict[str, Any]) -> bool:
    return values["attack"] in IN_A_BALL


SETTINGS = {
    "model": Setting("Model", shared.model_titles(), "mnist-ce", "menu"),
    "attack": Setting("Attack", ATTACKS, "pgd", "menu"),
    "digit": Setting("Digit", range(10), 7),
    "example": Setting("Example", range(100), 0, "number"),
    "norm": Setting("Norm", shared.NORMS, "linf", "buttons", applies=in_a_ball),
    "eps": Setting(
        "ε",
        steps(0, 0.4, 0.02) + steps(0.5, 4, 0.25),
        lambda values: 0.2 if values["norm"] == "linf" else 2.0,
        applies=in_a_ball,
    ),
    "target": Setting("Target", {"any": "Any wrong class"} | {str(n): str(n) for n in range(10)}, "any", "menu"),
}


def run(model: nn.Module, x: Tensor, y: Tensor, values: dict[str, Any]) -> attacks.AttackResult:
    """Each attack, with settings that answer within a second or two."""
    name, target = values["attack"], None if values["target"] == "any" else int(values["target"])
    ball = {"eps": values["eps"], "norm": values["norm"], "target": target, "seed": 0}
    match name:
        case "cw":
            return attacks.cw(
                model, x, y, target=target, steps=200, step_size=0.1, searches=6, constant=1, keep_path=True
            )
        case "jsma":
            runner_up = metrics.evaluate(model, x, y).logits.scatter(1, y[:, None], -torch.inf).argmax(1)
            return attacks.jsma(model, x, y, target=runner_up if target is None else target, keep_path=True)
        case "boundary":
            start = None if target is None else digits.x_train[digits.y_train == target][:1]
            return attacks.boundary(model, x, y, target=target, start=start, keep_path=True, seed=0)
        case "transfer":
            source = shared.shipped("mnist-smoothing" if values["model"] == "mnist-ce" else "mnist-ce").model
            return attacks.transfer(model, x, y, source=source, keep_path=True, **ball)
        case "noise":
            return attacks.noise(model, x, y, **ball)
    extra: dict[str, dict[str, Any]] = {"square": {"steps": 2000}, "apgd": {"loss": "margin"}}
    return getattr(attacks, name)(model, x, y, keep_path=True, **ball, **extra.get(name, {}))


@st.cache_data(max_entries=64, show_spinner="Attacking…")
def story(owner: bytes | str, values: dict[str, Any]) -> tuple[bytes, str]:
    model, row = shared.checkpoint(values["model"]).model, 10 * values["example"] + values["digit"]
    x, y = digits.x_test[row : row + 1], digits.y_test[row : row + 1]
    result = run(model, x, y, values)
    path = torch.cat([x, result.adversarial if result.path is None else result.path[:, 0]])
    path = path[1:] if len(path) > 2 and path[1].equal(x[0]) else path
    along = metrics.evaluate(model, path, y.expand(len(path)))
    before, after = along.predictions[[0, -1]].tolist()
    if before != values["digit"]:
        verdict = f"**The model was wrong already**: it takes this {values['digit']} for a {before}."
    elif values["target"] == str(before):
        verdict = f"**Choose another target**: this digit is already a {before}."
    elif after == before:
        verdict = f"**Not fooled**: it still answers {after}."
    elif values["target"] in ("any", str(after)):
        verdict = f"**Fooled**: the model now answers {after}."
    else:
        verdict = f"**Target missed**: it answers {after}."
    change = (result.adversarial - x).flatten()
    sizes = f"The change: {change.abs().max():.2f} in L∞, {change.norm():.2f} in L2, {change.count_nonzero()} pixels."
    picture = plots.attack_story(x[0], result.adversarial[0], along, STEP_NAMES.get(values["attack"], "step"))
    return picture.render(), f"{verdict} {sizes}"


chosen, digits = controls("attack", SETTINGS), shared.dataset("digits")
st.markdown(
    "**Raise ε until the answer flips**, and ask whether you would have been fooled too. "
    "Then keep the digit and change the attack or the model: each attack leaves a different mark."
)
picture, verdict = story(shared.owner(chosen["model"]), chosen)
shared.show(picture)
st.markdown(verdict)
