"""Group results on simulated subjects whose sources are known."""

import numpy as np
import pandas as pd
import pytest
from mne.datasets import eegbci
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import bci2dml
from bci2dml._evaluation.group import holm, t_test
from bci2dml._study.statistics import group_tests, judge_subjects

CAP = ["F3", "Fz", "F4", "FC5", "FC6", "C3", "Cz", "C4", "CP5", "CP6", "P3", "P4", "Oz"]
BAND = (18.0, 22.0)


@pytest.fixture(scope="module")
def planted():
    people, truths = {}, []
    for index, rate in enumerate((80, 100, 128, 80, 80)):
        epochs, truth = bci2dml.simulate_motor_imagery(
            subject=index,
            n_trials=32,
            n_runs=2,
            depth=0.8,
            bands=[BAND],
            sfreq=rate,
            return_truth=True,
        )
        truths.append(pd.DataFrame(truth.patterns, columns=epochs.ch_names))
        people[f"s{index}"] = epochs.pick(CAP)
    people["s1"].info["bads"] = ["Cz"]
    people["s2"].drop_channels(["Oz", "Fz"]).reorder_channels(CAP[-2:1:-1] + CAP[:1])
    people["s3"].rename_channels(lambda name: f"EEG {name.upper()}-REF")
    people["s4"].set_eeg_reference(verbose="error").apply_function(lambda x: x * 1e6)
    return people, sum(truths) / len(truths)


@pytest.fixture(scope="module")
def found(planted, study):
    power = FunctionTransformer(lambda X: np.log(X.var(axis=2) / X.var()))
    own = make_pipeline(power, LogisticRegression())
    return study(
        planted[0],
        methods={"mine": own},
        evaluations=["within-session", "cross-subject"],
        max_trials=80,
        controls=True,
    )


def test_the_group_maps_and_bands_are_the_planted_ones(planted, found):
    for row, (name, peak) in enumerate([("left_hand", "C4"), ("right_hand", "C3")]):
        component = found.components[name]
        truth = planted[1].loc[row, component.info["ch_names"]]
        assert component.reliable and component.peak == peak
        assert np.corrcoef(component.pattern, truth)[0, 1] > 0.95
        assert BAND[0] <= component.frequencies[component.gain.argmax()] <= BAND[1]
        assert np.nanmax(abs(component.patterns), axis=1) == pytest.approx(1)
        # One subject's cap does not reach Oz, and nothing is made up there.
        assert np.isnan(component.patterns[2, component.info["ch_names"].index("Oz")])


def test_every_subject_is_decoded_within_and_across_caps(found):
    assert found.failures.empty and found.subjects["above_chance"].all()
    assert not found.subjects["outside_motor"].any()
    assert found.subjects["before_cue"].sum() <= 1  # a test at 5%
    across = found.scores.query("evaluation == 'cross-subject' and method == 'Decoder'")
    assert len(across) == 5 and across["roc_auc"].min() > 0.8
    assert across["n_train"].tolist() == [80] * 5
    assert "Nadeau" in found.methods_text and "prior" not in found.methods_text
    assert "LogisticRegression" in found.methods_text


def test_a_paired_difference_is_scipys_on_the_subjects_means(found):
    within = found.scores.query("evaluation == 'within-session'")
    means = within.pivot_table("roc_auc", "subject", "method")
    expected = stats.ttest_rel(means["Decoder"], means["mine"])
    (row,) = found.tests.query(
        "evaluation == 'within-session' and versus == 'mine'"
    ).itertuples()
    assert row.n_subjects == 5 and row.p == pytest.approx(expected.pvalue)
    assert (row.ci_low, row.ci_high) == pytest.approx(expected.confidence_interval())
    assert row.p_corrected >= row.p and row.role == "exploratory"


def test_an_artefact_and_a_leak_before_the_cue_are_pinned_on_their_subjects(
    simulate, study
):
    people = {
        name: simulate(seed, n_trials=40, depth=0.8 * (name == "clean"))
        for seed, name in enumerate(["clean", "frontal", "early", "blank"])
    }
    for name, channels, times in (
        ("frontal", [0], slice(120, None)),
        ("early", [2], slice(None)),
    ):
        data = people[name].get_data(copy=False)
        for trial in np.flatnonzero(people[name].events[:, 2] == 1):
            data[trial, channels, times] *= 4
    table = study(people, controls=True).subjects.set_index("subject")
    assert table.index[table["above_chance"]].tolist() == ["clean", "frontal", "early"]
    assert table.index[table["outside_motor"]].tolist() == ["frontal"]
    assert table.index[table["before_cue"]].tolist() == ["early"]


def test_without_an_effect_the_maps_are_called_noise(simulate, study):
    result = study({seed: simulate(seed, depth=0) for seed in range(3)}, True)
    assert not result.tests["significant"].any()
    assert not result.subjects["above_chance"].any()
    assert str(result).count("may be noise") == 2


def test_the_groups_cluster_has_the_planted_band_and_time(found):
    for component in found.components.values():
        (row,) = component.to_data_frame().itertuples()
        assert row.cluster_p == 1 / 32 and not component.from_prior
        assert BAND[0] <= row.cluster_peak_hz <= BAND[1]
        assert row.cluster_from_s == pytest.approx(0.5, abs=0.4)
        assert row.cluster_to_s == pytest.approx(3.5, abs=0.4)
        test = stats.ttest_1samp(component.effects, 0, alternative="greater")
        assert test.pvalue <= component.p_corrected <= 2.01 * test.pvalue


@pytest.mark.parametrize("depth", [0, 0.5])
def test_with_a_prior_the_claim_rests_on_the_held_out_effect(simulate, study, depth):
    people = {seed: simulate(seed, subject=seed, depth=depth) for seed in range(5)}
    result = study(people, decoder=bci2dml.Decoder(prior="motor"))
    right = result.components["right_hand"]
    assert right.peak == "C3" and right.from_prior  # even for noise
    assert right.reliable == right.details.supported.any() == bool(depth)
    assert ("The map is the prior's" if depth else "only the prior's") in str(result)


def test_a_group_of_waveforms_has_the_evoked_source_and_time(simulate, study):
    people = {seed: simulate(seed, depth=0, n_trials=16) for seed in range(6)}
    for epochs in people.values():
        wave = 3e-5 * np.exp(-(((epochs.times - 0.4) / 0.08) ** 2))
        epochs.get_data(copy=False)[epochs.events[:, 2] == 2, 3] += wave
    decoder = bci2dml.Decoder(matrix="waveform", l_freq=None, tmax=0.7, rank=1)
    result = study(people, decoder=decoder)
    (row,) = result.components["waveform"].to_data_frame().itertuples()
    assert row.reliable and row.peak == "Cz" and row.cluster_difference > 0
    assert row.cluster_peak_s == pytest.approx(0.4, abs=0.06)
    assert bci2dml.viz.plot_study(result, "components").axes[0].images


def test_five_real_people_have_the_right_hand_over_the_left_cortex(shared_data, study):
    root = shared_data / "mne_data"
    people = {
        subject: eegbci.load_data(subject, [4, 8, 12], path=root, update_path=False)
        for subject in (1, 7, 13, 15, 21)
    }
    motor = bci2dml.motor_prior()
    decoder = bci2dml.Decoder(prior=motor, picks=list(motor.ch_names))
    events = {"T1": "left", "T2": "right"}
    left, right = study(people, events=events, decoder=decoder).components.values()
    assert left.peak in ("C4", "CP4") and right.peak in ("C3", "CP3")
    assert left.reliable and right.reliable and right.from_prior


def test_scores_at_chance_give_any_finding_at_most_one_time_in_twenty():
    rng, n_subjects, n_studies, alarms = np.random.default_rng(0), 4, 40, 0
    one_session = pd.DataFrame(columns=["subject", "number", "roc_auc", "effect"])
    for _ in range(n_studies):
        aucs = stats.norm.cdf(rng.normal(0, 0.3, (n_subjects, 23)))
        checks = pd.DataFrame(
            {
                "subject": range(n_subjects),
                "score": aucs[:, 0],
                "null_scores": list(aucs[:, 4:]),
                "controls": [{"before the cue": auc} for auc in aucs[:, 3]],
            }
        ).assign(
            n_trials=45,
            n_classes=2,
            n_channels=8,
            sfreq=80,
            peak_region="",
            is_tied=False,
            least_p=0.05,
        )
        scores = pd.DataFrame(aucs[:, :3], columns=["Decoder", "a", "b"])
        scores = scores.reset_index(names="subject").melt(
            "subject", var_name="method", value_name="roc_auc"
        )
        scores = scores.assign(evaluation="x", session="", n_train=1, accuracy=0.5)
        subjects = judge_subjects(checks)
        significant = group_tests(scores, subjects, one_session, ("x", "chance"))[
            "significant"
        ]
        alarms += subjects["above_chance"].any() or significant.any()
    assert alarms <= stats.binom.ppf(0.95, n_studies, 0.05)


def test_holm_steps_down_and_skips_what_was_not_tested():
    corrected = holm([0.04, np.nan, 0.01, 0.03, 0.9])
    np.testing.assert_allclose(corrected, [0.09, np.nan, 0.04, 0.09, 0.9])


def test_equal_scores_are_no_infinite_evidence():
    mean, low, high, p = t_test([0.05] * 3, "within-session")
    assert (mean, p) == pytest.approx((0.05, 0.25))  # the exact sign test
    assert np.isnan([low, high]).all()
    assert t_test([0.0] * 8, "within-session")[3] == 1


def test_sessions_and_the_learning_curve_with_a_prior(simulate, study, tmp_path):
    days = {"a": simulate(1, sfreq=100), "b": simulate(2)}
    days["a"].info["bads"] = ["Cz"]
    result = study(
        {"two": days, "one": simulate(3)},
        decoder=bci2dml.Decoder(prior=bci2dml.motor_prior()),
        evaluations=["cross-session", "learning-curve"],
        train_sizes=[8, 500],
        out=tmp_path,
        reports="none",
    )
    parts = dict(list(result.scores.groupby("evaluation")))
    assert parts.keys() == {"cross-session", "learning-curve"}
    assert parts["cross-session"]["session"].tolist() == ["a", "b"]
    assert parts["cross-session"]["roc_auc"].min() > 0.9
    curve = parts["learning-curve"].groupby("n_train")["roc_auc"].mean()
    assert curve.index.tolist() == [0, 8] and curve.min() > 0.8
    assert "one session" in result.notes.query("subject == 'one'")["note"].iloc[0]
    decoder = bci2dml.read_decoder(tmp_path / "sub-two" / "decoder.h5")
    assert decoder.score(simulate(4)) > 0.8
    assert (
        "Schalk" in "".join(result.references) and "Nadeau" not in result.methods_text
    )
    assert len(bci2dml.viz.plot_study(result, "learning-curve").axes[0].lines) == 2


def test_drift_with_classes_in_blocks_is_no_finding(simulate, study):
    people = {seed: simulate(seed, ["C3", "Cz", "C4"], depth=0) for seed in range(2)}
    for epochs in people.values():
        epochs.events[:, 2] = np.tile(np.repeat([1, 2], 6), 2)
        epochs.get_data(copy=False)[:, 0] *= np.tile(1.4 ** np.arange(12), 2)[:, None]
    result = study(people)
    assert result.subjects["roc_auc"].min() > 0.9
    assert not result.subjects["above_chance"].any()
    assert not result.tests["significant"].any()
    assert "tied to" in result.notes["note"].iloc[0] and "tie" in result.methods_text
