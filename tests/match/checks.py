import numpy as np


def assert_same(match, expected, atol=1e-3):
    assert match.players.id == expected.players.id
    for name in ("period", "time_s", "positions", "ball", "goalkeeper", "home_attacks_right"):
        np.testing.assert_allclose(getattr(match, name), getattr(expected, name), atol=atol, err_msg=name)
    np.testing.assert_allclose(match.velocities, expected.velocities, atol=20 * atol)
    assert_same_spells(match, expected)


def assert_same_spells(match, expected):
    for name, ours in match.spells._asdict().items():
        theirs = getattr(expected.spells, name)
        np.testing.assert_allclose(ours, theirs, atol=0.01, err_msg=name)


def noted(match, kind, words):
    return any(each == kind and words in sentence for each, sentence in match.notes)
