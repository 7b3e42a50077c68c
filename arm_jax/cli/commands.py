"""The `arm-jax` command. JAX and pandas are imported only once the flags are read, so that `--help` is quick."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

from arm_jax.core.cli import command
from arm_jax.core.cli import flags as shared
from arm_jax.core.errors import InputError
from arm_jax.model.config import Config
from arm_jax.value.config import ValueConfig

_ConfigFlags = shared.flags_for(Config)
VALUE_SETTINGS = tuple(field.name for field in dataclasses.fields(ValueConfig))


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelFlags(_ConfigFlags):  # type: ignore[misc, valid-type]
    model: Literal["arm", "receiver", "value"] = "arm"
    """`arm` predicts the next action, and trains on its way a `receiver` model, which says who a pass was for.
    `value` values play in goals."""
    start_from: str | None = None
    """Fine-tune these weights: `pretrained`, or a run's folder."""
    actions: Path | None = None
    """For `value`: a season's table of actions, from which to fit what depends on the ball's place alone."""

    def check_model(self, preset: str, config_changes: Iterable[str]) -> None:
        """Refuse the flags that the chosen model would ignore."""
        if self.model != "value" and self.actions is not None:
            raise InputError("--actions is for --model=value; drop one of them")
        foreign = [name for name in config_changes if name not in VALUE_SETTINGS] + ["preset"] * (preset != "default")
        if self.model == "value" and foreign:
            raise InputError(f"the value model has no --{foreign[0].replace('_', '-')}; drop it")


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainFlags(shared.TrainFlags, ModelFlags):
    """Train a model on matches."""

    receiver_run: str | None = None
    """For `arm`: copy the receiver model of this run, or of `pretrained`, in place of training one."""

    def check(self) -> None:
        super().check()
        if self.model != "arm" and self.receiver_run is not None:
            raise InputError("--receiver-run is for --model=arm; drop one of them")
        self.check_model(self.preset, self.changes("config"))


@dataclasses.dataclass(frozen=True, kw_only=True)
class EvalFlags(shared.EvalFlags, ModelFlags):
    """Score a model, beside baselines, on football that it never saw."""

    compare: bool = False
    """With --folds, also train the model without player velocities and, for `arm`, the paper's preset and losses."""
    min_spells: int = 20
    """Rate only the players with this many spells."""
    value_run: str = "pretrained"
    """For `arm`: the run of the value model that the ratings use. They omit what it trained or validated on."""
    action_run: str = "pretrained"
    """For `value`: the action model's run, with its receiver model, which the ratings and the failed passes use."""

    def check(self) -> None:
        super().check()
        self.check_model(self.preset, self.changes("config"))
        if self.folds is None and (self.compare or self.start_from or self.actions):
            raise InputError("--compare, --start-from and --actions shape training; drop them, or pass --folds")
        if self.model != "arm" and self.value_run != "pretrained":
            raise InputError("--value-run is for the ratings of --model=arm; drop it")
        if self.model != "value" and self.action_run != "pretrained":
            raise InputError("--action-run is for --model=value; name the action model with --run")
        if self.compare and (self.preset != "default" or self.start_from):
            raise InputError("--compare trains both presets from scratch; drop it, or drop --preset and --start-from")


@dataclasses.dataclass(frozen=True, kw_only=True)
class InspectFlags(shared.DataFlags):
    """Say what was read, inferred, repaired and dropped in each match, and draw a frame of it."""

    out: Path = Path("reports/inspect")
    """Where the pictures and tables go."""


def train(flags: TrainFlags) -> None:
    from arm_jax.training.trainer import Trainer
    from arm_jax.value.training import ValueTrainer, resolve_prior

    if flags.start_from is not None and Path(flags.start_from).resolve() == flags.folder(flags.model).resolve():
        raise InputError(f"--start-from and --run both name {flags.start_from}; pass another --run, so that it is kept")
    with flags.training(flags.model, *["receiver"] * (flags.model == "arm")) as (folder, matches, split):
        options = flags.options(flags.start_from)
        trainer = Trainer(matches, split, options)
        if flags.model == "value":
            ValueTrainer(matches, split, options, resolve_prior(flags.actions, flags.start_from)).train_value(folder)
        elif flags.model == "receiver":
            trainer.train_receiver(folder)
        else:
            trainer.train_action(folder, trainer.train_labeller(folder / "receiver", flags.receiver_run))


def evaluate(flags: EvalFlags) -> None:
    from arm_jax.evaluation.evaluator import ActionEvaluator
    from arm_jax.model import SHIPPED
    from arm_jax.value.evaluation import ValueEvaluator

    load_run = functools.partial(flags.load, flags.model, SHIPPED, "arm" if flags.model == "receiver" else None)
    options = flags.options(flags.start_from)
    evaluator = (
        ValueEvaluator(load_run, flags.action_run, options, flags.actions, flags.compare, flags.min_spells)
        if flags.model == "value"
        else ActionEvaluator(flags.model, load_run, options, flags.value_run, flags.compare, flags.min_spells)
    )
    evaluator.evaluate(flags.data, flags.folder(flags.model), flags.folds)


def report(flags: shared.ReportFlags) -> None:
    from arm_jax.report import write_report

    write_report(flags)


def inspect(flags: InspectFlags) -> None:
    from arm_jax.cli import inspection

    inspection.inspect(flags.data, flags.out)


def main(argv: Sequence[str] | None = None) -> None:
    commands = {
        "train": (TrainFlags, train),
        "eval": (EvalFlags, evaluate),
        "report": (shared.ReportFlags, report),
        "inspect": (InspectFlags, inspect),
    }
    command.run_command("arm-jax", commands, argv)
