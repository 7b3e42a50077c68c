"""Training on matches: the receiver model first, and then the action model on its labels."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from arm_jax.core.errors import InputError
from arm_jax.core.match.record import Match
from arm_jax.core.training.files import checkpoint_paths, holds
from arm_jax.core.training.runs import Recipe, Run, copy_run, load_run
from arm_jax.core.training.split import Part
from arm_jax.core.training.task import Example
from arm_jax.core.training.trainer import BaseTrainer
from arm_jax.data.episodes import SpellMask
from arm_jax.data.examples import build_receiver_examples
from arm_jax.model import SHIPPED
from arm_jax.model.config import FINE_TUNING_RATE, PRESETS, Config
from arm_jax.model.trained import build_model
from arm_jax.training.batches import build_action_examples
from arm_jax.training.tasks import build_action_task, build_receiver_task

TEACHER_SPELL_COUNT = 4000  # in fine-tuning, the starting model's predictions weigh as much as this many spells
MAX_DISTILLATION_WEIGHT = 5.0


class Trainer(BaseTrainer):
    """Trains the receiver and action models on one split."""

    shipped, fine_tuning_rate = SHIPPED, FINE_TUNING_RATE

    def train_receiver(self, directory: Path) -> Run:
        """Train the receiver model."""

        def build_examples(match: Match, spells: SpellMask, config: Config) -> Example:
            return build_receiver_examples(match, spells & (match.spells.success | config.failed_passes), config)

        return self._train_model(directory, "receiver", self.parent("receiver"), build_examples, {})

    def train_labeller(self, directory: Path, receiver_run: str | None = None) -> Run:
        """Train the receiver model for `train_action`, or copy that of `receiver_run`.

        It is trained from scratch if the run to fine-tune was saved without one.
        """
        if receiver_run is not None:
            return copy_run(load_run(receiver_run, "receiver", SHIPPED), directory)
        start = self.options.start_from
        has_none = start is not None and holds(Path(start), "arm") and not checkpoint_paths(Path(start, "receiver"))
        options = dataclasses.replace(self.options, start_from=None) if has_none else self.options
        return dataclasses.replace(self, options=options).train_receiver(directory)

    def train_action(self, directory: Path, receiver: Run, **overrides: Any) -> Run:
        """Train the action model, with `overrides` of the preset's `Config`."""
        parent, labeller = self.parent("arm"), build_model(receiver)
        teacher = None if parent is None else build_model(parent)
        if teacher is not None and "distillation_weight" not in self.options.config_changes:
            spell_count = sum(int(self.split.spells(match, "train").sum()) for match in self.matches)
            weight = min(TEACHER_SPELL_COUNT / max(spell_count, 1), MAX_DISTILLATION_WEIGHT)
            overrides = {"distillation_weight": round(weight, 3)} | overrides

        def build_examples(match: Match, spells: SpellMask, config: Config) -> Example:
            return build_action_examples(match, spells, config, labeller, teacher)

        has_own_split = receiver.recipe.split.shares != self.split.shares
        trainer = dataclasses.replace(self, split=self.split.after(receiver.recipe.split)) if has_own_split else self
        return trainer._train_model(directory, "arm", parent, build_examples, overrides)

    def _train_model(
        self,
        directory: Path,
        model: Literal["arm", "receiver"],
        parent: Run | None,
        build_examples: Callable[[Match, SpellMask, Config], Example],
        overrides: dict[str, Any],
    ) -> Run:
        options = self.options
        preset, schedule = PRESETS[model, options.preset]
        if parent is None:
            config = options.config(preset)
        elif options.preset == "default":
            config = options.tuned_config(Config.from_json(parent.recipe.config), lambda config: config.shape)
        else:
            raise InputError("--start-from keeps that run's networks, whatever their preset; drop one of them")
        config = dataclasses.replace(config, **overrides)

        def build_part(match: Match, part: Part) -> Example | None:
            spells = self.split.spells(match, part)
            return build_examples(match, spells, config) if spells.any() else None

        recipe = Recipe(model, dataclasses.asdict(config), options.schedule(schedule), self.split, options.seed)
        task = (build_action_task if model == "arm" else build_receiver_task)(config)
        return self.train(directory, recipe, task, self.examples(build_part), parent)
