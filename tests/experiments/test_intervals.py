"""The intervals, against textbook tests and by how often they cover a truth that we
chose.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import made_up
from teachkit import experiments
from teachkit.experiments import statistics


def test_one_pair_of_models_gets_mcnemars_interval():
    both = 700
    only_first = 60
    only_second = 30
    neither = 210
    first = np.repeat([1, 1, 0, 0], [both, only_first, only_second, neither])
    second = np.repeat([1, 0, 1, 0], [both, only_first, only_second, neither])
    found = experiments.paired(first, second)
    half_width = (
        1.96
        * np.sqrt(only_first + only_second - (only_first - only_second) ** 2 / 1000)
        / 1000
    )
    assert found.value == pytest.approx(
        0.03
    ) and found.high - found.value == pytest.approx(half_width, rel=0.02)


def test_with_images_enough_it_is_the_paired_t_test_over_seeds():
    first = np.array([0.55, 0.4, 0.5])
    second = np.array([0.45, 0.47, 0.44])
    draws = np.random.default_rng(0).random((2, 3, 200_000))
    found = experiments.paired(draws[0] < first[:, None], draws[1] < second[:, None])
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_rel(first, second).confidence_interval(), abs=0.01
    )
    assert statistics.over_seeds(first - second).low == pytest.approx(
        stats.ttest_rel(first, second).confidence_interval().low
    )


@pytest.mark.parametrize(("seeds", "spread"), [(1, 0), (3, 0), (3, 0.3), (10, 0.3)])
def test_it_covers_the_true_lead_about_95_times_in_100(seeds, spread):
    """Images differ in difficulty and in which recipe they suit, and each model has
    luck of its own.
    """
    random = np.random.default_rng(0)
    covered = []
    scale = np.sqrt(1 + 2**2 + 0.5**2 + spread**2)
    truth = special.ndtr(0.3 / scale) - 0.5
    for _ in range(400):
        difficulty = 2 * random.normal(size=300)
        suits = 0.5 * random.normal(size=(2, 1, 300))
        score = (
            difficulty
            + suits
            + spread * random.normal(size=(2, seeds, 1))
            + random.normal(size=(2, seeds, 300))
        )
        found = experiments.paired(score[0] + 0.3 > 0, score[1] > 0)
        covered.append(found.low <= truth <= found.high)
    # With three seeds it errs on the safe side.
    assert 0.925 <= np.mean(covered) <= (0.98 if seeds != 3 else 1)


@pytest.mark.parametrize(
    ("first", "second", "spread", "least"),
    [
        (0.03, 0.001, 0.5, 0.94),
        (0.05, 0.01, 0.5, 0.94),
        (0.99, 0.95, 0.5, 0.94),
        # Here one seed in ten scores ten times as much as the usual one. A t-interval
        # alone covers the truth in only three of four such trials.
        (0.02, 0.001, 0.8, 0.9),
        (0.05, 0.005, 0.8, 0.9),
    ],
)
def test_with_three_seeds_it_covers_the_truth_near_0_and_100(
    first, second, spread, least
):
    random = np.random.default_rng(0)
    means = special.ndtri([[[first]], [[second]]]) * np.hypot(1, spread)
    difference = []
    accuracy = []
    for _ in range(800):
        luck = spread * random.normal(size=(2, 3, 1))
        images = 0.6 * random.normal(size=500) + 0.8 * random.normal(size=(2, 3, 500))
        ours, theirs = means + luck + images > 0
        found = experiments.paired(ours, theirs)
        difference.append(found.low <= first - second <= found.high)
        found = statistics.accuracy(ours.mean(1), 500)
        accuracy.append(found.low <= first <= found.high)
    assert np.mean(difference) >= least and np.mean(accuracy) >= least


def test_pairing_finds_a_steady_lead_that_unpaired_intervals_miss():
    results = made_up.models(
        {"smoothing": {"audit": (0.45, 0.55, 0.65)}, "CE": {"audit": (0.4, 0.5, 0.6)}}
    )
    unpaired = experiments.Results(
        {},
        {name: rows.assign(right=None) for name, rows in results.tables.items()},
    )
    ours, theirs = (
        experiments.lead(each, "smoothing", "CE", "audit")
        for each in (results, unpaired)
    )
    assert (
        ours.low > 0 > theirs.low
        and "unpaired" in str(theirs)
        and "unpaired" not in str(ours)
    )


@given(
    st.lists(st.sampled_from([0, 0.002, 0.5, 0.998, 1]), min_size=1, max_size=4),
    st.integers(1, 500),
)
def test_an_accuracys_interval_has_a_width_and_stays_inside_0_to_100(by_seed, images):
    found = statistics.accuracy(by_seed, images)
    assert 0 <= found.low <= found.value <= found.high <= 1 and found.low < found.high


def test_one_seeds_accuracy_gets_wilsons_interval():
    found = statistics.accuracy(0.1, 50)
    expected = stats.binomtest(5, 50).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-6)


def test_models_that_never_differ_are_not_known_to_be_equal():
    found = experiments.paired([1, 0] * 10, [1, 0] * 10)
    assert found.low < -0.1 and found.high > 0.1


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [([0.5], [0.4], "not accuracies"), ([1, 0], [1], "one shape")],
)
def test_what_cannot_be_paired_is_refused(first, second, cause):
    with pytest.raises(ValueError, match=cause):
        experiments.paired(first, second)


def test_the_error_is_the_binomial_one_for_a_single_seed():
    table = experiments.pooled(made_up.models({"CE": {"PGD": 0.5}}, seeds=1))
    assert table["error"]["CE", "PGD"] == pytest.approx((0.25 / 1000) ** 0.5)
