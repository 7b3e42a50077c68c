"""Matches: from a provider's files to one validated record of arrays."""

from arm_jax.core.match.record import Action, BodyPart, Match, Players, SetPiece, Spells
from arm_jax.core.match.shared_ids import separate_players
from arm_jax.core.match.sources import MatchData, Matches, list_matches, open_matches, read_match
from arm_jax.core.match.team_size import validate_full_size

__all__ = [
    "Action",
    "BodyPart",
    "Match",
    "MatchData",
    "Matches",
    "Players",
    "SetPiece",
    "Spells",
    "list_matches",
    "open_matches",
    "read_match",
    "separate_players",
    "validate_full_size",
]
