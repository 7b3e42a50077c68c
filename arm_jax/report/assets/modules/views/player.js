// One player, or two side by side: totals, ratings, matches and moments.
import {
  buildMatchUrl,
  findMatch,
  findPlayerByKey,
  formatOpponent,
  getMatchOrder,
  getPlayerKey,
  players,
} from "#report/data/entities.js";
import { buildMomentUrl, findRankedList, goalList, rankedLists } from "#report/data/lists.js";
import { getRows, sortRows } from "#report/data/tables.js";
import { extensions } from "#report/extensions.js";
import { buildCountUrl, FORMATS, renderCount, renderFigure } from "#report/ui/cells.js";
import { createLink, createMenu } from "#report/ui/controls.js";
import { buildFragment, createRegion, state } from "#report/ui/router.js";
import { renderTable } from "#report/ui/table.js";
import { COUNT_COLUMNS, getPlayerRows, getRatings } from "#report/views/players.js";
import { getSeriesClass, renderRatingCard } from "#report/views/rating-card.js";
import { getTimeColumns } from "#report/views/selection.js";

/** @import { Column } from "#report/ui/table.js" */

/** @type {{label: string, column: string, format?: Format, note: (row: Row) => Content}[]} */
const TILES = [
  { label: "Spells", column: "all_spells", note: (row) => renderCount(row, "giveaways", "giveaway") },
  { label: "Passes", column: "passes_attempted", note: (row) => [renderFigure(row, "passes_completed"), " arrived"] },
  {
    label: "Shots",
    column: "shots",
    note: (row) => ["worth ", renderFigure(row, "xg", FORMATS.xg), ", ", renderCount(row, "goals", "goal")],
  },
  {
    label: "Value added",
    column: "value_added_goals",
    format: FORMATS.total,
    note: (row) => [
      "choices ",
      renderFigure(row, "choice_goals", FORMATS.total),
      ", execution ",
      renderFigure(row, "execution_goals", FORMATS.total),
    ],
  },
  { label: "Presses", column: "presses", note: (row) => ["worth ", renderFigure(row, "pressing_goals", FORMATS.xg)] },
];

/** @param {PlayerRow} player @param {number} index */
const renderSeriesName = (player, index) => [html("i", { class: `swatch ${getSeriesClass(index)}` }), player.name];

/**
 * Return a heading and, side by side, `render(player, id)` for each of `compared`. `id` is unique to the player.
 * @param {string} name
 * @param {Content} title
 * @param {PlayerRow[]} compared
 * @param {(player: PlayerRow, id: string) => Content} render
 */
export function renderForEachPlayer(name, title, compared, render) {
  const isPair = compared.length > 1;
  const parts = compared.map((player, index) =>
    div(
      "",
      isPair && html("h3", {}, renderSeriesName(player, index)),
      render(player, `player-${name}-${getSeriesClass(index)}`),
    ),
  );
  return [title, div(isPair ? "pair compared" : "", parts)];
}

/** @param {PlayerRow[]} compared */
function renderTiles(compared) {
  const tiles = TILES.map(({ label, column, format, note }) =>
    div(
      "card fact",
      para("label", label),
      compared.map((player, index) =>
        div(
          `tile ${getSeriesClass(index)}`,
          bold(renderFigure(player, column, format)),
          small(compared.length > 1 && `${player.name}: `, note(player)),
        ),
      ),
    ),
  );
  return div("tiles", tiles);
}

/** @param {PlayerRow} player @param {string} id */
function renderMatches(player, id) {
  /** @type {Column<Row>} */
  const opponentColumn = {
    title: "Against",
    render: (row) => formatOpponent(row.match, player.team),
    note: (row) => findMatch(row.match)?.date,
    sortKey: (row) => getMatchOrder(row.match),
  };
  return renderTable(
    id,
    [opponentColumn, ...COUNT_COLUMNS],
    sortRows(getPlayerRows("player_matches", player), (row) => getMatchOrder(row.match)),
    {
      getUrl: (row) => buildMatchUrl(row.match, { view: "player", player: `${player.player_id}|${player.team}` }),
    },
  );
}

/** @param {PlayerRow} player @param {string} id */
function renderMoments(player, id) {
  /** @type {MomentRow[]} */
  const ownRows = getPlayerRows("moments", player);
  const rows = [goalList, ...rankedLists].flatMap((list) =>
    ownRows.filter((row) => row.list === list.name && list.item === "spell"),
  );
  /** @type {Column<MomentRow>[]} */
  const columns = [
    ...getTimeColumns(),
    { title: "Moment", key: "kind", note: (row) => row.outcome },
    {
      title: "Why",
      key: "figure",
      format: FORMATS.goals,
      render: (row) => renderFigure(row, "figure", FORMATS[findRankedList(row)?.form ?? "goals"]),
      note: (row) => findRankedList(row)?.heading,
    },
  ];
  const href = buildCountUrl(player, "all_spells");
  return [
    href && para("actions", html("a", { href, class: "action" }, "Watch every spell of his")),
    renderTable(id, columns, rows, {
      getUrl: (row) => buildMomentUrl(row),
      isInitial: (_, index) => index < 12,
      emptyText: "None of his moments made a list.",
    }),
  ];
}

/** @param {PlayerRow} player */
function renderHeader(player) {
  const others = sortRows(
    sortRows(
      players.filter((row) => row !== player),
      (row) => row.name,
    ),
    (row) => Number(row.role !== player.role),
  );
  /** @type {[string, string][]} */
  const options = others.map((row) => [getPlayerKey(row), dotted(shirtName(row), row.role, !DATA.team && row.team)]);
  const otherClubs = others.filter((row) => row.player_id === player.player_id);
  // An opposition report's index has only the scouted team, whose runs its match pages hold.
  const [run] = getRows("runs");
  const isOnIndex = DATA.index && (!run || run.team === player.team);
  return div(
    "controls titled",
    html(
      "h2",
      { id: "player-name" },
      teamDot(player.team),
      player.name,
      small(dotted(player.number && `No. ${player.number}`, player.role, player.team)),
    ),
    otherClubs.map((row) => createLink({ view: "player", player: getPlayerKey(row) }, `Also played for ${row.team}`)),
    isOnIndex &&
      html(
        "a",
        { href: DATA.index + buildFragment({ view: "player", player: getPlayerKey(player) }) },
        "His other matches",
      ),
    createMenu("other", "Compare with", [["", "Nobody"], ...options]),
  );
}

export function buildPlayerView() {
  const header = createRegion(["player"], () => {
    const player = findPlayerByKey(state.player);
    return player
      ? renderHeader(player)
      : para("notice", "This report has no such player. ", createLink({ view: "players" }, "See all players"));
  });
  const body = createRegion(["player", "other", "sort-player-*", "all-player-*"], () => {
    const [player, other] = [findPlayerByKey(state.player), findPlayerByKey(state.other)];
    if (!player) return null;
    const compared = other && other !== player ? [player, other] : [player];
    return [
      renderTiles(compared),
      legend(
        ["own", player.name],
        other && ["other", dotted(other.name, other.role, other.team)],
        ["peer", "Others in his role"],
        !DATA.match && ["role", "His role's mean, in the charts by match"],
      ),
      div(
        "cards",
        getRatings().map((rating) => renderRatingCard(rating, compared)),
      ),
      !DATA.match &&
        renderForEachPlayer(
          "matches",
          heading("By match", "One match swings widely. The ratings above allow for that."),
          compared,
          renderMatches,
        ),
      renderForEachPlayer(
        "moments",
        heading("Moments", "Goals, and leading entries in each list of what to watch."),
        compared,
        renderMoments,
      ),
      extensions.playerSections.map((render) => render(compared)),
    ];
  });
  return [header, body];
}
