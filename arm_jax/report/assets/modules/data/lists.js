// The lists of what to watch, and the address of each moment's replay.
import { buildMatchUrl, timeline } from "#report/data/entities.js";
import { filterRows, getRows, hasTable } from "#report/data/tables.js";

/** @import { Parameters } from "#report/ui/router.js" */
/**
 * @typedef {object} ListFields
 * @property {string} id The value of the state's `list`.
 * @property {MomentRow[]} rows
 * @property {string} figureColumn
 * @typedef {ListSpec & ListFields} MomentList
 */

/**
 * @param {ListSpec} spec
 * @param {string} table
 * @returns {MomentList}
 */
function createRankedList(spec, table) {
  const id = spec.item === "possession" ? `${spec.name}-possessions` : spec.name;
  return { ...spec, id, rows: filterRows(table, { list: spec.name }), figureColumn: "figure" };
}

export const goalList = createRankedList(
  {
    name: "goal",
    title: "Goals",
    about: "Every goal in the data.",
    heading: "Expected goals",
    form: "xg",
    item: "spell",
  },
  "moments",
);

export const rankedLists = [
  ...DATA.lists.map((spec) => createRankedList(spec, "moments")),
  ...(DATA.generated?.lists ?? []).map((spec) => createRankedList(spec, "generated.moments")),
];

/** @type {MomentList} */
export const spellList = {
  id: "all",
  name: "all",
  title: "Every spell",
  about: "Every spell on the ball, in playing order.",
  item: "spell",
  heading: "Value added",
  form: "gain",
  rows: timeline,
  figureColumn: "value_added_goals",
};

/** @type {MomentList} */
export const possessionList = {
  id: "all-possessions",
  name: "all",
  title: "Every possession",
  about: "Every possession that was judged, in playing order.",
  item: "possession",
  heading: "Gain",
  form: "gain",
  figureColumn: "gain_goals",
  rows: /** @type {MomentRow[]} */ (getRows("generated.possessions")).toSorted(
    (a, b) => Number(a.possession) - Number(b.possession),
  ),
};

export const allLists = [
  ...rankedLists,
  goalList,
  spellList,
  ...(hasTable("generated.possessions") ? [possessionList] : []),
];

/**
 * Return the parameters that select `row` in the viewer.
 * @param {MomentRow} row
 * @param {MomentRow[]} [siblings] The rows of its list. `nth` tells apart those of one spell, such as two runs.
 * @returns {Parameters}
 */
export function getMomentParameters(row, siblings = []) {
  if (row.$source.startsWith("generated.")) return { possession: row.possession };
  const duplicates = row.$source.startsWith("runs/")
    ? siblings.filter((other) => other.spell === row.spell && other.match === row.match)
    : [];
  return { spell: row.spell, nth: Math.max(duplicates.indexOf(row), 0) || null };
}

/**
 * Return the address of the replay of `row`, within the list that `parameters` names or else the one that ranked it.
 * @param {MomentRow} row
 * @param {Parameters} [parameters]
 * @param {MomentRow[]} [siblings]
 */
export function buildMomentUrl(row, parameters, siblings) {
  const listParameters = parameters ?? { list: findRankedList(row)?.id };
  return buildMatchUrl(row.match ?? DATA.match?.id, {
    view: "watch",
    ...listParameters,
    ...getMomentParameters(row, siblings),
  });
}

/** @param {MomentRow} row */
export const findRankedList = (row) =>
  row.list ? [...rankedLists, goalList].find((list) => list.rows.includes(row)) : undefined;
