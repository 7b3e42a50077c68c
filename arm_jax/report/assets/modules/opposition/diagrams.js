// The picture of each section of the briefing.
import { findPlayer } from "#report/data/entities.js";
import { buildMomentUrl } from "#report/data/lists.js";
import { filterRows, getNumber, getPoint, getRows } from "#report/data/tables.js";
import { buildCountUrl, FORMATS } from "#report/ui/cells.js";
import {
  linkMark,
  renderArrow,
  renderDiagram,
  renderEventDot,
  renderShirt,
  renderSvgFigure,
  renderZoneMap,
  separateShirts,
} from "#report/ui/diagrams.js";
import { rankRows } from "#report/ui/table.js";

const MAX_LANE_COUNT = 16;

/**
 * Return the rows of `table` for the team of the report.
 * @template {Row} [T=Row]
 * @param {string} table
 * @param {Record<string, Cell>} [conditions]
 * @returns {T[]}
 */
export const getTeamRows = (table, conditions = {}) => filterRows(table, { team: DATA.team, ...conditions });

/**
 * Return the positions of `rows` by player id, and their shirts.
 * @param {string} prefix Of the columns of `positions`.
 * @param {PlayerRow[]} [rows] By default the usual eleven.
 * @param {string} [highlightedId]
 */
export function layOutShirts(prefix, rows = getTeamRows("positions", { regular: true }), highlightedId = "") {
  /** @type {Map<Cell, Point>} */
  const rawPositions = new Map();
  for (const row of rows) {
    const point = getPoint(row, prefix);
    if (point) rawPositions.set(row.player_id, point);
  }
  const positions = separateShirts(rawPositions);
  return {
    positions,
    shirts: rows.map((row) =>
      renderShirt(row, positions.get(row.player_id), row.player_id === highlightedId ? "passer" : ""),
    ),
  };
}

export function renderBuildUpNetwork() {
  const { positions, shirts } = layOutShirts("build_up_");
  const lanes = rankRows(getTeamRows("build_up_passes"), "passes").filter(
    (row) => positions.has(row.player_id) && positions.has(row.receiver_id),
  );
  const maxCount = getNumber(lanes[0], "passes") ?? 1;
  const lines = lanes.slice(0, MAX_LANE_COUNT).map((row) => {
    const d = `M${positions.get(row.player_id)}L${positions.get(row.receiver_id)}`;
    return linkMark(
      buildCountUrl(row, "passes"),
      svg("path", { class: "lane", d, "stroke-width": 0.2 + (1.8 * Number(row.passes)) / maxCount }),
    );
  });
  return renderDiagram("Their commonest passes in the build-up", null, lines, shirts);
}

/** @param {Row | undefined} shape Draw the usual extent of its block, from the defensive line forwards. */
export function renderBlock(shape) {
  const [lineM, lengthM, widthM] = ["defensive_line_m", "defending_length_m", "defending_width_m"].map((column) =>
    getNumber(shape, column),
  );
  if (!known(lineM) || !known(lengthM) || !known(widthM)) return null;
  const x = lineM - LENGTH / 2;
  return [
    svg("rect", { class: "block", x, y: -widthM / 2, width: lengthM, height: widthM, rx: 1 }),
    svg("path", { class: "last-line", d: `M${x},${-WIDTH / 2}v${WIDTH}` }),
  ];
}

export const renderDefensiveShape = () =>
  renderDiagram(
    "Where they stand without the ball",
    renderBlock(filterRows("shapes", { phase: "create" })[0]),
    layOutShirts("without_ball_").shirts,
  );

/** @param {string[]} kinds Draw the first contacts of these set pieces: theirs on the right, and their opponents' on the left. */
export function renderDeliveries(kinds) {
  /** @type {MomentRow[]} */
  const rows = getRows("set_pieces");
  const marks = rows
    .filter((row) => kinds.includes(String(row.set_piece)) && Number(row.contact_x) > LENGTH / 6)
    .map((row) => {
      const isAgainst = row.team !== DATA.team;
      const [from, to] = [getPoint(row, "", isAgainst), getPoint(row, "contact_", isAgainst)];
      const select = String(
        new URLSearchParams({ from: "set_pieces", team: row.team, set_piece: String(row.set_piece) }),
      );
      return {
        line: from && to && svg("path", { class: `delivery ${side(!isAgainst)}`, d: `M${from}L${to}` }),
        dot: renderEventDot(
          row,
          to,
          buildMomentUrl(row, { select }),
          row.led_to_shot ? 1.3 : 0.9,
          row.led_to_shot ? "" : "hollow",
        ),
      };
    });
  return renderDiagram(
    "Where set pieces are met",
    null,
    marks.map(({ line }) => line),
    marks.map(({ dot }) => dot),
  );
}

/**
 * Draw the most valuable runs of each of `runners`, with his shirt at the start of a typical one.
 * @param {PlayerRow[]} runners
 * @param {number} runCount For each runner.
 */
export function renderRuns(runners, runCount) {
  /** @type {Map<PlayerRow, Point>} */
  const starts = new Map();
  const arrows = runners.map((runner, rank) => {
    /** @type {MomentRow[]} */
    const runs = getTeamRows("runs", { player_id: runner.player_id });
    const select = String(new URLSearchParams({ from: "runs", team: runner.team, player_id: runner.player_id }));
    const bestRuns = rankRows(runs, "value_goals").slice(0, runCount);
    const typicalStart = getPoint(rankRows(bestRuns, "x")[Math.floor(bestRuns.length / 2)]);
    if (typicalStart) starts.set(runner, typicalStart);
    return bestRuns.map((run) => {
      const [from, to] = [getPoint(run), getPoint(run, "end_")];

      return from && to && linkMark(buildMomentUrl(run, { select }, runs), renderArrow(from, to, `runner-${rank}`));
    });
  });
  const shirts = [...separateShirts(starts)].map(([runner, point]) =>
    renderShirt(runner, point, `runner-${runners.indexOf(runner)}`),
  );
  return renderDiagram("Their most dangerous runs", null, arrows, shirts);
}

/**
 * Draw each zone's fraction of `measure`, with its 95% interval.
 * @param {string} measure
 * @param {string} label
 * @param {Content} [marks]
 */
export function renderZoneShares(measure, label, marks) {
  /** @param {Row} row */
  const describe = (row) => {
    const interval = known(row.share_low) && [
      renderSvgFigure(row, "share_low", FORMATS.percent),
      " to ",
      renderSvgFigure(row, "share_high", FORMATS.percent),
    ];
    return {
      lines: row.share ? [renderSvgFigure(row, "share", FORMATS.percent), interval] : ["\u2013"],
      href: buildCountUrl(row, "events"),
    };
  };
  return renderZoneMap(label, (zone) => filterRows("zones", { measure, zone })[0], describe, marks);
}

/** @param {Cell} playerId Draw what pressing him is worth in each zone. A thin zone shows its counts alone. */
export function renderPressingMap(playerId) {
  /** @param {Row} row */
  const describe = (row) => ({
    lines: [
      known(row.shade) && renderSvgFigure(row, "worth_goals", FORMATS.xg),
      [
        "lost ",
        renderSvgFigure(row, "giveaways", FORMATS.count),
        " of ",
        renderSvgFigure(row, "spells", FORMATS.count),
      ],
    ],
    href: buildCountUrl(row, "spells"),
  });
  const label = `Where to press ${findPlayer(playerId)?.name ?? "them"}`;
  return renderZoneMap(
    label,
    (part) => filterRows("pressing", { player_id: playerId, split: "zone", part })[0],
    describe,
  );
}
