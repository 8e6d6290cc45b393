import numpy as np
import pytest
from pyriemann.spatialfilters import CSP

from bci2dml import CovarianceAugmentation, paper_pipeline, simulate_motor_imagery
from bci2dml.baselines import make_baselines


@pytest.fixture(scope="module")
def three_classes():
    epochs = simulate_motor_imagery(n_trials=72, n_classes=3, depth=0.95)
    epochs.pick(["FC1", "FC2", "C3", "C1", "Cz", "C2", "C4", "CP1", "CP2", "Pz"])
    return epochs.set_eeg_reference(verbose=False)


def test_augmentation_is_the_waveform_beside_its_covariance():
    trials = np.random.default_rng(0).standard_normal((9, 3, 20))
    step = CovarianceAugmentation().fit(trials)
    waveform, covariance = np.split(step.transform(trials), [20], axis=2)
    np.testing.assert_allclose(waveform * step.waveform_scale_, trials)
    np.testing.assert_allclose(
        covariance[4] * step.covariance_scale_, trials[4] @ trials[4].T
    )
    assert waveform.var(axis=0).sum() == pytest.approx(covariance.var(axis=0).sum())
    np.testing.assert_allclose(step.transform(trials[:1]), step.transform(trials)[:1])
    with pytest.raises(ValueError, match="10 samples"):
        step.transform(trials[..., :10])


@pytest.mark.parametrize("matrix", ["signal", "augmented"])
def test_paper_pipeline_is_invariant_to_units(three_classes, matrix):
    labels, predictions = three_classes.events[:, 2], []
    for scale in (1, 1e6):
        data = scale * three_classes.get_data()
        recipe = paper_pipeline(sfreq=128, cue=1, matrix=matrix)
        recipe.set_params(rtdbml__rank=4)
        predictions.append(recipe.fit(data[:48], labels[:48]).predict(data[48:]))
    assert np.array_equal(*predictions)
    assert len(set(predictions[0])) > 1


@pytest.mark.parametrize("name", make_baselines())
def test_baselines_take_three_classes_of_average_referenced_epochs(three_classes, name):
    labels = three_classes.events[:, 2]
    baseline = make_baselines(tmin=0.5, tmax=3.5)[name]
    probabilities = baseline.fit(three_classes[:48], labels[:48]).predict_proba(
        three_classes[48:]
    )
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert np.mean(probabilities.argmax(axis=1) + 1 == labels[48:]) > 0.8


@pytest.mark.parametrize("name", ["CSP+Euclidean", "CSP+BoostMetric", "CSP+LMNN"])
def test_the_papers_csp_takes_three_filters_from_each_end(name):
    # Five channels differ much in one direction, and the rest little in the other.
    power = [9, 8, 7, 6, 5, 1, 0.9, 0.8, 0.7]
    covariances = np.stack([np.eye(9), np.diag(power)])

    def channels(csp, covariances=covariances):
        filters = csp.fit(covariances, ["left", "right"]).filters_
        return sorted(np.abs(filters).argmax(axis=1))

    baselines = make_baselines()
    assert channels(baselines[name]["csp"]) == [0, 1, 2, 6, 7, 8]
    assert channels(baselines[name]["csp"], covariances[:, :3, :3]) == [0, 1, 2]
    assert channels(baselines["CSP+LDA"]["csp"]) == [0, 1, 2, 3, 4, 8]
    assert type(baselines["CSP+LDA"]["csp"]) is CSP


def test_baselines_share_settings_but_no_objects():
    baselines = make_baselines(l_freq=4, picks=["C3"]).values()
    steps = [step for baseline in baselines for _, step in baseline.steps]
    assert len({id(step) for step in steps}) == len(steps)
    assert all((b[0].l_freq, b[0].picks) == (4, ["C3"]) for b in baselines)


def test_the_papers_covariance_outweighs_its_waveform_in_any_units():
    X = simulate_motor_imagery(n_trials=12).get_data()
    volts, microvolts = (
        paper_pipeline(sfreq=128, cue=1, matrix="augmented")[:2].fit_transform(unit * X)
        for unit in (1, 1e6)
    )
    np.testing.assert_allclose(volts, microvolts, atol=1e-9)
    assert volts[..., 128:].std() > 100 * volts[..., :128].std()


def test_the_whitened_recipe_decodes_under_a_loud_source():
    epochs = simulate_motor_imagery(n_trials=80, depth=0.7).pick(
        ["C3", "Cz", "C4", "Oz"]
    )
    X, y = epochs.get_data(), epochs.events[:, 2]
    rng = np.random.default_rng(0)
    X += 1e-4 * rng.uniform(0.5, 2, (80, 1, 1)) * rng.normal(size=X[:, :1].shape)
    pipeline = paper_pipeline(sfreq=128, cue=1, whiten=True).set_params(rtdbml__rank=4)
    plain = paper_pipeline(sfreq=128, cue=1, matrix="augmented")
    plain.set_params(rtdbml__rank=4)
    scores = [p.fit(X[:50], y[:50]).score(X[50:], y[50:]) for p in (pipeline, plain)]
    assert scores[0] >= 0.7 > scores[1]
