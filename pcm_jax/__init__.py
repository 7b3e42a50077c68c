"""Pitch control, the conditional VRNN of Gu and De Silva, and a benchmark for possessions."""

import lazy_loader

# The public names stand in __init__.pyi. Each is imported on first use, so that `--help` does not wait for JAX.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
