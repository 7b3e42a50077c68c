"""Real possessions against generated ones."""
