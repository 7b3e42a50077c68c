// One rating of the players that are compared: among their role, and match by match.
import {
  buildMatchUrl,
  buildPlayerUrl,
  findMatch,
  formatOpponent,
  getMatchOrder,
  getPlayerKey,
  players,
} from "#report/data/entities.js";
import { getNumber, sortRows } from "#report/data/tables.js";
import { createMeasureFormat, getInterval, renderFigure, renderInterval } from "#report/ui/cells.js";
import { createRegion } from "#report/ui/router.js";
import { getPlayerRows } from "#report/views/players.js";

/** @import { RatingSource } from "#report/extensions.js" */
/** @typedef {{measure: MeasureSpec, source: RatingSource}} Rating */

/** @param {number} index Return the class that colours the first or the second player. */
export const getSeriesClass = (index) => (index ? "other" : "own");

/**
 * Draw every player of the first player's role as a grey dot, above the intervals of `compared`.
 * @param {number} widthPx
 * @param {Rating} rating
 * @param {PlayerRow[]} compared
 */
function renderRoleStrip(widthPx, { measure, source }, compared) {
  const role = compared[0]?.role;
  /** @param {PlayerRow} player */
  const getRow = (player) => getPlayerRows(source.table, player)[0];
  const peers = players.flatMap((player) => {
    const value = player.role === role ? getNumber(getRow(player), measure.name) : null;
    return value === null ? [] : [{ player, value }];
  });
  const ends = compared.flatMap((player) =>
    ["_low", "", "_high"].map((suffix) => getNumber(getRow(player), measure.name + suffix) ?? 0),
  );
  const limit = Math.max(1e-9, ...[...peers.map(({ value }) => value), ...ends].map(Math.abs));
  const height = 32 + 14 * compared.length;
  /** @param {number} value */
  const toX = (value) => (widthPx / 2) * (1 + (0.95 * value) / limit);
  return svg(
    "svg",
    {
      class: "chart",
      role: "img",
      "aria-label": `${measure.title} among his role`,
      viewBox: `0 0 ${widthPx} ${height}`,
    },
    svg("line", { class: "axis", x1: toX(0), x2: toX(0), y1: 0, y2: height - 14 }),
    svg("text", { x: toX(0), y: height - 2, "text-anchor": "middle" }, `typical ${role || "player"}`),
    peers.map(({ player, value }) =>
      svg(
        "a",
        { href: buildPlayerUrl(player), tabindex: -1 },
        svg("circle", { class: "point peer", cx: toX(value), cy: 8, r: 3.5 }, svg("title", {}, player.name)),
      ),
    ),
    compared.map((player, index) => {
      const [value, interval, y] = [
        getNumber(getRow(player), measure.name),
        getInterval(getRow(player), measure.name),
        22 + 14 * index,
      ];
      return [
        interval &&
          svg("path", {
            class: `line faint ${getSeriesClass(index)}`,
            d: `M${toX(interval.low)},${y}H${toX(interval.high)}`,
          }),
        value !== null && svg("circle", { class: `point ${getSeriesClass(index)}`, cx: toX(value), cy: y, r: 5 }),
      ];
    }),
  );
}

/** @param {Cell} matchId Return its date as "12 Apr", or "" if it has none. */
function formatShortDate(matchId) {
  const date = /^\d{4}-\d\d-\d\d/.exec(findMatch(matchId)?.date ?? "")?.[0];
  return date ? new Date(date).toLocaleDateString("en-GB", { day: "numeric", month: "short", timeZone: "UTC" }) : "";
}

/**
 * Draw each player's own mean in each match, and the mean of the first player's role.
 * @param {number} widthPx
 * @param {Rating} rating
 * @param {PlayerRow[]} compared
 */
function renderMatchChart(widthPx, { measure, source }, compared) {
  /** @param {Row | undefined} row @param {string} suffix */
  const getScaled = (row, suffix) => {
    const value = getNumber(row, measure.name + suffix);
    return value === null ? null : value * measure.scale;
  };
  const series = compared.map((player) => ({
    player,
    rows: sortRows(getPlayerRows(source.matchTable, player), (row) => getMatchOrder(row.match)),
  }));
  const allRows = series.flatMap(({ rows }) => rows);
  const matchIds = sortRows([...new Set(allRows.map((row) => row.match))], getMatchOrder);
  if (matchIds.length < 2) return null;
  const roleMean = compared[0] ? getScaled(getPlayerRows(source.table, compared[0])[0], "_peers") : null;
  const markStep = Math.ceil(matchIds.length / (widthPx / 62));
  /** @type {[number, string][]} */
  const marks = matchIds.flatMap((matchId, x) => (x % markStep ? [] : [[x, formatShortDate(matchId) || `${x + 1}`]]));
  /** @type {[number, number]} */
  const xRange = [-0.4, matchIds.length - 0.6];
  const chart = new Chart(
    widthPx,
    120,
    `${measure.title} by match`,
    xRange,
    extent([roleMean, ...allRows.map((row) => getScaled(row, "_raw"))]),
    marks,
  );
  chart.line("role", xRange, [roleMean, roleMean]);
  for (const [index, { player, rows }] of series.entries()) {
    chart.line(
      getSeriesClass(index),
      rows.map((row) => matchIds.indexOf(row.match)),
      rows.map((row) => getScaled(row, "_raw")),
    );
    for (const row of rows) {
      const [y, href] = [
        getScaled(row, "_raw"),
        buildMatchUrl(row.match, { view: "player", player: getPlayerKey(player) }),
      ];
      if (y !== null)
        chart.dot(getSeriesClass(index), matchIds.indexOf(row.match), y, formatOpponent(row.match, player.team), href);
    }
  }
  return chart.node;
}

/**
 * @param {Rating} rating
 * @param {PlayerRow[]} compared
 */
export function renderRatingCard(rating, compared) {
  const { measure, source } = rating;
  const format = createMeasureFormat(measure);
  const lines = compared.map((player, index) => {
    const [row] = getPlayerRows(source.table, player);
    const interval = getInterval(row, measure.name);
    const verdict = !interval
      ? "too little play to say"
      : interval.excludesZero
        ? `clearly ${interval.low > 0 ? "above" : "below"} his role`
        : "could be typical";
    return para(
      `rating ${getSeriesClass(index)}`,
      bold(renderFigure(row, measure.name, format)),
      ` ${verdict}`,
      interval && html("span", { class: "muted" }, " (", renderInterval(row, measure.name, format), ")"),
    );
  });
  const charts = createRegion([], (node) => {
    const widthPx = node.clientWidth || 300;
    return [renderRoleStrip(widthPx, rating, compared), !DATA.match && renderMatchChart(widthPx, rating, compared)];
  });
  return card(measure.title, measure.unit, lines, charts, small(measure.about));
}
