"""`arm-jax inspect` says what reading did, and writes only over its own files."""

import dataclasses

import pytest

from arm_jax.cli.inspection import inspect
from arm_jax.core.errors import InputError
from tests.simulate import simulate_match, write_match


def season(folder, *ids):
    for seed, name in enumerate(ids):
        write_match(dataclasses.replace(simulate_match(seed, seconds=5), id=name), folder / f"round{seed}")
    return [str(folder)]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_matchs_own_events_are_never_replaced(tmp_path):
    data = season(tmp_path, "first", "round1")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"events\.csv is not part of an inspection"):
        inspect(data, tmp_path)
    assert contents(tmp_path) == before


def test_ids_that_make_one_folder_name_get_a_folder_each(tmp_path, capsys):
    data = season(tmp_path / "season", "a/b", "A_b")
    (tmp_path / "season" / "round0" / "weather.csv").write_text("hour,rain\n15,0\n")
    inspect(data, tmp_path / "out")
    assert len({path.read_bytes() for path in (tmp_path / "out").glob("*/events.csv")}) == 2
    assert "weather.csv" in capsys.readouterr().out
