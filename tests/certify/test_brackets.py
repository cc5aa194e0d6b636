"""Proofs beside the audit: in the library, the command, the plane and what ships."""

import json

import pytest
import torch
from typer.testing import CliRunner

from helpers import linear_problem
from teachkit import audit, certify, checkpoints, cli, experiments, toy
from teachkit._support import paths


def test_a_linear_models_bracket_closes_on_the_truth():
    model, x, y, distance = linear_problem()
    eps = distance["linf"].sort().values[17:19].mean().item()
    report = audit.audit(model, x, y, eps=eps)
    found = audit.bracket(report, certify.certify(model, x, y, eps=eps))
    assert (found.proved, found.unknown, found.broken) == (6, 0, 18)
    assert "exactly 25.0%" in repr(found)
    with pytest.raises(ValueError, match="same samples and eps"):
        audit.bracket(report, certify.certify(model, x, y, eps=2 * eps))


@pytest.mark.slow
def test_the_command_prints_the_bracket():
    def run(*options):
        command = ["audit", "mnist-ce", "--certify", "--samples=2", "--eps=0.01"]
        return CliRunner().invoke(cli.app, [*command, *options])

    assert "0 certified, 2 undecided, 0 fooled" in run("--method=interval").stdout
    assert json.loads(run("--json").stdout)["bracket"]["proved"] == 2
    assert "linf only" in str(run("--norm=l2").exception)


@pytest.mark.slow
def test_a_points_boxes_are_nested_and_the_largest_is_its_true_distance():
    trial = toy.trial(toy.Setup())
    sizes = torch.tensor(
        [list(toy.safe_boxes(trial, 1.0, row).values()) for row in range(len(trial.y))]
    )
    true = toy.boundary_distance(trial.sweep.net(1.0), trial.x, trial.y, "linf")
    assert (sizes.diff() >= 0).all() and (sizes.diff().mean(0) > 0).all()
    torch.testing.assert_close(sizes[:, 2], true.clamp_max(0.5), atol=0.01, rtol=0)


@pytest.mark.integration
def test_the_shipped_net_is_proved_as_its_stored_result_says(mnist):
    checkpoint = checkpoints.load("mnist-certified")
    found = certify.certify(
        checkpoint.model, mnist.x_test, mnist.y_test, eps=0.3, method="interval"
    )
    stored = experiments.pooled(experiments.load("certified"))["accuracy"]["certified"]
    assert found.accuracy == pytest.approx(stored["interval"], abs=3e-4)
    assert found.accuracy >= 0.895 and checkpoint.info["results"]["accuracy"] >= 0.97
    file = paths.bundled("data") / "checkpoints" / "mnist-certified.safetensors"
    assert file.stat().st_size < 3e6


def test_no_stored_proof_is_of_an_image_that_pgd_fooled():
    rows = experiments.load("proof").tables["under_attack"]
    right = rows.groupby("attack")["right"].sum()
    assert ("y", "n") not in set(zip(right["exact"], right["PGD"], strict=True))
    assert rows["undecided"].sum() < 0.01 * len(right["exact"])


def test_the_shipped_net_is_the_stage_that_the_held_out_images_chose():
    results = experiments.load("certified")
    stages = results.tables["held_out"]
    (stage,) = stages.loc[stages["chosen"], "stage"]
    assert stage == stages.loc[stages["proved"].idxmax(), "stage"]
    command = results.info["models"][f"certified-stage{stage}"]["command"]
    assert checkpoints.load("mnist-certified").info["command"] == command
