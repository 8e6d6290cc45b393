"""The protocol: motor imagery at 8-30 Hz, on people from several labs.

Our methods run with their defaults, and the peers get 0.5-3 s after the cue, as far as
the trials go. With --window, all get those times. The sets are left against right hand
unless they say otherwise.

motor
    PhysioNet's subjects on the 21 FC, C and CP channels. A subject's imagined and
    executed runs are two recordings, and each run is left out in turn.
three channels
    The same on C3, Cz and C4.
IV-2b
    Sessions 1 to 3 train, and 4 and 5 test.

With --development, the last PhysioNet run and the last two sessions are never read:
the first two runs are split at random, and the first three sessions left out in turn.

These are for development too:

all channels
    As "motor", on all 64 channels, of which some see the response to the cue.
more people
    PhysioNet's subjects 25, 27, ..., 53: their imagined runs, as for "motor".
IV-IIa hands, IV-IIa feet, IV-IIa four
    18 trials of each class, in six stratified folds: left against right hand, right
    hand against feet, and all four classes.
grasp
    An imagined grasp against rest, on 15 channels; each run is left out in turn.

The set "confirmation" is PhysioNet's subjects 55, 57, ..., 83, as for "more people". No
design or default may be chosen on it.

DATA is a folder with mne_data/, into which mne.datasets.eegbci has fetched runs 3, 4,
7, 8, 11 and 12, and with eeg/iv2b_B01.npz and so on. Each of those holds X (trials,
3, 1000) in microvolts at 250 Hz from the cue, y (1 left, 2 right) and session. The
further sets are physionet_motor/S025/S025R04.edf and eeg/iv2a_A01_sample.npz and so
on. The latter hold X (72, 22, 500) from 0.5 to 2.5 s, y (1 to 4) and ch_names. And
eeg/grasp_S02.npz and so on hold X (trials, 15, 625) from -1 s at 125 Hz, y (1 rest, 2
right), run and ch_names.
"""

import argparse
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import mne
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import (
    LeaveOneGroupOut,
    RepeatedStratifiedKFold,
    StratifiedKFold,
)
from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

PHYSIONET = "mne_data/MNE-eegbci-data/files/eegmmidb/1.0.0"
RUNS = {"imagined": (4, 8, 12), "executed": (3, 7, 11)}
PEERS, PEERS_WINDOW = ("CSP+LDA", "TS+LR", "bank"), (0.5, 3.0)
CLASSES = {"left_hand": 1, "right_hand": 2}
CHANNELS = {
    "motor": [row + side for row in ("FC", "C", "CP") for side in "531z246"],
    "three channels": ["C3", "Cz", "C4"],
}
SETS = (*CHANNELS, "IV-2b")
ALL_CHANNELS = "all channels"
MORE_PEOPLE, MORE_SUBJECTS = "more people", range(25, 54, 2)
CONFIRMATION, CONFIRMATION_SUBJECTS = "confirmation", range(55, 84, 2)
IV_IIA = {
    "IV-IIa hands": CLASSES,
    "IV-IIa feet": {"right_hand": 2, "feet": 3},
    "IV-IIa four": CLASSES | {"feet": 3, "tongue": 4},
}
GRASP = "grasp"
DEVELOPMENT_SETS = (*SETS, MORE_PEOPLE, *IV_IIA, GRASP)


class Recording(NamedTuple):
    """One person's trials of one kind, in one of the sets."""

    set: str
    subject: int
    kind: str


class Fold(NamedTuple):
    """What a method is given."""

    recording: Recording
    window: dict[str, float]  # the settings of our methods
    train: mne.BaseEpochs
    test: mne.BaseEpochs

    @property
    def peers_window(self) -> dict[str, float]:
        """The settings of a method that weighs all moments alike."""
        tmin, tmax = PEERS_WINDOW
        end = self.train.times[-1] + 1 / self.train.info["sfreq"]
        return {"tmin": tmin, "tmax": min(tmax, end)} | self.window


def list_recordings(data: Path, sets: Iterable[str] = SETS) -> list[Recording]:
    """Return the recordings that the folder holds."""
    physionet = sorted(int(path.name[1:]) for path in (data / PHYSIONET).glob("S*"))
    graz = sorted(int(path.stem[-2:]) for path in data.glob("eeg/iv2b_B*.npz"))
    found = [
        Recording(s, n, kind)
        for s in (*CHANNELS, ALL_CHANNELS)
        for n in physionet
        for kind in RUNS
    ]
    found += [Recording("IV-2b", subject, "imagined") for subject in graz]
    found += [Recording(MORE_PEOPLE, n, "imagined") for n in MORE_SUBJECTS]
    found += [Recording(CONFIRMATION, n, "imagined") for n in CONFIRMATION_SUBJECTS]
    samples = sorted(int(path.name[6:8]) for path in data.glob("eeg/iv2a_*_sample.npz"))
    found += [Recording(s, n, "imagined") for s in IV_IIA for n in samples]
    graspers = sorted(int(path.stem[-2:]) for path in data.glob("eeg/grasp_S*.npz"))
    found += [Recording(GRASP, subject, "imagined") for subject in graspers]
    return [recording for recording in found if recording.set in sets]


def read_run(data: Path, subject: int, run: int) -> mne.io.BaseRaw:
    """Return one PhysioNet run, with its channels under their usual names."""
    name = f"S{subject:03}/S{subject:03}R{run:02}.edf"
    whole_cap = data / PHYSIONET / name
    raw = mne.io.read_raw_edf(
        whole_cap if whole_cap.exists() else data / "physionet_motor" / name
    )
    mne.datasets.eegbci.standardize(raw)
    return raw


def read_trials(data: Path, recording: Recording) -> tuple[mne.BaseEpochs, np.ndarray]:
    """Return a recording's trials, and the run or session of each, counted from 1."""
    classes = IV_IIA.get(recording.set, CLASSES)
    if recording.set in IV_IIA:
        stored = np.load(data / f"eeg/iv2a_A{recording.subject:02}_sample.npz")
        kept = np.isin(stored["y"], list(classes.values()))
        X, y = 1e-5 * stored["X"][kept].astype(float), stored["y"][kept]
        info, start = mne.create_info(stored["ch_names"].tolist(), 250, "eeg"), 0.5
        runs = np.ones(len(y), int)
    elif recording.set == GRASP:
        stored = np.load(data / f"eeg/grasp_S{recording.subject:02}.npz")
        X, y, runs = 1e-6 * stored["X"].astype(float), stored["y"], stored["run"]
        info, start = mne.create_info(stored["ch_names"].tolist(), 125, "eeg"), -1
        classes = {"rest": 1, "right_hand": 2}
    elif recording.set == "IV-2b":
        stored = np.load(data / f"eeg/iv2b_B{recording.subject:02}.npz")
        X, y, runs = 1e-6 * stored["X"].astype(float), stored["y"], stored["session"]
        info, start = mne.create_info(CHANNELS["three channels"], 250, "eeg"), 0
    else:
        parts = []
        for run in RUNS[recording.kind]:
            raw = read_run(data, recording.subject, run)
            raw.pick(CHANNELS.get(recording.set, "eeg"))
            events, _ = mne.events_from_annotations(raw, {"T1": 1, "T2": 2})
            parts.append(mne.Epochs(raw, events, None, -1, 4, None, preload=True))
        X = np.concatenate([part.get_data() for part in parts])
        y = np.concatenate([part.events[:, 2] for part in parts])
        runs = np.repeat([1, 2, 3], [len(part) for part in parts])
        info, start = parts[0].info, -1
    events = np.column_stack([np.arange(len(y)) * X.shape[2], np.zeros_like(y), y])
    return mne.EpochsArray(X, info, events.astype(int), start, classes), runs


def read_iv_iia_sessions(
    data: Path, subject: int, classes: dict[str, int] = CLASSES
) -> tuple[mne.BaseEpochs, mne.BaseEpochs]:
    """Return sessions T and E of ``subject`` in IV-IIa, from -0.5 to 4 s."""
    stored = np.load(data / f"eeg/iv2a_A{subject:02}.npz")
    mask = np.isin(stored["y"], list(classes.values()))
    X, y = 1e-6 * stored["microvolts_per_step"] * stored["X"][mask], stored["y"][mask]
    info = mne.create_info(stored["ch_names"].tolist(), float(stored["sfreq"]), "eeg")
    events = np.column_stack([np.arange(len(y)) * X.shape[2], np.zeros_like(y), y])
    epochs = mne.EpochsArray(
        X, info, events.astype(int), float(stored["tmin"]), classes
    )
    is_test = stored["is_test"][mask]
    return epochs[~is_test], epochs[is_test]


def split(
    recording: Recording, y: np.ndarray, runs: np.ndarray, development: bool
) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    """Return the training and the test trials of each fold."""
    if recording.set in IV_IIA:
        return StratifiedKFold(6).split(y, y)
    if recording.set == "IV-2b":
        early = runs <= 3
        if development:
            return LeaveOneGroupOut().split(y[early], groups=runs[early])
        return [(np.flatnonzero(early), np.flatnonzero(~early))]
    if development and recording.set in CHANNELS:
        splitter = RepeatedStratifiedKFold(n_splits=4, n_repeats=2, random_state=0)
        return splitter.split(y[runs <= 2], y[runs <= 2])
    return LeaveOneGroupOut().split(y, groups=runs)


def folds(
    data: Path,
    recording: Recording,
    development: bool,
    times: Sequence[float] | None = None,
) -> Iterator[Fold]:
    """Yield each fold of a recording; ``times`` are those that all methods are told."""
    epochs, runs = read_trials(data, recording)
    window = {"cue": 0.0} | dict(zip(("tmin", "tmax"), times or (), strict=False))
    for train, test in split(recording, epochs.events[:, 2], runs, development):
        yield Fold(recording, window, epochs[train], epochs[test])


def make_parser(description: str, methods: Iterable[str]) -> argparse.ArgumentParser:
    """Return the options that `run` reads."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("--methods", nargs="+", default=list(methods), choices=methods)
    parser.add_argument(
        "--sets",
        nargs="+",
        default=SETS,
        choices=(*DEVELOPMENT_SETS, ALL_CHANNELS, CONFIRMATION),
    )
    parser.add_argument("--window", nargs=2, type=float, metavar=("TMIN", "TMAX"))
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--csv", type=Path, help="also keep every fold's scores")
    return parser


def run(predict: Callable[[str, Fold], Any], args: argparse.Namespace) -> pd.DataFrame:
    """Score ``predict(method, fold)``, which gives probabilities, on every fold."""
    recordings = list_recordings(args.data, args.sets)
    tasks = (delayed(_score)(predict, recording, args) for recording in recordings)
    results = Parallel(args.jobs, return_as="generator")(tasks)
    progress = tqdm(results, total=len(recordings), disable=None)
    scores = pd.DataFrame(row for rows in progress for row in rows)
    if args.csv:
        scores.to_csv(args.csv, index=False)
    return scores


def _score(
    predict: Callable[[str, Fold], Any], recording: Recording, args: argparse.Namespace
) -> list[dict[str, Any]]:
    rows = []
    quiet = warnings.catch_warnings(action="ignore")
    with mne.use_log_level("error"), threadpool_limits(1), quiet:
        each = folds(args.data, recording, args.development, args.window)
        for number, fold in enumerate(each):
            codes = np.unique(fold.test.events[:, 2], return_inverse=True)[1]
            for method in args.methods:
                if (p := predict(method, fold)) is None:
                    continue
                ranked = p[:, 1] if p.shape[1] == 2 else p
                rows.append(
                    {
                        **recording._asdict(),
                        "fold": number,
                        "method": method,
                        "ROC-AUC": 100
                        * roc_auc_score(codes, ranked, multi_class="ovr"),
                        "accuracy": 100 * np.mean(p.argmax(axis=1) == codes),
                        "log loss": log_loss(codes, p),
                    }
                )
    return rows


def report(scores: pd.DataFrame) -> None:
    """Print each measure by set and in the mean, and the leads over the peers."""
    for measure, digits in (("ROC-AUC", 1), ("accuracy", 1), ("log loss", 3)):
        cells = scores.pivot_table(measure, "method", "set", sort=False)
        cells["mean"] = cells.mean(axis=1)
        print(f"\n{measure}\n{cells.round(digits).to_string()}")
    peers = [name for name in scores["method"].unique() if name in PEERS]
    for peer in peers:
        print(f"\nMean ROC-AUC over that of {peer}, with its 95% interval")
        for method in scores["method"].unique():
            if method not in peers:
                print(f"  {method:<32}{lead(scores, method, peer)}")


def lead(scores: pd.DataFrame, method: str, peer: str) -> str:
    """Format a difference in the mean of the cells, with the subject as the unit."""
    table = scores.pivot_table("ROC-AUC", ["set", "subject"], "method")
    gaps = (table[method] - table[peer]).reset_index(name="gap")
    same_people = dict.fromkeys(CHANNELS, "PhysioNet") | dict.fromkeys(IV_IIA, "IV-IIa")
    gaps["group"] = gaps["set"].replace(same_people)
    shares = gaps.groupby("group")["set"].nunique() / gaps["set"].nunique()
    people = gaps.groupby(["group", "subject"])["gap"].mean().groupby("group")
    variances = shares**2 * people.var() / people.size()
    freedom = variances.sum() ** 2 / (variances**2 / (people.size() - 1)).sum()  # Welch
    mean = shares @ people.mean()
    low, high = stats.t.interval(0.95, freedom, mean, np.sqrt(variances.sum()))
    return f"{mean:+.1f} [{low:+.1f}, {high:+.1f}]"
