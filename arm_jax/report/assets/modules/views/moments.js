// A match's moments: a list to choose from, beside the viewer.
import { createClipsButton } from "#report/data/clips.js";
import { timeline } from "#report/data/entities.js";
import {
  allLists,
  buildMomentUrl,
  getMomentParameters,
  possessionList,
  rankedLists,
  spellList,
} from "#report/data/lists.js";
import { describeSelection, parseSelection, selectRows } from "#report/data/selections.js";
import { FORMATS } from "#report/ui/cells.js";
import { createButton, createMenu } from "#report/ui/controls.js";
import {
  buildFragment,
  createRegion,
  hasModifierKey,
  isPrinting,
  navigate,
  routerEvents,
  state,
} from "#report/ui/router.js";
import { applySort, matchesSearch, matchesTeam, renderFilterNote, renderTable } from "#report/ui/table.js";
import { drawViewer, spellsByPossession } from "#report/viewer/viewer.js";
import { getSelectionFigure } from "#report/views/selection.js";

/** @import { MomentList } from "#report/data/lists.js" */
/** @import { Moment } from "#report/extensions.js" */
/** @import { Column } from "#report/ui/table.js" */

const LIST_KEYS = ["list", "select", "team", "q", "half", "sort-list"];
const MOMENT_KEYS = ["spell", "possession", "nth"];
export const NO_MOMENT = { spell: null, possession: null, nth: null, panel: null, t: null, future: null };
const SELECTION_ID = "selection";

/** @returns {MomentList} The list that the state names, or else one that holds its moment. */
function getCurrentList() {
  if (state.select) {
    const { source } = parseSelection(state.select);
    const base = source === "possessions" ? possessionList : spellList;
    return {
      ...base,
      ...getSelectionFigure(state.select),
      id: SELECTION_ID,
      title: describeSelection(state.select),
      about: "",
      rows: selectRows(state.select) ?? [],
    };
  }
  const namedList = allLists.find(({ id }) => id === state.list);
  if (namedList) return namedList;
  if (state.possession && !state.spell && possessionList.rows.length) return possessionList;
  return (state.spell || state.possession ? undefined : rankedLists.find(({ rows }) => rows.length)) ?? spellList;
}

/**
 * @param {MomentList} list
 * @returns {Column<MomentRow>[]}
 */
const getColumns = (list) => [
  { title: "Time", key: "clock", sortKey: (row) => row.spell ?? row.possession },
  {
    title: list.item === "spell" ? "Player" : "Last on the ball",
    key: "name",
    render: shirtName,
    note: (row) => row.outcome,
    hasTeamDot: true,
  },
  { title: list.heading, key: list.figureColumn, format: FORMATS[list.form] },
];

/** @param {MomentList} list Return its rows that pass the filters. */
function filterList(list) {
  return list.rows.filter(
    (row) => matchesTeam(row) && matchesSearch(row) && (!state.half || String(row.period) === state.half),
  );
}

/** Return the current list, its rows as shown, and the index among them of the chosen one, or -1. */
function getCursor() {
  const list = getCurrentList();
  const rows = applySort("list", getColumns(list), filterList(list));
  if (!state.spell && !state.possession) return { list, rows, index: rows.length ? 0 : -1 };
  const column = state.spell ? "spell" : "possession";
  const entry = list.rows.filter((row) => String(row[column]) === state[column])[Number(state.nth ?? 0)];
  return { list, rows, index: entry ? rows.indexOf(entry) : -1 };
}

/**
 * @param {MomentList} list
 * @param {MomentRow | undefined} entry The chosen row of `list`. Without one, the state's moment is shown alone.
 * @returns {Moment | undefined}
 */
function resolveMoment(list, entry) {
  const isPossession = entry ? list.item === "possession" : !state.spell;
  const spell = isPossession
    ? spellsByPossession.get(Number(entry?.possession ?? state.possession))?.at(-1)
    : timeline[Number(entry?.spell ?? state.spell)];
  return spell && { spell, isPossession, entry: entry ?? spell, list: entry?.list ? list : undefined };
}

/**
 * @param {number} index Into the rows as shown. Nothing happens if there is no such row.
 * @param {{replace?: boolean}} [options]
 */
function selectIndex(index, options) {
  const { list, rows } = getCursor();
  const row = rows[index];
  if (row)
    navigate({ ...NO_MOMENT, list: state.select ? null : list.id, ...getMomentParameters(row, list.rows) }, options);
}

/** Scroll Play and the pitch into view if they are not, and focus Play. */
function revealViewer() {
  const [viewer, button] = [document.getElementById("viewer"), document.getElementById("play")];
  if (!viewer || !button || viewer.closest("[hidden]")) return;
  const pitchBottom = viewer.querySelector(".pitch")?.getBoundingClientRect().bottom ?? 0;
  if (viewer.getBoundingClientRect().top < 50 || pitchBottom > innerHeight) viewer.scrollIntoView();
  button.focus({ preventScroll: true });
}

/**
 * Mark the row at `index` as chosen, make it the list's one tab stop, and scroll the list to it.
 * @param {HTMLElement} listNode
 * @param {number} index
 */
function markRow(listNode, index) {
  const rows = [...listNode.querySelectorAll("tbody tr")];
  for (const [rowIndex, row] of rows.entries()) {
    fill(row, { "aria-current": rowIndex === index && "true" });
    row.querySelector("a")?.setAttribute("tabindex", rowIndex === Math.max(index, 0) ? "0" : "-1");
  }
  const [scroller, row] = [listNode.querySelector(".sheet"), rows[index]];
  if (!scroller || !row) return;
  const [outer, inner] = [scroller.getBoundingClientRect(), row.getBoundingClientRect()];
  const [top, bottom] = [outer.top + (scroller.querySelector("thead")?.clientHeight ?? 0), outer.bottom];
  const isBelowWindow = outer.top < innerHeight - 2 * inner.height && inner.bottom > innerHeight;
  if (inner.top < top || inner.bottom > bottom || isBelowWindow) scroller.scrollTop += inner.top - top - inner.height;
}

/** @param {number} index @param {number} rowCount */
function createStepper(index, rowCount) {
  // `disabled` would drop the focus at the end of the list.
  /** @param {string} name @param {string} symbol @param {number} target */
  const createStep = (name, symbol, target) =>
    createButton(name, symbol, () => selectIndex(target), {
      "aria-label": name,
      title: name,
      "aria-disabled": (target < 0 || target >= rowCount) && "true",
    });
  return div("stepper", createStep("Previous", "\u2039", index - 1), createStep("Next", "\u203a", index + 1));
}

/** @param {MomentList} list @param {string} id */
function renderList(list, id) {
  const parameters = list.id === SELECTION_ID ? { select: state.select } : { list: list.id };
  return renderTable(id, getColumns(list), filterList(list), {
    getUrl: (row) => buildMomentUrl(row, parameters, list.rows),
    isSearchable: true,
    emptyText: "Nothing in this list fits.",
  });
}

function renderListPane() {
  const { list, rows } = getCursor();
  const isSelection = list.id === SELECTION_ID;
  /** @type {[string, string][]} */
  const options = allLists.map(({ id, title }) => [id, title]);
  if (isSelection) options.unshift(["", "Chosen moments"]);
  const indexUrl =
    isSelection &&
    DATA.index &&
    !/\b(possession|spell)=/.test(state.select ?? "") &&
    DATA.index + buildFragment({ view: "watch", select: state.select?.replace(/&match=[^&]*/, "") });
  return [
    div(
      "list-controls",
      createMenu("list", "List", options, {
        reset: { ...NO_MOMENT, select: null, "sort-list": null },
        fallback: isSelection ? "" : list.id,
      }),
      createMenu("half", "Half", [["", "Whole match"], ...Object.entries(DATA.periods)], { reset: NO_MOMENT }),
    ),
    (isSelection || isPrinting) && html("h3", { id: "selection-title" }, list.title),
    div(
      "list-about",
      small(
        list.about || plural(list.rows.length, "moment"),
        indexUrl && [" in this match. ", html("a", { href: indexUrl }, "All matches")],
      ),
      createClipsButton(rows, list.title, "clips.xml"),
    ),
    renderFilterNote(
      rows.length,
      list.rows.length,
      DATA.periods[state.half ?? ""],
      state.q && `\u201c${state.q}\u201d`,
    ),
    renderList(list, "list"),
  ];
}

function createListPane() {
  let signature = "";
  // The moment decides the list only while the state names none, and a long list is slow to rebuild.
  const pane = createRegion(
    [...LIST_KEYS, ...MOMENT_KEYS],
    (node) => {
      const nextSignature = JSON.stringify([
        isPrinting,
        getCurrentList().id,
        LIST_KEYS.slice(1).map((key) => state[key]),
      ]);
      if (nextSignature !== signature) refill(node, renderListPane());
      signature = nextSignature;
      return undefined;
    },
    "list",
  );
  pane.addEventListener("click", (event) => {
    const row = event.target instanceof Element && event.target.closest("tbody a")?.closest("tr");
    if (!row || hasModifierKey(event)) return;
    event.preventDefault();
    selectIndex(row.sectionRowIndex);
    revealViewer();
  });
  pane.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || !(event.target instanceof Element && event.target.closest("tbody"))) return;
    event.preventDefault();
    selectIndex(getCursor().index + step, { replace: true });
    /** @type {HTMLElement | null} */ (pane.querySelector("[aria-current] a"))?.focus({ preventScroll: true });
  });
  return pane;
}

export function buildMomentsView() {
  const listPane = createListPane();
  const viewer = createRegion(
    [...LIST_KEYS, ...MOMENT_KEYS, "view", "panel", "future", "whole"],
    (node) => {
      const { list, rows, index } = getCursor();
      const moment = resolveMoment(list, rows[index]);
      if (moment) drawViewer(node, moment, createStepper(index, rows.length));
      else
        refill(
          node,
          para(
            "empty",
            state.spell || state.possession ? "This match has no such moment." : "There is nothing to show.",
          ),
        );
      markRow(listPane, index);
      return undefined;
    },
    "card viewer",
  );
  routerEvents.addEventListener("arrive", () => {
    if (!state.spell && !state.possession) return;
    revealViewer();
    markRow(listPane, getCursor().index);
  });
  const printedLists = createRegion(
    LIST_KEYS,
    () =>
      isPrinting &&
      rankedLists
        .filter((list) => list !== getCurrentList() && filterList(list).length)
        .map((list) => div("list", html("h3", {}, list.title), renderList(list, `list-${list.id}`))),
    "more-lists",
  );
  return [
    html("h2", { class: "paper-only" }, "What to watch"),
    div("explorer", listPane, fill(viewer, { id: "viewer" })),
    printedLists,
  ];
}
