"""The checks of trust, and the report that carries them."""

import base64
import re
from dataclasses import replace
from html import unescape
from importlib.metadata import version
from io import BytesIO

import matplotlib.pyplot as plt
import mne
import numpy as np
import pytest
from mne.datasets import eegbci
from numpy.testing import assert_allclose
from PIL import Image

import bci2dml
from bci2dml import Decoder, viz
from bci2dml._evaluation.controls import before_cue
from bci2dml._evaluation.held_out import Roles
from bci2dml._evaluation.refits import refits_of
from bci2dml._evaluation.trust import _find_warnings, run_checks
from bci2dml._reporting.report import name_recording
from bci2dml._signal.trials import read_trials

PICKS = [*("Fp1", "Fp2", "T7", "T8", "O1", "O2"), *("C3", "Cz", "C4", "CP1", "CP2")]
NAMES = ["<b>left</b>", r"_$\right$ & co"]


def simulate(**options):
    defaults = {"n_trials": 60, "n_runs": 2, "depth": 0.7}
    return bci2dml.simulate_motor_imagery(**defaults | options).pick(PICKS)


def compare(epochs, y=None, methods=(), **options):
    return bci2dml.compare(
        epochs, y, decoder=Decoder(**options), methods=methods, progress=False
    )


def check(epochs, y=None, **options):
    return viz.check_trust(compare(epochs, y, **options), n_permutations=19)


def write(comparison, folder, **options):
    path = folder / "report.html"
    viz.make_report(comparison, n_permutations=19, **options).save(path, False)
    return path.read_text(encoding="utf-8")


def alerts(page):
    return [unescape(text) for text in re.findall(r'"alert alert-\w+">(.*?)<', page)]


@pytest.fixture(scope="module")
def comparison():
    epochs = simulate()
    epochs.event_id = dict(zip(NAMES, (1, 2), strict=True))
    return compare(epochs, methods=["CSP+Euclidean", "CSP+LDA", "TS+LR"])


@pytest.fixture(scope="module")
def trust(comparison):
    return viz.check_trust(comparison)


@pytest.fixture(scope="module")
def page(comparison, tmp_path_factory):
    return write(comparison, tmp_path_factory.mktemp("report"), title="<i>Day 1</i>")


def test_a_true_effect_passes_every_check(comparison, trust):
    assert trust.score == pytest.approx(comparison.mean_scores.roc_auc["Decoder"])
    assert (len(trust.null_scores), trust.p_value) == (199, 0.005)
    assert trust.null_scores.mean() == pytest.approx(0.5, abs=0.03)
    scores = trust.controls["roc_auc"]
    assert scores["central"] > 0.9
    assert scores[["frontal", "temporal", "occipital"]].max() < 0.8
    assert scores["before the cue"] == pytest.approx(0.5, abs=0.15)
    assert trust.stability[0].min() > 0.85  # each fold has only 30 trials
    assert trust.objective == pytest.approx(comparison.decoder.metric_.objective_)
    assert trust.objective[0] > trust.objective[1] >= trust.objective[-1]
    assert not re.search("chance|cue|Component 1 ", " ".join(trust.warnings))


def test_labels_are_shuffled_within_runs_and_by_the_seed(comparison):
    refits = refits_of(comparison, comparison.decoder)
    seen = [refits.labellings(19, seed) for seed in (0, 0, 1)]
    assert (seen[0] == seen[1]).all() and (seen[0] != seen[2]).any()
    assert len(np.unique(seen[0], axis=0)) == 20
    for run in (1, 2):
        assert set(seen[0][:, comparison.runs == run].sum(axis=1)) == {15}


def test_a_fold_fills_each_role_by_class_and_rank():
    roles = Roles.of(np.array([1, 0, 1, 0]))
    assert roles.cast(np.array([0, 1, 1, 0])).tolist() == [1, 0, 2, 3]
    assert roles.cast(np.array([1, 1, 0])).tolist() == [0, 2, 1, 2]


def test_an_effect_before_the_cue_is_pointed_out():
    assert "before the cue" in check(simulate(span=(-1, 3))).warnings[0]


def test_the_response_does_not_leak_back_before_the_cue():
    def filtered_rest():
        trials = read_trials(epochs)
        return before_cue(Decoder()._recipe().cut(trials), trials).data

    epochs = simulate(depth=0)
    loud = 5e-5 * np.sin(2 * np.pi * 10 * epochs.times) * (epochs.times >= 0)
    quiet = filtered_rest()
    epochs.get_data(copy=False)[::2, 6] += loud
    assert_allclose(filtered_rest(), quiet)


@pytest.mark.parametrize(
    ("sites", "band", "verdict"),
    [
        ({"Fp1": 1, "Fp2": 0.8}, (1, 12), "eye movements"),
        ({"T8": 1}, (20, 60), "muscle"),
        ({"O1": 1, "O2": 0.5}, (9, 12), "posterior alpha"),
    ],
)
def test_a_planted_artefact_is_named(sites, band, verdict, no_controls):
    epochs = simulate(depth=0)
    chosen = epochs.events[:, 2] == 1
    noise = np.random.default_rng(0).standard_normal((30, 1, len(epochs.times)))
    noise = mne.filter.filter_data(noise, 128, *band, method="iir", verbose="error")
    pattern = np.array([sites.get(name, 0) for name in PICKS])
    epochs.get_data(copy=False)[chosen] += 3e-5 * pattern[:, None] * noise / noise.std()
    (first,) = (w for w in check(epochs).warnings if w.startswith("Component 1 ("))
    assert f"peaks at {next(iter(sites))}" in first and verdict in first


@pytest.mark.parametrize(
    ("stability", "reason"),
    [(0.2, "changes from fold to fold"), (0.9, "no better than with shuffled labels")],
)
def test_the_warnings_follow_the_test_of_components(
    comparison, trust, stability, reason
):
    checks = run_checks(comparison, 19, 0)
    check = checks.components
    alone = viz.check_components(
        comparison.decoder, comparison.epochs, n_permutations=19
    )
    assert_allclose(trust.stability, alone.stability, atol=1e-6)
    assert_allclose(check.effects, alone.effects, atol=1e-4)
    failed = replace(
        check,
        effects=0 * check.effects,
        stability=np.full_like(check.stability, stability),
    )
    warnings = _find_warnings(checks._replace(components=failed), comparison)
    assert sum(reason in warning for warning in warnings) == 2


def test_a_prior_and_a_waveform_are_scored_as_compare_scored_them(no_controls):
    prior = bci2dml.fit_prior([simulate(subject=1)])
    for options in ({"prior": prior}, {"matrix": "waveform", "tmax": 0.3, "rank": 1}):
        result = compare(simulate(depth=0.3, n_trials=30), **options)
        score = viz.check_trust(result, n_permutations=19).score
        assert score == pytest.approx(result.mean_scores.roc_auc["Decoder"], abs=1e-6)


def test_the_figures_carry_the_numbers(comparison, trust, words):
    bars, confusion = viz.plot_scores(comparison).axes
    widths = [bar.get_width() for bar in bars.patches[:4]]
    assert_allclose(widths, comparison.mean_scores["accuracy"])
    counts = np.reshape([int(text.get_text()) for text in confusion.texts], (2, 2))
    assert counts.trace() == sum(comparison.predictions["Decoder"] == comparison.labels)
    text = words(viz.plot_trust(trust))
    assert all(part in text for part in ("p = 0.005", "central (5)", "before the cue"))


def test_the_report_is_whole_and_self_contained(comparison, page):
    images = re.findall(r'class="figure-img[^>]*base64,([^"]+)"', page)
    assert len(images) == 1
    for image in images:
        pixels = np.array(Image.open(BytesIO(base64.b64decode(image))).convert("L"))
        # A sheared or clipped figure reaches its edges.
        assert pixels[:, [0, -1]].min() == 255 and pixels.min() < 50
    assert not re.search(r'<(img|script|link)[^>]*(src|href)="(?!data:)', page)
    assert f"{comparison.mean_scores.accuracy['TS+LR']:.3f}" in page
    assert alerts(page)[0] == "These trials are simulated, not a real recording."
    assert "means nothing" not in page


def test_the_methods_give_the_parameters_and_versions(page):
    methods = unescape(re.search(r"<p>(We decoded.*?)</p>", page)[1])
    for fact in (
        "60 simulated trials",
        "11 channels sampled at 128 Hz",
        "8–30 Hz (Butterworth, order 5, forward and backward)",
        "cropped to 0 to 4 s",
        "and not its steps",
        "read 0.5 to 3 s",
        "each of 2 runs",
        "19 permutations",
        f"bci2dml {bci2dml.__version__}, MNE-Python {version('mne')}",
    ):
        assert fact in methods


def test_names_stay_text(page):
    for name in (NAMES[0], "<i>Day 1</i>"):
        assert name not in page and name in unescape(page)


def test_at_chance_the_report_disowns_its_maps(tmp_path, unrendered):
    # Also the barest input: one run, three classes, no baseline and no positions.
    epochs = simulate(depth=0, n_runs=1, n_classes=3).crop(0, 3).pick(["C3", "C4"])
    epochs.set_montage(None).rename_channels("lead {}x".format)
    page = write(compare(epochs), tmp_path)
    assert any("maps mean nothing" in alert for alert in alerts(page))
    assert any("set_montage" in alert for alert in alerts(page))
    assert page.count("this figure means nothing") == 1
    assert not plt.get_fignums()


def test_the_report_answers_four_questions_in_order(comparison, page):
    text = unescape(page)
    questions = "Does it decode", "Where and when", "Can I trust it", "How was it done"
    places = [text.rindex(f"{question}?") for question in questions]
    assert places == sorted(places)
    row = re.search(r"<td>Decoder</td>\s*<td>(.*?)</td>", text)
    assert row[1] == f"{comparison.mean_scores.roc_auc['Decoder']:.3f}"
    assert "2 of the 4 components had p ≤ 0.05" in text
    assert "Signatures" not in text and "One decision" not in text


def test_the_title_names_the_recording(comparison):
    assert name_recording(comparison).startswith("60 simulated trials: <b>left</b>")
    named = replace(comparison, runs=np.array(["/a/day1.edf", "/a/day2.edf"]))
    assert name_recording(named).startswith("day1.edf, day2.edf: ")


@pytest.mark.parametrize(
    ("depth", "band", "n_own"), [(0, (9, 13), 0), (0.6, (27, 29), 2)]
)
def test_a_prior_is_told_from_what_the_labels_added(depth, band, n_own, words):
    epochs = simulate(depth=depth, bands=[band], n_trials=80, random_state=1)
    step = bci2dml.SpatioTemporalFilter(prior=bci2dml.motor_prior()).fit(epochs)
    found = viz.check_components(step, epochs, n_permutations=19)
    assert {"C3", "C4"} <= set(found.components.peaks)  # even for noise
    assert found.own.sum() == n_own
    text = words(viz.plot_components(found))
    assert text.count("cluster p") >= n_own
    assert ("only the prior's" in text) or n_own


@pytest.mark.parametrize(
    "options",
    [
        {"matrix": "power", "rank": 2},
        {"matrix": "waveform", "rank": 2, "l_freq": None, "tmin": 1, "tmax": 1.2},
    ],
)
def test_other_kinds_of_decoder_show_their_own_components(
    options, tmp_path, unrendered, no_controls
):
    result = bci2dml.compare(
        simulate(n_trials=20).pick(["C3", "Cz", "C4"]),
        decoder=Decoder(**options),
        methods={NAMES[0]: "CSP+LDA"},
        progress=False,
    )
    page = write(result, tmp_path)
    assert ("mean waveform" in page) == (options["matrix"] == "waveform")
    assert "give Decoder's score" in unescape(page) and NAMES[0] not in page


def test_wrong_arguments_are_refused(comparison):
    with pytest.raises(TypeError, match=r"compare\(epochs\)"):
        viz.make_report(comparison.decoder)
    with pytest.raises(ValueError, match="at least 19"):
        viz.check_trust(comparison, n_permutations=5)


def test_subject_7_is_motor_on_both_sides_and_partly_occipital(shared_data):
    runs = []
    for path in eegbci.load_data(
        7, [4, 8, 12], path=shared_data / "mne_data", update_path=False
    ):
        raw = mne.io.read_raw_edf(path)
        runs.append(mne.Epochs(raw, None, ["T1", "T2"], -1, 4, baseline=None))
    result = compare(runs)
    peaks = viz.get_components(result.decoder).peaks
    sites = [re.fullmatch(r"CP?(\d)", peak) for peak in peaks]
    assert {int(site[1]) % 2 for site in sites if site} == {0, 1}
    assert any(
        "occipital" in text
        for text in viz.check_trust(result, n_permutations=19).warnings
    )
