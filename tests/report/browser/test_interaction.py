"""Navigation, search, the keyboard and small screens."""

import json
from urllib.parse import urlencode

import pandas as pd
import pytest

from arm_jax.report.opposition.pressing import estimate_pressing_targets
from arm_jax.report.packing import pack_table
from tests.report.browser.audit import load_payload, read_table
from tests.report.names import AWAY, HOME

ROWS = "#list tbody tr"


def is_unobstructed(page, selector):
    """Return whether the centre of the element is on the screen, with nothing above it."""
    return page.locator(selector).first.evaluate("""(node) => {
      const box = node.getBoundingClientRect();
      return node.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
    }""")


def test_back_and_reload_restore_each_view(chromium, match_report):
    chromium.open(match_report)
    page = chromium.page
    steps = [
        lambda: page.click("[data-view=watch]"),
        lambda: page.select_option("[data-key=list]", "all"),
        lambda: page.select_option("[data-key=team]", AWAY),
        lambda: page.select_option("[data-key=half]", "Second half"),
        lambda: page.locator(ROWS).nth(2).click(),
    ]
    texts = [page.inner_text("body")]
    for step in steps:
        step()
        texts.append(page.inner_text("body"))
    assert len(set(texts)) == len(texts)
    chromium.reload()
    for text in reversed(texts[1:]):
        assert page.inner_text("body") == text
        page.go_back()


def test_every_spell_of_a_player_is_his_alone(chromium, match_report):
    players, timeline = read_table(match_report, "players"), read_table(match_report, "timeline")
    player = players[players.name.duplicated(keep=False)].nlargest(1, "all_spells").iloc[0]  # he has namesakes
    chromium.open(match_report, f"view=player&player={player.player_id}")
    chromium.page.click("text=Watch every spell of his")
    assert chromium.get_texts(f"{ROWS} td:first-child") == list(timeline.clock[timeline.player_id == player.player_id])
    assert f"({player.number})" in chromium.get_text("#headline")


@pytest.mark.parametrize(
    ("name", "query", "expected"),
    [("J. O'Shea", "oshea", True), ("G. May", "G May", True), ("G. May", "may g", True), ("M. Ødegaard", "odeg", True),
     ("Müller 17", "muller 17", True), ("Müller 17", "1", False), ("F. De Vries", "devries", True),
     ("G. Mayer", "h may", False)],
)  # fmt: skip
def test_search_ignores_punctuation_accents_and_order(chromium, season_report, name, query, expected):
    if not chromium.page.url.startswith(season_report.as_uri()):
        chromium.open(season_report)
    script = "async (texts) => (await import('#report/ui/search.js')).matchesQuery(...texts)"
    assert chromium.evaluate(script, [name, query]) == expected


def test_the_search_box_finds_a_player(chromium, match_report):
    chromium.open(match_report)
    chromium.page.fill("#search", "oneil")
    names = chromium.get_texts("#player-table tbody td:first-child a")
    assert len(names) == read_table(match_report, "players").name.str.contains("O'Neil").sum() > 0
    chromium.page.press("#search", "Enter")
    assert "O'Neil" in chromium.get_text("#player-name")


@pytest.mark.parametrize(("view", "key"), [("player", "other"), ("passing", "player")])
def test_typing_in_a_menu_selects_that_player(chromium, opposition_report, view, key):
    player_id = read_table(opposition_report, "positions").player_id.iloc[0]
    chromium.open(opposition_report, f"view={view}&player={player_id}")
    menu = chromium.page.locator(f"section:not([hidden]) [data-key={key}]")
    label = [text for text in menu.locator("option").all_text_contents() if text.startswith("Müller")][-1]
    menu.focus()
    chromium.page.keyboard.type(label[: label.index(")")].replace("ü", "u"))
    assert menu.evaluate("(menu) => [menu.selectedOptions[0].text, menu === document.activeElement]") == [label, True]


def test_a_comparison_shows_both_players_throughout(chromium, season_report):
    first, second = (f"{row.player_id}|{row.team}" for row in read_table(season_report, "players").head(2).itertuples())
    chromium.open(season_report, urlencode({"view": "player", "player": first, "other": second}))
    for selector in (".tile.{}", ".rating.{}", "#player-matches-{}", "#player-moments-{}"):
        own_count, other_count = (chromium.page.locator(selector.format(kind)).count() for kind in ("own", "other"))
        assert own_count == other_count > 0


def test_all_of_the_viewer_can_be_reached_in_a_low_window(chromium, match_report):
    chromium.open(match_report, "view=watch&list=all")
    page = chromium.page
    page.locator(ROWS).nth(20).click()
    for panel in page.locator(".viewer-head .tabs button").all():
        panel.click()
        assert is_unobstructed(page, "#play") and page.locator("#viewer .pitch").first.bounding_box()["height"] < 600
        page.evaluate("scrollTo(0, document.body.scrollHeight)")
        assert is_unobstructed(page, "#similar")


def test_sorting_keeps_a_far_column_in_view(phone, match_report):
    phone.open(match_report, "view=players")
    heading = "#player-table th:last-child"
    phone.page.click(f"{heading} button")
    assert phone.page.get_attribute(heading, "aria-sort") == "descending" and is_unobstructed(phone.page, heading)


def test_a_link_shows_its_row_and_a_finished_replay_keeps_its_instant(chromium, match_report):
    late_spell = read_table(match_report, "timeline").tail(10).eval("end_s - start_s").idxmin()
    chromium.open(match_report, f"view=watch&spell={late_spell}&panel=spell&t=0")
    page = chromium.page
    assert is_unobstructed(page, "#list [aria-current]")
    page.keyboard.press("Enter")  # Play has the focus
    page.wait_for_function("!location.hash.endsWith('t=0')")
    end_s = float(page.get_attribute("#time", "max"))
    chromium.reload()
    assert float(page.input_value("#time")) == pytest.approx(end_s, abs=1e-3)


@pytest.mark.parametrize(("name", "start", "end"), [("Previous", 1, 0), ("Next", -2, -1)])
def test_focus_stays_at_the_end_of_a_list(chromium, match_report, name, start, end):
    spells = list(read_table(match_report, "timeline").spell)
    chromium.open(match_report, f"view=watch&spell={spells[start]}")
    chromium.page.focus(f"[data-focus={name}]")
    for _ in range(2):
        chromium.page.keyboard.press("Enter")
        assert chromium.evaluate("() => document.activeElement.dataset.focus") == name
        assert chromium.page.url.split("spell=")[1].split("&")[0] == str(spells[end])


def test_arrow_keys_move_through_a_list(chromium, match_report):
    chromium.open(match_report, "view=watch&list=all")
    chromium.page.locator(f"{ROWS} a").first.focus()
    chromium.page.keyboard.press("ArrowDown")
    chromium.page.keyboard.press("ArrowDown")
    assert chromium.evaluate("() => document.activeElement.closest('tr[aria-current]').sectionRowIndex") == 2


def test_a_moment_leads_to_similar_ones(chromium, match_report):
    similar = read_table(match_report, "similar")
    expected = similar[similar.spell == similar.spell.iloc[0]]
    chromium.open(match_report, f"view=watch&spell={expected.spell.iloc[0]}")
    assert chromium.page.locator(".similar").count() == len(expected)
    chromium.click_element(".similar")
    assert chromium.get_text("#headline").startswith(expected.clock.iloc[0])


def test_a_guessed_receiver_is_marked_as_a_guess(chromium, match_report):
    timeline = read_table(match_report, "timeline")
    spell = timeline[timeline.receiver_guessed & timeline.judged].iloc[0]
    chromium.open(match_report, f"view=watch&spell={spell.spell}&t={spell.end_s - spell.start_s}")
    assert "probably meant" in chromium.get_text("#options") and "taken" not in chromium.get_text("#options")
    assert "guess" in chromium.get_text("#happened")


def test_futures_are_ordered_by_goals_and_play_to_their_end(chromium, match_report):
    replays = {
        index: replay for index, replay in enumerate(load_payload(match_report)["generated"]["replays"]) if replay
    }
    possession = max(replays, key=lambda index: replays[index]["futures"][1]["duration"])
    futures = {future["label"]: future for future in replays[possession]["futures"]}
    assert futures["Poor"]["goals"] <= futures["Typical"]["goals"] <= futures["Good"]["goals"]
    chromium.open(match_report, f"view=watch&possession={possession}")
    for label, future in futures.items():
        chromium.page.click(f".label-row button:text-is('{label}')")
        chromium.page.press("#time", "End")
        assert float(chromium.page.input_value("#time")) >= future["delay"] + future["duration"] - 1e-3
        assert "after" in chromium.get_text("#generated-note")


def test_a_ranked_possession_agrees_with_its_list(chromium, match_report):
    possessions = read_table(match_report, "generated.possessions").set_index("possession")
    moments = read_table(match_report, "generated.moments")
    assert moments.list.isin(["best", "worst"]).any()
    assert not possessions.ending[moments.possession[moments.list == "best"]].eq("loss").any()
    for name in moments.list[moments.list.isin(["best", "worst"])].unique():
        sign = "+" if name == "best" else "\N{MINUS SIGN}"
        chromium.open(match_report, f"view=watch&list={name}-possessions")
        gain = chromium.get_text("#gain > b")
        assert gain.startswith(sign) and gain == chromium.get_text("#list [aria-current] td:last-child")
        assert ("better" in chromium.get_text("#gain").lower()) == (name == "best")


def test_a_team_has_one_count_of_shots(chromium, match_report):
    timeline = read_table(match_report, "timeline")
    shots = timeline[(timeline.action == "shot") & (timeline.team == AWAY)]
    chromium.open(match_report)
    assert chromium.get_text(".team.away [data-cell$='/shots']") == str(len(shots))
    assert chromium.get_text(".team.away [data-cell$='/xg']") == f"{shots.xg.sum():.2f}"
    chromium.open(match_report, urlencode({"view": "teams", "team": AWAY}))
    assert chromium.get_text("#team-table [data-cell$='/shots']") == str(len(shots))


def test_a_withheld_verdict_is_not_shown(chromium, match_report):
    verdicts = read_table(match_report, "generated.teams")
    chromium.open(match_report)
    assert chromium.page.locator(".verdict").count() == (verdicts.withheld == "").sum()
    assert set(chromium.get_texts(".withheld")) == set(verdicts.withheld) - {""}


def test_the_pressing_headline_is_the_darkest_zone(chromium, opposition_report, tmp_path):
    # The simulated matches are too short to name a zone, so most spells are repeated. The others leave thin zones.
    spells = read_table(opposition_report, "spells")
    spells = spells[(spells.team == HOME) & spells.rated].assign(under_pressure=True)
    pressing = estimate_pressing_targets(pd.concat([spells, *[spells[spells.spell % 3 > 0]] * 4], ignore_index=True))
    weakest = pressing.query("split == 'zone' and weakest")
    assert len(weakest) and pressing.shade[pressing.split == "zone"].isna().any()
    override = f"DATA.tables.pressing = {json.dumps(pack_table(pressing.assign(team='')))};"
    page_text = (opposition_report / "report.html").read_text("utf-8")
    page_text = page_text.replace('<script type="module">', f'<script>{override}</script><script type="module">')
    (tmp_path / "report.html").write_text(page_text, "utf-8")
    chromium.open(tmp_path)
    for row in weakest.head(4).itertuples():
        chromium.page.goto(chromium.page.url.split("#")[0] + f"#view=pressing&player={row.player_id}")
        opacities = chromium.page.locator("#pressing .zone").evaluate_all(
            "(zones) => zones.map((zone) => [+zone.getAttribute('fill-opacity'), zone.dataset.zone])"
        )
        assert chromium.get_text("#weakest-zone b").lower() == max(opacities)[1] == row.part


def test_all_of_a_players_receivers_can_be_listed(chromium, opposition_report):
    passing = read_table(opposition_report, "passing").query("not under_pressure")
    lanes = passing[passing.player_id == passing.player_id[passing.passes.idxmax()]]
    chromium.open(opposition_report, f"view=passing&player={lanes.player_id.iloc[0]}")
    assert str(lanes.passes.max()) in chromium.get_texts("#detail-free [data-cell$='/passes']")
    chromium.page.click("[data-focus=all-detail-free]")
    assert chromium.page.locator("#detail-free tbody tr").count() == len(lanes) > lanes.shown.sum()


def test_everyone_who_pressed_is_in_the_table_of_players(chromium, match_report):
    players, timeline = read_table(match_report, "players"), read_table(match_report, "timeline")
    assert set(timeline.presser_id[timeline.under_pressure.eq(True)].dropna()) - {""} <= set(players.player_id)
    chromium.open(match_report, "view=players")
    assert chromium.page.locator("#player-table tbody tr").count() == len(players)
