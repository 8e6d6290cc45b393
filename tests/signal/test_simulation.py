import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

from bci2dml import BandpassWindow, simulate_motor_imagery
from bci2dml.baselines import make_baselines


def accuracy(epochs, **settings):
    windows = BandpassWindow(**settings).fit_transform(epochs)
    peer = make_baselines()["TS+LR"][1:]
    return cross_val_score(peer, windows, epochs.events[:, 2], cv=3).mean()


def power_ratio(epochs, channel, band, span):
    window = BandpassWindow(
        l_freq=band[0], h_freq=band[1], tmin=span[0], tmax=span[1], picks=[channel]
    )
    left, right = (window.fit_transform(epochs[name]).var() for name in epochs.event_id)
    return left / right


def test_layout_and_balance():
    epochs = simulate_motor_imagery(n_trials=24, n_runs=2, n_classes=4, sfreq=100)
    assert epochs.get_data().shape == (24, 32, 501)
    assert (epochs.tmin, epochs.tmax) == (-1, 4)
    assert epochs.get_montage().ch_names == epochs.ch_names
    assert 5e-6 < epochs.get_data().std() < 50e-6
    for run in (1, 2):
        assert list(np.bincount(epochs[f"run == {run}"].events[:, 2])) == [
            0,
            3,
            3,
            3,
            3,
        ]


def test_seeds_separate_anatomy_from_trials():
    def simulate(**seeds):
        epochs, truth = simulate_motor_imagery(n_trials=6, return_truth=True, **seeds)
        return epochs.get_data(), truth.patterns

    data, patterns = simulate()
    assert np.array_equal(data, simulate()[0])
    other_day, same_head = simulate(random_state=1)
    assert np.array_equal(patterns, same_head)
    assert not np.allclose(data, other_day, atol=1e-7)
    assert 0.5 < np.corrcoef(patterns[0], simulate(subject=1)[1][0])[0, 1] < 0.999


def test_the_default_is_neither_trivial_nor_hopeless():
    assert 0.7 < accuracy(simulate_motor_imagery()) < 0.92


def test_no_depth_gives_chance():
    days = [simulate_motor_imagery(depth=0, random_state=day) for day in range(4)]
    assert np.mean([accuracy(day, picks=["C3", "Cz", "C4"]) for day in days]) < 0.57


def test_the_effect_is_where_the_truth_says():
    epochs, truth = simulate_motor_imagery(
        bands=[(19, 23)],
        span=(0, 1.5),
        depth=0.8,
        distractor=(8, 13),
        return_truth=True,
    )
    assert [epochs.ch_names[i] for i in truth.patterns.argmax(axis=1)] == ["C4", "C3"]
    assert power_ratio(epochs, "C4", (19, 23), (0.2, 1.2)) < 0.5
    assert power_ratio(epochs, "C3", (19, 23), (0.2, 1.2)) > 2
    assert 0.7 < power_ratio(epochs, "C4", (19, 23), (2, 3)) < 1.4
    assert 0.7 < power_ratio(epochs, "C4", (8, 13), (0.2, 1.2)) < 1.4


def test_nothing_is_phase_locked():
    trials = simulate_motor_imagery(depth=1)["left_hand"].get_data()
    assert trials.mean(axis=0).var() < 1.3 * trials.var() / len(trials)


@pytest.mark.parametrize(
    "bad",
    [
        {"n_classes": 5},
        {"n_trials": 4},
        {"depth": 2},
        {"span": (3, 1)},
        {"bands": (9, 13)},
        {"bands": [], "distractor": (8, 12)},
        {"distractor": (60, 70)},
    ],
)
def test_bad_settings_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        simulate_motor_imagery(**bad)
