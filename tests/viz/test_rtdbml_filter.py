"""Figures, component tests and the report, for RTDBMLFilter."""

from html import unescape

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import freqz

from bci2dml import RTDBMLFilter, compare, component_tfr, paper_pipeline, viz

CHANNELS = ["FC1", "FC2", "C3", "Cz", "C4", "CP1", "CP2", "Pz"]


@pytest.fixture(scope="module")
def pipeline(simulation):
    epochs = simulation[0]
    return paper_pipeline(picks=CHANNELS).fit(epochs, epochs.events[:, 2])


def test_u_is_drawn_as_topomaps_without_the_trials(pipeline, words):
    for figure in (viz.plot_patterns(pipeline), pipeline[0].plot_filters()):
        assert all(ax.images for ax in figure.axes[:4])
        assert "↓ left_hand" in words(figure)


def test_v_is_drawn_as_its_diagonal_response_and_kernel(pipeline):
    step = pipeline["rtdbml"]
    diagonal, gain, kernel = step.plot_temporal().axes
    for index, name in enumerate(step.class_names_):
        centres, weights = diagonal.lines[index].get_data()
        assert_allclose(centres, np.linspace(8, 30, 12))
        assert_allclose(weights, step.V_[index] / step.V_[index].max())
        taps = step.kernels_[step.drops_.index(name)]
        assert_allclose(kernel.lines[index].get_ydata(), taps)
        frequencies, drawn = gain.lines[index].get_data()
        assert_allclose(drawn, abs(freqz(taps, 1, frequencies, fs=128)[1]), atol=0.01)


def test_temporal_weights_are_drawn_if_they_are_learned(epochs):
    step = RTDBMLFilter(tmin="auto", tmax="auto", picks=CHANNELS).fit(epochs)
    *_, weights = step.plot_temporal().axes
    assert_allclose(weights.lines[0].get_data(), step.time_response())
    _, axes = plt.subplots(1, 2)
    step.plot_temporal(axes=axes)
    assert [ax.get_title("left") for ax in axes] == ["Frequency response", "FIR kernel"]


@pytest.mark.parametrize("picks", [CHANNELS, ["C3", "C4"]])
def test_check_components_reproduces_both_sources(epochs, picks):
    step = RTDBMLFilter(picks=picks).fit(epochs)
    check = viz.check_components(step, epochs, n_permutations=19)
    assert check.reproduced[:2].all()
    assert set(check.components.peaks[:2]) == {"C3", "C4"}


def test_component_tfr_takes_the_pipeline(pipeline, epochs):
    tfr = component_tfr(epochs, decoder=pipeline)
    names = sorted(name[2:] for name in tfr.ch_names[:2])
    assert names == ["C3 right_hand", "C4 left_hand"]


def test_explanation_uses_the_distances_of_the_pipeline(pipeline, epochs):
    explanation = viz.explain_trial(pipeline, epochs[3], epochs)
    features = pipeline["rtdbml"].transform(epochs)
    distances = np.sort(np.linalg.norm(features - features[3], axis=1))
    assert_allclose(explanation.distances, distances[:7], atol=1e-5)


def test_report_describes_a_compared_pipeline(epochs, unrendered, no_controls):
    methods = {"<b>mine</b>": paper_pipeline()}
    comparison = compare(epochs.pick(CHANNELS), methods=methods, progress=False)
    html = "".join(viz.make_report(comparison, n_permutations=19).html)
    assert "<b>mine</b>" not in html
    assert "<b>mine</b> had a held-out accuracy" in unescape(html)
    assert "U: spatial patterns" in html
    assert "V: temporal filters" in html
    assert "rank=8" in html
