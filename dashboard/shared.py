"""What the pages have in common. Whatever is cached here, every viewer shares: nobody may change it."""

import hashlib
from pathlib import Path
from typing import Any

import streamlit as st

from queueing import Shelf
from teachkit import checkpoints, datasets
from teachkit.plots import Picture

NORMS = {"l2": "L2", "linf": "L∞"}
SEEDS = range(1000)
YOURS, UPLOADED = "yours", "uploaded"  # the keys of the models that this viewer last trained and uploaded
TRIALS = Shelf(400_000, lambda trial: len(trial.y) + len(trial.frames[0].fresh_entropy))  # points, at about 2 kB each
BASELINES, STORIES, REPORTS, MISSPELLINGS = Shelf(8), Shelf(64), Shelf(32), Shelf(64)


@st.cache_resource(max_entries=2, show_spinner="Loading the images…")
def dataset(name: str) -> datasets.Dataset:
    return datasets.load(name)


@st.cache_resource(max_entries=32, show_spinner=False)
def shipped(name: str) -> checkpoints.Checkpoint:
    return checkpoints.load(name)


def model_titles() -> dict[str, str]:
    """The models for digits that this viewer can choose from."""
    titles = {name: shipped(name).recipe.label for name in checkpoints.shipped() if "-seed" not in name}
    own = {name: st.session_state[name] for name in (YOURS, UPLOADED) if name in st.session_state}
    return titles | {name: f"{name.capitalize()}: {model.recipe.label}" for name, model in own.items()}


def checkpoint(name: str) -> checkpoints.Checkpoint:
    return st.session_state[name] if name in (YOURS, UPLOADED) else shipped(name)


def owner(name: str) -> str:
    """A cache key for that model, under which no other viewer's model can be found."""
    return hashlib.sha256(checkpoint(name).to_bytes()).hexdigest() if name in (YOURS, UPLOADED) else name


def warn_about_data(name: str) -> None:
    trained_on = checkpoint(name).info["data"]["name"]
    if trained_on not in ("digits", "mnist"):
        st.warning("That model was trained on other data, so its answers for these digits may mean nothing.")
    elif checkpoint(name).test_data() != "digits":
        st.warning("That model was trained on all of MNIST, so it has seen these digits.")


def show(picture: Picture | bytes, where: Any = st) -> None:
    where.image(picture if isinstance(picture, bytes) else picture.render(), width="stretch")


def component(name: str) -> Any:
    """One of the views in browser/. Registering it again changes nothing."""
    html, css, *scripts = (
        (Path(__file__).parent / "browser" / file).read_text(encoding="utf-8")
        for file in (f"{name}.html", "style.css", "draw.js", f"{name}.js")
    )
    return st.components.v2.component(name, html=html, css=css, js="\n".join(scripts))
