import csv

import numpy as np
import pandas as pd
import pytest

from bci2dml._runner.tables import write_csv


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize(
    "text", ["=1+1", "+x", "-x", "@SUM(A1)", "\t=1", " =1", "\r=1"]
)
def test_a_formula_stays_text_in_cells_and_headers(tmp_path, text):
    write_csv(pd.DataFrame({text: pd.Categorical([text])}), tmp_path / "t.csv")

    assert read(tmp_path / "t.csv") == [[f"'{text}"], [f"'{text}"]]


def test_other_cells_are_written_as_they_are(tmp_path):
    table = pd.DataFrame(
        {"name": ['é, "x"', "a\r=1"], "score": [-0.1, np.nan], "count": [-2, 3]}
    )
    write_csv(table, tmp_path / "t.csv")

    assert read(tmp_path / "t.csv") == [
        ["name", "score", "count"],
        ['é, "x"', "-0.1", "-2"],
        ["a\r=1", "", "3"],
    ]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_csv(pd.DataFrame({"a": [1]}), tmp_path / "t.csv")
    with pytest.raises(UnicodeEncodeError):
        write_csv(
            pd.DataFrame({"a": ["ok", "\udc80"]}, dtype=object), tmp_path / "t.csv"
        )

    assert read(tmp_path / "t.csv") == [["a"], ["1"]]
    assert len(list(tmp_path.iterdir())) == 1
