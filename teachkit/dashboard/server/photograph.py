"""The Attack page's other subject: a photograph, and a pretrained ImageNet model."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from teachkit import imagenet, plots
from teachkit._support import extras
from teachkit.dashboard.content.choices import UPLOADED
from teachkit.dashboard.server import exports, queueing, shared, uploads
from teachkit.dashboard.server.settings import Setting, Values
from teachkit.demos import demonstrations
from teachkit.demos.demonstrations import AttackedPhotograph

SUBJECT = "photograph"
NETWORKS = {name.removeprefix("timm/"): name for name in imagenet.MODELS}
TOASTER = 859
MODELS = queueing.SharedCache(len(NETWORKS))
ATTACKED = queueing.SharedCache(32)


def is_chosen(values: Values) -> bool:
    return values["subject"] == SUBJECT


class _Classes(dict[str, str]):
    """Class numbers, named only when they are shown: timm is slow to load."""

    def __getitem__(self, number: str) -> str:
        return number if extras.missing("timm") else imagenet.class_names()[int(number)]


def settings() -> dict[str, Setting]:
    photos = {name: name.capitalize() for name in imagenet.PHOTOGRAPHS}
    photos |= {UPLOADED: "Yours"} if uploads.PHOTOGRAPH.kept() else {}
    networks = {key: imagenet.MODELS[name] for key, name in NETWORKS.items()}
    classes = _Classes.fromkeys(map(str, range(1000)), "")
    table = {
        "network": Setting("Model", networks, next(iter(NETWORKS)), "menu"),
        "photo": Setting("Photograph", photos, "cat", "buttons"),
        "aim": Setting("Target", classes, str(TOASTER), "menu", "Type to search."),
        "levels": Setting("ε, in 255ths", (0, 1, 2, 4, 8, 16), 4),
        "quality": Setting("JPEG quality", (10, 25, 50, 75, 90, 95, 100), 75),
    }
    return {name: replace(each, offered=is_chosen) for name, each in table.items()}


def show(chosen: Values) -> None:
    uploads.PHOTOGRAPH.draw("attack.photo")
    st.markdown(
        "**Choose a target class.** Can you see the perturbation? Lower ε until the "
        "attack fails. Then raise it until the attack still works in a JPEG file."
    )
    kept = uploads.PHOTOGRAPH.kept() if chosen["photo"] == UPLOADED else None
    unattacked = kept and not uploads.PHOTOGRAPH.wants_attack()
    notice = st.empty()
    image, saved = kept.value if kept else (imagenet.photograph(chosen["photo"]), None)
    name = NETWORKS[chosen["network"]]
    notice.markdown("Loading the model…")
    try:
        model = MODELS.once(
            name, partial(imagenet.load, name), queueing.DOWNLOADS, notice
        )
    except (OSError, ModuleNotFoundError) as error:
        notice.warning(f"There is no model to attack: {error}")
        return
    if unattacked:
        found = demonstrations.probabilities(model, image)
        notice.markdown(_without_attack(int(found.argmax()), saved))
        shared.show(plots.prediction(image, found, imagenet.class_names()))
        return

    def attack() -> tuple[AttackedPhotograph, bytes]:
        notice.markdown("Attacking…")
        with shared.on_the_gpu_if_free(model) as net:
            attacked = demonstrations.attack_photograph(
                net,
                image,
                int(chosen["aim"]),
                levels=chosen["levels"],
                quality=chosen["quality"],
            )
        return attacked, _figure(attacked, chosen).render()

    key = kept and kept.digest, *(chosen[name] for name in settings())
    attacked, picture = ATTACKED.once(key, attack, queueing.ATTACKS, notice)
    notice.markdown(_verdict(attacked, int(chosen["aim"])))
    shared.show(picture)
    st.download_button(
        "Save the attacked photograph",
        attacked.png,
        "attacked.png",
        "image/png",
        on_click="ignore",
    )
    exports.offer(
        {"attack": partial(_figure, attacked, chosen)},
        {"probabilities": partial(_table, attacked)},
    )


def _without_attack(answer: int, saved: int | None) -> str:
    """`saved` is the class that a file from this page had before it was attacked."""
    names = imagenet.class_names()
    now = f"With no attack here, the model answers “{names[answer]}”."
    if saved is None or saved >= len(names):
        return now
    return f"This file was saved after an attack on “{names[saved]}”. {now}"


def _verdict(attacked: AttackedPhotograph, target: int) -> str:
    names = imagenet.class_names()
    before, after, compressed = map(attacked.answer, attacked.images)
    if before == target:
        return f"**Choose another target**: the answer is already “{names[before]}”."
    if after != target:
        return f"**Target missed**: the model answers “{names[after]}”."
    survives = (
        "The attack also works in a JPEG file."
        if compressed == target
        else (f"For a JPEG file, the model answers “{names[compressed]}”.")
    )
    return (
        f"**Fooled**: “{names[before]}” became “{names[after]}”, in the saved PNG "
        f"file. {survives}"
    )


def _figure(attacked: AttackedPhotograph, chosen: Values) -> plots.Picture:
    titles = ["original", "attacked, as PNG", f"as JPEG, quality {chosen['quality']}"]
    versions = zip(
        attacked.images.values(), attacked.probabilities.values(), strict=True
    )
    return plots.photograph_story(
        dict(zip(titles, versions, strict=True)), imagenet.class_names()
    )


def _table(attacked: AttackedPhotograph) -> pd.DataFrame:
    columns: dict[str, Any] = {"class": imagenet.class_names()}
    columns |= {name: f.tolist() for name, f in attacked.probabilities.items()}
    return pd.DataFrame(columns)
