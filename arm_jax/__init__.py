"""Action rate models: what the player on the ball will do next, when, and where."""

import lazy_loader

# The public names stand in __init__.pyi. Each is imported on first use, so that `--help` does not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
