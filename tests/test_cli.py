import errno
import json
import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from helpers import teachkit
from teachkit import checkpoints, cli, pictures, text
from teachkit._support import paths
from teachkit.training import recipes


def call(*arguments):
    return CliRunner().invoke(cli.app, [*map(str, arguments)], catch_exceptions=False)


@pytest.mark.integration
def test_imports_stay_light():
    absent = {
        "cli": {"torch", "streamlit"},
        "attacks, audit, losses, theory, toy, training": {"ipywidgets", "matplotlib"},
        "experiments, plots, text": {
            "transformers",
            "huggingface_hub",
            "streamlit",
            "ipywidgets",
        },
    }
    script = "import sys" + "".join(
        f"; from teachkit import {names}; print(*sys.modules)" for names in absent
    )
    lines = subprocess.check_output([sys.executable, "-c", script], text=True)
    for line, modules in zip(lines.splitlines(), absent.values(), strict=True):
        assert not modules & set(line.split())


@pytest.mark.integration
def test_train_under_cp1252_with_a_chinese_home_folder(tmp_path):
    home = tmp_path / "张 三"
    places = dict.fromkeys(
        ["HOME", "USERPROFILE", "XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"],
        str(home),
    )
    result = teachkit(
        "train", "--samples", 200, "--epochs", 1, PYTHONIOENCODING="cp1252", **places
    )
    assert result.returncode == 0, result.stderr
    assert (
        "100%" in result.stderr
        and "Test accuracy" in result.stdout
        and "Device: " in result.stdout
    )
    assert checkpoints.load(next(home.rglob("*.safetensors"))).recipe.samples == 200


def test_the_help_of_train_names_every_choice():
    words = set(re.findall(r"[\w-]+", call("train", "--help").stdout))
    assert {each for names in recipes.CHOICES.values() for each in names} <= words


def test_a_checkpoints_command_makes_it_again(tmp_path):
    options = (
        "--loss smoothing --alpha 2 --samples 100 --epochs 1 --eps 0.1 "
        "--attack-steps 2 --augment --mirror --device cpu"
    )
    call("train", *options.split(), "--from", "mnist-ce", "--out", tmp_path / "first")
    command = (
        checkpoints.load(tmp_path / "first")
        .info["command"]
        .replace("PARENT", "mnist-ce")
    )
    call(*shlex.split(command)[1:], "--device", "cpu", "--out", tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_train_reports_a_collapse(tmp_path):
    options = (
        "--loss ce --optimizer sgd --learning-rate 0.01 --samples 640 --epochs 2 "
        "--eps 1 --ramp 0 --attack-steps 2"
    )
    assert (
        "collapsed"
        in call("train", *options.split(), "--out", tmp_path / "model").stdout
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train --alpha nan", "alpha"),
        ("train --data nope", "unknown data set"),
        ("train --device tpu", "no device"),
        ("train --from mnist-ce --width 3", "--from sets"),
        ("train --architecture convnet --width 2000", "a checkpoint may have 1,000 MB"),
        (
            "train --architecture resnet18 --width 2000",
            "a checkpoint may have 1,000 MB",
        ),
        ("train --mirror", "add --augment"),
        ("train --out .", "is a folder"),
        ("audit missing.safetensors", "neither a file nor"),
        ("audit mnist-ce --samples 5000", "1,000 test images"),
        ("audit mnist-ce --norm l1", "norm must"),
    ],
)
def test_bad_arguments_get_one_line(monkeypatch, cache, arguments, cause):
    monkeypatch.setattr(sys, "argv", ["teachkit", *arguments.split()])
    with pytest.raises(SystemExit, match=f"^Error: .*{cause}.*$"):
        cli.main()


@pytest.mark.slow
def test_what_train_saves_can_be_read_back(tmp_path):
    x = np.full((2, 28, 28), 200, np.uint8)
    y = np.arange(2)
    np.savez(tmp_path / "few.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    call(
        "train",
        "--data",
        tmp_path / "few.npz",
        "--architecture=convnet",
        "--width=48",
        "--epochs=1",
        "--out",
        tmp_path / "wide",
    )
    assert (tmp_path / "wide").stat().st_size > 100 * 2**20 and checkpoints.load(
        tmp_path / "wide"
    ).recipe.width == 48


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("train --out mine", "mine"),
        ("train --from mine --out mine", "mine"),
        ("judge . --eps 0.1", "leaderboard.csv"),
        ("judge . --eps 0.1 --out marks", "marks/leaderboard.png"),
        ("export site", "site/lessons/edited.html"),
        ("reproduce question --out long", "long/question.json"),
        ("reproduce question --out long", "long/question/leads.png"),
    ],
)
def test_an_existing_file_is_refused_before_any_work(
    tmp_path, monkeypatch, command, file
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(torch.nn.Module, "__call__", lambda *_: pytest.fail("work"))
    paths.write_files({Path(file): b"my work"})
    with pytest.raises(FileExistsError, match="--overwrite"):
        call(*command.split())
    assert Path(file).read_bytes() == b"my work"


def test_overwrite_replaces_a_checkpoint(tmp_path):
    (tmp_path / "old").write_bytes(b"old")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        checkpoints.load("mnist-ce").save(tmp_path / "old")
    call(
        "train", "--samples=64", "--epochs=1", "--out", tmp_path / "old", "--overwrite"
    )
    assert checkpoints.load(tmp_path / "old").recipe.samples == 64


def test_a_full_disk_does_not_lose_the_model(tmp_path, cache, monkeypatch):
    def full_once(descriptor):
        monkeypatch.setattr(os, "fsync", lambda _: None)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_once)
    result = call("train", "--samples", 64, "--epochs", 1, "--out", tmp_path / "model")
    assert (
        f"{tmp_path / 'model'}: No space" in result.stderr
        and f"Saved {cache / 'checkpoints'}" in result.stdout
    )
    assert checkpoints.load(next(cache.rglob("*.safetensors"))).recipe.samples == 64


def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        result = teachkit("dashboard", "--port", busy.getsockname()[1])
    assert (
        result.returncode == 1
        and "--port" in result.stderr
        and "Traceback" not in result.stderr
    )


def test_audit_prints_json_alone_and_progress_elsewhere():
    result = call("audit", "mnist-ce", "--samples", 10, "--json")
    assert result.stdout.isascii()  # so that it survives a pipe on Windows
    report = json.loads(result.stdout)
    assert (
        report["accuracy"] == sum(report["robust"]) / 10
        and report["eps"] == 0.1
        and "PGD" in result.stderr
    )
    assert report["checkpoint"]["recipe"]["loss"] == "ce" and report["hardware"]


def test_audit_chooses_test_images_that_suit_the_model():
    checkpoint = checkpoints.load("mnist-ce")
    assert checkpoint.test_data() == "digits"
    checkpoint.info["data"]["train"] = 60_000  # it has then seen the bundled digits
    assert checkpoint.test_data() == "mnist"
    checkpoint.info["data"]["name"] = "fashion.npz"
    with pytest.raises(ValueError, match="--data"):
        checkpoint.test_data()


def test_folders_named_1_to_9_are_those_digits_to_a_digit_model(tmp_path, digits):
    for index in range(100):
        if label := int(digits.y_test[index]):
            file = tmp_path / str(label) / f"{index}.png"
            paths.write_files({file: pictures.to_png(digits.x_test[index])})
    options = ["--data", tmp_path, "--samples=9", "--eps=0", "--json"]
    assert json.loads(call("audit", "mnist-ce", *options).stdout)["accuracy"] > 0.8


def test_audit_prints_a_table():
    printed = call("audit", "mnist-ce", "--samples", 10, "--eps", 0.3).stdout
    assert "95% interval" in printed and "at most 0.0%" in printed


def test_lab_never_overwrites_an_edit(tmp_path):
    call("lab", "--folder", tmp_path, "--no-start")
    edited, deleted, *_ = copies = sorted(tmp_path.iterdir())
    assert [copy.name for copy in copies] == sorted(
        path.name
        for pattern in ("*.ipynb", "assignments/*.ipynb")
        for path in paths.bundled("notebooks").glob(pattern)
    )
    edited.write_text("mine")
    deleted.unlink()
    call("lab", "--folder", tmp_path, "--no-start")
    assert edited.read_text() == "mine" and deleted.exists()


@pytest.mark.parametrize("name", ["teachkit-lessons", "my course"])
def test_lab_inside_the_lessons_makes_no_nested_copy(tmp_path, monkeypatch, name):
    call("lab", "--folder", tmp_path / name, "--no-start")
    monkeypatch.chdir(tmp_path / name)
    assert "copied" not in call("lab", "--no-start").stdout and all(
        path.is_file() for path in Path().iterdir()
    )


def test_lab_keeps_the_solutions_only_when_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    call("lab", "--no-start"), call("lab", "--no-start", "--solutions")
    handout, solved = (
        next(tmp_path.glob(f"teachkit-{kind}/00*")).read_bytes()
        for kind in ("lessons", "solutions")
    )
    assert all(
        part in solved and part not in handout
        for part in (b"BEGIN SOLUTION", b"image/png")
    )


@pytest.mark.integration
def test_prepare_says_what_is_ready_and_goes_on_after_a_failure(cache, monkeypatch):
    def refuse():
        raise OSError("it could not be downloaded")

    pytest.importorskip("transformers")
    fetched = []
    study = text.Study(text.load_messages(text.messages.SAMPLE)[::3], bert=None)
    monkeypatch.setattr("teachkit.datasets.downloads.mnist", refuse)
    monkeypatch.setattr(text, "Study", lambda device: study)
    monkeypatch.setattr("teachkit.imagenet.load", fetched.append)
    result = call("prepare", "--device", "cpu")
    ready = [line.startswith("ready") for line in result.stdout.splitlines()[:6]]
    assert ready == [True, True, True, False, True, True]
    assert "timm/resnet18.a1_in1k" in fetched
    assert (
        result.exit_code == 1
        and "Device: CPU" in result.stdout
        and all(map(study.ready, text.DEFENCES))
    )
