"""Visits every view of a page, and compares what it shows with the written tables."""

import functools
import re
from urllib.parse import urlencode

import pandas as pd

from tests.report.pages import page_data

KEY_COLUMNS = ("match", "spell", "possession", "team", "player_id", "role", "list", "phase", "set_piece", "run_type")
KEY_COLUMNS += ("split", "part", "zone", "measure", "receiver_id", "under_pressure", "section", "topic", "clock")

VISIT_FRAGMENTS = """(fragments) => {
  const cells = new Map();
  const problems = fragments.flatMap((fragment) => {
    history.replaceState(null, "", `#${fragment}`);
    dispatchEvent(new PopStateEvent("popstate"));
    const section = document.querySelector("section:not([hidden])");
    const findAll = (selector) => [...section.querySelectorAll(selector)];
    for (const node of findAll("[data-cell]")) {
      const cell = [node.dataset.cell, node.textContent, Number(node.dataset.scale ?? 1), node.getAttribute("href")];
      cells.set(String(cell), cell);
    }
    const getUnmarkedText = (node) =>
      node.dataset?.cell ? "" : (node.nodeValue ?? [...node.childNodes].map(getUnmarkedText).join(""));
    const figures = findAll(
      "td.figure, .estimate, .totals, .tile > b, .verdict, .zone-figure, .zone-note, .sums b, .forecasts b");
    const checks = {
      empty: !section.innerText.trim(),
      undefinedValue: /NaN|undefined|\\bnull\\b|\\[object/.test(section.outerHTML.replace(/"data:[^"]*"/g, "")),
      overflow: document.documentElement.scrollWidth > innerWidth,
      figureWithoutCell: figures.some((node) => /\\d/.test(getUnmarkedText(node))),
    };
    return Object.keys(checks).filter((name) => checks[name]).map((name) => `${name}: ${fragment}`);
  });
  return { cells: [...cells.values()], problems };
}"""

load_payload = functools.cache(lambda directory: page_data(directory / "report.html"))


@functools.cache
def read_table(directory, name):
    """Read the written table that the page in `directory` calls `name`."""
    local_name = name.removeprefix("generated.")
    subdirectory = "actions" if local_name == name and load_payload(directory)["generated"] else ""

    return pd.read_parquet(directory / subdirectory / f"{local_name}.parquet")


def list_fragments(driver, directory):
    """Return an address for each tab, for some players, and for some moments in each of the viewer's panels."""
    payload = load_payload(directory)
    tabs = driver.evaluate("() => [...document.querySelectorAll('#views a')].map((tab) => tab.dataset.view)")
    player_ids, states = payload["tables"]["players"]["player_id"], [{"view": tab} for tab in tabs]
    player_views = ["player", *{"passing", "pressing", "runners"}.intersection(tabs)]
    states += [
        {"view": view, "player": player_id, "other": player_ids[0]}
        for view in player_views
        for player_id in player_ids[1::7]
    ]
    if payload["page"] == "match":
        spells = payload["tables"]["timeline"]["spell"]
        states += [{"view": "watch", "list": spec["name"]} for spec in payload["lists"]]
        states += [
            {"view": "watch", "spell": spell, "panel": panel}
            for spell in spells[:: len(spells) // 6 + 1]
            for panel in ("spell", "possession", "ghosts")
        ]
    states += [
        {"view": "watch", "select": selection}
        for selection in payload["tables"].get("findings", {}).get("selection", [])
        if selection
    ]
    return [urlencode(state) for state in states]


def find_written_values(directory, cell):
    """Return the values of `cell`, as "players/3/xg", in the written rows that have its row's keys."""
    (name, index, column), payload = cell.split("/"), load_payload(directory)
    table = read_table(directory, name)
    if name in ("options", "forecasts"):  # packed in the table's order
        return [table[column].iloc[int(index)]]
    columns = (payload["generated"] if name.startswith("generated.") else payload)["tables"][name.split(".")[-1]]
    keys = {key: columns[key][int(index)] for key in KEY_COLUMNS if key in columns and key in table}
    if payload["page"] == "match" and "match" in table:
        keys["match"] = payload["match"]["id"]
    is_match = pd.Series(True, table.index)
    for key, value in keys.items():
        is_match &= table[key].isna() if value is None else table[key] == value
    return list(table[column][is_match])


def is_rendering_of(text, value, scale):
    """Return whether `text` is `value` times `scale`, to the digits that it shows."""
    if isinstance(value, str):
        return text == value
    if pd.isna(value):
        return text in ("", "\N{EN DASH}")
    parts = re.fullmatch(
        r"([<>]?)([+-]?\d+\.?(\d*))(%| pts|\xa0m|)", text.replace("\N{MINUS SIGN}", "-").replace(",", "")
    )
    if parts is None:
        return False
    bound, shown, decimals, unit = parts.groups()
    expected = float(value) * scale * (100 if unit in ("%", " pts") else 1)
    if bound:
        return expected < float(shown) if bound == "<" else expected > float(shown)
    return abs(float(shown) - expected) <= 0.501 * 10 ** -len(decimals)


def find_wrong_cells(directory, cells):
    comparisons = [(cell, text, scale, find_written_values(directory, cell)) for cell, text, scale, _ in cells]
    return [
        (cell, text, values)
        for cell, text, scale, values in comparisons
        if not any(is_rendering_of(text, value, scale) for value in values)
    ]
