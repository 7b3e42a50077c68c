"""A trained value model as a pytree."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from arm_jax.core.reprs import format_model
from arm_jax.core.training.devices import use_full_precision
from arm_jax.core.training.runs import Run
from arm_jax.core.training.task import Params
from arm_jax.value.config import LEGACY_VERSION, ValueConfig
from arm_jax.value.networks.legacy import LegacyValueNetwork
from arm_jax.value.networks.network import BaseValueNetwork, ValueNetwork
from arm_jax.value.networks.prior import PositionPrior
from arm_jax.value.networks.state import GameState, Touch


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class ValueModel:
    """The ensemble's weights, stacked by member on axis 0, are the leaves. The prior that they correct is fixed."""

    params: Params
    prior: PositionPrior = dataclasses.field(metadata={"static": True})
    config: ValueConfig = dataclasses.field(metadata={"static": True})

    def __repr__(self) -> str:
        return format_model(self, self.params, self.config)


def value_model_of(run: Run) -> ValueModel:
    """Return the model that `run` stores."""
    prior = PositionPrior.from_json(run.recipe.scaling["places"])
    return ValueModel(jax.device_put(run.params), prior, ValueConfig.from_json(run.recipe.config))


def build_network(config: ValueConfig, prior: PositionPrior, is_training: bool = False) -> BaseValueNetwork:
    """Return the unbound Flax module of `config.version`."""
    return (LegacyValueNetwork if config.version == LEGACY_VERSION else ValueNetwork)(config, prior, is_training)


def average_members(value: ValueModel, predict: Callable[[BaseValueNetwork], Any]) -> Any:
    """Return the ensemble mean of `predict(network)`, a pytree."""
    network = build_network(value.config, value.prior)
    with use_full_precision():
        predictions = jax.vmap(lambda params: predict(network.bind({"params": params})))(value.params)
    return jax.tree.map(lambda leaf: leaf.mean(0), predictions)


def init_params(config: ValueConfig, prior: PositionPrior, key: jax.Array) -> Params:
    """Return the untrained weights of every member."""
    is_first, vectors, zero = np.array([True, False]), np.zeros((2, 2), np.float32), np.float32(0)
    state = GameState(vectors, vectors, vectors[0], is_first, ~is_first, ~is_first, np.int32(0))
    inputs = jax.tree.map(jnp.asarray, (state, Touch(is_first, zero, zero, zero, False)))
    network = build_network(config, prior)
    return jax.vmap(lambda member_key: network.init(member_key, *inputs)["params"])(
        jax.random.split(key, config.members)
    )
