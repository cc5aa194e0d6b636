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


def blind_to_the_frail(model, x, y):
    return plain(model, x + torch.randn_like(x) * (torch.arange(11) > 0) * 0.3, y)


def diverging(model, x, y):
    """Only once the short step that looks for mistakes is over."""
    return plain(model, x, y) / (len(x) <= 8)


class Noisy(nn.Linear):
    def __init__(self):
        super().__init__(11, 2)

    def forward(self, x):
        return super().forward(x + torch.randn_like(x))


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


@pytest.mark.parametrize(
    ("seeds", "samples", "spread", "expected"),
    [
        (3, 2000, 0.1, "seeds"),  # the seeds disagree, and the samples are many
        (20, 30, 0.0, "samples"),
        (2, 30, 0.0, "seeds"),  # no number of samples decides with so few
    ],
)
def test_a_difference_says_whether_seeds_or_samples_limit_it(
    seeds, samples, spread, expected
):
    def outcomes(accuracies):
        return np.arange(samples) < samples * accuracies[:, None]

    ours = 0.55 + spread * np.linspace(-1, 1, seeds)
    found = experiments.paired(outcomes(ours), outcomes(np.full(seeds, 0.5)))
    assert found.low < 0 < found.high and found.limited_by == expected


@pytest.fixture(scope="module")
def controlled():
    """A linear net, for which interval bounds and the audit are both exact."""
    return experiments.compare(
        {
            "mine": blind_to_the_frail,
            "control": blind_to_the_frail,
            "NaN": diverging,
            "<b>$x^$</b>": diverging,
        },
        data=table(),
        eps=[0, 0.5],
        samples=40,
        recipe=replace(SHORT, epochs=12, learning_rate=0.3),
        model=lambda: nn.Linear(11, 2),
        baseline="control",
        certify="interval",
    )


@pytest.mark.integration
def test_ideas_with_known_outcomes_get_their_verdicts(controlled, tmp_path):
    found = controlled.against("CE")
    assert found.verdicts["mine", 0.5] == "more robust"
    assert found.verdicts["NaN", 0.5] == "diverged"
    assert "<b>" not in found._repr_html_() and repr(found).isascii()
    assert len(found.figure.axes) == 4 and len(found.runs["CE"]) == 3
    stored = experiments.load(found.results.save(tmp_path))
    assert experiments.lead(stored, "mine", "control", "audit", 0.5).value == 0


@pytest.mark.slow
def test_the_differences_are_taken_from_the_chosen_baseline(controlled):
    rows = controlled.table.query("eps == 0.5").set_index("idea")
    gain = rows["audit"]["mine"] - rows["audit"]["CE"]
    assert gain > 0.1 and rows["verdict"]["control"] == "the baseline"
    assert rows["lead"][["mine", "CE"]].tolist() == pytest.approx([0, -gain])
    assert "difference from control" in controlled.figure.axes[0].get_ylabel()
    assert ("CE", 0.5) in controlled.verdicts

    usual = controlled.against("CE").table.query("eps == 0.5").set_index("idea")
    assert usual["lead"]["mine"] == pytest.approx(gain)
    assert controlled.against("NaN").verdicts["mine", 0.5] == "the baseline diverged"


@pytest.mark.slow
def test_the_certified_column_and_the_accuracy_figure_agree_with_the_audit(controlled):
    rows = controlled.table
    np.testing.assert_array_equal(rows["certified"], rows["audit"])
    assert "interval bounds is a lower bound" in " ".join(str(controlled).split())
    picture = controlled.accuracy_figure
    assert picture.render() and len(picture.axes) == 5
    for ax, (_, own) in zip(
        picture.axes, rows.groupby("idea", sort=False), strict=True
    ):
        for line, column in zip(
            ax.lines[1:], ("PGD", "certified", "audit"), strict=True
        ):
            np.testing.assert_allclose(line.get_ydata(), 100 * own[column])


@pytest.mark.slow
def test_an_undecided_verdict_says_what_to_add(controlled):
    row = controlled.table.query("idea == 'mine' and eps == 0").iloc[0]
    assert row["verdict"] == "can't be decided at this scale"
    assert f"scale: add {row['limited_by']} " in str(controlled) + " "
    assert set(controlled.table.query("idea == 'control'")["limited_by"]) == {""}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"baseline": "contorl"}, r"one of \['CE', 'control'\]"),
        ({"certify": True}, "one of interval"),
        ({"certify": "linear", "norm": "l2"}, "needs norm='linf'"),
        ({"certify": "linear", "model": Noisy}, "can't be bounded"),
    ],
)
def test_what_cannot_be_reported_is_refused_before_the_training(options, cause):
    with pytest.raises(ValueError, match=cause):
        experiments.compare(
            {"control": plain},
            data=table(),
            recipe=replace(SHORT, epochs=10**9),
            **options,
        )


@pytest.mark.slow
def test_a_recipe_and_an_own_net_are_tried_on_the_digits(digits):
    short = training.Recipe.for_data("digits", samples=500, epochs=1)
    found = experiments.compare(
        {"mine": plain, "longer": replace(short, samples=2000)},
        data=digits,
        eps=0.5,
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

    options = {"seeds": 1, "samples": 2, "eps": 0, "recipe": replace(SHORT, epochs=1)}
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
    used = objectives.EntropyBonus(4)
    used(Net(), *pairs[:2])  # it keeps its logits, which deepcopy alone refuses
    found = experiments.compare(
        {"same": plain, "unsure": used},
        data=torch.utils.data.DataLoader(pairs, batch_size=50),
        model=Net,
        recipe=training.Recipe(optimizer="adam", epochs=4),
        eps=0,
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
