"""Checks and repairs of raw tracking."""
