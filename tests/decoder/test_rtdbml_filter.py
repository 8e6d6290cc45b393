"""RTDBMLFilter, and the paper's pipeline around it."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import freqz
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from bci2dml import (
    RTDBML,
    LeftOutWarning,
    RTDBMLFilter,
    compare,
    paper_pipeline,
    read_filter,
    simulate_motor_imagery,
)
from bci2dml._filter_learner.bands import Bands
from bci2dml.baselines import make_baselines

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
CHANNELS = ["FC1", "FC2", "C3", "Cz", "C4", "CP1", "CP2", "Pz"]
BAND_CENTRES = np.linspace(8, 30, 12)


@pytest.fixture(scope="module")
def step(epochs):
    return RTDBMLFilter().fit(epochs[:80])


def fit_literal_metric(F, is_member, ranks):
    """Run Algorithm 1 with one explicit matrix for each triplet (0, i, l)."""
    literal = SimpleNamespace(**runpy.run_path(str(BENCHMARKS / "learner_literal.py")))
    n_trials, n_bands, n_channels, _ = F.shape

    def run_pass(samples, regularization, n_steps, rank):
        differences = samples[~is_member][None] - samples[is_member][:, None]  # Eq. 8
        triplets = differences.reshape(-1, *samples.shape[1:])
        atoms = literal.bml(triplets, [], regularization, n_steps, rank)
        return literal.metric(atoms, samples.shape[1])

    v = np.full(n_bands, n_bands**-0.5)
    F = F / np.sqrt(np.sum(np.tensordot(v, F, (0, 1)) ** 2) / n_trials)
    lambda_u = 60 / (n_channels * n_trials)
    for _ in range(2):
        U = run_pass(np.tensordot(v, F, (0, 1)), lambda_u, 2, ranks[0])
        powers = np.tensordot(F, U)
        lambda_v = 60 * np.sum(powers**2) / n_trials**2
        V = run_pass(powers[:, None] * np.eye(n_bands), lambda_v, 10, ranks[1])
        v = V.diagonal() / np.linalg.norm(V)
    return run_pass(np.tensordot(v, F, (0, 1)), lambda_u, 10, ranks[0]), v


@pytest.mark.parametrize(("n_classes", "ranks"), [(2, (8, 8)), (3, (2, 3))])
def test_u_and_v_equal_the_literal_algorithms(n_classes, ranks):
    epochs = simulate_motor_imagery(n_trials=36, n_classes=n_classes, depth=0.6)
    fitted = RTDBMLFilter(rank=ranks, picks=CHANNELS).fit(epochs)
    matrix = fitted.matrix_
    spectra = matrix.transform(fitted.window_.transform(epochs))
    bands = Bands(spectra, matrix.bumps(), matrix.nearness_)
    matrices = bands.make_band_matrices(np.ones(8))
    F = matrices.unpack(matrices.rows).astype(float)
    for index, label in enumerate(fitted.classes_):
        U, v = fit_literal_metric(F, epochs.events[:, 2] == label, ranks)
        assert_allclose(fitted.metric_.U_[index], U, atol=2e-3 * U.max())
        assert_allclose(fitted.V_[index], v, atol=2e-3)


@pytest.mark.parametrize("rank", [1, 3, 8])
def test_u_is_low_rank_and_spans_the_filters_of_its_class(epochs, rank):
    fitted = RTDBMLFilter(rank=rank).fit(epochs[:80])
    assert fitted.U_.shape == (2, 32, 32)
    assert fitted.V_.shape == (2, 12)
    assert (fitted.V_ >= 0).all()
    assert (np.count_nonzero(fitted.V_, axis=1) <= rank).all()
    assert len(fitted.filters_) == 2 * min(rank, 3)
    for name, U in zip(fitted.class_names_, fitted.U_, strict=True):
        values, vectors = np.linalg.eigh(U)
        assert values.min() > -1e-12
        assert values.sum() == pytest.approx(1)
        assert np.sum(values > 1e-10) <= rank
        filters = fitted.filters_[np.array(fitted.drops_) == name]
        assert abs(filters @ vectors[:, :-rank]).max() < 1e-5 * abs(filters).max()


def test_patterns_peak_over_the_simulated_sources(step, epochs):
    peaks = [epochs.ch_names[index] for index in step.patterns_[:2].argmax(axis=1)]
    expected = {"C3": "right_hand", "C4": "left_hand"}
    assert dict(zip(peaks, step.drops_, strict=False)) == expected
    assert_allclose(np.sum(step.filters_ * step.patterns_, axis=1), 1)
    assert_allclose(step.window_.times_[[0, -1]], [1, 2 - 1 / 128])


@pytest.mark.parametrize("centre", [10, 16, 24])
def test_v_and_its_kernel_peak_in_the_simulated_band(centre):
    band = centre - 1.5, centre + 1.5
    epochs = simulate_motor_imagery(n_trials=80, bands=[band], depth=0.7)
    fitted = RTDBMLFilter(picks=CHANNELS).fit(epochs)
    assert_allclose(BAND_CENTRES[fitted.V_.argmax(axis=1)], centre, atol=2)
    frequencies, response = freqz(fitted.kernels_[0], fs=128)
    assert frequencies[abs(response).argmax()] == pytest.approx(centre, abs=2)
    same_class = fitted.kernels_[np.array(fitted.drops_) == fitted.drops_[0]]
    assert np.ptp(same_class, axis=0).max() < 1e-9


def test_features_do_not_depend_on_units_input_type_or_batch(step, epochs):
    X, y = 1e6 * epochs.get_data(), epochs.events[:, 2]
    on_array = RTDBMLFilter(sfreq=128, cue=1)
    training_features = on_array.fit_transform(X[:80], y[:80])
    expected = step.transform(epochs)
    assert_allclose(training_features, expected[:80], atol=1e-3)
    assert_allclose(on_array.transform(X), expected, atol=1e-3)
    assert_allclose(on_array.U_, step.U_, atol=1e-3)
    assert_allclose(step.transform(epochs[100]), expected[[100]], atol=1e-6)


def test_fit_transform_returns_a_row_for_a_dropped_trial(epochs):
    X, y = epochs[:40].get_data(CHANNELS), epochs.events[:40, 2]
    X[7] = 0
    with pytest.warns(UserWarning) as caught:
        features = RTDBMLFilter(sfreq=128, cue=1).fit_transform(X, y)
    assert LeftOutWarning in {warning.category for warning in caught}
    assert len(features) == 40
    assert features.any(axis=1).tolist() == [index != 7 for index in range(40)]


def test_zero_sample_weight_drops_the_trial(epochs):
    weights = np.arange(60) < 40
    weighted = RTDBMLFilter(picks=CHANNELS).fit(epochs[:60], sample_weight=weights)
    assert_allclose(weighted.U_, clone(weighted).fit(epochs[:40]).U_, atol=1e-6)


def test_saved_transformer_is_restored(step, epochs, tmp_path):
    step.save(tmp_path / "filters.h5")
    restored = read_filter(tmp_path / "filters.h5")
    assert type(restored) is RTDBMLFilter
    assert restored.get_params() == step.get_params()
    for name in ("U_", "V_", "filters_", "patterns_", "kernels_", "evals_"):
        assert_array_equal(getattr(restored, name), getattr(step, name))
    assert_array_equal(restored.transform(epochs), step.transform(epochs))
    assert restored.apply(epochs[:2]).get_data().shape == (2, 6, len(epochs.times))


@pytest.mark.parametrize("picks", [["C3"], ["C3", "C4"], CHANNELS])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_any_number_of_classes_and_channels_gives_finite_features(picks, n_classes):
    epochs = simulate_motor_imagery(n_trials=48, n_classes=n_classes, depth=0.8)
    fitted = RTDBMLFilter(picks=picks).fit(epochs)
    assert fitted.U_.shape == (n_classes, len(picks), len(picks))
    assert np.isfinite(fitted.transform(epochs)).all()
    assert fitted.evals_.min() > 0


@pytest.mark.parametrize(
    "settings", [{"rank": 0}, {"rank": (1, 2, 3)}, {"n_components": 1.5}]
)
def test_invalid_parameter_is_named(epochs, settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        RTDBMLFilter(**settings).fit(epochs[:20])


def test_unfitted_metric_raises():
    with pytest.raises(NotFittedError):
        _ = RTDBMLFilter().U_


def test_pipeline_takes_every_form_of_rank(epochs):
    grid = {"rtdbml__rank": [2, (4, 3), "auto"]}
    search = GridSearchCV(paper_pipeline(picks=CHANNELS), grid, cv=2, refit=False)
    search.fit(epochs[:80], epochs.events[:80, 2])
    assert search.cv_results_["mean_test_score"].min() > 0.6


@pytest.mark.parametrize("options", [{"matrix": "augmented"}, {"whiten": True}])
def test_other_readings_keep_rtdbml_and_one_neighbor(options):
    pipeline = paper_pipeline(**options)
    assert type(pipeline["rtdbml"]) is RTDBML
    assert pipeline[-1].n_neighbors == 1


@pytest.mark.parametrize(
    ("class_sizes", "expected"),
    [((72, 72), 11), ((15, 15), 5), ((2, 2), 1), ((100, 4), 3)],
)
def test_table_5_pipelines_share_the_rule_for_k(class_sizes, expected):
    y = np.repeat(["a", "b"], class_sizes)
    features = np.random.default_rng(0).normal(size=(len(y), 3))
    baselines = make_baselines()
    del baselines["CSP+LDA"], baselines["TS+LR"]
    for pipeline in (paper_pipeline(), *baselines.values()):
        classifier = pipeline["kneighborsclassifier"].fit(features, y)
        assert classifier.n_neighbors_ == expected


@pytest.mark.parametrize(("tmax", "window_start"), [(4, 1), (1.5, 0)])
def test_compare_runs_the_pipeline_on_the_available_window(epochs, tmax, window_start):
    trials = epochs[:60].pick(CHANNELS).crop(tmax=tmax)
    comparison = compare(trials, methods=["paper"], progress=False)
    fitted = comparison.rtdbml_pipelines["Paper's recipe"]
    assert fitted["rtdbml"].window_.times_[0] == window_start
    train, test = comparison.folds[0]
    expected = clone(fitted).fit(trials[train], trials.events[train, 2])
    assert_array_equal(
        comparison.predictions["Paper's recipe"][test], expected.predict(trials[test])
    )


def test_pipeline_beats_csp_on_the_development_subjects_of_iv_iia(shared_data):
    read_sessions = runpy.run_path(str(BENCHMARKS / "protocol.py"))[
        "read_iv_iia_sessions"
    ]
    baselines = make_baselines()
    pipelines = paper_pipeline(), baselines["CSP+Euclidean"], baselines["PCA+Euclidean"]
    scores = []
    for subject in (1, 3, 5, 7, 9):
        train, test = ((e, e.events[:, 2]) for e in read_sessions(shared_data, subject))
        scores.append([each.fit(*train).score(*test) for each in pipelines])
    rtdbml, csp, pca = np.mean(scores, axis=0)
    assert rtdbml > max(0.8, csp + 0.025)
    assert pca > 0.6
