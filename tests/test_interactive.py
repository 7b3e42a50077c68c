"""What a researcher does in a notebook: objects for data, strings for paths, DataFrames and reprs."""

import copy
import dataclasses
import pickle
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import arm_jax
import pcm_jax
from arm_jax.core.cli.flags import ReportFlags, TrainFlags
from arm_jax.core.match import Players, list_matches
from arm_jax.value.changes import find_player
from tests.simulate import match_tables, simulate_match


@pytest.fixture(scope="module")
def matches():
    return [dataclasses.replace(simulate_match(seed, seconds=30), id=name) for seed, name in ((1, "b"), (2, "a"))]


def test_spells_and_players_become_data_frames(matches):
    spells, players = matches[0].spells, matches[0].players
    table = pd.DataFrame(spells)
    assert len(table) == len(spells) and not (table.dtypes == "object").any()
    np.testing.assert_array_equal(table[["end_x", "end_y"]], spells.end_xy)
    np.testing.assert_array_equal(table.start_s, spells.start_s)
    assert pd.DataFrame(players).name.tolist() == list(players.name)
    assert pd.DataFrame(spells[:0]).empty


@given(st.lists(st.integers(-22, 21)))
def test_indexing_selects_rows(matches, indices):
    players = matches[0].players
    selected = players[np.array(indices, int)]
    assert list(selected) == [players[index] for index in indices]
    assert selected.id == tuple(players.id[index] for index in indices)


def test_a_table_survives_copying_pickling_and_tree_maps(matches):
    spells = matches[0].spells
    for duplicate in (pickle.loads(pickle.dumps(spells)), copy.deepcopy(spells), jax.tree.map(np.copy, spells)):
        pd.testing.assert_frame_equal(pd.DataFrame(duplicate), pd.DataFrame(spells))
    assert not copy.replace(spells, success=spells.goal & False).success.any()


def test_open_matches_takes_objects_and_paths_in_any_mix(matches, tmp_path):
    first, second = matches
    assert arm_jax.open_matches(first)[0] is first is arm_jax.read_match(first)
    assert arm_jax.open_matches(iter(matches)).ids == ("a", "b")
    assert arm_jax.open_matches([first, arm_jax.open_matches(matches)]).ids == ("a", "b")
    tracking = match_tables(second)[0]
    assert len(arm_jax.open_matches(tracking)) == 1
    tracking.to_parquet(tmp_path / "tracking.parquet")
    assert arm_jax.open_matches([first, str(tmp_path)]).ids == ("b", tmp_path.name)
    assert list_matches(str(tmp_path)).ids == (tmp_path.name,)
    repeated = arm_jax.open_matches([second, tmp_path])
    assert len(repeated) == 1 and "the same play" in repeated.notes[0]


def test_conflicting_objects_are_refused(matches):
    with pytest.raises(arm_jax.InputError, match="both match b"):
        arm_jax.open_matches([matches[0], dataclasses.replace(matches[1], id="b")])
    with pytest.raises(arm_jax.InputError, match="events cannot be added"):
        arm_jax.read_match(matches[0], events="events.csv")
    with pytest.raises(arm_jax.InputError, match="cannot read"):
        arm_jax.open_matches([3])


def test_flags_take_a_match_and_strings(matches):
    flags = ReportFlags(data=matches[0], out="a/b", kickoff="1=0:03:12", run=Path("runs/x"))
    assert (flags.out, flags.kickoff, flags.run) == (Path("a/b"), ("1=0:03:12",), str(Path("runs/x")))
    assert arm_jax.open_matches(flags.data)[0] is matches[0]
    assert arm_jax.open_matches(ReportFlags(data=arm_jax.open_matches(matches)).data).ids == ("a", "b")
    assert TrainFlags(data="sample", run="a/b").folder("arm") == Path("a/b")


def test_the_training_kits_take_one_match(matches):
    split = arm_jax.make_split(matches[0])
    assert split == arm_jax.make_split(matches[:1]) and repr(split) == "Split(by blocks of time: b)"
    assert arm_jax.make_split(matches, test="a") == arm_jax.make_split(matches, test=["a"])
    assert next(arm_jax.graph_batches(matches[0]))[1].match_index.max() == 0
    assert next(pcm_jax.window_batches(matches[0], batch_size=1))


def test_each_graph_names_its_match_spell_and_frame(matches):
    origins = []
    for graphs, targets in arm_jax.graph_batches(matches, frames=32):
        is_real = graphs.globals[:, arm_jax.GLOBAL_COLUMNS["valid"]][:, 0] > 0
        assert all(((field >= 0) == is_real).all() for field in (targets.match_index, targets.spell, targets.frame))
        for row in np.flatnonzero(is_real):
            match, spell, frame = matches[targets.match_index[row]], targets.spell[row], targets.frame[row]
            assert targets.wait_s[row] == pytest.approx(match.spells.end_s[spell] - match.time_s[frame], abs=2e-3)
            origins.append((match.id, frame))
    assert len(set(origins)) == len(origins) and {match_id for match_id, _ in origins} == {"a", "b"}


def test_reprs_are_short(matches):
    models = [arm_jax.load(), arm_jax.load(model="value"), pcm_jax.load(), pcm_jax.load_trajectory_model()]
    assert all(" parameters, " in repr(model) for model in models)
    frames = arm_jax.extract_frames(matches[0], np.arange(30), True)
    assert "positions=float32[30, 22, 2]" in repr(frames)
    table = pd.DataFrame(matches[0].spells)
    results = [frames, next(arm_jax.graph_batches(matches))[1], arm_jax.Judgement(table, table, table)]
    results += [matches[0].spells, matches[0].players, arm_jax.start_stream(models[0])]
    assert max(len(repr(result)) for result in [*models, *results]) < 800
    assert repr(arm_jax.Threat(np.float32(0.25), np.float32(0.5))) == "Threat(goals=0.25, shot_prob=0.5)"
    assert "float32[]" in repr(jax.eval_shape(lambda: arm_jax.Threat(0.0, 0.0)))


NAMES = ("Thomas Müller", "G. Müller", "Martin Ødegaard", "Kevin De Bruyne", "Jo Berg", "Al Berg", "Jo Berg")
PLAYERS = Players(tuple("1234567"), NAMES, ("",) * 7, ("",) * 7, np.ones(7, bool))
IS_VISIBLE = np.arange(7) != 1


@pytest.mark.parametrize(
    ("key", "expected"), [("muller", 0), ("Odegaard", 2), ("de bruyne", 3), ("Al Berg", 5), (7, 6), ("5", 4)]
)
def test_a_player_is_found_by_id_name_or_surname(key, expected):
    assert find_player(PLAYERS, key, IS_VISIBLE) == expected


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("Berg", r"several players; choose from Jo Berg \(id 5\), Al Berg, Jo Berg \(id 7\)"),
        ("G. Müller", "in view at that moment; choose from Thomas Müller, Martin Ødegaard"),
        ("", "no one player"),
    ],
)
def test_an_unclear_name_lists_the_names_to_choose_from(key, message):
    with pytest.raises(arm_jax.InputError, match=message):
        find_player(PLAYERS, key, IS_VISIBLE)
