import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

import pandas as pd
import psutil
import pytest
import torch
from typer.testing import CliRunner

import made_up
from helpers import linear, real_study
from teachkit import attacks, checkpoints, cli, experiments, plots
from teachkit._support import paths, provenance
from teachkit.dashboard.content import result_parts
from teachkit.experiments import tables
from teachkit.experiments.figure import differences_figure
from teachkit.experiments.papers import measures, mou, zoo
from teachkit.experiments.runner import runner
from teachkit.experiments.runner.jobs import Job, Subject, TextSubject
from teachkit.experiments.runner.workspace import Workspace

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("work")


def test_with_no_name_it_lists_the_experiments():
    listed = CliRunner().invoke(cli.app, ["reproduce"]).stdout.splitlines()
    assert [line.split()[0] for line in listed] == list(experiments.EXPERIMENTS)


@pytest.mark.integration
@pytest.mark.parametrize("name", experiments.EXPERIMENTS)
def test_every_experiment_runs_at_the_quick_scale(name, work, cache, tmp_path):
    if name == "text":
        pytest.importorskip("transformers")
    CliRunner().invoke(
        cli.app,
        ["reproduce", name, f"--out={tmp_path}", f"--work={work}"],
        catch_exceptions=False,
    )
    results = experiments.load(tmp_path / f"{name}.json")
    assert results.info["format"] == 2 and all(
        results.info[k]
        for k in ("command", "commit", "data", "seeds", "versions", "hardware")
    )
    for key, table in results.tables.items():
        assert (
            len(table)
            and pd.read_csv(tmp_path / name / f"{key}.csv").shape == table.shape
        )
    drawn = {path.stem for path in (tmp_path / name).glob("*.png")}
    assert drawn == set(plots.result_figures(results))
    assert set(experiments.verdicts(tmp_path)["verdict"]) == {"none"}


@pytest.mark.integration
def test_a_killed_run_resumes_to_the_uninterrupted_result(tmp_path, request):
    def arguments(name, jobs):
        folders = [f"--out={tmp_path / name}", f"--work={tmp_path / name}"]
        return [
            "reproduce",
            "mnist-adversarial",
            f"--jobs={jobs}",
            "--device=cpu",
            *folders,
        ]

    run = psutil.Popen(
        [sys.executable, "-m", "teachkit", *arguments("killed", 2)],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        stderr=subprocess.DEVNULL,
    )
    while not list(tmp_path.glob("killed/*.state")):
        assert run.poll() is None
        time.sleep(0.005)
    workers = run.children(recursive=True)
    # So that nothing goes on between the kill and the look at its files.
    for process in [*workers, run]:
        process.suspend()
    assert list(tmp_path.glob("killed/*.state")) and not list(
        tmp_path.glob("killed/*.json")
    )
    run.kill()
    run.wait()
    for worker in workers:
        worker.resume()
    _, alive = psutil.wait_procs(workers, timeout=20)
    assert (
        workers
        and [worker for worker in alive if worker.status() != psutil.STATUS_ZOMBIE]
        == []
    )
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)  # as in the workers, so that the rounding is the same
    for name in ("killed", "whole"):
        CliRunner().invoke(cli.app, arguments(name, 1), catch_exceptions=False)
    for path in [
        tmp_path / "whole" / "mnist-adversarial.json",
        *tmp_path.glob("whole/*.safetensors"),
    ]:
        assert path.read_bytes() == (tmp_path / "killed" / path.name).read_bytes()


def test_the_paper_scale_has_the_papers_recipes():
    mnist = zoo.mnist_adversarial("paper", "entropy")
    cifar = zoo.cifar_adversarial("paper", "entropy")
    settings = ("alpha", "epochs", "learning_rate", "attack_steps", "attack_step_size")
    assert [getattr(mnist.recipe, name) for name in settings] == [
        0.8,
        10,
        0.01,
        40,
        0.1,
    ]
    assert [getattr(cifar.recipe, name) for name in settings] == [
        1,
        40,
        0.001,
        7,
        2 / 255,
    ]
    assert (
        cifar.parent.recipe.width,
        cifar.parent.recipe.epochs,
        cifar.full,
        mnist.full,
    ) == (64, 240, True, True)
    assert all(experiment("paper") for experiment in experiments.EXPERIMENTS.values())


def test_a_collapsed_model_gets_no_score():
    subject = Subject(
        linear(torch.zeros(3, 4), [0, 1.0, 0]),
        torch.rand(30, 4),
        torch.arange(30) % 3,
        {},
    )
    assert (
        measures.under_attack(subject, attack="PGD", samples=30, eps=0.3)[0]["accuracy"]
        is None
    )


@pytest.mark.parametrize("name", experiments.shipped())
def test_the_shipped_results_are_from_the_laptop_scale_and_in_todays_format(name):
    stored = json.loads((ROOT / "data" / "results" / f"{name}.json").read_bytes())
    assert stored["command"] == f"teachkit reproduce {name} --scale laptop"
    assert stored["format"] == 2
    assert re.fullmatch(r"[0-9a-f]{12}(, [0-9a-f]{12})*", stored["commit"])


@pytest.mark.parametrize(
    ("results", "model"),
    [
        ("mnist", "mnist-entropy"),
        ("mnist", "mnist-gce"),
        ("mnist-adversarial", "mnist-pgd"),
    ],
)
def test_shipped_cells_can_be_recomputed(mnist, results, model):
    rows = (
        experiments.load(results)
        .tables["under_attack"]
        .query("model == @model and eps == 0.3")
        .set_index("attack")
    )
    batch = checkpoints.load(model).model, mnist.x_test[:500], mnist.y_test[:500]
    assert attacks.fgsm(*batch, eps=0.3).accuracy == pytest.approx(
        rows.loc["FGSM", "accuracy"], abs=0.005
    )
    assert attacks.bim(*batch, eps=0.3, step_size=0.01).accuracy == pytest.approx(
        rows.loc["BIM", "accuracy"], abs=0.005
    )


@pytest.mark.slow
def test_the_results_page_is_up_to_date():
    written = runpy.run_path(str(ROOT / "scripts" / "ship_results.py"))["files"]()
    assert [path.name for path in written if path.read_bytes() != written[path]] == []
    page = written[ROOT / "docs" / "results.md"]
    assert b"| holds |" in page and b"| none |" not in page


def test_results_keep_tiny_values_and_gaps(tmp_path):
    table = pd.DataFrame(
        {"r": [1.2345e-20, float("nan")], "count": [1, 2], "label": ["α = 1", "CE"]}
    )
    path = experiments.Results({"format": 2, "name": "mine"}, {"table": table}).save(
        tmp_path
    )
    pd.testing.assert_frame_equal(
        experiments.load(path).tables["table"], table, check_exact=True
    )


def test_saving_replaces_nothing_unless_told_to(tmp_path):
    def results(value):
        tables = {key: pd.DataFrame({"value": [value]}) for key in "ab"}
        return experiments.Results({"format": 2, "name": "mine"}, tables)

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    results(1).save(str(tmp_path)).unlink()  # a CSV file alone is protected too
    before = files()
    with pytest.raises(FileExistsError, match="overwrite"):
        results(2).save(tmp_path)
    assert files() == before
    saved = results(2).save(tmp_path, overwrite=True)
    assert experiments.load(saved).tables["b"]["value"].item() == 2


def test_reproduce_refuses_an_earlier_result_before_any_work(tmp_path, monkeypatch):
    (tmp_path / "cost.json").write_text("a longer run")
    monkeypatch.setattr(runner, "run", None)
    outcome = CliRunner().invoke(cli.app, ["reproduce", "cost", f"--out={tmp_path}"])
    assert isinstance(outcome.exception, FileExistsError)
    assert (tmp_path / "cost.json").read_text() == "a longer run"


def test_format_1_is_converted_and_loses_nothing():
    path = ROOT / "tests" / "fixtures" / "format-1" / "mnist-adversarial.json"
    stored = json.loads(path.read_bytes())
    results = experiments.load(path)
    for key, table in stored.pop("tables").items():
        kept = results.tables[key][table["columns"]]
        pd.testing.assert_frame_equal(kept, pd.DataFrame(**table))
    assert results.info == stored | {"format": 2, "commit": "unknown"}
    assert not experiments.lead(results, "PGD + CE", "CE", "audit").paired
    assert str(experiments.lead(results, "PGD + CE", "CE", "CW")) == "not measured"


def test_similar_models_train_together_to_the_same_weights(tmp_path):
    def short(spec):
        return replace(spec, recipe=replace(spec.recipe, samples=128, epochs=1))

    specs = [short(zoo.mnist("quick", *each)) for each in (["ce"], ["entropy", 2, 1])]
    others = [zoo.mnist("quick", "gce"), zoo.mnist_adversarial("quick", "ce")]
    # Each of these would keep its own graph on the card.
    others += [zoo.cifar("paper", "cifar10", loss) for loss in ("ce", "gce")]
    assert runner.similar_models([*specs, *others]) == [specs, others[:1]]
    together, alone = (Workspace(tmp_path / name) for name in ("together", "alone"))
    together.train(specs)
    assert len(list(together.folder.glob("*.safetensors"))) == 2
    for spec in specs:
        weights = (
            each.checkpoint(spec).model.state_dict() for each in (together, alone)
        )
        torch.testing.assert_close(*weights)


def test_the_figure_by_alpha_shows_the_seed_that_the_page_shows():
    results = experiments.load("mnist")
    (line,) = (
        line
        for ax in plots.result_figures(results, "by_alpha")["by_alpha"].axes
        for line in ax.lines
        if "ε = 0.1; seed 0" in ax.get_title() and line.get_label() == "PGD"
    )
    frames = result_parts.result_frames(results, 0.1)["frames"]
    assert list(line.get_ydata()) == [frame["accuracy"]["PGD"] for frame in frames]


@pytest.mark.parametrize("count", [1, 4, 5])
def test_the_figure_of_differences_has_whole_titles_that_do_not_collide(count):
    labels = ["CE", "α = 1", "smoothing", "GCE", "tying", "α = 4"][: count + 1]
    results = made_up.models(recipes=dict.fromkeys(labels, ("ce", 0, False)))
    picture = differences_figure(results)
    picture.draw_without_rendering()
    boxes = [ax.title.get_window_extent() for ax in picture.axes]
    assert len(boxes) == count and picture.axes[0].get_title() == "entropy loss, α = 1"
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_a_table_of_differences_names_its_attack_and_baseline():
    results = made_up.models({"GCE": {"PGD": 0.5}})
    row = tables.differences(results, "PGD").set_index("model").loc["GCE"]
    assert (row["attack"], row["baseline"]) == ("PGD", "CE")
    assert row["difference"] == pytest.approx(0.2)


def test_changed_code_never_meets_stale_work(tmp_path, monkeypatch):
    shutil.copytree(
        provenance.PACKAGE,
        tmp_path / "code",
        ignore=shutil.ignore_patterns("_bundled", "__pycache__"),
    )
    monkeypatch.setattr(provenance, "PACKAGE", tmp_path / "code")
    monkeypatch.setattr(provenance, "fingerprint", provenance.fingerprint.__wrapped__)
    spec = zoo.mnist("quick", "ce")
    job = Job(
        "summary",
        measures.summary,
        (replace(spec, recipe=replace(spec.recipe, samples=64, epochs=1)),),
    )

    def counts_after_adding(line, file):
        with (tmp_path / "code" / file).open("a") as code:
            code.write(line)
        Workspace(tmp_path / "work").outcome(job)
        return [
            len(list(tmp_path.glob(f"work/*.{kind}")))
            for kind in ("safetensors", "json")
        ]

    assert (
        counts_after_adding("", "losses.py")
        == counts_after_adding("# a remark\n", "losses.py")
        == [1, 1]
    )
    assert counts_after_adding("STEPS = 1\n", "attacks/__init__.py") == [1, 2]
    assert counts_after_adding("ALPHA = 1\n", "losses.py") == [2, 3]


@pytest.mark.parametrize(
    "content", ["{}", "[]", '{"rows": [1], "versions": {}, "hardware": {}}', '{"ro']
)
def test_a_damaged_work_file_is_named(tmp_path, content):
    job = Job("table", lambda: [{"accuracy": 1}])
    Workspace(tmp_path).outcome(job)
    next(tmp_path.glob("*.json")).write_text(content)
    with pytest.raises(OSError, match=r"json is damaged"):
        Workspace(tmp_path).outcome(job)


@pytest.mark.parametrize(("flags", "kept"), [([], False), (["--resume"], True)])
def test_shipping_starts_afresh_unless_asked_to_resume(cache, monkeypatch, flags, kept):
    main = runpy.run_path(str(ROOT / "scripts" / "ship_results.py"))["main"]
    old = cache / "shipping" / "old.json"
    for name, value in {"ship": lambda *_: None, "files": dict}.items():
        monkeypatch.setitem(main.__globals__, name, value)
    paths.write_atomically(old, b"{}")
    monkeypatch.setattr(provenance, "commit", lambda: "abc-dirty")
    with pytest.raises(SystemExit):
        main([*flags, "plane"])
    assert old.exists()
    monkeypatch.setattr(provenance, "commit", lambda: "abc")
    main([*flags, "plane"])
    assert old.exists() == kept


def test_adding_runs_only_the_new_models_and_keeps_the_old_rows(tmp_path, monkeypatch):
    add = runpy.run_path(str(ROOT / "scripts" / "ship_results.py"))["add"]
    specs = [zoo.mnist("quick", "ce", seed=seed) for seed in (0, 1)]
    specs = [replace(s, recipe=replace(s.recipe, samples=64, epochs=1)) for s in specs]
    jobs = [measures.job(measures.summary, spec) for spec in specs]
    old = runner.run("mine", "quick", jobs[:1], Workspace(tmp_path / "old"), 1)
    monkeypatch.setitem(experiments.EXPERIMENTS, "mine", lambda scale: jobs)
    monkeypatch.setitem(add.__globals__, "SHIPPED", tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(experiments, "load", lambda name: old)
        add("mine", tmp_path / "new")

    both = experiments.load(tmp_path / "mine.json")
    assert both.info["seeds"] == both.tables["summary"]["seed"].tolist() == [0, 1]
    assert both.tables["summary"]["right"][0] == old.tables["summary"]["right"][0]
    (trained,) = (tmp_path / "new").glob("*.safetensors")
    assert trained.name.startswith("mnist-ce-seed1")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps({"format": 3}), "upgrade"),
        ('{"format": 1', "mine.json"),
        ("[]", "mine.json"),
    ],
)
def test_unreadable_results_name_the_cause(tmp_path, content, cause):
    (tmp_path / "mine.json").write_text(content)
    with pytest.raises(ValueError, match=cause):
        experiments.load(tmp_path / "mine.json")


def test_a_stratified_sample_is_weighted_as_the_test_set():
    right = made_up.scored(0.9)["right"] + made_up.scored(0.5)["right"]
    found = mou.accuracy(pd.Series({"right": right, "ham": 1000, "ham_share": 0.8}))
    error = (found.high - found.low) / 2 / 1.96
    assert found.value == pytest.approx(0.82)
    assert error == pytest.approx((0.0676 / 1000) ** 0.5, rel=0.01)


@pytest.mark.integration
def test_shipped_text_cells_can_be_recomputed():
    study = real_study()
    results = experiments.load("text")
    stored = results.tables["text_clean"].set_index("defence")["accuracy"]
    for defence in ("none", "gsneutral"):
        row = mou.on_clean_messages(TextSubject(study.pipeline(defence), study.test))[0]
        assert row["accuracy"] == pytest.approx(stored[defence], abs=0.006)
    assert results.info["data"][0]["sha256"] == study.digest
