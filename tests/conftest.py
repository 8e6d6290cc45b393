import gc
import os
from contextlib import contextmanager
from html import escape
from pathlib import Path

import pytest
from hypothesis import settings

# Set before NumPy loads: test workers already fill the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "Agg"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=12, database=None
)
settings.load_profile("seeded")


# Two files mostly wait for a real clock, so they run apart while others compute. Slow
# files come early, so that no worker is left alone with one at the end.
ORDER = [
    *("live/test_experiment.py", "study/", "benchmarking/", "live/test_lsl.py"),
    *("viz/", "live/", "runner/", "leaks/", "cli/", "decoder/", "signal/", ""),
]


def pytest_collection_modifyitems(items):
    def place(item):
        return next(n for n, part in enumerate(ORDER) if part in item.nodeid)

    items.sort(key=place)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real recordings and images, which is not in the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return folder


@pytest.fixture
def fixed_rank(monkeypatch):
    """Spare the paper's recipe its search for a rank, which is tested elsewhere."""
    from bci2dml import paper_pipeline

    monkeypatch.setattr(
        "bci2dml._evaluation.methods.paper_pipeline",
        lambda **settings: paper_pipeline(**settings).set_params(rtdbml__rank=2),
    )


@contextmanager
def captions_alone():
    def add_caption(report, figure, title, caption, **placing):
        report.add_html(escape(caption), title)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mne.Report.add_figure", add_caption)
        yield


@pytest.fixture
def unrendered():
    """Let reports keep their figures' captions, without the slow rendering."""
    with captions_alone():
        yield


@pytest.fixture(name="captions_alone", scope="session")
def captions_alone_fixture():
    """The same as a context, for fixtures that outlast a test."""
    return captions_alone


@contextmanager
def without_controls():
    def score_none(*_):
        return pd.DataFrame(columns=["n_channels", "roc_auc"])

    import pandas as pd

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bci2dml._evaluation.trust.score_controls", score_none)
        yield


@pytest.fixture
def no_controls():
    """Skip the fits to each scalp region and to the signal before the cue."""
    with without_controls():
        yield


@pytest.fixture(name="without_controls", scope="session")
def without_controls_fixture():
    """The same as a context."""
    return without_controls


def pytest_collection_finish():
    # Every collection of garbage would walk through all the imported libraries.
    gc.freeze()
    gc.set_threshold(20_000)
