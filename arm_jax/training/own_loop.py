"""Initialising and saving a model, for a custom training loop."""

import dataclasses
from pathlib import Path

import jax
from jaxtyping import Array

from arm_jax.core.match.sources import MatchData
from arm_jax.core.training.runs import Recipe, Run, claim_run, load_run, save_run
from arm_jax.core.training.split import Split, make_split
from arm_jax.core.training.task import Schedule
from arm_jax.model import SHIPPED
from arm_jax.model.config import Config
from arm_jax.model.networks import init_action_params
from arm_jax.model.trained import Model


def init_model(key: Array, config: Config = Config()) -> Model:  # noqa: B008
    """Return an untrained action model.

    Args:
        key: A JAX random key.
        config: Its size and layer.

    Returns:
        A pytree whose leaves are the weights, so Optax takes it as it is.
    """
    return Model(init_action_params(config, key), config)


def save(
    model: Model,
    run: str | Path,
    trained_on: Split | MatchData,
    start_from: str | Path | None = None,
    overwrite: bool = False,
) -> None:
    """Store an action model as a run, for `load`, `eval --run` and `report --run`.

    Args:
        model: Its weights and config.
        run: The run's folder.
        trained_on: The split that it learned from, or else all the matches that it saw. `eval` never scores those.
        start_from: The run that its weights began as, or "pretrained". What that saw is not scored either.
        overwrite: Replace a run that the folder holds.
    """
    split = trained_on
    if not isinstance(split, Split):
        split = Split(tuple(share._replace(starts_s=(0.0,), parts=("train",)) for share in make_split(split).shares))
    if start_from is not None:
        split = split.after(load_run(start_from, "arm", SHIPPED).recipe.split)
    recipe = Recipe("arm", dataclasses.asdict(model.config), Schedule(), split)
    with claim_run(Path(run), "arm", overwrite=overwrite):
        save_run(Run(Path(run), recipe, jax.device_get(model.params), True, [], {}))
