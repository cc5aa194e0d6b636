"""A viewer's file of points: how it is read, and the controls that change that."""

from typing import Any, NamedTuple

import streamlit as st

from server import uploads
from teachkit import toy
from teachkit._support import numerals
from teachkit._support.style import readable

GUESS = ""
# Set when there is a new file or a new reading, which the page should turn to.
FRESH = "points/fresh"
CHOICES = {
    "across": "Feature across",
    "up": "Feature up",
    "label": "Label",
    "decimal": "Decimal mark",
}


class Own(NamedTuple):
    key: tuple[Any, ...]  # the file's hash and the choices
    points: toy.Points


def current() -> tuple[Own | None, str]:
    """The last points that could be read, and any problem with the present ones."""
    kept = uploads.POINTS.kept()
    state = st.session_state
    if kept is None:
        return None, ""
    across, up, label, decimal = choices = [
        state.get(_key(kept, name)) or None for name in CHOICES
    ]
    key = kept.digest, *choices
    if state.get("points/tried", [None])[0] != key:
        features = [across, up] if across and up else None
        try:
            state["points/own"] = Own(
                key,
                toy.load_points(
                    kept.value, features=features, label=label, decimal=decimal
                ),
            )
            state["points/tried"] = (key, "")
            state[FRESH] = True
        except ValueError as error:
            state["points/tried"] = (
                key,
                f"{error}. The columns and the decimal mark can be chosen under Your "
                "points.",
            )
    return state.get("points/own"), state["points/tried"][1]


def draw(problem: str) -> None:
    box = uploads.POINTS.draw(FRESH)
    space = st.empty()
    if problem:
        uploads.complain(space, problem)
    if kept := uploads.POINTS.kept():
        columns = {name: readable(name, 30) for name in kept.value.cells}
        for name, label in CHOICES.items():
            titles = {GUESS: "Guess"} | (
                numerals.MARKS if name == "decimal" else columns
            )
            box.selectbox(
                label,
                list(titles),
                format_func=titles.get,
                key=_key(kept, name),
                persist_state="session",
            )


def _key(kept: uploads.Kept, name: str) -> str:
    return f"points/{kept.digest}/{name}"
