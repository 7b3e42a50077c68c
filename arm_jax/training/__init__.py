"""The action and receiver models' losses, and how each is trained on matches."""
