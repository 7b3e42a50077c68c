// A selection names a set of moments: a query string of equality conditions on the table `from`.
// A repeated column matches any of its values, as in "team=Auckland&action=pass&action=shot".
import { buildMatchUrl, findMatch, findPlayer, formatFixture } from "#report/data/entities.js";
import { getRows, hasTable } from "#report/data/tables.js";
import { formatLabel } from "#report/ui/labels.js";
import { buildFragment } from "#report/ui/router.js";

/** @type {Record<string, string>} */
const SOURCE_TABLES = {
  timeline: "timeline",
  runs: "runs",
  set_pieces: "set_pieces",
  possessions: "generated.possessions",
};
/** The text for true and for false, of each boolean column. @type {Record<string, [string, string]>} */
const FLAG_LABELS = {
  under_pressure: ["under pressure", "when free"],
  gave_away: ["gave the ball away", "kept the ball"],
  success: ["arrived", "did not arrive"],
  restart: ["set pieces", "open play"],
  judged: ["judged", "not judged"],
  line_break: ["broke a line", ""],
  long_pass: ["long", "short"],
  targeted: ["pass played to the runner", ""],
  received: ["found by the pass", ""],
  first_contact_won: ["first contact won", "first contact lost"],
  led_to_shot: ["led to a shot", ""],
  goal: ["goals", ""],
  built_threat: ["raised the threat", ""],
  organised: ["settled block", ""],
};
/** @type {Record<string, string>} */
const PREFIXES = {
  opponent: "against ",
  defending_team: "against ",
  scoring_team: "goals for ",
  receiver_id: "to ",
  target_id: "to ",
  presser_id: "pressed by ",
  possession: "possession ",
  spell: "spell ",
};

/** @param {string} selection */
export function parseSelection(selection) {
  const query = new URLSearchParams(selection);
  const source = query.get("from") ?? "timeline";
  query.delete("from");
  const conditions = new Map([...query.keys()].map((column) => [column, query.getAll(column)]));
  return { source, table: Object.hasOwn(SOURCE_TABLES, source) ? String(SOURCE_TABLES[source]) : "", conditions };
}

/**
 * @param {string} selection
 * @returns {MomentRow[] | null} Null if this page lacks the source table, as the index of a long season does.
 */
export function selectRows(selection) {
  const { table, conditions } = parseSelection(selection);
  if (!hasTable(table)) return null;
  /** @type {MomentRow[]} */
  const rows = getRows(table);
  const entries = [...conditions];
  return rows.filter((row) => entries.every(([column, values]) => values.includes(String(row[column]))));
}

/**
 * Return the selection of the moments that `spec` counts for `row`.
 * @param {CountSpec} spec
 * @param {Row} row
 */
export function buildSelection(spec, row) {
  const query = new URLSearchParams({ from: spec.from });
  for (const [column, rowColumn] of Object.entries(spec.keys)) {
    if ((row[rowColumn] ?? null) !== null) query.append(column, String(row[rowColumn]));
  }
  for (const [column, values] of Object.entries(spec.where)) {
    for (const value of values) query.append(column, value);
  }
  return String(query);
}

/** @param {string} selection Return the address of its list: on its match's page, if it has one match. */
export function buildSelectionUrl(selection) {
  const matchIds = parseSelection(selection).conditions.get("match") ?? [DATA.match?.id];
  const parameters = { view: "watch", select: selection };
  return matchIds.length === 1 && matchIds[0] ? buildMatchUrl(matchIds[0], parameters) : buildFragment(parameters);
}

/**
 * @param {string} column
 * @param {string} value
 */
function describeValue(column, value) {
  if (value === "true" || value === "false") return FLAG_LABELS[column]?.[Number(value === "false")] ?? "";
  if (column === "match") {
    const match = findMatch(value);
    return DATA.match || !match ? "" : formatFixture(match);
  }
  if (column.endsWith("_id")) {
    const player = findPlayer(value) ?? ROSTER.find((entry) => entry.player_id === value);
    return player ? shirtName(player) : value;
  }
  if (column === "set_piece" && !value) return "open play";
  return /(team|opponent)$/.test(column) ? value : formatLabel(column, value).toLowerCase();
}

/** @param {string} selection Return it in a coach's words. */
export function describeSelection(selection) {
  const { source, conditions } = parseSelection(selection);
  if (conditions.has("player_id")) conditions.delete("team");
  if (conditions.has("presser_id")) conditions.delete("opponent");
  const parts = [...conditions].map(([column, values]) => {
    const text = values
      .map((value) => describeValue(column, value))
      .filter(Boolean)
      .join(" or ");
    return text && (PREFIXES[column] ?? "") + text;
  });
  return capital(dotted(...parts, source !== "timeline" && source.replace("_", " "))) || "Every spell";
}
