"""`python -m tests.training.killing RUN` kills training 20 times, printing after each whether it was mid-save."""

import os
import random
import signal
import sys
import time
from pathlib import Path

import orbax.checkpoint  # noqa: F401  (imported once, before the forks)

from arm_jax.core.training import loop
from tests.training.regression import fit


def saved(folder):
    return {path.name for path in folder.glob("checkpoints/*")}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    loop.SAVE_EVERY_S, loop.STEPS_PER_DISPATCH = 0.0, 1
    random.seed(0)
    for _ in range(20):
        before = saved(folder)
        if (child := os.fork()) == 0:
            fit(folder)
            os._exit(0)
        while saved(folder) == before and os.waitpid(child, os.WNOHANG) == (0, 0):
            time.sleep(0.002)
        time.sleep(random.uniform(0, 0.15))
        os.kill(child, signal.SIGKILL)
        _, status = os.waitpid(child, 0)
        assert os.WIFSIGNALED(status)
        print("killed mid-save" if any("tmp" in name for name in saved(folder)) else "killed", flush=True)
