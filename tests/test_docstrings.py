"""The examples in the docstrings run, and print what they show."""

import doctest
import importlib
from pathlib import Path

import matplotlib.pyplot as plt
import mne
import pytest

import bci2dml

PACKAGE = Path(bci2dml.__file__).parent
MODULES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_the_examples(name, tmp_path, monkeypatch, no_controls):
    monkeypatch.chdir(tmp_path)
    with mne.use_log_level("info"):  # as users have it
        result = doctest.testmod(importlib.import_module(name))
    plt.close("all")
    assert result.attempted and not result.failed
