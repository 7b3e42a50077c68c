// The moments behind a count or a finding, on a page of several matches. Each row leads to its replay.
import { createClipsButton } from "#report/data/clips.js";
import {
  buildMatchUrl,
  findMatch,
  formatFixture,
  formatOpponent,
  getMatchOrder,
  matches,
} from "#report/data/entities.js";
import { buildMomentUrl } from "#report/data/lists.js";
import { describeSelection, parseSelection, selectRows } from "#report/data/selections.js";
import { filterRows, getPoint, sortRows } from "#report/data/tables.js";
import { FORMATS, renderText } from "#report/ui/cells.js";
import { renderDiagram, renderEventDot } from "#report/ui/diagrams.js";
import { createRegion, state } from "#report/ui/router.js";
import { renderTable } from "#report/ui/table.js";

/** @import { Column } from "#report/ui/table.js" */

const INITIAL_ROW_COUNT = 100;

/**
 * Return the figure that says most about the moments of `selection`.
 * @param {string} selection
 * @returns {{heading: string, figureColumn: string, form: FormatName}}
 */
export function getSelectionFigure(selection) {
  const { source, conditions } = parseSelection(selection);
  if (source === "possessions") return { heading: "Gain", figureColumn: "gain_goals", form: "gain" };
  if (source === "runs") return { heading: "Run's worth", figureColumn: "value_goals", form: "gain" };
  if (source === "set_pieces" || String(conditions.get("action")) === "shot")
    return { heading: "Expected goals", figureColumn: "xg", form: "xg" };
  if (conditions.has("gave_away") || (conditions.has("under_pressure") && conditions.has("presser_side")))
    return { heading: "Handed over", figureColumn: "conceded_goals", form: "goals" };
  return { heading: "Threat built", figureColumn: "threat_built_goals", form: "gain" };
}

/**
 * Return the columns that say when a moment was and, over several matches, against whom.
 * @returns {Column<MomentRow>[]}
 */
export function getTimeColumns() {
  /** @type {Column<MomentRow>} */
  const opponent = {
    title: "Against",
    render: (row) => formatOpponent(row.match, DATA.team ?? row.team),
    note: (row) => findMatch(row.match)?.date,
    sortKey: (row) => getMatchOrder(row.match),
  };
  return [
    { title: "Time", key: "clock", sortKey: (row) => row.spell ?? row.possession },
    ...(DATA.match ? [] : [opponent]),
  ];
}

/** @param {string} selection Link to it in each match that it can hold, for a page without the source table. */
function renderMatchLinks(selection) {
  const { conditions } = parseSelection(selection);
  const [team] = conditions.get("team") ?? conditions.get("opponent") ?? [];
  const [playerId] = conditions.get("player_id") ?? conditions.get("presser_id") ?? [];
  const rows = matches.filter(
    (row) =>
      (!team || [row.home_team, row.away_team].includes(team)) &&
      (!playerId || filterRows("player_matches", { match: row.match, player_id: playerId }).length),
  );
  return [
    para("intro", "Choose a match to watch these moments, or to download their clips."),
    renderTable(
      "selection-matches",
      [
        { title: "Match", render: formatFixture, sortKey: formatFixture },
        { title: "Date", key: "date" },
      ],
      rows,
      {
        getUrl: (row) => buildMatchUrl(row.match, { view: "watch", select: selection }),
      },
    ),
  ];
}

/**
 * @param {string} selection
 * @param {MomentRow[]} rows
 * @param {string} title
 */
function renderMoments(selection, rows, title) {
  const { heading: figureTitle, figureColumn, form } = getSelectionFigure(selection);
  /** @param {MomentRow} row */
  const getUrl = (row) => buildMomentUrl(row, { select: selection }, rows);
  /** @type {Column<MomentRow>[]} */
  const columns = [
    ...getTimeColumns(),
    { title: "Player", key: "name", render: shirtName, note: (row) => row.outcome },
    { title: figureTitle, key: figureColumn, format: FORMATS[form] },
  ];
  const prefix = parseSelection(selection).source === "timeline" ? "end_" : "";
  const dots = rows.map((row) =>
    renderEventDot(row, getPoint(row, prefix, row.team !== (DATA.team ?? row.team)), getUrl(row), 0.9),
  );
  const rowsByMatch = groupBy(
    sortRows(rows, (row) => getMatchOrder(row.match)),
    (row) => row.match,
  );
  const matchLines = [...rowsByMatch].map(([matchId, matchRows]) =>
    html(
      "li",
      {},
      html(
        "a",
        { href: buildMatchUrl(matchId, { view: "watch", select: selection }) },
        `Watch ${matchRows.length} against ${formatOpponent(matchId, DATA.team ?? matchRows[0]?.team ?? "")}`,
      ),
      createClipsButton(matchRows, title, "clips.xml"),
    ),
  );
  return div(
    "selection",
    renderTable("selection", columns, [...rowsByMatch.values()].flat(), {
      getUrl,
      isInitial: (_, index) => index < INITIAL_ROW_COUNT,
      emptyText: "No moment fits.",
    }),
    card(
      html("span", { id: "selection-count" }, plural(rows.length, "moment")),
      "Choose a dot or a row to watch it. Each match has its own video, and so its own clips.",
      renderDiagram(title, null, dots),
      html("ul", { class: "by-match screen-only" }, matchLines),
      rowsByMatch.size > 1 && createClipsButton(rows, title, "All matches in one clips.xml"),
    ),
  );
}

export function buildSelectionView() {
  return createRegion(["select", "sort-selection*", "all-selection"], () => {
    const selection = state.select ?? "";
    const [rows, title] = [selectRows(selection), describeSelection(selection)];
    const [finding] = filterRows("findings", { selection });
    return [
      html("h2", { id: "selection-title" }, title),
      finding && para("intro", bold(renderText(finding, "headline"), ". "), renderText(finding, "detail")),
      rows ? renderMoments(selection, rows, title) : renderMatchLinks(selection),
    ];
  });
}
