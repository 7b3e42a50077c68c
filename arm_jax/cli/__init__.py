"""The `arm-jax` command."""

from arm_jax.cli.commands import main

__all__ = ["main"]
