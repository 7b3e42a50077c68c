"""The networks' examples, and how each is trained on matches."""
