// Every figure on a page is one cell of a written table. It is rendered here, and `data-cell` names its origin.
import { buildSelection, buildSelectionUrl } from "#report/data/selections.js";
import { getCountSpec, getNumber, getText } from "#report/data/tables.js";

/** @typedef {Format & {scale?: number}} CellFormat `scale` is the factor from the cell to the figure shown. */

/** @satisfies {Record<string, CellFormat>} */
export const FORMATS = {
  ...FORMS,
  percent: (value) => (value === 0 || value === 1 ? `${100 * value}%` : percent(value)),
  decimal: (value) => fixed(value, 1),
  metres: (value) => (known(value) ? `${fixed(value)}\u00a0m` : fixed(value)),
};

/** @type {[minimumPercent: number, className: string, label: string][]} */
const CONFIDENCE_LEVELS = [
  [90, "clear", "Clear"],
  [65, "likely", "Likely"],
  [20, "hint", "Only a hint"],
  [0, "hint", "Unlikely"],
];

/**
 * @param {MeasureSpec} measure
 * @returns {CellFormat}
 */
export function createMeasureFormat({ scale, digits }) {
  return Object.assign((/** @type {Cell} */ value) => signed(known(value) ? value * scale : null, digits), { scale });
}

/**
 * Return the address of the moments that a cell counts, or undefined if it counts none.
 * @param {Row} row
 * @param {string} column
 */
export function buildCountUrl(row, column) {
  const spec = getCountSpec(row, column);
  return spec && row[column] ? buildSelectionUrl(buildSelection(spec, row)) : undefined;
}

/**
 * Write a cell into `node`.
 * @template {Element} T
 * @param {T} node
 * @param {Row} row
 * @param {string} column
 * @param {CellFormat} [format] Without it the cell is text.
 */
export function fillCell(node, row, column, format) {
  const text = format ? format(getNumber(row, column)) : getText(row, column);
  return fill(node, { "data-cell": `${row.$source}/${column}`, "data-scale": format?.scale }, text);
}

/**
 * Return a numeric cell. A count of moments is a link to them.
 * @param {Row | undefined} row
 * @param {string} column
 * @param {CellFormat} [format]
 */
export function renderFigure(row, column, format = FORMATS.count) {
  if (!row) return html("span", {}, format(null));
  const href = buildCountUrl(row, column);
  return fillCell(
    href ? html("a", { href, class: "count-link", title: "Watch these" }) : html("span"),
    row,
    column,
    format,
  );
}

/**
 * Return a count and its noun.
 * @param {Row | undefined} row
 * @param {string} column
 * @param {string} singular
 * @param {string} [pluralNoun]
 */
export function renderCount(row, column, singular, pluralNoun = `${singular}s`) {
  return [renderFigure(row, column), ` ${row?.[column] === 1 ? singular : pluralNoun}`];
}

/**
 * @param {Row} row
 * @param {string} column
 */
export const renderText = (row, column) => fillCell(html("span"), row, column);

/**
 * Return the estimate in `column` and the ends of its interval, or null if any is unknown.
 * @param {Row | undefined} row
 * @param {string} column
 */
export function getInterval(row, column) {
  const [low, value, high] = ["_low", "", "_high"].map((suffix) => getNumber(row, column + suffix));
  return known(low) && known(value) && known(high) ? { low, value, high, excludesZero: low > 0 || high < 0 } : null;
}

/**
 * Return "LOW to HIGH" for the interval of `column`, if it has one.
 * @param {Row | undefined} row
 * @param {string} column
 * @param {CellFormat} format
 */
export function renderInterval(row, column, format) {
  return (
    getInterval(row, column) && [
      renderFigure(row, `${column}_low`, format),
      " to ",
      renderFigure(row, `${column}_high`, format),
    ]
  );
}

/**
 * Return the interval of `column` as a bar on an axis from `minimum` to `maximum`.
 * @param {Row | undefined} row
 * @param {string} column
 * @param {number} minimum 0, or `-maximum`.
 * @param {number} maximum
 */
export function renderIntervalBar(row, column, minimum, maximum) {
  const interval = getInterval(row, column);
  if (!interval) return null;
  const [low, value, high] = [interval.low, interval.value, interval.high].map((end) =>
    clamp((100 * (end - minimum)) / (maximum - minimum || 1), 0, 100).toFixed(1),
  );
  return html("i", {
    class: minimum < 0 ? "range" : "range share",
    style: `--low:${low}%;--value:${value}%;--high:${high}%`,
  });
}

/**
 * Return the probability in `column` as a badge, such as "Likely, 71%".
 * @param {Row | undefined} row
 * @param {string} column
 */
export function renderConfidence(row, column) {
  const probability = getNumber(row, column);
  const level = probability !== null && CONFIDENCE_LEVELS.find(([minimum]) => Math.round(100 * probability) >= minimum);
  return level && html("span", { class: `sure ${level[1]}` }, `${level[2]}, `, renderFigure(row, column, percent));
}

/**
 * Return a labelled figure with lines of notes.
 * @param {Content} label
 * @param {Content} figure
 * @param {Content[]} notes
 */
export function renderFact(label, figure, ...notes) {
  return div(
    "fact",
    label && para("label", label),
    bold(figure),
    notes.filter(Boolean).map((note) => small(note)),
  );
}
