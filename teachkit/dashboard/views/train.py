"""Train a net for each α on real images, and slide α while they train."""

import time
from functools import partial
from typing import NoReturn

import pandas as pd
import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from teachkit import checkpoints, imagenet, metrics, models, plots, toy, training
from teachkit._support import devices
from teachkit.dashboard.content import row_frames
from teachkit.dashboard.content.choices import YOURS, steps
from teachkit.dashboard.server import components, exports, queueing, shared, trainings
from teachkit.dashboard.server.settings import Setting, as_linked, choose, controls
from teachkit.demos import alpha_row
from teachkit.experiments import load
from teachkit.plots.alpha_row import three_pictures
from teachkit.training.recipes import LOSS_NAMES, WITH_ALPHA, WITH_EPS, Recipe

TRAINED_AT = (0.0, 0.03, 0.1, 0.2, 0.3)
SETTINGS = {
    "loss": Setting("Loss", LOSS_NAMES, "entropy", "menu"),
    "alpha": Setting("α", sorted({*toy.ALPHAS, *steps(0, 8, 0.25)}), 1.0, "own slider"),
    "beta": Setting(
        "β",
        (0.1, 0.3, 1.0, 3.0, 10.0),
        1.0,
        help="TRADES's weight on giving the same answer everywhere in the ε-ball.",
        applies=lambda values: values["loss"] == "trades",
    ),
    "data": Setting(
        "Data",
        {
            "digits": "4,000 bundled digits",
            "mnist": "MNIST (12 MB)",
            "cifar10": "CIFAR-10 (170 MB)",
            "cifar100": "CIFAR-100 (170 MB)",
        },
        "digits",
        "menu",
        "All but the first are downloads. Certified training takes only digits.",
        suits=lambda data, values: "cifar" not in data or values["loss"] != "certified",
    ),
    "net": Setting(
        "Net",
        {"thin": "Thin, from scratch", "pretrained": "Pretrained"},
        "thin",
        "buttons",
        "The pretrained one is most of ImageNet's ResNet-18, a 47 MB download.",
        offered=lambda values: "cifar" in values["data"],
    ),
    "epochs": Setting(
        "Epochs",
        range(1, 31),
        lambda values: 10 if values["data"] == "digits" else 3,
        follows="data",
    ),
    "adversarial": Setting(
        "Adversarial training, at ε",
        TRAINED_AT,
        lambda values: {"trades": 0.1, "certified": 0.3}.get(values["loss"], 0.0),
        suits=lambda eps, values: eps > 0 or values["loss"] not in WITH_EPS,
        help=(
            "Above 0, each batch is replaced by the worst case that PGD finds. That "
            "takes about ten times as long, so only one such net is trained."
        ),
    ),
    "seed": Setting("Seed", shared.SEEDS, 0, "number"),
    "device": Setting("Device", {"auto": "Fastest", "cpu": "CPU"}, "auto", "buttons"),
    "eps": Setting(
        "ε",
        sorted({*alpha_row.COLOUR_SIZES, *alpha_row.SIZES, *TRAINED_AT[1:]}),
        lambda values: (
            values["adversarial"]
            or (alpha_row.COLOUR_SIZES[0] if "cifar" in values["data"] else 0.1)
        ),
        None,
        follows="adversarial",
        suits=lambda eps, v: eps in alpha_row.sizes_for(v["data"], v["adversarial"]),
    ),
    "image": Setting("Image", row_frames.STRIP, alpha_row.FIRST, None),
    "entropy": Setting(
        "Entropy", {"clean": "clean", "attacked": "attacked"}, "clean", None
    ),
    "run": Setting("Run", (), "", None, longest=20),  # so that a reload finds it again
}
# The words and the progress bar share one place of one height, so that nothing jumps.
BAR = """<style>
div:has(> .st-key-train-status) { flex: 1 1 20rem }
.st-key-train-status { min-height: 3.2rem; justify-content: center }
</style>"""
STOPPED = "Training was stopped, {}. The half-trained nets were not kept."
state = st.session_state
# Only the name is kept. The context holds this thread, and Streamlit keeps the names of
# this script for as long as the thread exists, so no run would ever be freed.
session = getattr(get_script_run_ctx(), "session_id", "")


@st.cache_resource
def stored() -> alpha_row.View:
    return alpha_row.stored()


@st.cache_resource(show_spinner=False)
def warm_up() -> None:
    """torch takes seconds over its first optimiser. This way Train does not wait."""
    Recipe().new_optimizer(models.ToyNet())
    shared.digits()


def chosen_recipe() -> Recipe:
    loss = chosen["loss"]
    pretrained = cifar and chosen["net"] == "pretrained"
    return Recipe.for_data(
        chosen["data"],
        loss=loss,
        alpha=chosen["alpha"] if loss in WITH_ALPHA else 1.0,
        beta=chosen["beta"] if loss == "trades" else 1.0,
        epochs=chosen["epochs"],
        seed=chosen["seed"],
        eps=chosen["adversarial"],
        **({"architecture": "pretrained"} if pretrained else {}),
    )


def on_release() -> None:
    """The browser reports its sliders, the image in the middle, and its switch."""
    report = state["row"]["sliders"]
    for name in ("eps", "image", "entropy"):
        state[f"train.{name}"] = report[name]
    stop = state["train/position"] = report["alpha"]
    if not isinstance(stop, str) and (varies_alpha or not chosen["run"]):
        state["train.alpha"] = stop
    if not chosen["run"]:  # among the stored nets, the slider also chooses the loss
        losses = {name: loss for loss, name in alpha_row.CONTROLS.items()}
        state["train.loss"] = losses.get(stop, "entropy")


def position(view: alpha_row.View) -> int:
    """The index of the net on show."""
    stops = row_frames.stops(view)
    last = state.get("train/position")
    if chosen["run"] and last in stops and (not varies_alpha or isinstance(last, str)):
        return stops.index(last)
    own = alpha_row.stop_of(recipe, alone=len(stops) <= 2)
    if isinstance(own, str):
        return stops.index(own)
    alphas = [stop for stop in stops if not isinstance(stop, str)]
    return stops.index(min(alphas, key=lambda alpha: abs(alpha - own)))


def show_run(name: str, news: str = "", detail: str = "") -> NoReturn:
    """Draw the page again, with that run or none. The news stays until a change."""
    state["train.run"] = name
    state["train/news"] = settings, news, detail
    state.pop("train/position", None)
    state.pop("train/paused", None)
    st.rerun()


def start() -> NoReturn:
    try:
        # Any download comes first, and keeps nobody from training.
        data = shared.dataset(chosen["data"], bar)
        if recipe.architecture == "pretrained":
            imagenet.load()
    except (OSError, ValueError, ModuleNotFoundError) as error:
        show_run("", "Training failed.", str(error))
    row = alpha_row.Row(data, alpha_row.recipes_for(recipe, device), device)
    hold(trainings.start(row, settings, session, wish))
    show_run(state["train/held"].name)


def hold(run: trainings.Training | None) -> None:
    """A viewer has one run. Holding it lets its link find it."""
    before = state.get("train/held")
    if before and before is not run:
        before.leave(session)
    state["train/held"] = run


def run_of_the_link() -> trainings.Training | None:
    """The run that the link names, if it goes with the settings and is still wanted."""
    run = trainings.find(chosen["run"])
    hold(run)
    if run is None:
        if chosen["run"]:
            show_run("", "The link's run is no longer here. Press Train to repeat it.")
        return None
    if run.trained:
        state["train/finished"] = run
    if run.failure:
        show_run("", "Training failed.", run.failure)
    if run.settings != settings:
        show_run("", "" if run.trained else STOPPED.format("as a setting changed"))
    if state.get("train/stop") and not run.trained:
        show_run("", STOPPED.format("by the button"))
    if run.abandoned:
        show_run("", STOPPED.format("as no tab was following it"))

    if state.get("train/stop"):
        state["train/paused"] = wish
        run.leave(session)
    elif state.get("train/paused") != wish:
        state.pop("train/paused", None)
        run.watch(session, wish)
    return run


def offer_net(model: checkpoints.Checkpoint | None) -> None:
    """The button is always there, so that nothing moves when the nets are trained."""
    buttons.download_button(
        "Download this net",
        model.to_bytes if model else b"",
        model.file_name() if model else None,
        on_click="ignore",
        disabled=not model,
    )
    if model and model.info["data"]["name"] in ("digits", "mnist"):
        state[YOURS] = model


def offer_files(view: alpha_row.View, index: int, row: alpha_row.Row | None) -> None:
    figures = {"pictures": lambda: three_pictures(view, index, wish)}
    tables = {"accuracy": lambda: row_frames.accuracy_table(view)}
    if view["usual"]:
        tables["seeds"] = lambda: load("train-page").tables["under_attack"]
    if row:
        model = row.checkpoints[index]
        history = [training.Progress(*each) for each in model.info["history"]]
        figures["training"] = lambda: plots.training_curves(
            history, model.recipe.epochs, metrics.evaluate(model.model, row.x, row.y)
        )
        tables["training"] = lambda: pd.DataFrame(history)
    exports.offer(figures, tables)


def minutes() -> int:
    """For CIFAR. The estimate trains a little, so it takes a turn."""
    nets = alpha_row.recipes_for(recipe, device)
    seconds = shared.EPOCH_SECONDS.once(
        (chosen["data"], tuple(nets), str(device)),
        lambda: alpha_row.epoch_seconds(chosen["data"], nets, str(device)),
        queueing.TRAINING,
        bar,
        urgent=False,
    )
    return max(1, round(recipe.epochs * seconds / 60))


def progress(run: trainings.Training) -> tuple[float, str]:
    row = run.row
    if not run.trained:
        epochs = row.recipes[0].epochs
        words = f"Training: epoch {row.epoch:.1f} of {epochs}"
        return row.epoch / epochs, run.wait_in_words() or words
    nets = row.view["nets"]
    done = sum("accuracy" in net["at"][wish.size] for net in nets)
    words = f"Attacking the nets: {done} of {len(nets)} are done."
    return done / len(nets), f"Trained. {run.wait_in_words() or words}"


def at_rest() -> str:
    """The words that stand where the progress bar would."""
    if "train/paused" in state and current:
        return "The attacks were stopped. The trained nets are kept."
    if current:
        pretrained = recipe.architecture == "pretrained"
        origin = ", from a net pretrained on ImageNet" if pretrained else ""
        return f"**Finished.** Trained with {current.row.recipes[index].label}{origin}."
    count = len(alpha_row.recipes_for(recipe, device))
    nets = f"{count} nets" if count > 1 else "one net"
    return f"Train makes {nets}. Device: **{devices.device_name(device)}**"


chosen = controls("train", SETTINGS)
fault = devices.passed_over() if chosen["device"] == "auto" else ""
device = devices.pick_device("cpu" if fault else chosen["device"])
cifar = chosen["data"].startswith("cifar")
recipe = chosen_recipe()
varies_alpha = alpha_row.varies_alpha(recipe, device)
if recipe.loss in WITH_ALPHA and not varies_alpha:
    options = as_linked("train", "alpha", SETTINGS["alpha"]).options
    state["train.alpha"] = chosen["alpha"]
    st.sidebar.select_slider("α of your net", list(options), key="train.alpha")
# What decides the nets. A change to it stops their training.
only_shown = ["eps", "image", "entropy", "run", *(["alpha"] if varies_alpha else [])]
settings = {name: value for name, value in chosen.items() if name not in only_shown}
size = alpha_row.sizes_for(chosen["data"], recipe.eps).index(chosen["eps"])
wish = alpha_row.Wish(size, chosen["image"], chosen["entropy"] == "attacked")

st.markdown(row_frames.TASK)
st.html(BAR)
buttons = st.container(horizontal=True, vertical_alignment="center")
pressed = buttons.button("Train", type="primary")
current = None if pressed else run_of_the_link()
# Read once, and the view last: the run's thread goes on changing them.
busy = current is not None and current.working and "train/paused" not in state
trained = current.row if current and current.trained else None
live = current.row.view if current else None
view = live if live and live["nets"] else None
if view is None and alpha_row.is_usual(chosen["data"], recipe):
    view = stored()
index = position(view) if view else 0

buttons.button("Stop", key="train/stop", disabled=not busy)
offer_net(trained.checkpoints[index] if trained else None)
bar = buttons.container(key="train-status").empty()
below = st.empty()
if pressed:
    start()

about, news, detail = state.get("train/news", (settings, "", ""))
if about != settings:
    news = detail = ""
    del state["train/news"]
if detail or fault:
    below.text(detail or fault)
if current and busy:
    bar.progress(*progress(current))
else:
    bar.markdown(news or at_rest())

if view:
    data = row_frames.frames(view, chosen["image"])
    stop = data["stops"][index]
    if varies_alpha and not isinstance(stop, str) and stop != chosen["alpha"]:
        data["origin"] += f" It has no α = {chosen['alpha']:g}: press Train for that."
    if stop != state.get("train/position"):  # then the browser must move its slider
        state["train/position"] = stop
        state["train/moves"] = state.get("train/moves", 0) + 1
    shown = {name: chosen[name] for name in ("eps", "image", "entropy")}
    shown |= {"alpha": stop, "visit": f"{state['visit']} {state['train/moves']}"}
    components.show("train", key="row", data=data | shown, on_sliders_change=on_release)
    offer_files(view, index, trained)
elif not current:
    st.info("No nets are stored for these settings. Press Train to make them.")

finished = state.get("train/finished")
if finished and not current:
    earlier = finished.settings | {"run": finished.name}
    st.button("Show my last finished run", on_click=partial(choose, "train", **earlier))

if current and busy:
    while (
        current.row.view is live
        and current.working
        and current.trained == bool(trained)
    ):
        bar.progress(*progress(current))
        time.sleep(0.1)
    st.rerun()
warm_up()
if cifar and not (current or news):  # last, since it may have to wait
    bar.markdown(f"{at_rest()}. About **{minutes()} min** here.")
