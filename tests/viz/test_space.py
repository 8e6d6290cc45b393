import matplotlib.pyplot as plt
import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import bci2dml
from bci2dml import RTDBML, BandLogCovariance, BandpassWindow, Decoder, viz

DROPS = {"C4": "left_hand", "C3": "right_hand"}


def drops(components):
    return dict(zip(components.peaks[:2], components.drops, strict=False))


def topomaps(figure):
    return [ax for ax in figure.axes if ax.images]


@pytest.mark.parametrize(("n_classes", "subject"), [(2, 0), (2, 1), (2, 2), (4, 0)])
def test_each_planted_pattern_is_among_the_first_four(n_classes, subject):
    epochs, truth = bci2dml.simulate_motor_imagery(
        n_trials=60 * n_classes,
        n_classes=n_classes,
        subject=subject,
        sfreq=64,
        return_truth=True,
    )
    found = viz.get_components(Decoder().fit(epochs))
    likeness = np.corrcoef(truth.patterns, found.patterns[:4])[:n_classes, n_classes:]
    assert likeness.max(axis=1).min() >= 0.9
    assert [found.drops[i] for i in likeness.argmax(axis=1)] == list(epochs.event_id)


def test_components_are_the_decoders_own_in_order(decoder):
    found = viz.get_components(decoder)
    assert_allclose(found.patterns, decoder.patterns_)
    assert_allclose(found.filters, decoder.filters_)
    assert found.shares.sum() == pytest.approx(1)
    assert (np.diff(found.shares) <= 0).all()


def test_the_trials_decide_the_mark_when_they_are_given(decoder, epochs):
    assert drops(viz.get_components(decoder, epochs)) == DROPS
    swapped = viz.get_components(decoder, epochs, 3 - epochs.events[:, 2])
    assert drops(swapped) == {"C3": "left_hand", "C4": "right_hand"}


def test_maps_are_labelled_and_peak_on_the_right_side(decoder):
    found = viz.get_components(decoder)
    maps = topomaps(decoder.plot_patterns(n_components=2))
    for index, ax in enumerate(maps):
        peak = found.peaks[index]
        assert ax.get_title() == f"{index + 1} · {peak} · {found.shares[index]:.0%}"
        assert ax.get_xlabel() == f"↓ {DROPS[peak]}"
        image = np.ma.filled(ax.images[0].get_array(), np.nan)
        row, column = np.divmod(np.nanargmax(image), len(image))
        assert row / len(image) == pytest.approx(0.5, abs=0.1)
        side = {"C3": 0.27, "C4": 0.73}[peak]
        assert column / len(image) == pytest.approx(side, abs=0.08)
    assert len(maps) == 2


@pytest.mark.parametrize("plot", [viz.plot_patterns, viz.plot_filters])
def test_components_and_colours_can_be_chosen(decoder, plot):
    usual = topomaps(plot(decoder))
    chosen = topomaps(plot(decoder, components=[2, 0], cmap="PuOr"))
    for ax, same in zip(chosen, (usual[2], usual[0]), strict=True):
        assert ax.get_title() == same.get_title()
        assert_allclose(ax.images[0].get_array(), same.images[0].get_array())
        assert ax.images[0].cmap.name == "PuOr"
    for second in (1, np.arange(len(decoder.patterns_)) == 1):
        (ax,) = topomaps(plot(decoder, components=second))
        assert ax.get_title() == usual[1].get_title()
    for wrong in (8, [], [0.5], "C3", [True]):
        with pytest.raises(ValueError, match="indices from 0 to"):
            plot(decoder, components=wrong)


def test_filters_are_not_the_patterns(decoder):
    pattern, weights = (
        topomaps(plot(n_components=1))[0].images[0].get_array()
        for plot in (decoder.plot_patterns, decoder.plot_filters)
    )
    assert np.nanmax(abs(pattern - weights)) > 0.3


def test_mne_objects_hold_the_components(decoder):
    found = viz.get_components(decoder)
    evoked = found.to_evoked()
    assert_allclose(evoked.data.T, found.patterns)
    assert_allclose(evoked.times, np.arange(1, len(found.shares) + 1))
    container = found.to_spatial_filter()
    assert_allclose(container.patterns, found.patterns)
    assert topomaps(container.plot_patterns(components=[0], show=False))


def test_a_dipole_fitted_to_a_pattern_lies_under_its_electrode(decoder, epochs):
    found = viz.get_components(decoder)
    evoked = found.to_evoked().crop(1, 1).set_eeg_reference(projection=True)
    head = mne.make_sphere_model((0.0, 0.015, 0.045), 0.095)
    dipole, _ = mne.fit_dipole(evoked, mne.make_ad_hoc_cov(evoked.info), head)
    electrode = epochs.get_montage().get_positions()["ch_pos"][found.peaks[0]]
    assert dipole.gof[0] > 90
    assert np.linalg.norm(dipole.pos[0] - electrode) < 0.045


def test_augmented_patterns_are_forward_models(augmented_pipeline, epochs):
    found = viz.get_components(augmented_pipeline, epochs)
    signal = np.hstack(augmented_pipeline[0].transform(epochs))
    regression = np.linalg.lstsq((found.filters @ signal).T, signal.T)[0]
    assert_allclose(found.patterns, regression, atol=1e-6 * abs(regression).max())
    assert (found.patterns.max(axis=1) >= -found.patterns.min(axis=1)).all()
    assert len(topomaps(viz.plot_patterns(augmented_pipeline, epochs))) == len(
        found.shares
    )
    with pytest.raises(ValueError, match=r"plot_patterns\(pipeline, epochs\)"):
        viz.plot_patterns(augmented_pipeline)


def test_a_users_pipeline_is_read_inside_a_search(epochs):
    metric = RTDBML(rank=4, reference="class_means", base="identity", n_blocks=11)
    pipeline = make_pipeline(
        BandpassWindow(), BandLogCovariance(), metric, LogisticRegression()
    )
    search = GridSearchCV(pipeline, {"rtdbml__max_iter": [1]}, cv=2)
    search.fit(epochs, epochs.events[:, 2])
    assert viz.get_components(search).drops is None
    assert drops(viz.get_components(search, epochs)) == DROPS
    assert len(viz.plot_temporal(search).axes) == 2


def test_a_saved_decoder_and_one_with_a_prior_plot_alike(decoder, epochs, tmp_path):
    decoder.save(tmp_path / "decoder.h5")
    prior = bci2dml.fit_prior([epochs[:60]])
    for model in (
        bci2dml.read_decoder(tmp_path / "decoder.h5"),
        Decoder(prior=prior).fit(epochs[60:]),
        Decoder(prior=prior).fit_unlabeled(epochs[60:]),
    ):
        assert drops(viz.get_components(model)) == DROPS
        assert len(topomaps(model.plot_patterns(n_components=1))) == 1


def test_arrays_need_an_info(epochs):
    picks = list(range(7, 22))
    model = Decoder(sfreq=128, cue=1, picks=picks)
    model.fit(epochs.get_data(), epochs.events[:, 2])
    with pytest.raises(ValueError, match=r"info=epochs\.info"):
        model.plot_patterns()
    with pytest.raises(ValueError, match="info has 3 channels"):
        model.plot_patterns(info=mne.pick_info(epochs.info, [0, 1, 2]))
    for info in (epochs.info, mne.pick_info(epochs.info, picks)):
        assert set(viz.get_components(model, info=info).peaks[:2]) == set(DROPS)
    assert topomaps(model.plot_filters(info=epochs.info, n_components=1))


def test_covariances_have_maps_but_no_time(epochs):
    windows = BandpassWindow().fit_transform(epochs)
    covariances, y = windows @ windows.swapaxes(1, 2), epochs.events[:, 2]
    model = Decoder(matrix="covariance").fit(covariances, y)
    for data in ((), (covariances, y)):
        found = viz.get_components(model, *data, info=epochs.info)
        assert drops(found) == {"C4": "1", "C3": "2"}
    with pytest.raises(ValueError, match="no temporal axis"):
        model.plot_temporal()
    with pytest.raises(ValueError, match="sampling rate"):
        viz.plot_dynamics(model, covariances, y)


def test_a_montage_can_come_after_the_fit(epochs):
    epochs.rename_channels("lead {}x".format)
    placed = epochs.info.copy()
    model = Decoder().fit(epochs.set_montage(None))
    with pytest.raises(ValueError, match="set_montage"):
        model.plot_patterns()
    assert topomaps(model.plot_patterns(info=placed, n_components=1))
    placed["chs"][0]["loc"][:3] = np.nan
    with pytest.warns(UserWarning, match="lead Fp1x"):
        assert topomaps(model.plot_patterns(info=placed, n_components=1))


def test_three_channels_are_drawn_as_bars(epochs):
    model = Decoder(picks=["C3", "Cz", "C4"]).fit(epochs)
    ax = model.plot_patterns().axes[0]
    pattern = model.patterns_[0]
    assert_allclose([bar.get_height() for bar in ax.patches], pattern / pattern.max())
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["C3", "Cz", "C4"]


def test_the_users_axes_are_used(decoder):
    figure, axes = plt.subplots(1, 3)
    assert decoder.plot_patterns(n_components=3, axes=axes) is figure
    assert topomaps(figure) == figure.axes
    with pytest.raises(ValueError, match="axes must be 4"):
        decoder.plot_patterns(axes=axes)


def test_what_cannot_be_plotted_is_refused(decoder):
    with pytest.raises(NotFittedError):
        Decoder().plot_patterns()
    with pytest.raises(TypeError, match="got BoostedFilters"):
        viz.plot_patterns(decoder.metric_)
    with pytest.raises(ValueError, match="n_components"):
        decoder.plot_patterns(n_components=0)


def test_an_info_comes_first_as_in_mne(decoder, epochs, words):
    arrays = Decoder(sfreq=128, cue=1).fit(epochs.get_data(), epochs.events[:, 2])
    title = f"2 · {viz.get_components(decoder).peaks[1]} ·"
    for figure in (
        arrays.plot_patterns(epochs.info),
        arrays.plot_filters(epochs.info, [1]),
        viz.plot_patterns(arrays, epochs.info),
    ):
        assert title in words(figure)
