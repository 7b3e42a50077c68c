import dataclasses
import json
import shutil
import signal

import numpy as np
import pytest

from arm_jax.core.errors import InputError
from arm_jax.core.training.runs import Recipe, Run, load_run, save_run, ship_run
from arm_jax.core.training.split import Split
from arm_jax.core.training.task import Schedule

OLD, NEW = np.random.default_rng(0).normal(size=(2, 40, 50)).astype(np.float32)


def run_with(folder, weights):
    return Run(folder, Recipe("line", {"width": 123}, Schedule(), Split()), {"a": {"w": weights}}, True, [], {})


def weights_in(folder):
    return load_run(folder, "line", folder).params["a"]["w"]


@pytest.fixture
def folder(tmp_path):
    for weights in (OLD, OLD, NEW):
        save_run(run_with(tmp_path / "run", weights))
    return tmp_path / "run"


def flip_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)


def cut_off(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def test_the_newest_two_checkpoints_stay(folder):
    assert sorted(path.name for path in (folder / "checkpoints").iterdir()) == ["2", "3"]
    np.testing.assert_array_equal(weights_in(folder), NEW)


@pytest.mark.parametrize("damage", [flip_bit, cut_off])
def test_damage_to_any_file_is_harmless_or_named(folder, damage, caplog):
    newest, noticed = folder / "checkpoints" / "3", 0
    for path in [path for path in newest.rglob("*") if path.is_file() and path.stat().st_size]:
        sound = path.read_bytes()
        damage(path)
        caplog.clear()
        weights = weights_in(folder)
        named = f"{newest} is damaged" in caplog.text
        np.testing.assert_array_equal(weights, OLD if named else NEW)
        noticed += named
        path.write_bytes(sound)
    assert noticed >= 3  # the record, the index and the weights at least


def test_a_run_with_no_sound_checkpoint_is_refused(folder):
    for record in folder.rglob("record.json"):
        record.write_text(record.read_text().replace("123", "124"))
    with pytest.raises(InputError, match="every checkpoint is damaged"):
        weights_in(folder)


def test_a_write_that_runs_out_of_room_keeps_the_last_checkpoint(folder):
    resource = pytest.importorskip("resource", reason="needs POSIX limits on the size of a file")
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    large = np.random.default_rng(0).normal(size=2**21).astype(np.float32)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, limits[1]))
    try:
        with pytest.raises(InputError, match=r"could not write a checkpoint .*free some space"):
            save_run(run_with(folder, large))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    np.testing.assert_array_equal(weights_in(folder), NEW)
    save_run(run_with(folder, OLD))
    np.testing.assert_array_equal(weights_in(folder), OLD)


def test_the_wrong_model_a_newer_format_and_no_run_get_a_remedy(folder):
    with pytest.raises(InputError, match="holds a line run; pass --model=line"):
        load_run(folder, "arm", folder)
    with pytest.raises(InputError, match="no trained weights; train it first"):
        weights_in(folder / "missing")
    record = folder / "checkpoints" / "3" / "record.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 3}))
    with pytest.raises(InputError, match=r"format version 3.*upgrade football-jax"):
        weights_in(folder)


def test_shipped_weights_hold_no_path_and_open_anywhere(folder, tmp_path):
    ship_run(folder, "line", tmp_path / "weights")
    moved = shutil.move(tmp_path / "weights", tmp_path / "elsewhere")
    assert not [path for path in moved.rglob("*") if path.is_file() and bytes(tmp_path) in path.read_bytes()]
    shipped = load_run("pretrained", "line", moved)
    assert shipped.label == "the shipped weights"
    np.testing.assert_array_equal(shipped.params["a"]["w"], NEW)
    save_run(dataclasses.replace(run_with(folder, OLD), finished=False))
    with pytest.raises(InputError, match="unfinished"):
        ship_run(folder, "line", moved)
