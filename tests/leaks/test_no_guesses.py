"""Time, classes and order are never guessed, and a verdict has the power it claims."""

import warnings
from pathlib import Path

import mne
import mne_bids
import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline

import bci2dml
from bci2dml import Decoder, LeftOutWarning, SpatioTemporalFilter, compare, viz
from bci2dml._cli import main
from bci2dml._evaluation.chance import lay_out, least_p
from bci2dml._study.order import find_order
from bci2dml._study.subjects import find_subjects

EVENTS = ["left_hand", "right_hand"]


def imagery(n_trials, seed=0):
    return bci2dml.simulate_motor_imagery(
        n_trials=n_trials, n_runs=1, depth=0.95, sfreq=80.0, random_state=seed
    ).pick(["C3", "Cz", "C4", "Pz"])


def to_raw(epochs, durations=4.0):
    raw = mne.io.RawArray(np.hstack(epochs.get_data()), epochs.info)
    onsets = 1 + np.arange(len(epochs)) * len(epochs.times) / epochs.info["sfreq"]
    cues = np.array(EVENTS)[epochs.events[:, 2] - 1]
    return raw.set_annotations(mne.Annotations(onsets, durations, cues))


def study(data, **options):
    with warnings.catch_warnings(action="ignore"):
        return bci2dml.study(data, methods=[], **options)


@pytest.fixture(scope="module")
def epochs():
    return imagery(40)


def test_an_array_needs_its_cue_unless_it_is_used_whole(epochs):
    X, y = epochs.get_data(), epochs.events[:, 2]
    for model in (Decoder(), SpatioTemporalFilter(), bci2dml.paper_pipeline(sfreq=80)):
        with pytest.raises(ValueError, match="Pass cue"):
            model.set_params(**{"sfreq": 80} if hasattr(model, "cue") else {}).fit(X, y)
    for whole in ({"tmin": None, "tmax": None}, {}):
        decoder = Decoder(sfreq=80, **whole).fit(X[..., 80:320], y)
        assert len(decoder.window_.times_) == 240


@pytest.mark.parametrize("cut", [np.s_[..., 80:], np.s_[..., :-40]])
def test_an_array_of_another_length_is_refused(epochs, cut):
    decoder = Decoder(sfreq=80, cue=1).fit(epochs.get_data(), epochs.events[:, 2])
    with pytest.raises(ValueError, match="samples, but those in training had 401"):
        decoder.predict(epochs.get_data()[cut])


def test_an_array_with_its_times_second_is_refused(epochs):
    bare = Decoder(l_freq=None, h_freq=None, tmin=None, tmax=None)
    with pytest.raises(ValueError, match="n_trials, n_times, n_channels"):
        bare.fit(epochs.get_data().swapaxes(1, 2), epochs.events[:, 2])


@pytest.mark.parametrize(
    ("times", "aborted"), [({"tmin": 2, "tmax": 3}, 1.5), ({}, 0.3)]
)
def test_aborted_trials_are_left_out_and_counted(epochs, times, aborted):
    raw = to_raw(epochs, np.where(np.arange(40) % 5 == 1, aborted, 4))
    trials = mne.Epochs(raw, None, EVENTS, -1, 3.9, None)
    with pytest.warns(LeftOutWarning, match="8 of 40 trials, whose task ends"):
        found = compare(trials, decoder=Decoder(**times), methods=[], progress=False)
    assert len(found.labels) == 32


@pytest.mark.parametrize("scorer", ["roc_auc", "accuracy", "neg_log_loss"])
def test_a_scorer_never_gets_the_hands_the_wrong_way_round(epochs, scorer):
    swapped = epochs.copy()
    swapped.events[:, 2] = 3 - swapped.events[:, 2]
    swapped.event_id = {"left_hand": 2, "right_hand": 1}
    filters = make_pipeline(SpatioTemporalFilter(), LinearDiscriminantAnalysis())
    for model in (Decoder(), filters):
        model.fit(epochs, epochs.events[:, 2])
        with pytest.raises(ValueError, match="a score by codes would be wrong"):
            get_scorer(scorer)(model, swapped, swapped.events[:, 2])


def test_alignment_to_one_class_is_refused(epochs):
    for align in (
        Decoder().fit(epochs).adapt,
        Decoder(prior="motor").fit_unlabeled,
        SpatioTemporalFilter(prior="motor").fit_unlabeled,
    ):
        with pytest.raises(ValueError, match="aligning to one class"):
            align(epochs["left_hand"])
        align(mne.EpochsArray(epochs.get_data(), epochs.info, tmin=-1))


def test_two_spellings_in_one_file_are_one_class(epochs):
    typed = epochs.copy()
    typed.events[np.flatnonzero(typed.events[:, 2] == 1)[:5], 2] = 3
    typed.event_id["Left hand"] = 3
    assert len(Decoder().fit(typed).classes_) == 2
    assert study({"a": typed}, n_permutations=19).subjects["n_trials"].item() == 40


def write(root, epochs, **entities):
    path = mne_bids.BIDSPath("01", root=root, datatype="eeg", **entities)
    mne_bids.write_raw_bids(to_raw(epochs), path, format="EDF", allow_preload=True)


@pytest.mark.filterwarnings("ignore")
def test_sessions_keep_their_recorded_order_or_have_none(tmp_path, no_controls):
    for seed, day in enumerate(["pre", "post"]):
        write(tmp_path, imagery(12, seed), session=day, task="imagery")
    result = study(
        tmp_path,
        events=EVENTS,
        evaluations=["within-session", "forward"],
        n_permutations=19,
    )
    assert "--sessions" in result.failures["error"].item()
    assert result.sessions.empty and "growth" not in set(result.tests["evaluation"])
    assert set(result.scores["session"]) == {"pre", "post"}

    (subject,) = find_subjects(tmp_path, {})
    undated = dict.fromkeys(subject.runs, imagery(12))
    for day, date in (("pre", "2024-01-05T10:00:00"), ("post", "2024-02-01T09:00:00Z")):
        table = next(tmp_path.rglob(f"*ses-{day}_scans.tsv"))
        rows = pd.read_csv(table, sep="\t").assign(acq_time=date)
        rows.to_csv(table, sep="\t", index=False)
    assert find_order(subject, undated) == ["pre", "post"]
    (listed,) = find_subjects({"a": {"day10": [], "day9": []}}, {})
    listed.runs.update(day10=["x"], day9=["y"])
    assert find_order(listed, dict.fromkeys(listed.runs, imagery(12)))[0] == "day9"


@pytest.mark.filterwarnings("ignore")
def test_tasks_are_pooled_only_on_request(tmp_path, capsys):
    for seed, task in enumerate(["imagined", "executed"]):
        write(tmp_path, imagery(12, seed), task=task)
    with pytest.raises(ValueError, match=r"executed, imagined .* --tasks"):
        study(tmp_path, events=EVENTS)
    files = list(map(str, tmp_path.rglob("*.edf")))
    assert main(["decode", *files, "--events", "left,right", "--out", str(tmp_path)])
    assert "one score would mix them" in capsys.readouterr().err
    both = study(tmp_path, events=EVENTS, tasks=["imagined", "executed"])
    assert both.subjects["n_trials"].item() == 24


@pytest.mark.parametrize("counts", [(10, 10), (8, 7), (8,) * 4, (18,) * 4])
def test_nearly_every_order_of_a_short_run_can_pass(counts):
    rng, able = np.random.default_rng(0), []
    for _ in range(40):
        codes = rng.permutation(np.repeat(np.arange(len(counts)), counts))
        labellings = np.vstack([codes, lay_out(codes, None).shuffle(codes, 199, rng)])
        able.append(least_p(labellings, np.zeros(200)) <= 0.05)
    assert np.mean(able) >= 0.9


def test_a_short_run_that_is_decoded_passes_in_its_report_and_in_a_study(no_controls):
    epochs = imagery(20)
    trust = viz.check_trust(compare(epochs, methods=[], progress=False))
    (row,) = study({"a": epochs}).subjects.itertuples()
    assert trust.score == row.roc_auc > 0.95
    assert trust.above_chance and row.above_chance and row.p <= trust.p_value


@pytest.mark.filterwarnings("ignore::bci2dml.DesignWarning")
def test_too_few_trials_are_never_called_chance(unrendered, no_controls):
    days = {"1": imagery(10), "2": imagery(8, 1)}
    result = study({"a": days, "b": imagery(6, 2)})
    assert result.sessions["effect"].isna().all()
    assert result.subjects["testable"].tolist()[1:] == [False]
    assert "Too few trials to test: b." in repr(result)
    comparison = compare(imagery(6, 2), methods=[], progress=False)
    page = "".join(viz.make_report(comparison).html)
    assert "Too few trials to test. On 6" in page and "is at chance" not in page
    assert "too few trials to test" in repr(comparison)


def test_every_warning_has_the_exported_class_and_points_to_the_caller():
    files = Path(bci2dml.__file__).parent.rglob("*.py")
    raw = [path.name for path in files if "warnings.warn(" in path.read_text("utf-8")]
    assert raw == ["_warnings.py"]
    with pytest.warns(bci2dml.BCI2DMLWarning, match="Flat") as caught:
        Decoder().fit(imagery(12).apply_function(lambda x: 0 * x, "Pz"))
    assert caught[0].filename == __file__
