"""One digit or photograph, one model, one attack."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from teachkit import plots
from teachkit.dashboard.content import stories
from teachkit.dashboard.content.choices import DRAWN, NORMS, UPLOADED, steps
from teachkit.dashboard.server import (
    exports,
    own_digit,
    photograph,
    queueing,
    shared,
    uploads,
)
from teachkit.dashboard.server.settings import Setting, controls
from teachkit.demos import demonstrations


def in_a_ball(values: dict[str, Any]) -> bool:
    return values["attack"] in stories.IN_A_BALL


def target_of(values: dict[str, Any]) -> int | None:
    return None if values["target"] == "any" else int(values["target"])


def an_example(values: dict[str, Any]) -> bool:
    return values["picture"] == "example"


FOR_A_DIGIT = {
    "model": shared.model_menu("Model", "mnist-ce"),
    "attack": Setting("Attack", stories.ATTACKS, "pgd", "menu"),
    "picture": Setting(
        "Picture",
        {"example": "Example", DRAWN: "Draw"}
        | ({UPLOADED: "Yours"} if uploads.PICTURE.kept() else {}),
        "example",
        "buttons",
    ),
    "digit": Setting("Digit", range(10), 7, applies=an_example),
    "example": Setting("Example", range(100), 0, "number", applies=an_example),
    "norm": Setting("Norm", NORMS, "linf", "buttons", applies=in_a_ball),
    "eps": Setting(
        "ε",
        steps(0, 0.4, 0.02) + steps(0.5, 4, 0.25),
        lambda values: 0.2 if values["norm"] == "linf" else 2.0,
        applies=in_a_ball,
        follows="norm",
    ),
    "target": Setting(
        "Target",
        {"any": "Any wrong class"} | {str(n): str(n) for n in range(10)},
        "any",
        "menu",
    ),
}
SUBJECTS = {"digit": "A digit", photograph.SUBJECT: "A photograph"}
SETTINGS = {"subject": Setting("What to attack", SUBJECTS, "digit", "buttons")}
SETTINGS |= {
    name: replace(setting, offered=lambda values: not photograph.is_chosen(values))
    for name, setting in FOR_A_DIGIT.items()
}
SETTINGS |= photograph.settings()


def verdict(attacked: demonstrations.AttackedDigit) -> str:
    target = target_of(chosen)
    after = attacked.after
    if attacked.before != true:
        return (
            f"**The model is already wrong**: it takes this {true} for class "
            f"{attacked.before}, so no attack was run."
        )
    if target == true:
        return f"**Choose another target**: {true} is this digit's true class."
    if after == true:
        return f"**Not fooled**: the model still answers {after}."
    if target not in (None, after):
        return f"**Target missed**: the model answers {after}, and not {target}."
    if attacked.reloaded == true or target not in (None, attacked.reloaded):
        return (
            f"**Fooled**: the model now answers {after}. But saving rounds the pixels, "
            f"and for the saved picture it answers {attacked.reloaded}."
        )
    return f"**Fooled**: the model now answers {after}, also for the saved picture."


def attack() -> tuple[demonstrations.AttackedDigit, bytes]:
    notice.markdown("Attacking…")
    with shared.on_the_gpu_if_free(model) as net:
        attacked = demonstrations.attack_digit(
            net,
            image,
            true,
            chosen["attack"],
            eps=chosen["eps"],
            norm=chosen["norm"],
            target=target_of(chosen),
        )
    return attacked, stories.figure(attacked, chosen["attack"]).render()


def show_unattacked() -> None:
    found = demonstrations.probabilities(model, image)
    answer = int(found.argmax())
    st.markdown(
        f"With no attack, the model answers {answer}, which is "
        f"**{'correct' if answer == true else 'wrong'}**."
    )
    shared.show(plots.prediction(image, found, [str(n) for n in range(10)]))


def task() -> str:
    if chosen["picture"] == UPLOADED:
        return (
            "This is your picture as the model sees it. If you cannot recognise it, "
            "crop your file to the digit."
        )
    if chosen["picture"] == DRAWN:  # it never changes, so the pad stays under the pen
        return (
            "**Draw one digit.** After each stroke, it is scaled and centred like an "
            "MNIST digit, then classified and attacked."
        )
    if not in_a_ball(chosen):
        return (
            "**This attack has no ε.** It looks for a small change that fools the "
            "model. Would the picture fool you too? Compare it with another attack."
        )
    return (
        "**Raise ε until the model's answer changes.** Would the picture fool you too? "
        "Then choose another attack or model, and compare the perturbations."
    )


def probabilities() -> pd.DataFrame:
    return pd.DataFrame(attacked.probabilities()).reset_index(names="class")


chosen = controls("attack", SETTINGS)
if photograph.is_chosen(chosen):
    photograph.show(chosen)
    st.stop()

uploads.PICTURE.draw("attack.picture")
uploads.CHECKPOINT.draw("attack.model")
st.markdown(task())
model = shared.checkpoint(chosen["model"]).model
story: Any = st
digit: own_digit.Digit | None
if chosen["picture"] == DRAWN:
    pad, story = st.columns([1, 3])
    with pad:
        digit = own_digit.drawn()
elif chosen["picture"] == UPLOADED and (kept := uploads.PICTURE.kept()):
    digit = own_digit.uploaded(kept)
else:
    example = shared.digits().x_test[10 * chosen["example"] + chosen["digit"]]
    digit = own_digit.Digit("example", example, chosen["digit"])
if digit is None:
    st.stop()
picture_key, image, true = digit
if chosen["picture"] == UPLOADED and not uploads.PICTURE.wants_attack():
    show_unattacked()
    st.stop()

notice = story.empty()
key = shared.owner(chosen["model"]), picture_key, true, *map(chosen.get, FOR_A_DIGIT)
attacked, picture = shared.ATTACKED_DIGITS.once(key, attack, queueing.ATTACKS, notice)
size = stories.sizes(attacked) if attacked.before == true else ""
notice.markdown(f"{verdict(attacked)} {size}")
shared.show(picture, story)
story.download_button(
    "Save the attacked digit",
    attacked.png,
    f"{true} after {chosen['attack']}.png",
    "image/png",
    on_click="ignore",
)
exports.offer(
    {"attack": partial(stories.figure, attacked, chosen["attack"])},
    {"probabilities": probabilities},
)
if an_example(chosen):
    shared.warn_about_data(chosen["model"])
