"""The task that fills a subject's folder: their decoder, components and reports."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from .._evaluation.comparison import Comparison, cross_validate
from .._evaluation.methods import DECODER
from .._evaluation.protocols import WITHIN
from .._evaluation.session import make_session
from .._evaluation.trust import Checks, run_checks
from .._inspection.scalp import electrodes, region
from .._prediction import save_with_events
from .._reading.events import event_names
from .._reporting.paragraph import describe_decoder
from .._runner.tasks import Rows
from .._signal.bandpass import channel_names
from .._signal.channels import list_trials
from .._warnings import warn
from .evaluations import note_rows, within_session
from .growth import session_rows
from .leading import Leading, find_leading, save_leading
from .plan import StudyPlan
from .subjects import Sessions, folder_name, noting
from .transfer import make_trial_set, pool_recordings

DECODER_FILE, COMPONENTS_FILE = "decoder.h5", "components.npz"


def examine(plan: StudyPlan, name: str, sessions: Sessions, folder: Path) -> Rows:
    """Cross-validate and check each session, and then learn from all of them."""
    rows: Rows = []
    leading: list[Leading] = []
    methods = plan.methods
    if WITHIN not in plan.evaluations:
        methods = {DECODER: methods[DECODER]}
    for number, (day, epochs) in enumerate(sessions.items()):
        with noting() as notes:
            session = make_session(epochs, event_names(epochs))
            comparison = cross_validate(session, methods)
            checks = run_checks(comparison, plan.n_permutations, number)
            checks = checks.with_effects(test=plan.reports == "all")
            leading += find_leading(checks)
            row = _check_row(comparison, checks) | {"session": day, "page": ""}
            page = Path("report.html")
            if len(sessions) > 1:
                page = folder_name("ses", day) / page
            title = f"Subject {name}, session {day}" if day else f"Subject {name}"
            if plan.reports == "all" and _report(
                comparison, checks, title, folder / page
            ):
                row["page"] = page.as_posix()
            failing = list(_describe_failing(comparison, epochs))
        rows += [row, *session_rows(checks, day)]
        if WITHIN in plan.evaluations:
            rows += within_session(comparison, day)
        rows += note_rows([*notes, *failing], day)

    decoder, epochs = comparison.decoder, comparison.epochs
    with noting() as notes:
        if len(sessions) > 1:
            days = [
                make_trial_set(name, e, plan, trim=False) for e in sessions.values()
            ]
            epochs, last, plan = pool_recordings(
                days, days[-1], plan, epochs.info["sfreq"]
            )
            groups = epochs.metadata["run"].to_numpy()
            decoder = plan.decoder.fit(epochs, event_names(epochs), groups=groups)
            decoder = decoder.adapt(last)
        events = plan.events or {event: event for event in epochs.event_id}
        save_with_events(decoder, events, folder / DECODER_FILE, plan.reading)
    if leading:
        save_leading(leading, folder / COMPONENTS_FILE)
        rows.append({"kind": "components"})
    return rows + note_rows(notes)


def _describe_failing(comparison: Comparison, epochs: Any) -> Iterator[str]:
    """Say which electrodes failed in each run, when its trials were tested."""
    window = comparison.decoder.window_
    assert window is not None
    batches = [(b.signals, b.raw) for b in window._batches(comparison.epochs)]
    signals, raw = map(np.concatenate, zip(*batches, strict=True))
    failing = np.zeros(signals.shape[:2], bool)
    for (_, test), decoder in zip(
        comparison.folds, comparison.fold_decoders, strict=True
    ):
        if decoder._model.matrix.input_shape_[0] == signals.shape[1]:
            failing[test] = decoder._model.screen(signals[test], raw=raw[test])[
                1
            ].failing
    # Trials keep their numbers, also after one that was left out.
    runs, tested = epochs.metadata["run"].to_numpy(), failing
    failing = np.zeros((len(runs), signals.shape[1]), bool)
    failing[np.isin(epochs.selection, comparison.epochs.selection)] = tested
    for run in dict.fromkeys(runs):
        for name, trials in zip(
            channel_names(window), failing[runs == run].T, strict=True
        ):
            if trials.any():
                yield (
                    f"The electrode {name} failed in run {run}, in {trials.sum()} of "
                    f"{len(trials)} trials ({list_trials(np.flatnonzero(trials), 8)}, "
                    "counting from 0), and was worked around."
                )


def _check_row(comparison: Comparison, checks: Checks) -> dict[str, Any]:
    trust, window, peak = checks.trust, comparison.decoder.window_, None
    assert window is not None and window.info_ is not None
    if len(patterns := comparison.decoder.patterns_):
        peak = electrodes(window.info_)[np.argmax(abs(patterns[0]))]
    return {
        "kind": "check",
        "n_trials": len(comparison.labels),
        "n_classes": len(comparison.class_names),
        "n_channels": len(window.picks_),
        "sfreq": comparison.epochs.info["sfreq"],
        "score": trust.score,
        "least_p": trust.least_p,
        "null_scores": trust.null_scores,
        "controls": trust.controls["roc_auc"].to_dict(),
        "peak_region": region(peak) or "",
        "order": joblib.hash(comparison.labels.tolist()),
        "is_tied": bool(comparison.layout.is_tied),
        "decoding": describe_decoder(comparison.decoder),
    }


def _report(comparison: Comparison, checks: Checks, title: str, path: Path) -> bool:
    from .._reporting.report import draw_report  # Matplotlib is slow to import

    try:
        report = draw_report(comparison, checks, title)
        path.parent.mkdir(exist_ok=True)
        report.save(path, open_browser=False)
    except Exception as error:  # a figure must not cost the scores
        warn(f"The subject's report failed: {error!r}")
        return False
    return True
