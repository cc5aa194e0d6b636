"""What the pages have in common. Whatever is cached here, every viewer shares: nobody may change it."""

from pathlib import Path
from typing import Any

import streamlit as st

from teachkit import checkpoints, datasets
from teachkit.plots import Picture

NORMS = {"l2": "L2", "linf": "L∞"}
SEEDS = range(1000)
YOURS = "yours"  # the key of the model that this viewer last trained


@st.cache_resource(max_entries=2, show_spinner="Loading the images…")
def dataset(name: str) -> datasets.Dataset:
    return datasets.load(name)


@st.cache_resource(max_entries=32, show_spinner=False)
def shipped(name: str) -> checkpoints.Checkpoint:
    return checkpoints.load(name)


def model_titles() -> dict[str, str]:
    """The models for digits that this viewer can choose from."""
    titles = {name: shipped(name).recipe.label for name in checkpoints.shipped() if "-seed" not in name}
    if YOURS in st.session_state:
        titles[YOURS] = f"Yours: {st.session_state[YOURS].recipe.label}"
    return titles


def checkpoint(name: str) -> checkpoints.Checkpoint:
    return st.session_state[YOURS] if name == YOURS else shipped(name)


def owner(name: str) -> bytes | str:
    """A cache key for that model, under which no other viewer's model can be found."""
    return checkpoint(name).to_bytes() if name == YOURS else name


def show(picture: Picture | bytes, where: Any = st) -> None:
    where.image(picture if isinstance(picture, bytes) else picture.render(), width="stretch")


def component(name: str) -> Any:
    """One of the views in browser/. Registering it again changes nothing."""
    html, css, *scripts = (
        (Path(__file__).parent / "browser" / file).read_text(encoding="utf-8")
        for file in (f"{name}.html", "style.css", "draw.js", f"{name}.js")
    )
    return st.components.v2.component(name, html=html, css=css, js="\n".join(scripts))
