"""Training a run: the classifier, then the player VRNN, then the map VRNN, which depends on both."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from arm_jax.core.errors import InputError
from arm_jax.core.match.record import Match
from arm_jax.core.training import files
from arm_jax.core.training.examples import Examples
from arm_jax.core.training.runs import Recipe, Run, copy_run, load_run
from arm_jax.core.training.split import Part
from arm_jax.core.training.task import Example, Params, Schedule
from arm_jax.core.training.trainer import BaseTrainer
from pcm_jax.control.epv import load_epv
from pcm_jax.control.parameters import DEFAULTS, ControlParameters
from pcm_jax.data.sequences import OpenPlay
from pcm_jax.data.windows import select_complete
from pcm_jax.model.configs import ARCHITECTURE_FIELDS, CVRNNConfig, PlayerConfig, Variant
from pcm_jax.model.trained import WEIGHTS, Model, add_run, get_config
from pcm_jax.training import calibration, tasks
from pcm_jax.training.examples import (
    build_labelled_windows,
    build_map_examples,
    build_pair_examples,
    map_examples,
    nudge_windows,
)

MATCHES_PER_INTERVAL_S = 80  # training windows start 0.2 s apart, and up to 1 s apart with this many matches
FIRST_WINDOW_COPIES = 3
MAX_PAIRS = 10_000  # the classifier needs no more
MAX_MAP_WINDOWS = 80_000  # including nudged copies; each takes 35 kB of the cache while training runs
PARTS = ("classifier", "players")  # the runs inside a cvrnn run's directory


def load_player_run(run: str) -> Run:
    """Return the player VRNN of `run`, or raise if it has none."""
    if files.holds(Path(run), "cvrnn") and not files.holds(Path(run, "players"), "players"):
        raise InputError(f"{run} has no VRNN over the players; name a run of the default preset, or `pretrained`")
    return load_run(run, "players", WEIGHTS)


def load_parent_control(start_from: str, model: str) -> ControlParameters:
    """Return the parameters of pitch control of the run that is to be fine-tuned, after validating that it can be."""
    if model != "classifier":
        load_player_run(start_from)
    return add_run(Model(), load_run(start_from, model, WEIGHTS)).control


@dataclasses.dataclass(frozen=True)
class Trainer(BaseTrainer):
    """Trains networks on one split. Variants of the map VRNN share its classifier, player VRNN and examples.

    Each network starts from its own schedule in `tasks`, and the user's changes apply to all of them.
    """

    control: ControlParameters = DEFAULTS
    player_steps: int | None = None  # overrides the player VRNN's epochs and max_steps
    players_run: str | None = None  # a trained player VRNN to copy in place of training one
    shipped, fine_tuning_rate = WEIGHTS, 0.4

    @functools.cached_property
    def windows(self) -> tuple[Examples, Examples]:
        """The training and the validation windows. A smoothed feed is sampled half as densely as a raw one."""
        interval_s = len(self.matches) / MATCHES_PER_INTERVAL_S

        def build(match: Match, part: Part) -> Example | None:
            if not (is_allowed := self.split.frames(match, part)).any():
                return None
            play = OpenPlay(match)
            if part != "train":
                return build_labelled_windows(play, is_allowed, 1.0, self.control)
            own_interval_s = float(np.clip(interval_s * (1 + play.is_smoothed), 0.2, 1))
            return build_labelled_windows(play, is_allowed, own_interval_s, self.control, FIRST_WINDOW_COPIES)

        parts = self.examples(build)
        for name, windows in zip(("training", "validation"), parts, strict=True):
            if not any(len(select_complete(batch)["value"]) for batch in windows.batches(1024)):
                raise InputError(
                    f"too little data: no {name} possession is tracked for five consecutive seconds; "
                    "pass more --data, with continuous tracking rather than key frames"
                )
        return parts

    def _train_network(
        self,
        directory: Path,
        model: str,
        config_changes: Mapping[str, Any],
        schedule: Schedule,
        examples: tuple[Examples, Examples],
        calibrate: Callable[[Any, Params], dict[str, Any]] = lambda config, params: {},
        needs: list[Run] | None = None,
    ) -> Run:
        """Train the preset's network with the `config_changes` that it has fields for, or fine-tune `start_from`."""
        options, parent = dataclasses.replace(self.options, config_changes=config_changes), self.parent(model)
        if parent is None:
            config = options.config(tasks.PRESETS[model][options.preset])
        else:
            config = options.tuned_config(get_config(parent), _get_architecture)
        stored = tasks.describe_config(config, self.control, options.preset)
        stored |= {} if needs is None else {"needs": [run.recipe.model for run in needs]}
        split = self.split
        for run in needs or ():
            split = split if run.recipe.split == self.split else split.after(run.recipe.split)
        recipe, task = Recipe(model, stored, schedule, split, options.seed), tasks.make_task(config, self.control)
        return self.train(directory, recipe, task, examples, parent, calibrate=functools.partial(calibrate, config))

    def train_model(self, model: str, directories: dict[Variant, Path]) -> dict[Variant, dict[str, Run]]:
        """Train `model`, and return each variant's runs by model name. Only a cvrnn has more than one variant."""
        variant, root = next(iter(directories.items()))
        if model == "cvrnn":
            return self.train_cvrnns(root, directories)
        return {variant: {model: self.train_players(root) if model == "players" else self.train_classifier(root)}}

    def train_classifier(self, directory: Path, is_part: bool = False) -> Run:
        """Train the classifier. If it `is_part` of a cvrnn run, `width` belongs to the map VRNN."""
        changes = {name: value for name, value in self.options.config_changes.items() if not is_part or name != "width"}
        build = functools.partial(build_pair_examples, control=self.control)
        training, validation = (map_examples(part, build, 1 + len(part) // MAX_PAIRS) for part in self.windows)
        schedule = self.options.schedule(tasks.SCHEDULES["classifier"])
        return self._train_network(directory, "classifier", changes, schedule, (training, validation))

    def train_players(self, directory: Path) -> Run:
        """Train and calibrate the player VRNN, or copy that of `players_run`."""
        if self.players_run is not None:
            return copy_run(load_player_run(self.players_run), directory)
        schedule = self.options.schedule(tasks.SCHEDULES["players"])
        if (steps := self.player_steps) is not None:
            schedule = dataclasses.replace(schedule, max_steps=steps, epochs=steps + 1)

        def calibrate(config: PlayerConfig, params: Params) -> dict[str, Any]:
            model = Model(players=jax.device_put(params), players_config=config, control=self.control)
            return calibration.calibrate_players(model, *self.windows, load_epv())

        return self._train_network(directory, "players", self.options.config_changes, schedule, self.windows, calibrate)

    def train_cvrnns(self, root: Path, directories: dict[Variant, Path]) -> dict[Variant, dict[str, Run]]:
        """Train a map VRNN of each variant in its directory, and the networks that they share in `root`."""
        options, is_paper = self.options, self.options.preset == "paper"
        for presets in tasks.PRESETS.values():  # so that an invalid flag is refused before any training
            options.config(presets["default"])
        if (root / "movement" / "checkpoints").is_dir():
            raise InputError(
                f"{root} was started by an earlier release, with a movement network that this one no longer trains. "
                "Finish it with that release, or train afresh with --overwrite or another --run"
            )
        needs = [self.train_classifier(root / "classifier", is_part=True)]
        needs += [] if is_paper else [self.train_players(root / "players")]
        schedule, examples = self._build_map_examples(functools.reduce(add_run, needs, Model()), is_paper)

        def calibrate(config: CVRNNConfig, params: Params) -> dict[str, Any]:
            model, maps = (
                Model(cvrnn=params, cvrnn_config=config),
                calibration.subsample_examples(examples[1], 64)["maps"],
            )
            windows = calibration.subsample_examples(self.windows[0], 8192, lambda batch: batch["is_open_play"])
            return {
                "coherence": calibration.fit_coherence(model, maps, load_epv()) if config.spatial else 0.0,
                "regressions": calibration.fit_regressions(windows),
            }

        parts, runs = {run.recipe.model: run for run in needs}, {}
        for variant, directory in directories.items():
            changes = {**options.config_changes, "variant": variant}
            run = self._train_network(directory, "cvrnn", changes, schedule, examples, calibrate, needs)
            runs[variant] = {"cvrnn": run} | parts
        return runs

    def _build_map_examples(self, model: Model, is_paper: bool) -> tuple[Schedule, tuple[Examples, Examples]]:
        """Return the map VRNN's schedule and examples. Some epochs are spent on differently nudged copies."""
        schedule = self.options.schedule(tasks.CVRNN_SCHEDULES[self.options.preset])
        (training, validation), random = self.windows, np.random.default_rng(self.options.seed)
        candidates = range(2, 1 if is_paper else 1 + MAX_MAP_WINDOWS // len(training))
        copies = max((n for n in candidates if schedule.epochs % n == 0 and schedule.epochs > n), default=1)
        build, stride = functools.partial(build_map_examples, model), 1 + len(training) // MAX_MAP_WINDOWS
        augmented = build if is_paper else lambda windows: build(nudge_windows(windows, random))
        examples = map_examples(training, augmented, stride, copies), map_examples(validation, build)
        return dataclasses.replace(schedule, epochs=schedule.epochs // copies), examples


def _get_architecture(config: object) -> list[Any]:
    return [getattr(config, name, None) for name in ARCHITECTURE_FIELDS]
