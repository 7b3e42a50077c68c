"""Training in other processes: killed, on several devices, and on several hosts."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from arm_jax.core.training.runs import load_run
from tests.training.regression import fit


def start(module, folder, **settings):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"} | settings
    command = [sys.executable, "-m", f"tests.training.{module}", str(folder)]
    return subprocess.Popen(command, env=environment, cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, text=True)


def finish(*processes):
    try:
        outputs = [process.communicate(timeout=240)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0] * len(processes)
    return outputs


def assert_like(folder, reference, tolerance):
    run = load_run(folder, "line", folder)
    assert run.finished
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 0, tolerance), run.params, reference.params)
    # The early losses still tell apart batches that the converged weights would not.
    early = [[row["train_loss"] for row in each.history[:3]] for each in (run, reference)]
    np.testing.assert_allclose(*early, rtol=10 * tolerance)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return fit(tmp_path_factory.mktemp("run"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs `fork` without `exec`, which is safe on Linux alone")
def test_twenty_kills_change_nothing(tmp_path, reference):
    (output,) = finish(start("killing", tmp_path))
    assert output.count("killed") >= 20
    assert "killed mid-save" in output
    assert "Resuming" in output
    fit(tmp_path)
    assert_like(tmp_path, reference, tolerance=0)


def test_four_devices_match_one(tmp_path, reference):
    finish(start("regression", tmp_path, JAX_NUM_CPU_DEVICES="4"))
    assert_like(tmp_path, reference, tolerance=1e-4)


@pytest.mark.skipif(sys.platform != "linux", reason="clusters run Linux")
def test_two_hosts_match_one_and_write_once(tmp_path, reference):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    cluster = {"JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address, "JAX_NUM_PROCESSES": "2"}
    finish(*(start("regression", tmp_path, JAX_PROCESS_ID=index, **cluster) for index in "01"))
    assert_like(tmp_path, reference, tolerance=1e-4)
    written = [sorted(path.name for path in run.glob("checkpoints/*")) for run in (tmp_path, reference.folder)]
    assert written[0] == written[1]
