from types import SimpleNamespace

import numpy as np
import pytest

from arm_jax.core.match.labels.late_duels import drop_late_duels
from arm_jax.core.match.record import Action, Spells, clock_s


@pytest.mark.parametrize(
    ("ball_x", "is_goalkeeper", "start_s", "expected_players"),
    [(50, True, 2, [1]), (46, True, 2, [0, 1]), (50, False, 2, [0, 1]), (50, True, 1, [0, 1])],
)
def test_only_an_instant_loss_to_a_goalkeeper_on_the_ball_is_dropped(ball_x, is_goalkeeper, start_s, expected_players):
    counts = []
    feed = SimpleNamespace(
        clock_s=clock_s(np.ones(40, int), np.arange(40) / 10),
        positions=np.tile(np.float32([[46, 0], [50, 0]]), (40, 1, 1)),
        ball=np.tile(np.float32([ball_x, 0, 0]), (40, 1)),
        players=SimpleNamespace(is_home=np.array([True, False])),
        count=lambda kind, count, sentence: counts.append(count),
    )
    columns = [1, 1], [start_s, 2.1], [2, 3], [0, 1], [Action.LOSS, Action.PASS], [False] * 2, [-1, -1]
    spells = Spells(*map(np.array, columns), np.zeros((2, 2)), np.zeros(2, bool), np.zeros(2, bool))
    kept = drop_late_duels(spells, feed, np.tile([False, is_goalkeeper], (40, 1)))
    assert kept.player.tolist() == expected_players and counts == [2 - len(expected_players)]
