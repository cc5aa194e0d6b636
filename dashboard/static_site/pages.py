"""The dashboard's pages, with every frame computed beforehand."""

import html
import json
from collections.abc import Iterator
from typing import Any

from server import components, frames, stories, sweeps, tasks
from server.shared import NORMS
from static_site import markup
from teachkit import checkpoints, datasets, demonstrations, experiments, plots, toy

File = tuple[str, str | bytes]  # its name and its content
DIGIT = 7
EPS = 0.2
LIVE = """
## What needs the live kit

Every picture and number on this site was computed beforehand. These need Python:

- on Boundaries: moving points, your own file or loss, other seeds and settings, and
  proofs for a point;
- drawing a digit, attacking a photograph, and attacks with other settings;
- the Train, Audit and Text pages;
- running a lesson, its sliders and its exercises.

Ask your lecturer for the address of the dashboard. Or, with a copy of teachkit, run
`make dashboard` and `make lab`.
"""


def boundaries() -> Iterator[File]:
    views: dict[str, Any] = {}
    for name in toy.DATASETS:
        group = [
            sweeps.Swept(job.trial()) for job in sweeps.Job(toy.Setup(name)).group()
        ]
        for norm in NORMS:
            spread = frames.spread([each.robust[norm] for each in group])
            views[f"{name} {norm}"] = {
                "sweep": group[0].frames(norm),
                "spread": json.dumps(spread),
                "legend": frames.legend(None),
                "seed": 0,
                "task": markup.markdown(tasks.plane(name)),
            }
    titles = {name: shape.title for name, shape in toy.DATASETS.items()}
    menus = _menu("dataset", "Data set", titles) + _menu("norm", "Norm", NORMS)
    sliders = {"alpha": (toy.ALPHAS, 1), "eps": (frames.EPSILONS, 0.12)}
    yield _script("boundaries", views, sliders)
    more = (
        '<p class="aside">Moving points needs <a href="live.html">the live kit</a>.</p>'
    )
    yield _page("index", _component("boundaries", menus + more))


def theorem() -> Iterator[File]:
    view = {
        "frames": json.dumps(frames.theorem_frames(seed=0)),
        "task": markup.markdown(tasks.THEOREM),
    }
    sliders = {"classes": (frames.CLASSES, 10), "p": (frames.CONFIDENCES, 0.5)}
    yield _script("theorem", {"": view}, sliders)
    yield _page("theorem", _component("theorem"))


def results() -> Iterator[File]:
    mnist = experiments.load("mnist")
    samples = mnist.tables["under_attack"]["samples"].iloc[0]
    views = {}
    for eps in (0.3, 0.1):
        words = f"{tasks.RESULTS}\n\n{tasks.under_results(eps, samples)}"
        views[str(eps)] = frames.result_frames(mnist, eps)
        views[str(eps)]["task"] = markup.markdown(words)
    yield _script("results", views, {"alpha": (views["0.3"]["alphas"], 1)})
    parts = [_component("results", _menu("eps", "ε, in L∞", {e: e for e in views}))]

    parts.append("<details><summary>Show the answer</summary>")
    for name, words, judge in (
        ("question", f"{tasks.QUESTION} {tasks.LEADS}", "audit"),
        ("proof", tasks.PROOF, "exact"),
    ):
        stored = experiments.load(name)
        file = f"assets/{name}.png"
        yield file, plots.result_figures(stored, "leads")["leads"].render()
        parts.append(markup.markdown(f"{words} From `{stored.info['command']}`."))
        parts.append(markup.image(file, "Each loss's lead over cross-entropy, by ε"))
        parts.append(markup.table(experiments.lead_table(stored, judge)))
    parts.append("</details><details><summary>Show the verdicts</summary>")
    parts.append(markup.markdown(tasks.VERDICTS))
    for source, rows in experiments.verdicts().groupby("source", sort=False):
        parts.append(f"<h3>{html.escape(source)}</h3>")
        parts.append(
            markup.table(rows[["claim", "our figure", "verdict"]], index=False)
        )
    yield _page("results", "".join(parts) + "</details>")


def gallery() -> Iterator[File]:
    model = checkpoints.load("mnist-ce").model
    image = datasets.digits().x_test[DIGIT]
    parts = [
        markup.markdown(
            f"**One {DIGIT}, and a LeNet-5 trained with cross-entropy.** Each attack "
            f"leaves a different mark. Would any have fooled you? Those with a budget "
            f"have ε = {EPS} in L∞. Your own digit needs [the live kit](live.html)."
        )
    ]
    for attack, title in stories.ATTACKS.items():
        attacked = demonstrations.attack_digit(
            model, image, DIGIT, attack, eps=EPS, norm="linf", target=None
        )
        fooled = "Fooled" if attacked.after != DIGIT else "Not fooled"
        words = f"**{fooled}**: it answers {attacked.after}. {stories.sizes(attacked)}"
        file = f"assets/{attack}.png"
        yield file, stories.figure(attacked, attack).render()
        parts.append(markup.markdown(f"## {title}\n\n{words}"))
        parts.append(markup.image(file, f"The digit before and after {title}"))
    yield _page("attack", "".join(parts), "prose")


def live() -> Iterator[File]:
    yield _page("live", markup.markdown(LIVE), "prose")


def _page(name: str, body: str, kind: str = "") -> File:
    return f"{name}.html", markup.page(name, markup.MENU[name], body, kind)


def _menu(name: str, label: str, titles: dict[str, str]) -> str:
    options = "".join(
        f'<option value="{value}">{title}</option>' for value, title in titles.items()
    )
    return f'<label>{label} <select name="{name}">{options}</select></label>'


def _component(name: str, menus: str = "") -> str:
    return (
        f'<form>{menus}</form><div id="task"></div><div id="component"></div>'
        f'<script src="assets/{name}.js"></script>'
    )


def _script(name: str, views: dict[str, Any], sliders: dict[str, Any]) -> File:
    """A page that is opened from disk may load no module and fetch no data.

    So the component becomes a plain script, with its data inside.
    """
    markup_, css, js = components.parts(name)
    shadow = f"<style>{css}</style>{markup_}"
    arguments = json.dumps({"shadow": shadow, "views": views, "sliders": sliders})
    return f"assets/{name}.js", "\n".join(
        [
            js.replace("export default function ", "function component"),
            components.read("site/mount.js"),
            f"mount(component, {arguments});",
        ]
    )
