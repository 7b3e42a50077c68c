// Registers the views of the page's kind, builds the navigation bar, and starts the router.
import { matches } from "#report/data/entities.js";
import { OPPOSITION_VIEWS } from "#report/opposition/views.js";
import { createMenu } from "#report/ui/controls.js";
import {
  buildFragment,
  getCurrentView,
  navigate,
  registerView,
  routerEvents,
  startRouter,
  state,
  views,
} from "#report/ui/router.js";
import { buildMomentsView, NO_MOMENT } from "#report/views/moments.js";
import { buildMatchesView, buildMatchOverview, buildSeasonOverview } from "#report/views/overview.js";
import { buildPlayerView } from "#report/views/player.js";
import { buildPlayersView, buildTeamsView } from "#report/views/players.js";
import { buildSelectionView } from "#report/views/selection.js";

/** @import { View } from "#report/ui/router.js" */

/** @returns {View[]} In the order of their tabs. */
function listViews() {
  const { match } = DATA;
  const notes = document.getElementById("data-notes");
  notes?.remove();
  /** @type {Record<"players" | "player" | "teams" | "matches" | "selection" | "data", View>} */
  const shared = {
    players: { name: "players", title: "Players", build: buildPlayersView, isSearchable: true },
    player: { name: "player", title: "Player", build: buildPlayerView, parent: "players", ignoresTeam: true },
    teams: { name: "teams", title: "Teams", build: buildTeamsView },
    matches: { name: "matches", title: "Matches", build: buildMatchesView },
    selection: { name: "watch", title: "Moments", build: buildSelectionView, parent: "overview", ignoresTeam: true },
    data: { name: "data", title: "The data", build: () => notes, ignoresTeam: true },
  };
  if (match) {
    return [
      { name: "overview", title: "Overview", build: () => buildMatchOverview(match) },
      { name: "watch", title: "Moments", build: buildMomentsView, isSearchable: true },
      shared.players,
      shared.player,
      shared.teams,
      shared.data,
    ];
  }
  const leading =
    DATA.page === "opposition"
      ? OPPOSITION_VIEWS
      : [{ name: "overview", title: "Overview", build: buildSeasonOverview }, shared.teams];
  return [...leading, shared.players, shared.player, shared.matches, shared.selection, shared.data];
}

function createSearchBox() {
  const input = html("input", {
    id: "search",
    type: "search",
    placeholder: "Find a player",
    "aria-label": "Find a player",
    autocomplete: "off",
  });
  input.addEventListener("input", () => {
    const { isSearchable, name } = getCurrentView();
    navigate(
      { ...NO_MOMENT, q: input.value, view: isSearchable ? name : "players" },
      { replace: Boolean(state.q && isSearchable) },
    );
  });
  input.addEventListener("keydown", (event) => {
    const firstResult = getCurrentView().section.querySelector("table.searched tbody a");
    if (event.key === "Enter" && firstResult instanceof HTMLElement) firstResult.click();
  });
  return input;
}

function buildNavigation() {
  const tabs = [...views.values()]
    .filter((view) => !view.parent)
    .map(({ name, title }) => html("a", { "data-view": name }, title));
  const teams = [...new Set(matches.flatMap((row) => [row.home_team, row.away_team]))].sort();
  /** @type {[string, string][]} */
  const teamOptions = teams.map((team) => [team, team]);
  const teamMenu =
    DATA.page !== "opposition" &&
    createMenu("team", "Team", [["", DATA.match ? "Both teams" : "All teams"], ...teamOptions], { reset: NO_MOMENT });
  const searchBox = createSearchBox();
  document.getElementById("views")?.append(...tabs);
  document.getElementById("filters")?.append(...(teamMenu ? [teamMenu] : []), searchBox);
  routerEvents.addEventListener("render", () => {
    const current = getCurrentView();
    for (const tab of tabs) {
      const isCurrent = tab.dataset.view === (current.parent ?? current.name);
      fill(tab, {
        href: buildFragment({ view: tab.dataset.view, team: state.team }),
        "aria-current": isCurrent && "page",
      });
    }
    if (teamMenu) teamMenu.hidden = Boolean(current.ignoresTeam);
    if (searchBox.value !== (state.q ?? "")) searchBox.value = state.q ?? "";
  });
}

export async function startReport() {
  for (const view of listViews()) registerView(view);
  buildNavigation();
  if (DATA.arrays) await unpack();
  startRouter();
  routerEvents.dispatchEvent(new Event("arrive"));
  document.body.dataset.ready = "";
}
