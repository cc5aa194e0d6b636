"""`compare`: a fair trial of a user's own ideas."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from teachkit import experiments, metrics, objectives, training
from teachkit.experiments import Interval
from teachkit.experiments.trials.comparing import verdict

SHORT = training.Recipe(architecture="mlp", optimizer="adam", epochs=30)


def plain(model, x, y):
    return F.cross_entropy(model(x), y)


def table(count=240):
    """One feature that is far from the boundary, and ten that are near it."""
    random = np.random.default_rng(0)
    sign = np.arange(count) % 2 * 2 - 1
    sturdy = sign + random.normal(0, 0.2, count)
    frail = 0.05 * sign[:, None] + random.normal(0, 0.02, (count, 10))
    return np.column_stack([sturdy, frail]), (sign > 0).astype(int)


@pytest.mark.parametrize(
    ("audited", "under_pgd", "seeds", "expected"),
    [
        ((0.03, 0.09), (0.03, 0.09), 3, "more robust"),
        ((-0.09, -0.03), (0.03, 0.09), 3, "less robust"),
        ((-0.01, 0.01), (0.03, 0.09), 3, "ahead only under PGD"),
        ((-0.01, 0.01), (-0.01, 0.01), 3, "no difference that matters"),
        ((-0.05, 0.05), (0.03, 0.09), 3, "can't be decided at this scale"),
        ((0.03, 0.09), (0.03, 0.09), 2, "can't be decided at this scale"),
    ],
)
def test_the_verdict_can_go_each_way(audited, under_pgd, seeds, expected):
    leads = (Interval(np.mean(ends), *ends, seeds) for ends in (audited, under_pgd))
    assert verdict(*leads) == expected


@pytest.mark.slow
def test_ideas_with_known_outcomes_get_their_verdicts(tmp_path):
    def blind_to_the_frail(model, x, y):
        return plain(model, x + torch.randn_like(x) * (torch.arange(11) > 0) * 0.3, y)

    ideas = {
        "<b>sturdy</b>": blind_to_the_frail,
        "the same": plain,
        "NaN": lambda model, x, y: plain(model, x, y) / (len(x) <= 8),
    }
    found = experiments.compare(
        ideas, data=table(400), eps=[0.1, 0.01], samples=60, recipe=SHORT
    )
    assert found.verdicts["<b>sturdy</b>", 0.1] == "more robust"
    assert found.verdicts["NaN", 0.1] == "diverged"
    assert found.table.query("idea == 'the same'")["lead"].tolist() == [0, 0]
    assert "<b>sturdy" not in found._repr_html_() and repr(found).isascii()
    assert len(found.figure.axes) == 3 and len(found.runs["CE"]) == 3
    stored = experiments.load(found.results.save(tmp_path))
    assert experiments.lead(stored, "the same", "CE", "audit").value == 0


@pytest.mark.slow
def test_a_recipe_and_an_own_net_are_tried_on_the_digits(digits):
    short = training.Recipe.for_data("digits", samples=500, epochs=1)
    found = experiments.compare(
        {"mine": plain, "longer": replace(short, samples=2000)},
        data=digits,
        eps=0.05,
        seeds=[4, 5],
        samples=3,
        recipe=short,
        model=lambda: nn.Sequential(nn.Flatten(), nn.Linear(784, 10)),
    )
    clean = found.table.set_index("idea")["clean"]
    assert clean["CE"] == clean["mine"] < clean["longer"]
    first, second = (run.model[1].weight for run in found.runs["CE"])
    assert not first.equal(second)


def test_a_mistake_in_the_last_idea_shows_before_any_training():
    sizes = []

    def counted(model, x, y):
        sizes.append(len(x))
        return plain(model, x, y)

    ideas = {"fine": counted, "mistake": lambda logits, y: F.cross_entropy(logits, y)}
    with pytest.raises(TypeError, match="This came from 'mistake'"):
        experiments.compare(ideas, data=table())
    assert sizes == [8]


def test_it_says_what_it_read_before_it_trains_and_in_its_result(tmp_path, capsys):
    x, y = table(40)
    frame = (
        pd.DataFrame(x).add_prefix("f").assign(**{"<kind>": np.array(["a", "b"])[y]})
    )
    frame.to_csv(tmp_path / "mine.csv", sep=";", decimal=",", index=False)
    said = []

    def listening(model, x, y):
        said.append(capsys.readouterr().out)
        return plain(model, x, y)

    options = {"seeds": 1, "samples": 2, "recipe": replace(SHORT, epochs=1)}
    from_file, from_frame = (
        experiments.compare({"mine": listening}, data=data, label="<kind>", **options)
        for data in (tmp_path / "mine.csv", frame)
    )
    assert "<kind>" in said[0] and "<kind>" in str(from_file)
    assert "&lt;kind&gt;" in from_file._repr_html_()
    first, second = (found.runs["CE"][0].data for found in (from_file, from_frame))
    torch.testing.assert_close(first.x_train, second.x_train)
    assert first.x_train.shape == (28, 11) and first.y_test.bincount().tolist() == [
        6,
        6,
    ]


def test_a_students_class_trains_on_a_data_loader_and_is_judged_on_calibration(digits):
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.dropout = nn.Dropout(0.1)
            self.layer = nn.Linear(784, 10)

        def forward(self, x):
            return F.log_softmax(self.layer(self.dropout(x.view(len(x), -1))), dim=1)

    pairs = torch.utils.data.TensorDataset(digits.x_train[:1000], digits.y_train[:1000])
    found = experiments.compare(
        {"same": plain, "unsure": objectives.EntropyBonus(4)},
        data=torch.utils.data.DataLoader(pairs, batch_size=50),
        model=Net,
        recipe=training.Recipe(optimizer="adam", epochs=4),
        seeds=1,
        samples=2,
    )
    run = found.runs["unsure"][0]
    test = metrics.evaluate(run.model, run.data.x_test, run.data.y_test)
    errors = found.table.set_index("idea")["calibration_error"]
    # This net is unsure in every bin, so the error is its accuracy less its confidence.
    gap = test.accuracy - float(test.confidence.mean())
    assert errors["unsure"] == pytest.approx(gap, abs=0.02) and gap > 0.3
    assert (
        errors["same"] == pytest.approx(errors["CE"], abs=1e-4) and errors["CE"] < 0.2
    )
    assert "ECE" in str(found)
