"""Whole journeys through the pages, in Chromium and in Firefox."""

from urllib.parse import urlencode

from tests.report.browser.audit import VISIT_FRAGMENTS, list_fragments, read_table


def test_a_goal_is_counted_and_plays_with_its_ghosts(browser, match_report):
    goals, [match] = read_table(match_report, "goals"), read_table(match_report, "matches").itertuples()
    goal = goals[goals.outcome == "Goal"].iloc[0]
    browser.open(match_report)
    assert browser.get_texts(".score") == [f"{match.home_goals:.0f}", f"{match.away_goals:.0f}"]
    browser.click_element(f'.goals a[href$="spell={goal.spell}"]')
    assert goal["name"] in browser.get_text("#headline") and "Goal" in browser.get_text("#happened")

    ghosts = read_table(match_report, "generated.ghosts").query("possession == @goal.possession")
    assert len(browser.get_texts("#pitch .ghost-defender")) >= 10
    assert len(browser.get_texts("#pitch .ring.culprit")) == ghosts.out_of_position.sum()
    assert all(name in browser.get_text("#out-of-position") for name in ghosts.name[ghosts.out_of_position])

    viewer_text = browser.get_text("#viewer")
    browser.reload()
    assert browser.get_text("#viewer") == viewer_text


def test_an_own_goal_counts_for_the_other_side(browser, match_report):
    goals, [match] = read_table(match_report, "goals"), read_table(match_report, "matches").itertuples()
    own_goal = goals[goals.outcome != "Goal"].iloc[0]
    card = ".team.home" if own_goal.team == match.home_team else ".team.away"
    browser.open(match_report)
    assert f"{own_goal.clock} {own_goal['name']} (own goal)" in browser.get_texts(f"{card} .goals a")
    assert browser.get_text(f"{card} .score") == str(len(browser.get_texts(f"{card} .goals a")))
    browser.click_element(f'{card} .goals a[href$="spell={own_goal.spell}"]')
    assert "own goal" in browser.get_text("#list [aria-current]").lower()


def test_a_player_who_changes_club_has_a_view_for_each(browser, season_report):
    players = read_table(season_report, "players")
    rows = players[players.player_id == players.player_id[players.player_id.duplicated()].iloc[0]]
    for player in rows.itertuples():
        browser.open(season_report, urlencode({"view": "player", "player": f"{player.player_id}|{player.team}"}))
        assert player.team in browser.get_text("#player-name")
        assert browser.get_text(".tile b") == str(player.all_spells)
        assert browser.get_text(".titled > a").startswith("Also played for")
        browser.follow_link("#player-matches-own tbody a")
        assert player.team in browser.get_text("#player-name")
        browser.follow_link(".titled > a")  # his other matches
        assert player.team in browser.get_text("#player-name")


def test_a_season_without_events_says_so_and_ranks_nobody(browser, eventless_report):
    browser.open(eventless_report)
    assert "without event data" in browser.get_text(".notice")
    assert browser.get_texts("#verdicts, .standing") == []
    assert browser.evaluate(VISIT_FRAGMENTS, list_fragments(browser, eventless_report))["problems"] == []
    browser.open(eventless_report, "view=matches")
    assert all("Not all known" in row for row in browser.get_texts("#match-table tbody tr"))
    browser.follow_link("#match-table tbody a")
    assert browser.get_texts(".score") == [] and "without event data" in browser.get_text(".notice")
    browser.click_element("[data-view=watch]")
    assert len(browser.get_texts("#viewer .shirt")) >= 20
