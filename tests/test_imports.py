"""The import directions, and what importing costs a user's own program."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

import arm_jax

ROOT = Path(__file__).parents[1]


def own_imports(folder):
    """Each (file, module) that the folder imports from this project, at any depth."""
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                names = [f"{node.module}.{alias.name}" for alias in node.names]
            else:
                names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            yield from ((path, name) for name in names if name.startswith(("arm_jax", "pcm_jax", "benchmarks")))


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [
        ("arm_jax", ("arm_jax",)),
        ("pcm_jax", ("pcm_jax", "arm_jax.core.", "arm_jax.report.", *(f"arm_jax.{name}" for name in arm_jax.__all__))),
        ("arm_jax/core", ("arm_jax.core.",)),
    ],
)
def test_imports_point_one_way(folder, allowed):
    found = list(own_imports(folder))
    assert found
    assert [pair for pair in found if not pair[1].startswith(allowed)] == []


LAYERS = {
    "arm_jax": "core data model prediction training value loading tactics evaluation report cli",
    "arm_jax/core": "errors reprs console folders cpu chunks compiled pitch plausibility frames match extraction "
    "notices outputs training evaluation cli drawing",
    "pcm_jax": "trajectory control data model benchmark training evaluation report cli",
}


@pytest.mark.parametrize("package", LAYERS)
def test_subpackages_import_only_earlier_layers(package):
    layers, prefix = LAYERS[package].split(), package.replace("/", ".") + "."
    upward_imports = []
    for path, name in own_imports(package):
        importer = path.relative_to(ROOT / package).parts[0].removesuffix(".py")
        imported = name.removeprefix(prefix).split(".")[0]
        if name.startswith(prefix) and layers.index(imported) > layers.index(importer):
            upward_imports.append(f"{path.relative_to(ROOT)}: {name}")
    assert upward_imports == []


def test_no_modules_import_each_other_even_inside_functions():
    def module(path):
        return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")

    folders = "arm_jax", "pcm_jax", "benchmarks"
    imported = {module(path): set() for folder in folders for path in (ROOT / folder).rglob("*.py")}
    for path, name in (pair for folder in folders for pair in own_imports(folder)):
        imported[module(path)].add(name if name in imported else name.rpartition(".")[0])
    assert len(list(graphlib.TopologicalSorter(imported).static_order())) == len(imported)


def test_importing_changes_no_setting_and_loads_no_heavy_library():
    program = """
import sys, jax
before = dict(jax.config.values)
from arm_jax import action_loss, load, make_graphs, predict, predict_match, rate_players, read_match
from pcm_jax import elbo_loss, forecast, load, pitch_control, reconstruct
assert {name: jax.config.values[name] for name in before} == before
assert not {"kloppy", "matplotlib", "mplsoccer"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)
