from pathlib import Path

import pytest

import bci2dml
from bci2dml._inspection.priors import inspect_prior


def test_the_motor_prior_shows_each_hand_on_the_other_side():
    prior = bci2dml.motor_prior()
    found = inspect_prior(prior)
    left, right = (prior.ch_names[values.argmax()] for values in found.maps)
    assert left[-1] in "46" and right[-1] in "35"
    mu = found.spectra[..., (found.frequencies >= 9) & (found.frequencies <= 13)]
    assert mu.mean(axis=(1, 3)).argmin(axis=1).tolist() == [0, 2]
    assert (
        sum(len(ax.images) for ax in bci2dml.viz.plot_prior(prior, show=False).axes)
        == 2
    )


def test_a_fitted_prior_shows_the_planted_band(simulate):
    prior = bci2dml.fit_prior([simulate(seed, bands=((18, 22),)) for seed in (0, 1)])
    found = inspect_prior(prior)
    assert [prior.ch_names[values.argmax()] for values in found.maps] == ["C4", "C3"]
    assert 18 <= found.frequencies[found.spectra[0, :, 0].mean(axis=0).argmin()] <= 22


def test_priors_without_spectra_show_their_metric(simulate):
    old = bci2dml.read_prior(Path(__file__).parents[1] / "decoder/format_1/prior.h5")
    figure = bci2dml.viz.plot_prior(old, show=False)
    assert figure.axes[-1].get_xlabel() == "Frequency (Hz)"
    evoked = bci2dml.fit_prior([simulate(0)], matrix="waveform")
    assert bci2dml.viz.plot_prior(evoked, show=False).axes[0].images
    with pytest.raises(TypeError, match="to_prior"):
        bci2dml.viz.plot_prior(bci2dml.Decoder())
