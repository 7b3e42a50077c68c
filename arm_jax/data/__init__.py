"""From a `Match`, or a user's arrays, to the graphs and targets that the networks learn from."""
