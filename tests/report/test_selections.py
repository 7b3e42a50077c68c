"""Each page's data against the written tables, and each count against the moments that it names."""

from urllib.parse import parse_qs

import numpy as np
import pandas as pd
import pytest

from arm_jax.core.errors import InputError
from arm_jax.report.selections import select_moments
from tests.report.pages import page_data, table


@pytest.fixture(params=["match_report", "opposition_report", "season_report", "eventless_report"])
def report(request):
    directory = request.getfixturevalue(request.param)
    return directory, page_data(directory / "report.html")


def list_rows(columns):
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def count_rows(rows, conditions):
    """Evaluate a selection as the pages do."""

    def format_cell(cell):
        return str(cell).lower() if isinstance(cell, bool) else str(cell)

    return sum(all(format_cell(row[column]) in texts for column, texts in conditions.items()) for row in rows)


def test_every_embedded_row_is_a_row_of_the_written_table(report):
    directory, data = report
    tables = {"actions/" * bool(data["generated"]) + name: columns for name, columns in data["tables"].items()}
    for name, columns in (tables | (data["generated"]["tables"] if data["generated"] else {})).items():
        written = table(directory, name)[list(columns)]
        embedded = pd.DataFrame(columns)
        numbers = written.select_dtypes("number").columns
        is_equal = np.ones((len(embedded), len(written)), bool)
        for column in written:
            if column in numbers:
                cells = embedded[column].to_numpy(float)[:, None], written[column].to_numpy(float)
                is_equal &= np.isclose(*cells, rtol=1e-6, atol=1e-6, equal_nan=True)
            else:
                left, right = (rows[column].to_numpy(object, na_value=None) for rows in (embedded, written))
                is_equal &= left[:, None] == right
        assert is_equal.any(axis=1).all(), name


def test_every_count_and_finding_selects_as_many_moments_as_it_says(report):
    _, data = report
    parts = [part for part in (data["generated"], data) if part]
    sources = {name: list_rows(columns) for part in parts for name, columns in part["tables"].items()}
    total = 0
    for part in parts:
        for name, counts in part["counts"].items():
            for row in list_rows(part["tables"][name]):
                for column, count in counts.items():
                    keys = {source: row[key] for source, key in count["keys"].items() if row.get(key) is not None}
                    rows = [one for one in sources[count["from"]] if all(one[key] == keys[key] for key in keys)]
                    assert row[column] == count_rows(rows, count["where"]), (name, column)
                    total += row[column]
    assert total > 0
    for finding in sources.get("findings", []):
        conditions = parse_qs(finding["selection"], keep_blank_values=True)
        assert count_rows(sources[conditions.pop("from")[0]], conditions) == finding["moments"] > 0


@pytest.mark.parametrize(
    ("selection", "message"), [("goals", "COLUMN=VALUE"), ("from=runs", "one of: timeline"), ("tema=a", "no column")]
)
def test_a_bad_selection_names_its_fault(selection, message):
    with pytest.raises(InputError, match=message):
        select_moments({"timeline": pd.DataFrame({"team": ["a"]})}, selection)
