"""python -m benchmarks [PART ...]: time the product beside its peers, and print Markdown tables."""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
from importlib import import_module, metadata
from pathlib import Path

from benchmarks import commands, control, device, library, networks, overheads, tricks
from benchmarks.measure import ROOT


def peers_python(folder: Path) -> str:
    """The interpreter of the peers' environment, which is made on first use."""
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-qr", ROOT / "benchmarks/peers/requirements.txt"], check=True)
        (folder / "ready").touch()
    return str(python.absolute())


def main() -> None:
    parts = {
        "control": lambda: control.main(flags.data, peers_python(flags.peers), scratch, flags.only),
        "networks": lambda: networks.main(peers_python(flags.peers), scratch, flags.only, not flags.eager),
        "overheads": lambda: overheads.main(scratch),
        "tricks": lambda: tricks.main(flags.only),
        "device": lambda: device.main(scratch, flags.only),
        "reading": lambda: import_module("benchmarks.reading").main(peers_python(flags.peers)),
        "clips": lambda: import_module("benchmarks.clips").main(),
        "value": lambda: import_module("benchmarks.value").main(flags.data),
        "library": lambda: library.main(flags.data, scratch, flags.only),
        "commands": lambda: commands.commands(flags.data, scratch, flags.only),
        "season": lambda: commands.season(flags.data, scratch, flags.matches, flags.only),
        "inputs": lambda: import_module("benchmarks.inputs").main(flags.data),
        "manual": lambda: import_module("benchmarks.manual").main(flags.data, scratch, flags.pages),
    }
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--data", type=os.path.abspath, default="../shared/data", help="see docs/speed.md")
    parser.add_argument("--peers", type=Path, default=ROOT / ".venv-peers", help="the peers' environment")
    parser.add_argument("--pages", nargs="+", default=(), help="for `manual`: only these, such as docs/training.md")
    parser.add_argument("--only", nargs="+", default=(), help="only the rows whose names hold one of these")
    parser.add_argument("--eager", action="store_true", help="for `networks`: spare PyTorch its long compilation")
    parser.add_argument("--matches", nargs="+", type=int, default=(4, 16), help="for `season`: its sizes")
    parser.add_argument("--keep", type=os.path.abspath, help="a folder that keeps what the parts write and compile")
    flags = parser.parse_args()
    flags.data = Path(flags.data)
    if unknown := set(flags.parts) - set(parts):
        parser.error(f"no part is called {', '.join(unknown)}; choose from {', '.join(parts)}")
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, JAX {metadata.version('jax')}")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(flags.keep or folder)
        scratch.mkdir(parents=True, exist_ok=True)
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(scratch / "inductor")
        for name in flags.parts or parts:
            parts[name]()


if __name__ == "__main__":
    main()
