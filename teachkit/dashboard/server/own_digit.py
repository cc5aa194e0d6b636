"""A viewer's own digit on the Attack page: drawn on the pad, or uploaded."""

import hashlib
from typing import Any, NamedTuple

import streamlit as st

from teachkit import pictures
from teachkit.dashboard.server import components, shared, uploads
from teachkit.demos import demonstrations


class Digit(NamedTuple):
    key: str
    image: Any  # (1, 28, 28)
    true_class: int


def uploaded(kept: uploads.Kept) -> Digit:
    image, saved_class = kept.value
    return Digit(kept.digest, image, _true_class(kept.digest, image, saved_class))


def drawn() -> Digit | None:
    """Show the pad. There is no digit while it is empty, or cannot be read."""
    state = st.session_state
    strokes = state.get("pad/strokes", [])
    data = {"strokes": strokes, "visit": state["visit"]}
    components.show("pad", key="pad", data=data, on_strokes_change=_on_release)
    if not strokes:
        return None
    try:
        image = pictures.draw_digit(strokes)
    except ValueError as error:
        st.text(f"This cannot be read as a digit: {error}.")
        return None
    key = hashlib.sha256(repr(strokes).encode()).hexdigest()
    return Digit(key, image, _true_class(f"pad {state.get('pad/cleared')}", image))


def _true_class(name: str, image: Any, saved: int | None = None) -> int:
    """The viewer's choice, or else the file's, or else the baseline's answer.

    The page never sets the menu, so a choice lasts as long as the picture's `name`.
    """
    words = st.empty()
    choice = st.selectbox(
        "True class",
        ["Automatic", *range(10)],
        key=f"true class/{name}",
        persist_state="session",
        width=240,
        help="Your choice lasts until you clear the pad or upload another file.",
    )
    found = choice if isinstance(choice, int) else saved
    if found is None or found > 9:
        found = demonstrations.answer(shared.shipped("mnist-ce").model, image)
    words.markdown(
        f"Its true class is set to **{found}**. If that is wrong, change it."
    )
    return found


def _on_release() -> None:
    state = st.session_state
    if (strokes := state["pad"].get("strokes")) is not None:
        state["pad/strokes"] = strokes
        state["pad/cleared"] = state.get("pad/cleared", 0) + (not strokes)
