"""The flags that the two commands share."""

import contextlib
import dataclasses
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin, get_type_hints

import tyro

from arm_jax.core.console import print_message
from arm_jax.core.errors import InputError
from arm_jax.core.training.task import Schedule

if TYPE_CHECKING:
    from arm_jax.core.match import Matches
    from arm_jax.core.training.runs import Run
    from arm_jax.core.training.split import Split
    from arm_jax.core.training.trainer import Options


def flags_for(*settings: type, part: str = "config", without: tuple[str, ...] = ()) -> Any:
    """A base class with a flag for each field of the given dataclasses, which changes the preset's value.

    The comment on a field's line is its help. `part` says whether the flags shape the "config" or the "schedule".
    """
    flags = {}
    for kind in settings:
        comments = dict(re.findall(r"^    (\w+): .*  # (.*)$", inspect.getsource(kind), re.MULTILINE))
        for name, annotation in get_type_hints(kind).items():
            described = Annotated[annotation | None, tyro.conf.arg(help=comments.get(name), help_behavior_hint="")]  # type: ignore[valid-type]
            flags[name] = name, described, dataclasses.field(default=None, metadata={"changes": part})
    fields: Any = [flag for name, flag in flags.items() if name not in without]
    return dataclasses.make_dataclass(f"{part.title()}Flags", fields, frozen=True, kw_only=True)


_ScheduleFlags = flags_for(Schedule, part="schedule", without=("epochs", "batch_size", "learning_rate"))
_SCHEDULE = {"changes": "schedule"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataFlags:
    data: tuple[str, ...] = ("sample",)
    """Match folders, folders of them, `sample`, `open:idsse`, `open:metrica` or `open:skillcorner`."""

    def __post_init__(self) -> None:
        """Accept what Python callers pass: a string for a path, and one value, such as a `Match`, for a tuple."""
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, str) and Path in (field.type, *get_args(field.type)):
                object.__setattr__(self, field.name, Path(value))
            elif get_origin(field.type) is tuple and not isinstance(value, tuple):
                object.__setattr__(self, field.name, tuple(value) if isinstance(value, list | Iterator) else (value,))
            elif isinstance(value, Path) and str in (field.type, *get_args(field.type)):
                object.__setattr__(self, field.name, str(value))

    def check(self) -> None:
        """Refuse flags that do not go together."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class LearningFlags(_ScheduleFlags, DataFlags):  # type: ignore[misc, valid-type]
    """The flags that shape a training run, in `train` and in `eval --folds`."""

    preset: Literal["default", "paper"] = "default"
    """`paper` is the model as published."""
    seed: int = 0
    """Seeds the weights, the order of the batches and every sample."""
    epochs: int | None = dataclasses.field(default=None, metadata=_SCHEDULE)
    """Passes over the training examples, in place of the preset's schedule."""
    batch_size: int | None = dataclasses.field(default=None, metadata=_SCHEDULE)
    """Examples in a step, over all devices."""
    learning_rate: float | None = dataclasses.field(default=None, metadata=_SCHEDULE)
    """The peak of the learning rate."""
    tensorboard: Path | None = dataclasses.field(default=None, metadata={"changes": "logs"})
    """Also write the learning curves to this folder, for TensorBoard."""

    def check(self) -> None:
        if not 0 <= self.seed < 2**31:
            raise InputError(f"--seed is {self.seed}; pass a number from 0 to {2**31 - 1}")

    def changes(self, part: str | None = None) -> dict[str, Any]:
        """The values given for the flags that change a preset: its "config", its "schedule", or anything."""
        fields = [field for field in dataclasses.fields(self) if "changes" in field.metadata]
        given = {field.name: getattr(self, field.name) for field in fields if part in (None, field.metadata["changes"])}
        return {name: value for name, value in given.items() if value is not None}

    def options(self, start_from: str | None = None) -> "Options":
        """What a trainer needs to know of the flags."""
        from arm_jax.core.training.trainer import Options

        changes = self.changes("schedule"), self.changes("config")
        return Options(self.preset, self.seed, *changes, start_from, self.tensorboard)


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainFlags(LearningFlags):
    """Each package adds `model` and flags of its own."""

    run: Path | None = None
    """The run's folder; runs/MODEL by default. An interrupted run resumes."""
    test: tuple[str, ...] = ()
    """Ids of the matches to hold out; by default the last fifth."""
    validation: tuple[str, ...] = ()
    """Ids of the matches that select and calibrate the weights; by default the last tenth of the others."""
    overwrite: bool = False
    """Replace the run that the folder holds."""

    def folder(self, model: str) -> Path:
        if str(self.run) == "pretrained":
            raise InputError("--run=pretrained names the shipped weights, which stay as they are; pass a folder")
        return self.run or Path("runs", model)

    @contextlib.contextmanager
    def training(self, model: str, *parts: str) -> Iterator[tuple[Path, "Matches", "Split"]]:
        """Hold the run's folder, and only then read the matches and split them. `parts` are the runs inside it."""
        from arm_jax.core.notices import open_data
        from arm_jax.core.training.runs import claim_run
        from arm_jax.core.training.split import make_split

        with claim_run(self.folder(model), model, overwrite=self.overwrite, parts=parts):
            matches, _ = open_data(self.data)
            split = make_split(matches, self.test, self.validation)
            print_message(f"Split: {split.describe()}")
            yield self.folder(model), matches, split


@dataclasses.dataclass(frozen=True, kw_only=True)
class EvalFlags(LearningFlags):
    """Each package adds `model` and flags of its own."""

    run: str | None = None
    """A run's folder, or `pretrained`. By default runs/MODEL, or the shipped weights if nothing was trained."""
    out: Path | None = None
    """Where metrics.json and the figures go; reports/MODEL by default."""
    folds: int | None = None
    """Cross-validate by match, training a model for each fold."""

    def check(self) -> None:
        super().check()
        if self.folds is not None and self.run is not None:
            raise InputError("--folds trains a model for each fold, under --out, so it cannot score --run; drop one")
        shaping = ["preset"] * (self.preset != "default") + list(self.changes())
        if self.folds is None and shaping:
            flag = shaping[0].replace("_", "-")
            raise InputError(f"--{flag} shapes training, and a run keeps its own; drop it, or pass --folds")

    def folder(self, model: str) -> Path:
        return self.out or Path("reports", model)

    def load(self, model: str, shipped: Path, trained_inside: str | None = None) -> "Run":
        """The run to score, announced. `trained_inside` names the model whose runs train this one on their way."""
        from arm_jax.core.training.files import checkpoint_paths
        from arm_jax.core.training.runs import PRETRAINED, load_run

        defaults = [Path("runs", model)] + ([Path("runs", trained_inside, model)] if trained_inside else [])
        run = load_run(self.run or next(filter(checkpoint_paths, defaults), PRETRAINED), model, shipped)
        print_message(f"Using {run.label}")
        return run


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReportFlags(DataFlags):
    """Write report.html, its tables and clips.xml."""

    run: str = "pretrained"
    """A run's folder, or `pretrained` for the shipped weights."""
    value_run: str = "pretrained"
    """The run of the value model, which prices play in goals."""
    out: Path | None = None
    """Where the report goes; by default a folder in reports/."""
    team: str | None = None
    """Write an opposition report on this team, from those of the matches in which it plays."""
    kickoff: tuple[str, ...] = ()
    """The video's clock at each period's start, as 1=0:03:12 2=1:05:40; for several matches, as MATCH:1=0:03:12."""
    clips: tuple[str, ...] = ()
    """More moments for clips.xml, each a selection of the timeline table, as 'player_id=7&gave_away=true'."""
