import numpy as np
import pytest
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose, assert_array_equal

from bci2dml import Decoder, simulate_motor_imagery, viz


@pytest.fixture(scope="module")
def fresh():
    return simulate_motor_imagery(n_trials=12, depth=0.6, random_state=1)


def test_augmented_signature_is_l_x_r(augmented_pipeline, epochs):
    metric, matrices = (
        augmented_pipeline["rtdbml"],
        augmented_pipeline[:2].transform(epochs),
    )
    expected = metric.L_ @ matrices @ metric.R_.T
    assert_allclose(viz.get_signatures(augmented_pipeline, epochs), expected, atol=1e-9)


def test_a_decoders_signature_is_the_learned_part_of_its_features(
    decoder, tiles, fresh
):
    assert_allclose(
        viz.get_signatures(decoder, fresh)[..., 0], decoder.transform(fresh)
    )
    signatures = viz.get_signatures(tiles, fresh)
    assert signatures.shape == (12, len(tiles.patterns_), 11 * 32)
    rows = tiles.transform(fresh).reshape(12, 32, -1)[:, : signatures.shape[1]]
    assert_allclose(np.linalg.norm(signatures, axis=1), np.linalg.norm(rows, axis=1))


def test_each_row_belongs_to_its_pattern(decoder, fresh):
    trial = fresh.get_data()[:1]
    for index, pattern in enumerate(decoder.patterns_[:4]):
        rhythm = np.outer(pattern / pattern.max(), np.sin(2 * np.pi * 11 * fresh.times))
        before, after = viz.get_signatures(decoder, np.r_[trial, trial + 3e-5 * rhythm])
        assert np.linalg.norm(after - before, axis=1).argmax() == index


def test_held_out_trials_are_marked_and_do_not_shape_the_axes(epochs):
    model, y = Decoder().fit(epochs[:60]), epochs.events[:, 2].copy()
    groups = viz.plot_signatures(model, epochs, held_out=range(60, 90)).axes[0]
    points = [group.get_offsets() for group in groups.collections]
    assert [len(group) for group in points] == [30, 15, 30, 15]
    assert [len(g.get_facecolor()) for g in groups.collections] == [0, 1, 0, 1]
    assert (points[3].mean(axis=0) - points[1].mean(axis=0) > 0.7).all()

    y[60:] = 3 - y[60:]
    swapped = viz.plot_signatures(model, epochs, y, held_out=np.arange(90) >= 60)
    assert_allclose(swapped.axes[0].collections[1].get_offsets(), points[3])


def test_one_component_is_drawn_against_the_trials(epochs):
    figure = viz.plot_signatures(Decoder(matrix="power", rank=1).fit(epochs), epochs)
    assert figure.axes[0].get_ylabel() == "Trial"


@pytest.mark.parametrize("held_out", [[90], [True, False], [0.5], range(90)])
def test_a_wrong_held_out_is_refused(decoder, epochs, held_out):
    with pytest.raises(ValueError, match="held_out"):
        viz.plot_signatures(decoder, epochs, held_out=held_out)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_parts_add_up_to_the_log_odds(n_classes):
    epochs = simulate_motor_imagery(n_trials=90, n_classes=n_classes, depth=0.6)
    # Unbalanced, so that the classes' prior odds count too.
    training = epochs[(epochs.events[:, 2] > 1) | (np.arange(90) > 55)]
    model = Decoder().fit(training)
    why = viz.explain_trial(model, epochs[0], training)
    odds = dict(zip(model.class_names_, model.predict_proba(epochs[0])[0], strict=True))
    assert [why.predicted, why.rival] == sorted(odds, key=odds.get, reverse=True)[:2]
    expected = np.log(odds[why.predicted] / odds[why.rival])
    assert why.contributions.sum() + why.rest == pytest.approx(expected)


def test_the_neighbours_are_the_nearest_in_the_metric(decoder, epochs, fresh):
    why = viz.explain_trial(decoder, fresh.get_data()[0], epochs, n_neighbors=3)
    gaps = decoder.transform(epochs) - decoder.transform(fresh[0])
    distances = np.linalg.norm(gaps, axis=1)
    assert_array_equal(why.neighbors, distances.argsort()[:3])
    assert_allclose(why.distances, np.sort(distances)[:3])
    assert why.neighbor_classes == [
        next(iter(epochs[i].event_id)) for i in why.neighbors
    ]


def test_augmented_decision_is_its_nearest_neighbours(
    augmented_pipeline, epochs, fresh
):
    for index in range(3):
        why = viz.explain_trial(
            augmented_pipeline, fresh[index], epochs, n_neighbors=90
        )
        assert (
            epochs.event_id[why.predicted]
            == augmented_pipeline.predict(fresh[index])[0]
        )
        other = why.distances[why.neighbor_classes.index(why.rival)]
        margin = other**2 - why.distances[0] ** 2
        assert why.contributions.sum() == pytest.approx(margin)
        assert why.rest == 0


def test_the_bars_take_the_colour_of_the_class_they_favour(decoder, epochs, fresh):
    why = viz.explain_trial(decoder, fresh[0], epochs)
    bars = viz.plot_explanation(why).axes[0].patches
    assert_allclose([bar.get_height() for bar in bars], [*why.contributions, why.rest])
    lines = viz.plot_dynamics(decoder, fresh, n_components=1).axes[1].lines
    colours = dict(zip(why.class_names, lines, strict=True))
    for bar in bars:
        line = colours[why.predicted if bar.get_height() >= 0 else why.rival]
        assert to_hex(bar.get_facecolor()) == to_hex(line.get_color())


def test_a_decoder_fitted_on_names_reads_events_as_those_names(epochs, fresh):
    names = np.array(["left_hand", "right_hand"])[epochs.events[:, 2] - 1]
    why = viz.explain_trial(Decoder().fit(epochs, names), fresh[0], epochs)
    assert why.class_names == ["left_hand", "right_hand"]
    assert why.neighbor_classes == list(names[why.neighbors])


def test_only_one_trial_is_explained(decoder, epochs, fresh):
    with pytest.raises(ValueError, match="one trial, and got 12"):
        viz.explain_trial(decoder, fresh, epochs)
