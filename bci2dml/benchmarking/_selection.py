"""Datasets, subjects and pipelines from the names that a user types."""

import difflib
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from moabb.datasets import PhysionetMI
from moabb.datasets.base import BaseDataset
from moabb.datasets.utils import dataset_search

from .._evaluation.methods import METHODS, find_method, name_key
from .._evaluation.protocols import FIXED, WITHIN
from .._warnings import warn
from ..datasets import BCI3IIIa, BCI3IVa, BCI4IIa
from ..datasets._competition import Competition

# With the paper's names for them.
_COMPETITIONS = {BCI3IIIa: "III-IIIa", BCI3IVa: "III-IVa", BCI4IIa: "IV-IIa"}


def find_datasets(names: Sequence[str], path: Path | None) -> list[BaseDataset]:
    """Return the named datasets; the competitions read from ``path`` if given."""
    ours = {kind(path=path): alias for kind, alias in _COMPETITIONS.items()}
    theirs = dataset_search("imagery")
    known = {d.code: d for d in (*theirs, *ours)}
    known |= {type(d).__name__: d for d in theirs}
    known |= {alias: d for d, alias in ours.items()}
    known["PhysioNet"] = known[PhysionetMI.__name__]
    # No paradigm here takes classes from these runs, which are half of the download.
    known["PhysioNet"].feet_runs = []

    chosen = list(dict.fromkeys(known[n] for n in _match(names, known, "dataset")))
    if path is not None and (others := [d.code for d in chosen if d not in ours]):
        raise ValueError(
            f"--path is for the competitions' files, not for {', '.join(others)}. "
            "MOABB keeps its own datasets under the folder that MNE_DATA names."
        )
    return chosen


def settle_licences(datasets: Sequence[BaseDataset], *, accept: bool) -> None:
    """Pass on the user's consent to the datasets that ask for it, or say how to."""
    for dataset in datasets:
        if not getattr(dataset, "accept", True):
            dataset.accept = accept
            if not accept:
                warn(
                    f"{dataset.code} is downloaded only if you accept its licence. "
                    "Read it on the dataset's page in MOABB's documentation, then "
                    "add --accept-licence."
                )


def usual_evaluation(datasets: Sequence[BaseDataset]) -> str:
    """Return the competitions' fixed split, or else a study's usual evaluation."""
    competitions = all(isinstance(dataset, Competition) for dataset in datasets)
    return FIXED if competitions else WITHIN


def find_pipelines(names: Sequence[str]) -> list[str]:
    """Return the pipelines' exact names."""
    return _match([find_method(name) or name for name in names], METHODS, "pipeline")


def subject_name(dataset: BaseDataset, subject: int) -> str:
    """Return the competition's name for a subject, or else the number as text."""
    if isinstance(dataset, Competition):
        return dataset.subject_names[subject - 1]
    return str(subject)


def keep_subjects(datasets: list[BaseDataset], asked: Sequence[str]) -> None:
    """Narrow each dataset to the subjects that are asked for, by number or name."""
    unused = wanted = {text.lower().lstrip("0") for text in asked}
    for dataset in datasets:
        spellings = {
            subject: {str(subject), subject_name(dataset, subject).lower()}
            for subject in dataset.subject_list
        }
        dataset.subject_list = [s for s, names in spellings.items() if names & wanted]
        unused = unused.difference(*spellings.values())
        if not dataset.subject_list:
            first, last = min(spellings), max(spellings)
            raise ValueError(
                f"{dataset.code} has none of the subjects {', '.join(asked)}. Its own "
                f"run from {subject_name(dataset, first)} to "
                f"{subject_name(dataset, last)}."
            )
    if unused:
        codes = " or ".join(dataset.code for dataset in datasets)
        raise ValueError(f"There is no subject {', '.join(sorted(unused))} in {codes}.")


def _match(asked: Sequence[str], known: Iterable[str], kind: str) -> list[str]:
    """Return the known names that are meant, whatever their case and punctuation."""
    by_key = {name_key(name): name for name in known}
    for name in asked:
        if name_key(name) not in by_key:
            alike = partial(difflib.get_close_matches, name_key(name), by_key)
            near = alike(cutoff=0.8) or alike(cutoff=0.5)
            listed = ", ".join(by_key[key] for key in near or by_key)
            advice = f"Did you mean {listed}?" if near else f"Choose from {listed}."
            raise ValueError(f"There is no {kind} named {name!r}. {advice}")
    return list(dict.fromkeys(by_key[name_key(name)] for name in asked))
