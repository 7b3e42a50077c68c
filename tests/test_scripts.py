"""train.py and eval.py as a shell runs them: bad input ends in one line, and never a traceback."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import arm_jax.cli
import pcm_jax.cli
from tests.simulate import simulate_match, write_match

ROOT = Path(__file__).parents[1]


def script(name, *arguments, cwd, prefix=()):
    done = subprocess.run([*prefix, sys.executable, ROOT / name, *arguments], cwd=cwd, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done


@pytest.mark.parametrize(
    ("name", "model", "flag"), [("train.py", "receiver", "--start-from"), ("eval.py", "cvrnn", "--first-frame-only")]
)
def test_the_model_picks_the_package(name, model, flag, tmp_path):
    done = script(name, f"--model={model}", "--help", cwd=tmp_path)
    assert done.returncode == 0
    assert flag in done.stdout


def test_a_missing_model_lists_the_choices(tmp_path):
    done = script("train.py", cwd=tmp_path)
    assert done.returncode == 2
    assert "arm|receiver|cvrnn|players|classifier" in done.stderr


@pytest.fixture
def as_user():
    """A command prefix under which file permissions apply, even to root."""
    if os.name != "posix":
        pytest.skip("needs POSIX permissions")
    if os.geteuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("root can write to any directory, and setpriv is not here to prevent it")
    return ["setpriv", "--bounding-set", "-dac_override"] if os.geteuid() == 0 else []


def test_a_read_only_cache_gives_one_warning(tmp_path, monkeypatch, as_user):
    write_match(simulate_match(seconds=20), tmp_path / "match")
    (tmp_path / "cache" / "examples").mkdir(parents=True, mode=0o555)
    (tmp_path / "cache").chmod(0o555)
    monkeypatch.setenv("FOOTBALL_JAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    program = (
        "import arm_jax.cli, numpy; from arm_jax.core.training.examples import Examples; "
        "arm_jax.cli.main(['inspect', '--data=match']); print(len(Examples([('a', {'x': numpy.ones(7)})])))"
    )
    done = subprocess.run([*as_user, sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()[-1]) == (0, "7"), done.stderr
    assert done.stderr.count("FOOTBALL_JAX_CACHE") == 1


def test_an_unwritable_folder_is_named(tmp_path, as_user):
    write_match(simulate_match(seconds=20), tmp_path / "match")
    (tmp_path / "locked").mkdir(mode=0o555)
    done = script("train.py", "--model=arm", "--data=match", "--run=locked/run", cwd=tmp_path, prefix=as_user)
    assert done.returncode == 2
    assert done.stderr == "error: locked/run: Permission denied; check the path, its permissions and the free space\n"


@pytest.mark.parametrize("main", [arm_jax.cli.main, pcm_jax.cli.main], ids=["arm-jax", "pcm-jax"])
@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ("train --data nowhere", "nowhere"),
        ("train --run pretrained", "pass a folder"),
        ("train --seed -1", "pass a number from 0"),
        ("eval --run nowhere", "train it first"),
        ("eval --folds 2 --run somewhere", "drop one"),
        ("eval --epochs 3", "drop it, or pass --folds"),
    ],
)
def test_misuse_gets_one_line(main, arguments, remedy, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as ending:
        main(arguments.split())
    (line,) = capsys.readouterr().err.splitlines()
    assert ending.value.code == 2
    assert remedy in line
