"""One table of settings drives both a page's controls and its URL."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st

Values = dict[str, Any]


@dataclass(frozen=True)
class Setting:
    label: str
    options: Sequence[float] | Mapping[str, str]  # every allowed number, or {word in the URL: its title}
    default: Any  # or a function of the settings above it; when its answer changes, so does the setting
    control: str | None = "slider"  # "slider", "menu", "buttons", "number", or None if the page draws it
    help: str | None = None
    applies: Callable[[Values], bool] = lambda values: True

    def title(self, value: Any) -> str:
        return self.options[value] if isinstance(self.options, Mapping) else f"{value:g}"

    def nearest(self, text: str) -> tuple[Any, bool]:
        """The option closest to a URL's text, or None; and whether the text meant exactly that."""
        if isinstance(self.options, Mapping):
            return (text.lower(), True) if text.lower() in self.options else (None, False)
        try:
            number = float(text)
        except ValueError:
            return None, False
        if not math.isfinite(number):
            return None, False
        within = min(max(number, min(self.options)), max(self.options))
        value = min(self.options, key=lambda option: abs(option - within))
        return value, math.isclose(value, number, abs_tol=1e-9)


def steps(first: float, last: float, step: float) -> list[float]:
    return [round(first + i * step, 6) for i in range(round((last - first) / step) + 1)]


def controls(page: str, table: Mapping[str, Setting]) -> Values:
    """Draw the controls in the sidebar, and return their values.

    The URL is read when a viewer arrives on the page, and written on every run. Streamlit's own binding
    would drop a bad value without a word, and could not serve the sliders that run in the browser.
    """
    state = st.session_state
    arrived, state["page"] = state.get("page") != page, page
    before, defaults = state.get(f"{page}/values", {}), state.setdefault(f"{page}/defaults", {})
    values: Values = {}
    notices = [_unknown(name) for name in st.query_params if name not in table][:5] if arrived else []

    for name, setting in table.items():
        key, default = (
            f"{page}.{name}",
            setting.default(values) if callable(setting.default) else setting.default,
        )
        value = state.get(key, before.get(name, default)) if defaults.get(name) == default else default
        if arrived and name in st.query_params:
            value, exact = setting.nearest(st.query_params[name])
            value = default if value is None else value
            if not exact:
                notices.append(f"The link's `{name}` is not available, so it is set to {setting.title(value)}.")
        value = value if value in setting.options else default
        if arrived or state.get(key) != value:
            state[key] = value
        defaults[name], values[name] = default, value
        _draw(key, setting, disabled=not setting.applies(values))

    state[f"{page}/values"] = values
    link = {name: value if isinstance(value, str) else f"{value:g}" for name, value in values.items()}
    if st.query_params.to_dict() != link:
        st.query_params.from_dict(link)
    if notices or state.get("notices", (None,))[0] != link:  # they stay until a setting changes
        state["notices"] = link, notices
    space = st.empty()  # always there, so that what follows keeps its place and is not redrawn
    if state["notices"][1]:
        space.warning(" ".join(state["notices"][1]))
    return values


def _draw(key: str, setting: Setting, disabled: bool) -> None:
    shared: dict[str, Any] = {"key": key, "help": setting.help, "disabled": disabled}
    options: list[Any] = list(setting.options)
    match setting.control:
        case "slider":
            st.sidebar.select_slider(setting.label, options, format_func=setting.title, **shared)
        case "menu":
            st.sidebar.selectbox(setting.label, options, format_func=setting.title, **shared)
        case "buttons":
            st.sidebar.radio(setting.label, options, format_func=setting.title, horizontal=True, **shared)
        case "number":
            st.sidebar.number_input(setting.label, options[0], options[-1], **shared)


def _unknown(name: str) -> str:
    shown = f"`{name}`" if name.isidentifier() and len(name) <= 30 else "in the link"
    return f"This page has no setting {shown}, so it is ignored."
