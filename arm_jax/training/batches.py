"""The action model's training examples, and batches of them for a custom training loop."""

import itertools
from collections.abc import Iterator
from typing import Literal

import jraph
import numpy as np
from jaxtyping import Bool

from arm_jax.core.errors import InputError
from arm_jax.core.match.record import Action, Match
from arm_jax.core.match.sources import MatchData, list_matches
from arm_jax.core.training.examples import Examples
from arm_jax.core.training.split import Split
from arm_jax.core.training.task import Example
from arm_jax.data.episodes import SpellMask
from arm_jax.data.examples import pack_examples, pad_rows, read_record, read_scenes, select_training_scenes
from arm_jax.data.graphs import encode_scenes
from arm_jax.data.history import EPISODE_TICKS
from arm_jax.data.scenes import LOSS, SHOT
from arm_jax.data.targets import Targets, make_targets
from arm_jax.model.config import Config
from arm_jax.model.trained import Model
from arm_jax.prediction.matches import predict_scenes
from arm_jax.prediction.receivers import intended_receivers

MIN_EXPECTED_COUNT = 5  # an outcome that never occurs where this many are expected is taken to be unrecorded
MIN_OUTCOME_FRACTIONS = {(LOSS, Action.LOSS): 0.04, (SHOT, Action.SHOT): 0.015}  # of the spells of a usual match


def find_unrecorded_outcomes(match: Match, outcome_count: int) -> Bool[np.ndarray, " outcome"]:
    """Return the mask of the outcomes that the match's labels omit, such as losses in an event file of passes."""
    is_unrecorded = np.zeros(outcome_count, bool)
    for (outcome, action), fraction in MIN_OUTCOME_FRACTIONS.items():
        is_expected = len(match.spells) * fraction >= MIN_EXPECTED_COUNT
        is_unrecorded[outcome] = is_expected and not (match.spells.action == action).any()
    return is_unrecorded


def build_action_examples(
    match: Match,
    spells: SpellMask,
    config: Config,
    receiver: Model | None = None,
    teacher: Model | None = None,
    match_index: int | None = None,
) -> Example:
    """Return the masked spells as rows of `EPISODE_TICKS` frames.

    Args:
        match: It must not be interpolated.
        spells: The spells to train on.
        config: That of the model to train.
        receiver: A receiver model, which labels the failed passes that name no receiver.
        teacher: The model that is being fine-tuned. Its hazards are the target of the distillation loss, and the only
            target for the outcomes that the match's labels omit.
        match_index: If given, the rows also hold it and their `spell` and `frame`.
    """
    match_scenes = select_training_scenes(match, spells, config, config.is_recurrent)
    is_unnamed = spells & (match.spells.receiver < 0) & ~match.spells.success
    intended = None if receiver is None else intended_receivers(receiver, match, is_unnamed)
    targets = make_targets(match, match_scenes, intended)
    if teacher is not None:
        is_unrecorded = find_unrecorded_outcomes(match, targets.outcome.shape[1])
        targets = targets._replace(
            unrecorded=np.broadcast_to(is_unrecorded, targets.outcome.shape),
            teacher_log_rates=predict_scenes(teacher, match, match_scenes).prediction.log_rates,
        )
    if match_index is not None:
        spell, frame = match_scenes.spell.astype(np.int32), match_scenes.frame.astype(np.int32)
        targets = targets._replace(match_index=np.full_like(spell, match_index), spell=spell, frame=frame)
    return pack_examples(match_scenes.scenes, targets)


def graph_batches(
    matches: MatchData,
    split: Split | None = None,
    part: Literal["train", "validation", "test"] = "train",
    *,
    config: Config = Config(),  # noqa: B008
    frames: int = 64,
    epochs: int = 1,
    seed: int = 0,
) -> Iterator[tuple[jraph.GraphsTuple, Targets]]:
    """Yield shuffled batches of one shape for `graph_loss`. The examples are kept on disk, so a season fits in memory.

    Args:
        matches: The matches to train on.
        split: From `make_split`. Without one, every spell is used.
        part: The part of the split to use.
        config: That of the model. It sets the delay of a smoothed feed, and whether frames come in episodes.
        frames: Graphs in a batch, a multiple of 8. Padding graphs fill the gaps between whole episodes.
        epochs: How many times each frame is yielded.
        seed: Seeds the order.

    Returns:
        Pairs of graphs, which have 23 slots for players and then the ball, and their targets. The targets'
        `match_index`, `spell` and `frame` say where each graph came from.
    """
    if frames < EPISODE_TICKS or frames % EPISODE_TICKS:
        raise InputError(f"frames={frames} must be a positive multiple of {EPISODE_TICKS}")

    def build_examples(match_index: int, match: Match) -> tuple[str, Example]:
        spells = split.spells(match, part) if split else np.ones(len(match.spells), bool)
        return match.id, build_action_examples(match, spells, config, match_index=match_index)

    examples = Examples(itertools.starmap(build_examples, enumerate(list_matches(matches))))
    row_count = frames // EPISODE_TICKS
    for epoch in range(epochs):
        order = np.random.default_rng([seed, epoch]).permutation(len(examples))
        for start in range(0, len(examples), row_count):
            rows = examples.take(order[start : start + row_count])
            batch = {name: pad_rows(np.concatenate(field), frames) for name, field in rows.items()}
            batch |= {name: np.where(batch["valid"], batch[name], -1) for name in ("match_index", "spell", "frame")}
            yield encode_scenes(read_scenes(batch)), read_record(Targets, batch)
