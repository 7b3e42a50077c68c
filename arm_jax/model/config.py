"""The networks' hyperparameters, which every run stores, and the two presets."""

from __future__ import annotations

import dataclasses
from typing import Any

from arm_jax.core.errors import InputError
from arm_jax.core.training.task import Schedule

BUILT_IN_LAYERS = "geometric", "attention", "paper"
# The behaviour of a run that was stored before each of these fields existed.
_STORED_RUN_DEFAULTS = {
    "ball_delay_s": 0.0,
    "noise_m": 0.0,
    "recurrent": True,
    "motion_features": False,
    "set_pieces": False,
    "delay_players": False,
    "dropout": 0.0,
    "warp": 0.0,
}


@dataclasses.dataclass(frozen=True)
class Config:
    """Hyperparameters of the action and receiver networks. `PRESETS` marks which of the paper's are guesses."""

    layer: str = "attention"  # attention, geometric, paper (with the paper's inputs and heads), or a registered layer
    width: int = 32  # the size of each node's embedding
    layers: int = 1  # rounds of message passing
    heads: int = 4  # attention heads, which must divide the width; the paper's layer has none
    members: int = 3  # the size of the ensemble, whose predictions are averaged
    recurrent: bool = True  # add a GRU over the frames of a spell; the paper's layer always has one
    edges_s: tuple[float, ...] = (0.4, 0.7, 1.0, 1.4, 1.9, 2.6, 3.6, 5.0)  # the times at which the hazards may change
    shots: bool = True  # a shot is an outcome; otherwise it censors the spell
    set_pieces: bool = True  # read the kind of restart, and allow only its legal outcomes
    components: int = 4  # Gaussians in the mixture density over the carrier's position
    mirror: bool = True  # mirror the pitch: at random in training, and both ways in prediction
    warp: float = 0.0  # training rotates the pitch by up to this many radians, and scales it by up to this fraction
    degrade: float = 0.12  # the probability, in training, of hiding each input that some feeds lack
    noise_m: float = 0.7  # the standard deviation of the training noise on each player's position and velocity
    dropout: float = 0.0  # the dropout rate
    velocities: bool = True  # read the players' velocities
    motion_features: bool = False  # read the players' last 1.2 s of motion, and the carrier's along each lane
    ball_delay_s: float = 0.0  # read any ball this late (0 to 0.3, in tenths); a smoothed one is delayed regardless
    delay_players: bool = True  # delay a smoothed feed's players by its look-ahead, like its ball
    action_weight: float = 1.0  # the weight of the action loss (Eq. 11)
    movement_weight: float = 1.0  # the weight of the movement loss (Eq. 11)
    completion_weight: float = 0.5  # the weight of the pass completion loss
    drift_weight: float = 4.0  # the weight of the auxiliary loss on every player's next movement
    distillation_weight: float = 0.0  # in fine-tuning, the weight of staying near the start; set from the data's size
    failed_passes: bool = True  # the receiver model also trains on failed passes whose target the data names

    def __post_init__(self) -> None:
        sizes, weights = (
            ("layers", "heads", "members", "components"),
            ("action", "movement", "completion", "drift", "distillation"),
        )
        is_divisible = self.layer not in ("geometric", "attention") or not self.width % max(self.heads, 1)
        rules = [
            ("width", self.width >= 3, "be at least 3"),
            *((name, getattr(self, name) >= 1, "be at least 1") for name in sizes),
            ("width", is_divisible, f"be divisible by heads={self.heads}"),
            ("edges_s", sorted({0.39, *self.edges_s}) == [0.39, *self.edges_s], "increase, from 0.4 or later"),
            ("ball_delay_s", round(self.ball_delay_s, 6) in (0, 0.1, 0.2, 0.3), "be 0, 0.1, 0.2 or 0.3"),
            *((name, 0 <= getattr(self, name) <= 0.5, "lie in [0, 0.5]") for name in ("degrade", "warp", "dropout")),
            ("noise_m", self.noise_m >= 0, "be at least 0"),
            *((f"{name}_weight", getattr(self, f"{name}_weight") >= 0, "be at least 0") for name in weights),
        ]
        for name, holds, requirement in rules:
            if not holds:
                raise InputError(f"{name}={getattr(self, name)} must {requirement}")

    @property
    def is_recurrent(self) -> bool:
        """Whether the network carries a state from frame to frame."""
        return self.recurrent or self.layer == "paper"

    @property
    def shape(self) -> tuple[object, ...]:
        """The fields that determine the shapes of the parameters."""
        sizes = self.width, self.layers, self.heads, self.members, self.components
        switches = self.recurrent, self.set_pieces, self.motion_features, bool(self.drift_weight)
        return self.layer, self.edges_s, *sizes, *switches

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Config:
        """Return the config that a run stores."""
        return cls(**{**_STORED_RUN_DEFAULTS, **stored, "edges_s": tuple(stored["edges_s"])})


_PAPER = Config(
    layer="paper",  # the paper's
    width=64,  # a guess: the paper gives 256 for the receiver model alone
    layers=2,  # the paper's for the receiver model; a guess for the action model
    heads=1,  # unused
    components=4,  # a guess
    members=1,  # the paper's, as are the rest
    edges_s=(),
    shots=False,
    set_pieces=False,
    mirror=False,
    degrade=0.0,
    noise_m=0.0,
    drift_weight=0.0,
    failed_passes=False,
)
# The receiver model answers in hindsight. Its `ball_delay_s` lets it read a smoothed flight as recorded.
_RECEIVER = Config(ball_delay_s=0.3, delay_players=False)
# An example of the action model is a row of 8 frames.
_SCHEDULE = Schedule(epochs=30, batch_size=8, learning_rate=8e-3, weight_decay=0.4, average_decay=0.99)
_PAPER_SCHEDULE = dataclasses.replace(_SCHEDULE, epochs=24, learning_rate=6e-3, weight_decay=0.1)
PRESETS: dict[tuple[str, str], tuple[Config, Schedule]] = {
    ("arm", "default"): (Config(), _SCHEDULE),
    ("arm", "paper"): (_PAPER, _PAPER_SCHEDULE),
    ("receiver", "default"): (_RECEIVER, dataclasses.replace(_SCHEDULE, epochs=12, batch_size=64, weight_decay=0.6)),
    ("receiver", "paper"): (_PAPER, dataclasses.replace(_PAPER_SCHEDULE, batch_size=64)),
}
FINE_TUNING_RATE = 0.15  # of the preset's learning rate
