// Sortable tables. The state's `sort-ID` holds the column's index, negated for descending order.
import { getNumber, sortRows } from "#report/data/tables.js";
import { getInterval, renderFigure, renderInterval, renderIntervalBar } from "#report/ui/cells.js";
import { createButton } from "#report/ui/controls.js";
import { createRegion, isPrinting, navigate, state } from "#report/ui/router.js";
import { matchesQuery } from "#report/ui/search.js";

/** @import { CellFormat } from "#report/ui/cells.js" */
/**
 * @template T
 * @typedef {object} Column
 * @property {string} title
 * @property {string} [hint] A second line of the heading.
 * @property {string} [key] The column of the row that is shown and sorted by.
 * @property {CellFormat} [format] Makes `key` a figure.
 * @property {"signed" | "unsigned" | "text"} [interval] How to show the figure's interval.
 * @property {(row: T) => Row | undefined} [join] Returns the row that holds `key`, if it is another.
 * @property {(row: T) => Content} [render] Replaces `key` for display.
 * @property {(row: T) => Cell} [sortKey] Replaces `key` for sorting.
 * @property {(row: T) => Content} [note] A second line of the cell.
 * @property {boolean} [hasTeamDot]
 */
/**
 * @template T
 * @typedef {object} TableOptions
 * @property {(row: T) => string | undefined} [getUrl] Makes a row a link.
 * @property {(row: T) => Attributes} [getAttributes]
 * @property {(row: T, index: number) => boolean} [isInitial] The rows that are shown until "Show all" is pressed.
 * @property {string} [emptyText]
 * @property {boolean} [isCompact] For a table inside a card.
 * @property {boolean} [isSearchable]
 */

/**
 * @template {Row} T
 * @param {Column<T>} column
 * @param {T} row
 */
const getSourceRow = (column, row) => (column.join ? column.join(row) : row);

/**
 * Return the end of the axis of a column's interval bars. The widest tenth of the intervals may run off it.
 * @template {Row} T
 * @param {Column<T>} column
 * @param {T[]} rows
 */
function getAxisLimit(column, rows) {
  const extents = rows
    .flatMap((row) => getInterval(getSourceRow(column, row), column.key ?? "") ?? [])
    .map(({ low, high }) => Math.max(-low, high))
    .sort((a, b) => a - b);
  return extents[Math.ceil(0.9 * extents.length) - 1] ?? 1;
}

/**
 * @template {Row} T
 * @param {Column<T>} column
 * @param {T} row
 * @param {number} axisLimit
 * @returns {Content}
 */
function renderContent(column, row, axisLimit) {
  const { key = "", format, interval: style } = column;
  const source = getSourceRow(column, row);
  if (column.render) return column.render(row);
  if (!format) return source?.[key] || "\u2013";
  const interval = style && getInterval(source, key);
  if (!interval) return renderFigure(source, key, format);
  return html(
    "span",
    { class: style !== "signed" ? "estimate plain" : interval.excludesZero ? "estimate clear" : "estimate" },
    html("span", {}, renderFigure(source, key, format), small(renderInterval(source, key, format))),
    style !== "text" && renderIntervalBar(source, key, style === "signed" ? -axisLimit : 0, axisLimit),
  );
}

/**
 * Return `rows` in the order that the state gives the table `id`.
 * @template {Row} T
 * @param {string} id
 * @param {Column<T>[]} columns
 * @param {T[]} rows
 */
export function applySort(id, columns, rows) {
  const order = state[`sort-${id}`];
  const column = order ? columns[Math.abs(Number(order))] : undefined;
  if (!column) return rows;
  const getKey = column.sortKey ?? ((/** @type {T} */ row) => getSourceRow(column, row)?.[column.key ?? ""]);
  return sortRows(rows, getKey, order?.startsWith("-"));
}

/**
 * @param {string} id
 * @param {{title: string, hint?: string, format?: CellFormat}} column
 * @param {number} index
 */
function renderHeading(id, column, index) {
  const order = state[`sort-${id}`];
  const sort = order === `-${index}` ? "descending" : order === `${index}` && "ascending";
  const nextOrder = (sort ? sort === "ascending" : column.format) ? `-${index}` : `${index}`;
  const label = [html("span", {}, column.title), column.hint && small(column.hint)];
  return html(
    "th",
    { scope: "col", class: column.format && "figure", "aria-sort": sort },
    isPrinting ? label : createButton(`${id}-${index}`, label, () => navigate({ [`sort-${id}`]: nextOrder })),
  );
}

/** @param {MouseEvent} event Make a click anywhere in a row follow the row's link. */
function forwardRowClick(event) {
  if (!(event.target instanceof Element) || event.target.closest("a")) return;
  event.target.closest("tr.linked")?.querySelector("a")?.click();
}

/**
 * Return a table for the current state. The enclosing region must depend on `sort-ID` and `all-ID`.
 * @template {Row} T
 * @param {string} id
 * @param {Column<T>[]} columns
 * @param {T[]} rows
 * @param {TableOptions<T>} [options]
 */
export function renderTable(id, columns, rows, options = {}) {
  const { getUrl, getAttributes, isInitial = () => true, emptyText = "Nothing to show." } = options;
  const sortedRows = applySort(id, columns, rows);
  const initialRows = sortedRows.filter(isInitial);
  const isExpanded = Boolean(state[`all-${id}`]);
  const axisLimits = columns.map((column) => (column.interval ? getAxisLimit(column, rows) : 0));
  const body = (isExpanded ? sortedRows : initialRows).map((row) => {
    const href = getUrl?.(row);
    const cells = columns.map((column, index) => {
      const [content, note] = [renderContent(column, row, axisLimits[index] ?? 0), column.note?.(row)];
      const dot = column.hasTeamDot && teamDot(String(row.team));
      return html(
        "td",
        { class: column.format ? "figure" : dot ? "dotted" : null },
        dot,
        href && !index ? html("a", { href }, content) : content,
        note && small(note),
      );
    });
    return html("tr", { class: href && "linked", ...getAttributes?.(row) }, cells);
  });
  const toggleRows = () => navigate({ [`all-${id}`]: isExpanded ? null : 1 });
  return html(
    "div",
    { class: options.isCompact ? "sheet compact" : "card sheet", "data-scroll": id },
    html(
      "table",
      { id, class: options.isSearchable && "searched" },
      html(
        "thead",
        {},
        html(
          "tr",
          {},
          columns.map((column, index) => renderHeading(id, column, index)),
        ),
      ),
      html("tbody", { onclick: forwardRowClick }, body),
    ),
    !rows.length && para("empty", emptyText),
    initialRows.length < rows.length &&
      createButton(`all-${id}`, isExpanded ? "Show fewer" : `Show all ${fixed(rows.length)}`, toggleRows, {
        class: "more",
      }),
  );
}

/** @param {Row} row Whether it passes the team menu. */
export const matchesTeam = (row) => !state.team || [row.team, row.home_team, row.away_team].includes(state.team);

/**
 * Return whether `row` passes the search box.
 * @param {Row} row
 * @param {Cell} [extraText] Searched too.
 */
export function matchesSearch(row, extraText) {
  return !state.q || matchesQuery(dotted(row.name, row.number, extraText), state.q);
}

/**
 * Return a line that says how many rows the filters leave, if they hide any.
 * @param {number} shownCount
 * @param {number} totalCount
 * @param {Cell[]} filterLabels
 */
export function renderFilterNote(shownCount, totalCount, ...filterLabels) {
  return (
    shownCount < totalCount &&
    para("count", `${fixed(shownCount)} of ${fixed(totalCount)}: ${dotted(state.team, ...filterLabels)}`)
  );
}

/**
 * Return a table that redraws itself, and follows the team menu and, if `isSearchable`, the search box.
 * @template {Row} T
 * @param {string} id
 * @param {Column<T>[]} columns
 * @param {T[]} rows
 * @param {TableOptions<T>} [options]
 */
export function createTable(id, columns, rows, options = {}) {
  return createRegion([`sort-${id}`, `all-${id}`, "team", "q"], () => {
    const shownRows = rows.filter((row) => matchesTeam(row) && (!options.isSearchable || matchesSearch(row)));
    return [
      renderFilterNote(shownRows.length, rows.length, options.isSearchable && state.q && `\u201c${state.q}\u201d`),
      renderTable(
        id,
        columns,
        shownRows,
        rows.length ? { ...options, emptyText: "Nothing fits the filters." } : options,
      ),
    ];
  });
}

/**
 * Return `rows` from the largest `column` to the smallest.
 * @template {Row} T
 * @param {T[]} rows
 * @param {string} column
 */
export const rankRows = (rows, column) => sortRows(rows, (row) => getNumber(row, column), true);
