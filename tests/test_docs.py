"""The manual's examples run, its commands parse, and its links lead somewhere.

`python -m benchmarks manual` runs the commands in full.
"""

import dataclasses
import json
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

import arm_jax.cli
import pcm_jax.cli
from arm_jax.core.cli import command
from tests.manual import PAGES, ROOT, blocks, commands

FLAGGED = {" ".join(words): words for page in PAGES for words in commands(page) if words[1] != "-c"}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    assert len(names) > 2


def build_sample_clip(end_s=240):
    """Return the start of `sample`, as imputing all of it takes half a minute."""
    match = arm_jax.read_match("sample")
    is_kept = (match.period == 1) & (match.time_s < end_s)
    arrays = {name: field[is_kept] for name, field in vars(match).items() if isinstance(field, np.ndarray)}
    return dataclasses.replace(
        match, **arrays, spells=match.spells[(match.spells.period == 1) & (match.spells.end_s < end_s)]
    )


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.ipynb")), ids=lambda path: path.name)
def test_the_notebook_runs_and_stores_no_outputs(path, tmp_path, monkeypatch):
    cells = [cell for cell in json.loads(path.read_text("utf-8"))["cells"] if cell["cell_type"] == "code"]
    assert not any(cell["outputs"] or cell["execution_count"] for cell in cells)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pyplot, "show", lambda: (pyplot.gcf().canvas.draw(), pyplot.close()))
    pyplot.switch_backend("agg")
    names = {"__name__": "example"}
    for cell in cells:
        source = "".join(line for line in cell["source"] if not line.startswith("%"))
        exec(compile(source, f"{path.name}, {cell['id']}", "exec"), names)
        if names["DATA"] == "sample":
            names["DATA"] = build_sample_clip()
    assert len(names["change"].after.options) and names["defender"].peak_distance_m > 0
    assert np.isfinite(names["gradient"]).all() and names["goals_per_m"].max() > 0


class ParsedError(Exception):
    """Ends a command once its flags have been accepted."""


@pytest.mark.parametrize("words", [pytest.param(words, id=line) for line, words in FLAGGED.items()])
def test_the_commands_parse(words, monkeypatch):
    def stop():
        raise ParsedError

    monkeypatch.setattr(command, "_prepare_jax", stop)
    if words[0] in ("arm-jax", "pcm-jax"):
        package, argv = words[0], words[1:]
    else:
        monkeypatch.setattr("sys.argv", words[1:])
        model, flags = command.parse_model(None)
        package, argv = "arm-jax" if model in ("arm", "receiver", "value") else "pcm-jax", [Path(words[1]).stem, *flags]
    with pytest.raises(ParsedError):
        {"arm-jax": arm_jax.cli, "pcm-jax": pcm_jax.cli}[package].main(argv)


def test_the_links_lead_to_files():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("package", [arm_jax, pcm_jax], ids=lambda package: package.__name__)
def test_the_api_page_lists_what_the_package_offers(package):
    section = (ROOT / "docs" / "api.md").read_text("utf-8").split(f"## `{package.__name__}`")[1].split("\n## ")[0]
    listed = {name for row in section.splitlines() if row for name in re.findall(r"`(\w+)`", row.split("|")[1])}
    assert set(package.__all__) - {"InputError"} <= listed
    assert all(hasattr(package, name) for name in listed)
