"""A trained network as a pytree, and how to load one."""

import dataclasses
from typing import TYPE_CHECKING

import jax

from arm_jax.core.reprs import format_model
from arm_jax.core.training.task import Params
from arm_jax.model.config import Config

if TYPE_CHECKING:
    from arm_jax.core.training.runs import Run


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Model:
    """An action or receiver model. The leaves are its parameters, whose axis 0 indexes the ensemble's members."""

    params: Params
    config: Config = dataclasses.field(metadata={"static": True})

    def __repr__(self) -> str:
        return format_model(self, self.params, self.config)


def build_model(run: "Run") -> Model:
    """Return the model that `run` stores."""
    return Model(jax.device_put(run.params), Config.from_json(run.recipe.config))
