"""Every command in the manual, as it is written there, each page in a copy of the checkout of its own.

The pages of results get the real matches that they name, so this part also makes their figures again.
"""

import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from arm_jax.core.match.readers import discovery
from benchmarks.measure import ROOT, show
from tests.manual import PAGES, commands
from tests.simulate import simulate_match, write_match

CHECKOUT = ("arm_jax", "pcm_jax", "train.py", "eval.py")


def main(shared: Path, scratch: Path, only: tuple[str, ...]) -> None:
    data, rows = _data(shared, scratch / "manual-data"), []
    for page in PAGES:
        name = page.relative_to(ROOT).as_posix()
        lines = [words for words in commands(page) if not any("open:" in word for word in words)]  # those download
        if (only and name not in only) or not lines:
            continue
        home = scratch / name.replace("/", "-")
        home.mkdir()
        for part in CHECKOUT:  # copied, because the model cards' commands replace the shipped weights
            (shutil.copytree if (ROOT / part).is_dir() else shutil.copy)(ROOT / part, home / part)
        for link, target in data.items():
            (home / link).symlink_to(target)
        settings = os.environ | {"PYTHONPATH": str(home), "FOOTBALL_JAX_CACHE": str(scratch / "manual-cache")}
        start = time.perf_counter()
        for words in lines:
            print("$", shlex.join(words), file=sys.stderr, flush=True)
            command = [str(Path(sys.executable).with_name(words[0])), *words[1:]]
            subprocess.run(command, cwd=home, env=settings, stdout=sys.stderr, check=True)
        rows.append([name, len(lines), f"{time.perf_counter() - start:.0f}"])
    show("The manual's commands", ["Page", "Commands", "Seconds"], rows)


def _data(shared: Path, folder: Path) -> dict[str, Path]:
    """What each name in the manual stands for. A reader's own `matches` are four short simulated ones."""
    if not folder.exists():
        for seed in range(4):
            write_match(simulate_match(seed, seconds=240), folder / "matches" / f"2025-04-{12 + seed}")
        for name, pattern in {"hawkeye": "hawkeye_*.samples.*", "my-match": "hawkeye_2_46.*"}.items():
            (folder / name).mkdir()
            files = discovery.sample().lead.parent
            for path in (*files.glob(pattern), files / "hawkeye_meta.json"):
                shutil.copy(path, folder / name)
    real = {"actions.parquet": shared / "wyscout-actions.parquet", "epv-grid.csv": shared / "reference/epv-grid.csv"}
    return real | {path.name: path for path in (*shared.iterdir(), *folder.iterdir())}
