"""Spells on the ball and possessions, from events or from the tracking alone."""
