import gc
import os
import tempfile
from importlib.metadata import version
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.shapes import install_shape_checks

ROOT = Path(__file__).parents[1]

# The tests keep a cache of their own, and run on the CPU unless JAX_PLATFORMS names an accelerator.
_cache = tempfile.TemporaryDirectory(prefix="football-jax-tests-", ignore_cleanup_errors=True)
os.environ["FOOTBALL_JAX_CACHE"] = os.environ.get("FOOTBALL_JAX_TEST_CACHE", _cache.name)
os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "1")
# Workers, subprocesses and later runs share compiled programs. JAX keys each by its HLO, its flags and the CPU.
COMPILED_DIRECTORY = Path(os.environ.get("FOOTBALL_JAX_TEST_CACHE", ROOT / ".pytest_cache"), "compiled")
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(COMPILED_DIRECTORY))
os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")  # source locations slow lowering and compilation
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")

# Compilation is most of the tests' time, and XLA's older code generator is faster. XLA aborts on an unknown flag, so it
# is set only for the release that it was checked on. `.ci/installed` runs the commands with the default generator.
if version("jaxlib") == "0.12.2":
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_new_xtile_lowering=false")
gc.set_threshold(100_000)

# Every call in the models' code is checked against its annotated shapes.
install_shape_checks(
    [f"arm_jax.{name}" for name in ("core.pitch", "data", "model", "prediction", "training", "evaluation", "value")]
    + [f"pcm_jax.{name}" for name in ("control", "data", "model", "trajectory")]
)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_sessionfinish(session):
    from arm_jax.core.compiled import MAX_BYTES, trim

    if not hasattr(session.config, "workerinput"):
        trim(COMPILED_DIRECTORY, MAX_BYTES)


@pytest.fixture(scope="module", autouse=True)
def quick_compilation(request):
    """The models' tests run each program about once, so compiling is most of their time."""
    import jax

    jax.config.update(
        "jax_disable_most_optimizations",
        request.path.parent.name in ("arm", "pcm", "value", "tactics") or request.path.name == "test_docs.py",
    )


@pytest.fixture(scope="session")
def shared():
    """The folder of real matches that lies beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real matches in ../shared/data")
    return folder
