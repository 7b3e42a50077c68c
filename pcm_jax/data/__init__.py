"""From a `Match` to pitch-control maps, sequences of play and possession value."""
