"""From a BIDS folder or a dict of recordings to group results."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mne
import pandas as pd

from .._files import atomic_path
from .._runner.experiment import Outcome, run_tasks
from .._runner.tables import write_csv
from .._signal.channels import list_names
from .._warnings import warn
from .components import group_components
from .examination import COMPONENTS_FILE, DECODER_FILE
from .growth import COLUMNS, follow_filters
from .paragraph import describe_study
from .plan import CHANCE, make_plan
from .results import StudyResult, order_warning
from .statistics import group_means, group_tests, judge_subjects, shared_variance
from .subjects import find_subjects, folder_name
from .tasks import Schedule

_TABLES = ("scores", "means", "tests", "subjects", "sessions", "notes")
_SCORES = ["subject", "session", "evaluation", "method", "fold", "n_train"]
_SCORES += ["n_trials", "accuracy", "roc_auc"]
_REPORT, _FIGURES = "report.html", "figures"
_MARK = ".finished/study"


def study(
    data: Any,
    *,
    events: Mapping[str, str] | Iterable[str] | None = None,
    out: str | PathLike[str] | None = None,
    decoder: Any = None,
    methods: Any = None,
    evaluations: str | Iterable[str] = "within-session",
    primary: str | None = None,
    subjects: Any = None,
    sessions: Any = None,
    tasks: Any = None,
    runs: Any = None,
    train_sizes: Iterable[int] = (10, 20, 40, 80, 160),
    max_trials: int = 1000,
    n_permutations: int | None = None,
    reports: str = "all",
    reader: Mapping[str, Any] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> StudyResult:
    """Decode every subject of a study, and test and map what they share.

    Subjects may differ in caps, bad channels and sampling rates. One who fails is
    listed, and stops no other.

    Parameters
    ----------
    data : path-like, mne_bids.BIDSPath, pandas.DataFrame or dict
        The root of a BIDS dataset, whose sidecars are obeyed. Or a table, such as a CSV
        file, with a row for each file and the columns subject, session, path and
        optionally events. Or a dict from each subject to their runs,
        or to a dict from each session to its runs. A run is a
        path, a Raw or Epochs, unfiltered; paths are read one subject at a time.
    events : list of str, dict or None
        The cues, or the class of each, as in ``{"T1": "left", "T2": "right"}``. None
        takes all events of Epochs. A pattern of files' names may have its own dict, as
        in ``{"*run-6*": {"T1": "both_hands", "T2": "feet"}}``.
    out : path-like or None
        The folder for the tables, the report, the figures and each subject's decoder.
        A second run reuses what had finished for the same data and options, and
        replaces the rest. None keeps no files.
    decoder : Decoder or None
        The band, window, channels and prior. Whoever is tested is left out of the
        prior, as far as it knows their trials or, for PhysioNet, them.
    methods : list of str, dict or None
        What to score beside Decoder, as for :func:`compare`. None means CSP+LDA and
        TS+LR, which are also scored re-centred across sessions and subjects, and for a
        decoder with a prior also the same without it.
    evaluations : str or list of str
        Any of "within-session", "cross-session", "forward", "cross-subject" and
        "learning-curve". "forward" trains only on earlier sessions.
    primary : str or None
        The one test that the study is for: an evaluation, in which Decoder is set
        against chance; one with a rival, as in ``"forward:Re-centred TS+LR"``; or
        ``"growth"``, for the score's rise over sessions. None takes the first of
        ``evaluations``. All other tests are exploratory.
    subjects, sessions, tasks, runs : str, list of str or None
        The labels to use, such as ``["01", "02"]``. None means all. ``sessions`` also
        gives their order.
    train_sizes : list of int
        The numbers of labelled trials on the learning curve, as far as there are any.
    max_trials : int
        About the most trials of other subjects to train on, which bounds the memory.
    n_permutations : int or None
        How many shuffles of the labels test each session's score and components.
        None takes 199 for filters, and 19 for other kinds, whose shuffles cost more.
    reports : {"all", "group", "none"}
        With ``out``, write the group's report and each subject's, or only the first.
    reader : dict or None
        Arguments for the files' reader, such as ``{"encoding": "latin1"}``. It also
        takes ``channels``, ``types``, ``unit``, ``montage``, ``sfreq`` and
        ``cue_column``.
    jobs : int
        The number of cores, or -1 for all.
    scheduler : str or None
        The address of a Dask scheduler whose workers take the place of ``jobs``.

    Returns
    -------
    StudyResult
        Tables and components; :func:`bci2dml.viz.plot_study` draws them.

    Examples
    --------
    >>> from bci2dml import simulate_motor_imagery, study
    >>> cap = ["C3", "Cz", "C4"]
    >>> people = {s: simulate_motor_imagery(n_trials=24, subject=s).pick(cap)
    ...           for s in (1, 2)}
    >>> study(people, methods=[], n_permutations=19).subjects["subject"].tolist()
    ['1', '2']
    """
    plan = make_plan(
        events,
        decoder,
        methods,
        evaluations,
        train_sizes,
        max_trials,
        n_permutations,
        "none" if out is None else reports,
        primary,
    )
    chosen = {"subjects": subjects, "sessions": sessions, "tasks": tasks, "runs": runs}
    schedule = Schedule(find_subjects(data, chosen), plan, reader)
    kept = None if out is None else Path(out).expanduser()
    with TemporaryDirectory() as scratch:
        folder = kept or Path(scratch)
        homes = {folder_name("sub", each.name) for each in schedule.subjects}
        _claim(folder, homes)
        outcome = run_tasks(
            schedule,
            out=folder,
            jobs=jobs,
            scheduler=scheduler,
            description="Study",
            ahead=2,  # each task holds a subject's trials
            folders=homes,
        )
        result, pages = _summarise(outcome, schedule, folder, kept)
    if kept is not None:
        _write(result, pages, kept, plan.reports != "none")
    _warn(result, schedule)
    return result


def _claim(out: Path, homes: set[str]) -> None:
    names = [_REPORT, _FIGURES, *(f"{table}.csv" for table in _TABLES)]
    files = (DECODER_FILE, COMPONENTS_FILE, _REPORT)
    names += [f"{home}/{name}" for home in sorted(homes) for name in files]
    foreign = [name for name in names if (out / name).exists()]
    if foreign and not (out / _MARK).exists():
        raise FileExistsError(
            f"{out} holds {list_names(foreign)}, which no study wrote and this one "
            "would replace. Give another folder."
        )
    (out / _MARK).parent.mkdir(parents=True, exist_ok=True)
    (out / _MARK).touch()


def _summarise(
    outcome: Outcome, schedule: Schedule, folder: Path, out: Path | None
) -> tuple[StudyResult, pd.DataFrame]:
    """Return the group's results, and each session's ``page`` within ``folder``."""
    rows = pd.concat([pd.DataFrame(schedule.notes), outcome.table], ignore_index=True)
    columns = [*_SCORES, "kind", "note", "page"]
    rows = rows.reindex(columns=rows.columns.union(columns, sort=False))
    scores, checks, filters, notes = (
        rows[rows["kind"] == kind].reset_index(drop=True)
        for kind in ("score", "check", "filter", "note")
    )
    if scores.empty:
        causes = list_names(outcome.failures, 3) or list_names(notes["note"], 3)
        raise ValueError(f"No subject could be scored. {causes}")
    scores = scores[_SCORES].astype({"n_train": int, "n_trials": int})
    subjects = judge_subjects(checks)
    followed = follow_filters(
        filters, checks[~checks["subject"].isin(schedule.unordered)]
    )
    shared, n_sharing = shared_variance(checks)
    tests = group_tests(scores, subjects, followed, schedule.plan.primary, shared)
    above = tests["significant"] & (tests["versus"] == CHANCE)
    decodable = subjects["above_chance"].any() or above.any()
    homes = {name: folder_name("sub", name) for name in subjects["subject"]}
    mapped = rows.loc[rows["kind"] == "components", "subject"]
    files = {name: folder / homes[name] / COMPONENTS_FILE for name in mapped}
    failures = pd.DataFrame(
        [{**failure.label, "error": failure.message} for failure in outcome.failures],
        columns=["subject", "evaluation", "error"],
    )
    components = group_components(files, decodable) if files else {}
    text, references = describe_study(
        schedule.plan,
        scores,
        checks,
        list(components.values()),
        classes=schedule.classes,
        n_given=len(schedule.subjects),
        in_prior=schedule.in_prior,
        simulated=schedule.simulated,
    )
    result = StudyResult(
        scores=scores,
        means=group_means(scores),
        tests=tests,
        subjects=subjects,
        sessions=followed[COLUMNS],
        components=components,
        notes=notes[["subject", "session", "note"]].drop_duplicates(ignore_index=True),
        failures=failures,
        methods_text=text,
        references=references,
        out=out,
        _followed=followed,
        _n_sharing_order=n_sharing,
    )
    pages = checks[["subject", "session", "page"]]
    return result, pages.assign(home=pages["subject"].map(homes))


def _write(result: StudyResult, pages: pd.DataFrame, out: Path, report: bool) -> None:
    from .report import make_study_report, remove_figures

    # Pictures of an earlier run must not stand beside these tables.
    (out / _REPORT).unlink(missing_ok=True)
    remove_figures(out / _FIGURES)
    for table in _TABLES:
        write_csv(getattr(result, table), out / f"{table}.csv")
    if report:
        with mne.use_log_level("warning"), atomic_path(out / _REPORT) as scratch:
            page = make_study_report(result, pages, out / _FIGURES)
            page.save(scratch, open_browser=False)


def _warn(result: StudyResult, schedule: Schedule) -> None:
    messages = order_warning(result)
    if names := schedule.in_prior:
        messages.append(
            f"These subjects may be in the prior, and each was left out of it "
            f"while tested: {list_names(names)}."
        )
    if len(names := result.notes["subject"].unique().tolist()):
        where = "the study's notes" if result.out is None else result.out / "notes.csv"
        messages.append(
            f"There are notes on subjects {list_names(names)} in {where}. The first: "
            f"{result.notes['note'].iloc[0]}"
        )
    if len(failed := result.failures):
        messages.append(
            f"Subjects {list_names(failed['subject'].unique())} failed, wholly or in "
            f"part. The first: {failed['error'].iloc[0]}"
        )
    for message in messages:
        warn(message)
