"""A noisy linear regression through the real loop: `python -m tests.training.regression RUN` trains it."""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from arm_jax.core.training.devices import join_hosts
from arm_jax.core.training.examples import Examples
from arm_jax.core.training.loop import train
from arm_jax.core.training.runs import Recipe, claim_run
from arm_jax.core.training.split import Split
from arm_jax.core.training.task import Schedule, Task

SLOPES = np.array([[1.0], [-2.0], [0.5]], np.float32)


def init(key, example):
    return {"layer": {"kernel": 0.1 * jax.random.normal(key, (3, 1)), "bias": jnp.zeros(1)}}


def loss(params, example, key, training):
    x = example["x"] + (0.01 * jax.random.normal(key, (3,)) if training else 0)
    error = x @ params["layer"]["kernel"] + params["layer"]["bias"] - example["y"]
    return (error**2).sum(), {"error": abs(error).sum()}


def rows(seed, count):
    x = np.random.default_rng(seed).normal(size=(count, 3)).astype(np.float32)
    return {"x": x, "y": x @ SLOPES + 3}


def fit(folder, training=None, validation=None, overwrite=False, recipe=None, schedule=None, **more):
    """`recipe` and `schedule` hold changes to the usual ones, and `more` goes to `train`."""
    usual = {"epochs": 20, "batch_size": 30, "learning_rate": 0.2, "average_decay": 0.5}
    fields = {"model": "line", "config": {"inputs": 3}, "split": Split(), "scaling": {"x": 1.0}} | (recipe or {})
    recipe = Recipe(schedule=Schedule(**usual | (schedule or {})), **fields)
    training = Examples(training or [("first", rows(1, 100)), ("second", rows(2, 100))])
    validation = Examples(validation or [("third", rows(3, 50))])
    with claim_run(folder, recipe.model, overwrite):
        return train(folder, recipe, Task(init, loss), training, validation, **more)


if __name__ == "__main__":
    join_hosts()
    fit(Path(sys.argv[1]))
