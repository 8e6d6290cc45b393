"""The folder of results that ``decode`` and ``demo`` write."""

import itertools
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Any

import mne
import pandas as pd
from filelock import SoftFileLock

from .._evaluation.comparison import Comparison
from .._files import atomic_path
from .._prediction import save_with_events
from .._runner.tables import write_csv

_SCORES, _DECODER, _REPORT = "scores.csv", "decoder.h5", "report.html"
_TITLES = {_SCORES: "Scores:", _DECODER: "Decoder:", _REPORT: "Report:"}
_RESULTS_BYTES = 2**22  # about what the three files take
_LOCK_SECONDS = 10
_ONLINE = (
    "These are the page's scores, for which each trial was decided from the earlier "
    "ones alone. The score above is of the same trials, by cross-validation, in which "
    "luck reaches further."
)


@contextmanager
def writing_to(out: Path) -> Iterator[None]:
    """Say where writing failed, and the way out."""
    try:
        yield
    except (OSError, RuntimeError) as error:  # HDF5 raises both
        code = getattr(error, "errno", None)
        cause = os.strerror(code) if code else error
        raise OSError(
            f"Cannot write to {out} ({cause}). Give --out another folder."
        ) from error


def check_folder(out: Path, n_bytes: int = _RESULTS_BYTES) -> None:
    """Fail now, and not after the work, if ``out`` cannot take ``n_bytes``."""
    nearest = next(
        folder for folder in (out, *out.absolute().parents) if folder.exists()
    )
    # Only writing shows a quota, and only random bytes cannot be compressed away.
    with writing_to(out), tempfile.TemporaryFile(dir=nearest) as probe:
        probe.write(os.urandom(n_bytes))


def write_results(
    comparison: Comparison,
    events: Mapping[str, str],
    out: Path,
    reading: dict[str, Any] | None = None,
    files: Sequence[Path] = (),
    title: str | None = None,
    online: Sequence[str] = (),
) -> None:
    """Write the scores, the decoder and the report, keeping any earlier ones.

    They enter ``out`` together, so that two commands at once cannot mix their files.
    ``online`` has the scores that an experiment's page showed.
    """
    from .._reporting.report import name_recording
    from ..viz import make_report

    means = comparison.mean_scores.reset_index()
    table = pd.concat(
        [comparison.scores, means.assign(fold="mean", n_trials=len(comparison.labels))]
    )
    with writing_to(out):
        out.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix="unfinished-", dir=out))
    try:
        with writing_to(out):
            write_csv(table, draft / _SCORES)
            save_with_events(comparison.decoder, events, draft / _DECODER, reading)
        with mne.use_log_level("warning"):
            title = title or name_recording(comparison, files)
            report = make_report(comparison, title=title)
            if online:
                lines = "".join(f"<p>{escape(line)}</p>" for line in (*online, _ONLINE))
                report.add_html(lines, "During the session", tags="scores")
                report.reorder([0, len(report) - 1, *range(1, len(report) - 1)])
            with writing_to(out), atomic_path(draft / _REPORT) as scratch:
                report.save(scratch, open_browser=False)
    finally:  # a report that fails or is interrupted must not cost the scores
        _publish(draft, out)


def _publish(draft: Path, out: Path) -> None:
    written = [name for name in _TITLES if (draft / name).exists()]
    earlier, lock = None, out / ".lock"
    try:
        if written:
            with SoftFileLock(lock, timeout=_LOCK_SECONDS):
                earlier = _move_aside(out)
                for name in written:
                    (draft / name).rename(out / name)
    except OSError as error:
        raise OSError(
            f"The results are in {draft}, and cannot be moved to {out}: {error}"
        ) from error
    draft.rmdir()
    if earlier:
        print(f"Moved the earlier results to {earlier}")
    for name in written:
        print(f"{_TITLES[name]:<9}{out / name}")


def _move_aside(out: Path) -> Path | None:
    earlier = [out / name for name in _TITLES if (out / name).exists()]
    if not earlier:
        return None
    folders = (out / f"earlier-{number}" for number in itertools.count(1))
    folder = next(folder for folder in folders if not folder.exists())
    folder.mkdir()
    for path in earlier:
        path.rename(folder / path.name)
    return folder
