import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from cxr_screen.validation import figures

CASES = st.lists(st.tuples(st.booleans(), st.integers(0, 9)), min_size=2, max_size=40)


def test_a_share_has_wilsons_interval():
    # Newcombe, Statistics in Medicine 17:857 (1998), table II.
    assert figures.share(np.arange(263) < 81).interval == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert figures.share([False] * 20).interval == pytest.approx((0, 0.1611), abs=1e-4)


def test_the_four_rates():
    truth, flagged = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [8, 2, 4, 16], axis=1)
    rates = (figures.sensitivity, figures.specificity, figures.ppv, figures.npv)
    assert [rate(truth, flagged).value for rate in rates] == [8 / 10, 16 / 20, 8 / 12, 16 / 18]


def test_what_cannot_be_measured_has_no_value():
    assert figures.auc([1, 1], [0.2, 0.3]).text() == "n/a"
    assert figures.sensitivity([0, 0], [1, 0]).value is figures.mean([]).value is None
    assert figures.mean([0.1, 0.3], ["a", "a"]).text(1) == "0.2"


def test_a_perfect_small_sample_is_not_called_certain():
    assert figures.auc([0, 0, 0, 1, 1, 1], range(6)).interval[0] < 0.6


@given(CASES)
def test_the_auc_is_the_share_of_pairs_in_order_and_the_area_under_the_curve(cases):
    truth, scores = map(np.array, zip(*cases, strict=True))
    assume(0 < truth.sum() < len(truth))
    area, curve = figures.auc(truth, scores), figures.roc(truth, scores)
    pairs = np.sign(scores[truth][:, None] - scores[~truth])
    assert area.value == pytest.approx((pairs.mean() + 1) / 2)
    assert area.value == pytest.approx(
        np.trapezoid([0, *curve.sensitivity], [0, *(1 - curve.specificity)])
    )
    assert 0 <= area.interval[0] <= area.value <= area.interval[1] <= 1


@pytest.mark.parametrize(
    "measure",
    [
        figures.auc,
        lambda truth, scores, patients: figures.sensitivity(truth, scores > 0.5, patients),
        lambda truth, scores, patients: figures.mean(scores, patients),
    ],
)
def test_copies_of_a_patients_film_do_not_narrow_an_interval(measure):
    truth, patients = np.arange(120) % 2, np.arange(120)
    scores = np.random.default_rng(0).normal(truth)
    once = measure(truth, scores, None)
    often = measure(*(column.repeat(5) for column in (truth, scores, patients)))
    assert often.interval == pytest.approx(once.interval, abs=0.01)
    assert (often.films, often.patients) == (5 * once.films, once.patients)


@pytest.mark.parametrize("people", [16, 100])
def test_intervals_cover_the_truth(people):
    random, covered = np.random.default_rng(0), []
    patients = np.arange(people).repeat(random.integers(1, 5, people))
    truth = patients % 4 == 0
    for _ in range(300):
        scores = 2 * truth + random.normal(0, 0.8, people)[patients]
        scores += random.normal(0, 0.6, len(truth))
        found = (
            figures.auc(truth, scores, patients),
            figures.specificity(truth, scores > 1, patients),
        )
        ends = np.array([figure.interval for figure in found]).T
        covered.append((ends[0] <= [0.9214, 0.8413]) & (ends[1] >= [0.9214, 0.8413]))
    assert (np.mean(covered, 0) > 0.92).all(), np.mean(covered, 0)
