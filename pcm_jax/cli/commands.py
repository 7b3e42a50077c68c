"""The commands of `pcm-jax`. Each imports what it needs, so that `--help` is quick."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from arm_jax.core.cli import command
from arm_jax.core.cli import flags as shared
from arm_jax.core.errors import InputError
from pcm_jax.cli import fits
from pcm_jax.model.configs import ClassifierConfig, CVRNNConfig, PlayerConfig, Variant
from pcm_jax.trajectory.config import TrajectoryConfig

if TYPE_CHECKING:
    from arm_jax.core.match import Match
    from arm_jax.core.training.split import Split
    from pcm_jax.training.trainer import Trainer

_ConfigFlags = shared.flags_for(TrajectoryConfig, ClassifierConfig, CVRNNConfig, PlayerConfig, without=("variant",))
_SHAPES_TRAINING = {"changes": "run"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class ModelFlags(_ConfigFlags, shared.LearningFlags):  # type: ignore[misc, valid-type]
    model: Literal["cvrnn", "players", "classifier", "trajectory"] = "cvrnn"
    """`cvrnn` is the VRNN over maps, with the VRNN over the `players` and the `classifier` that labels the maps.
    `trajectory` is the masked trajectory model."""
    control: Path | None = dataclasses.field(default=None, metadata=_SHAPES_TRAINING)
    """Draw the maps with these parameters, from `fit-control`. The run keeps them."""
    player_steps: int | None = dataclasses.field(default=None, metadata=_SHAPES_TRAINING)
    """Train the player VRNN for this many steps, whatever the epochs."""
    players_run: str | None = dataclasses.field(default=None, metadata=_SHAPES_TRAINING)
    """Copy the player VRNN of this run, or of `pretrained`, in place of training one."""
    start_from: str | None = dataclasses.field(default=None, metadata=_SHAPES_TRAINING)
    """Fine-tune these weights: `pretrained`, or a run's folder."""

    def validate_networks(self) -> None:
        """Raise if a flag configures a network that will not be trained."""
        if self.model in ("players", "trajectory") and self.preset == "paper":
            network = "VRNN over the players" if self.model == "players" else "trajectory model"
            raise InputError(f"the paper has no {network}; drop --preset=paper, or pass --model=cvrnn")
        has_players = self.model in ("cvrnn", "players") and self.preset != "paper"
        is_trained = {
            ClassifierConfig: self.model in ("cvrnn", "classifier"),
            TrajectoryConfig: self.model == "trajectory",
            CVRNNConfig: self.model == "cvrnn",
            PlayerConfig: has_players and self.players_run is None,
        }
        valid = {field.name for config in is_trained if is_trained[config] for field in dataclasses.fields(config)}
        valid |= {
            "start_from",
            *["control"] * (self.model != "trajectory"),
            *["player_steps"] * is_trained[PlayerConfig],
        }
        valid |= {"players_run"} if has_players and self.model == "cvrnn" else set()
        if unused := (self.changes("config") | self.changes("run")).keys() - valid:
            raise InputError(
                f"--{min(unused).replace('_', '-')} shapes a network that this command does not train "
                f"(--model={self.model} --preset={self.preset}); drop it"
            )
        if self.start_from is not None and self.preset != "default":
            raise InputError("--start-from keeps that run's networks, whatever their preset; drop one of them")
        if self.player_steps is not None and self.player_steps < 1:
            raise InputError(f"--player-steps is {self.player_steps}; pass a value above 0")

    def make_trainer(self, matches: Sequence["Match"], split: "Split") -> "Trainer":
        from pcm_jax.control.parameters import DEFAULTS, load_control
        from pcm_jax.training.trainer import Trainer, load_parent_control

        control = DEFAULTS
        if self.start_from is not None:
            control = load_parent_control(self.start_from, "classifier" if self.players_run else self.model)
        control = control if self.control is None else load_control(self.control)
        return Trainer(matches, split, self.options(self.start_from), control, self.player_steps, self.players_run)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainFlags(shared.TrainFlags, ModelFlags):
    """Train the conditional VRNNs, with the classifier that they need, or one network alone."""

    variant: Variant = "full"
    """Where the labels enter the map VRNN: everywhere, the LSTM only, the prior and posterior only, or nowhere."""

    def check(self) -> None:
        super().check()
        self.validate_networks()
        if self.start_from is not None and Path(self.start_from).resolve() == self.folder(self.model).resolve():
            raise InputError(f"--start-from and --run both name {self.start_from}; pass another --run, to keep it")
        if self.model != "cvrnn" and self.variant != "full":
            raise InputError("--variant shapes the map VRNN; drop it, or pass --model=cvrnn")


@dataclasses.dataclass(frozen=True, kw_only=True)
class EvalFlags(shared.EvalFlags, ModelFlags):
    """Score a run, beside baselines, on what it never trained on."""

    first_frame_only: bool = False
    """Score forecasts from the first frame, generated play and the verdicts, as well as reconstruction."""
    variants: bool = False
    """Train the paper's four variants under --out, and give its Tables 1 and 2 and Figs. 5 and 6."""
    test: tuple[str, ...] = ()
    """With --variants, ids of the matches to hold out; by default the last fifth."""
    value_run: str = "pretrained"
    """The run of the value model, which prices the verdicts in goals."""

    def check(self) -> None:
        if (self.model != "cvrnn" and self.variants) or (
            self.model in ("classifier", "trajectory") and self.first_frame_only
        ):
            raise InputError("--variants and --first-frame-only score the VRNN; drop them, or pass --model=cvrnn")
        if self.test and (self.folds is not None or not self.variants):
            raise InputError("--test goes with --variants, and not with --folds; a run keeps its own split, so drop it")
        if self.variants and self.run is not None:
            raise InputError("--variants trains its four models under --out, so it cannot score --run; drop one")
        (shared.LearningFlags if self.variants else shared.EvalFlags).check(self)
        self.validate_networks()


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReportFlags(shared.ReportFlags):
    """Write the whole report: that of `arm-jax report`, and each possession against generated play."""

    epv: Path | None = None
    """A possession-value grid from `fit-epv`, or as CSV; by default the shipped one."""
    generator: Literal["players", "maps"] | None = None
    """Which VRNN draws the futures. `maps` is the paper's own comparison, and all that its preset can do."""
    action_run: str = "pretrained"
    """The run of the action model, which judges each touch."""


def _train(flags: TrainFlags) -> None:
    from pcm_jax.training.trainer import PARTS
    from pcm_jax.trajectory.training import TrajectoryTrainer

    with flags.training(flags.model, *PARTS * (flags.model == "cvrnn")) as (directory, matches, split):
        if flags.model == "trajectory":
            TrajectoryTrainer(matches, split, flags.options(flags.start_from)).fit(directory)
        else:
            flags.make_trainer(matches, split).train_model(flags.model, {flags.variant: directory})


def _eval(flags: EvalFlags) -> None:
    from arm_jax.core.training import files
    from pcm_jax.evaluation.evaluator import PossessionEvaluator, Settings
    from pcm_jax.model.trained import WEIGHTS
    from pcm_jax.trajectory.evaluation import TrajectoryEvaluator

    if flags.model == "trajectory":
        options = flags.options(flags.start_from)
        trajectory_evaluator = TrajectoryEvaluator(lambda: flags.load("trajectory", WEIGHTS), options)
        trajectory_evaluator.evaluate(flags.data, flags.folder(flags.model), flags.folds)
        return
    model = "players" if flags.model == "cvrnn" and files.holds(Path(flags.run or ""), "players") else flags.model
    settings = Settings(flags.first_frame_only or model == "players", flags.variants, flags.seed, flags.value_run)
    evaluator = PossessionEvaluator(
        model, settings, lambda: flags.load(model, WEIGHTS, None if model == "cvrnn" else "cvrnn"), flags.make_trainer
    )
    evaluator.evaluate(flags.data, flags.folder(flags.model), flags.folds, flags.test if flags.variants else None)


def _report(flags: ReportFlags) -> None:
    from pcm_jax.report import write_report

    write_report(flags, flags.epv, flags.generator, flags.action_run)


def main(argv: Sequence[str] | None = None) -> None:
    commands = {
        "train": (TrainFlags, _train),
        "eval": (EvalFlags, _eval),
        "report": (ReportFlags, _report),
        "fit-epv": (fits.FitEpvFlags, fits.fit_epv),
        "fit-control": (fits.FitControlFlags, fits.fit_control),
    }
    command.run_command("pcm-jax", commands, argv)
