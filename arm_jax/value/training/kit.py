"""The parts of a training loop of your own for the value model: `init`, batches, the loss and `save`."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Array, Float

from arm_jax.core.errors import InputError
from arm_jax.core.match.record import Match
from arm_jax.core.match.sources import MatchData, list_matches
from arm_jax.core.training.examples import Examples
from arm_jax.core.training.runs import PRETRAINED, Recipe, Run, claim_run, load_run, save_run
from arm_jax.core.training.split import Part, Split, make_split
from arm_jax.core.training.task import Example, Schedule
from arm_jax.model import SHIPPED
from arm_jax.value.config import ValueConfig
from arm_jax.value.data.examples import build_examples
from arm_jax.value.data.receivers import label_receivers
from arm_jax.value.threat import validate_value_model
from arm_jax.value.trained import ValueModel, init_params
from arm_jax.value.training.trainer import build_task, resolve_prior


def init_value_model(key: Array, config: ValueConfig = ValueConfig(), actions: str | Path | None = None) -> ValueModel:  # noqa: B008
    """Return an untrained value model.

    Args:
        key: A JAX random key.
        config: The networks' settings.
        actions: A season's table of actions, to which the position prior is fitted; by default the shipped prior.

    Returns:
        A pytree whose leaves are the networks' weights, so Optax takes it as it is.
    """
    prior = resolve_prior(None if actions is None else Path(actions), PRETRAINED)
    return ValueModel(jax.jit(init_params, static_argnums=(0, 1))(config, prior, key), prior, config)


def iterate_value_batches(
    value: ValueModel,
    matches: MatchData,
    split: Split | None = None,
    part: Part = "train",
    *,
    batch_size: int = 64,
    epochs: int = 1,
    seed: int = 0,
) -> Iterator[Example]:
    """Yield shuffled batches for `compute_value_loss`, all of one shape.

    Args:
        value: The model, whose prior gives the labels their xG.
        matches: The matches to learn from.
        split: From `make_split`. Without one, every spell is used.
        part: The part of the split to use.
        batch_size: Spells in a batch. An epoch's last batch is filled up from its first.
        epochs: How often each spell comes.
        seed: Sets their order.

    Yields:
        Arrays named by their path in `SpellExample`, such as `releases.positions`, with spells along axis 0.
    """
    validate_value_model(value)
    if batch_size < 1:
        raise InputError(f"batch_size={batch_size} must be at least 1")

    def build_match_examples(match: Match) -> Example | None:
        spells = split.spells(match, part) if split else np.ones(len(match.spells), bool)
        return build_examples(value.prior, match, spells, label_receivers(match, spells)) if spells.any() else None

    examples = Examples((match.id, build_match_examples(match)) for match in list_matches(matches))
    for epoch in range(epochs):
        order = np.random.default_rng([seed, epoch]).permutation(len(examples))
        for start in range(0, len(order), batch_size):
            yield examples.take(order.take(range(start, start + batch_size), mode="wrap"))


def compute_value_loss(value: ValueModel, batch: Example, key: Array | None = None) -> Float[Array, ""]:
    """Return the training objective, averaged over the batch and the ensemble. It is pure.

    Args:
        value: The model.
        batch: From `iterate_value_batches`.
        key: A JAX random key, which turns the augmentation on.

    Returns:
        The weighted sum of the losses of threat, xG, completion and the options' results.
    """
    validate_value_model(value)
    task, shape = build_task(value.config, value.prior), (value.config.members, len(batch["is_kept"]))
    keys = jax.random.split(jax.random.key(0) if key is None else key, shape)
    compute_batch_losses = jax.vmap(lambda *arguments: task.loss(*arguments, key is not None)[0], (None, 0, 0))  # type: ignore[call-arg]
    return jax.vmap(compute_batch_losses, (0, None, 0))(value.params, batch, keys).mean()


def save_value_model(
    value: ValueModel,
    run: str | Path,
    trained_on: Split | MatchData,
    start_from: str | Path | None = None,
    overwrite: bool = False,
) -> None:
    """Store a value model as a run, for `load`, `eval --run` and `report --value-run`.

    Args:
        value: Its weights, prior and config.
        run: The run's directory.
        trained_on: The split that it learned from, or else all the matches that it saw. `eval` never scores those.
        start_from: The run that its weights began as, or "pretrained". What that saw is not scored either.
        overwrite: Replace a run that the directory holds.
    """
    validate_value_model(value)
    split = trained_on
    if not isinstance(split, Split):
        split = Split(tuple(share._replace(starts_s=(0.0,), parts=("train",)) for share in make_split(split).shares))
    if start_from is not None:
        split = split.after(load_run(start_from, "value", SHIPPED).recipe.split)
    recipe = Recipe("value", dataclasses.asdict(value.config), Schedule(), split, 0, {"places": value.prior.to_json()})
    with claim_run(Path(run), "value", overwrite=overwrite):
        save_run(Run(Path(run), recipe, jax.device_get(value.params), True, [], {}))
