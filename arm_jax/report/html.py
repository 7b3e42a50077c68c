"""One offline HTML file that holds a page's data, styles and JavaScript modules."""

import base64
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2

from arm_jax.core.drawing import style

ASSETS = Path(__file__).parent / "assets"


def write_page(path: Path, asset_directories: Mapping[str, Path], **context: Any) -> None:
    """Render `assets/page.html` with `context`, every value of which is escaped.

    `asset_directories` maps each import prefix, such as `#report`, to its assets. The last one's `main.js` is run.
    """
    assets = _read_assets(tuple(asset_directories.items()))
    path.write_text(_load_template().render(style=style, **assets, **context), encoding="utf-8")


@functools.cache
def _read_assets(directories: tuple[tuple[str, Path], ...]) -> dict[str, Any]:
    imports, scripts, stylesheets = {}, [], []
    for prefix, directory in directories:
        for path in sorted((directory / "modules").rglob("*.js")):
            specifier = f"{prefix}/{path.relative_to(directory / 'modules').as_posix()}"
            imports[specifier] = "data:text/javascript;base64," + base64.b64encode(path.read_bytes()).decode()
        scripts += sorted(directory.glob("scripts/*.js"))
        stylesheets += sorted(directory.glob("styles/*.css"))
    stylesheets.sort(key=lambda path: path.name == "paper.css")
    return {
        "import_map": {"imports": imports},
        "entry": f"{directories[-1][0]}/main.js",
        "scripts": [path.read_text("utf-8") for path in scripts],
        "stylesheets": [path.read_text("utf-8") for path in stylesheets],
    }


@functools.cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("page.html")
