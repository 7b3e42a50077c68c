"""Scores on football that a model never saw, each beside a baseline."""
