"""The `pcm-jax` command."""

from pcm_jax.cli.commands import main

__all__ = ["main"]
