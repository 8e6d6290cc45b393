"""A study's table of files: a row for each, with its subject, session and events."""

from collections import defaultdict
from glob import escape
from pathlib import Path
from typing import Any

import pandas as pd

from .._reading.events import FOR_FILES, compose
from .._reading.failures import explaining, require_file
from .._reading.recordings import naming
from .._reading.rows import parse_table
from .._reading.typed import read_event_classes
from .._signal.channels import list_names

_COLUMNS = ["subject", "session", "path", "events"]
_OTHER_NAMES = {"file": "path", "participant": "subject"}


def read_listing(source: Path | pd.DataFrame) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return each subject's and session's files, and the events given for those files.

    Paths count from the table's own folder.
    """
    if isinstance(source, pd.DataFrame):
        return _read_rows(source.astype("string").fillna(""), Path())
    with naming(source):
        require_file(source)
        with explaining(source):
            # An index column is what pandas makes of rows with too many cells.
            options = {"dtype": str, "keep_default_na": False, "index_col": None}
            table = parse_table(source, options)[1]
        if not pd.api.types.is_integer_dtype(table.index):
            raise ValueError(
                "A row has more cells than there are columns. Put events that hold "
                'commas in quotes, as in "T1=left,T2=right".'
            )
        return _read_rows(table.fillna(""), source.parent)


def _read_rows(
    table: pd.DataFrame, home: Path
) -> tuple[dict[str, Any], dict[str, Any]]:
    given = [str(name).strip().casefold() for name in table.columns]
    table = table.set_axis([_OTHER_NAMES.get(name, name) for name in given], axis=1)
    if not {"subject", "path"} <= set(table) or table.columns.has_duplicates:
        raise ValueError(
            "A study's table needs one column each for subject and path, and may have "
            f"session and events. Its columns are {list_names(given)}."
        )
    files: dict[str, Any] = defaultdict(lambda: defaultdict(list))
    events: dict[str, Any] = defaultdict(lambda: defaultdict(dict))
    rows = table.reindex(columns=_COLUMNS, fill_value="").map(str.strip).to_numpy()
    for number, (subject, day, name, typed) in enumerate(rows, start=1):
        if not (subject or day or name or typed):
            continue
        if not (subject and name) or (not day and rows[:, 1].any()):
            raise ValueError(
                f"Row {number} lacks its subject, session or path. Fill in every row."
            )
        subject, day = compose(subject), compose(day)
        files[subject][day].append(path := home / Path(name).expanduser())
        try:
            classes = read_event_classes(typed) if typed else {}
        except ValueError as error:
            raise ValueError(f"In the events of row {number}, {error}.") from error
        for event, label in classes.items():
            key = f"{escape(path.name)}{FOR_FILES}{event}"
            if events[subject][day].setdefault(key, label) != label:
                raise ValueError(
                    f"Two files of subject {subject} are named {path.name}, and have "
                    "different events. Rename one."
                )
    for names in (rows[:, 0], rows[:, 1]):
        _require_one_spelling(sorted(set(names)))
    return files, events


def _require_one_spelling(names: list[str]) -> None:
    """Refuse labels such as 1 and 01, which would count one person twice."""
    keys = [name.casefold().strip(". ").lstrip("0") for name in names if name]
    labels = zip(filter(None, names), keys, strict=True)
    if alike := [name for name, key in labels if keys.count(key) > 1]:
        raise ValueError(
            f"The labels {list_names(map(repr, alike))} look like spellings of one. "
            "Write each subject and session in one way."
        )
