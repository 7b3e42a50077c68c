// The payload's tables as rows. A table of generated play is named with the prefix "generated.".

/** @type {Map<string, Row[]>} */
const rowCache = new Map();

/** @param {string} name */
function resolveTable(name) {
  const localName = name.replace(/^generated\./, "");
  return { tableSet: localName === name ? DATA : DATA.generated, localName };
}

/** @param {string} name */
export function hasTable(name) {
  const { tableSet, localName } = resolveTable(name);
  return Object.hasOwn(tableSet?.tables ?? {}, localName);
}

/**
 * Return the rows of the table `name`, or none if this page lacks it.
 * @template {Row} [T=Row]
 * @param {string} name
 * @returns {T[]}
 */
export function getRows(name) {
  if (!rowCache.has(name)) {
    const { tableSet, localName } = resolveTable(name);
    const records = hasTable(name) ? rowsOf(tableSet?.tables[localName]) : [];
    rowCache.set(
      name,
      records.map((record, index) => Object.assign(record, { $source: `${name}/${index}` })),
    );
  }
  return /** @type {T[]} */ (rowCache.get(name));
}

/**
 * Return the rows of the table `name` that equal `conditions` in each of its columns.
 * @template {Row} [T=Row]
 * @param {string} name
 * @param {Record<string, Cell>} conditions
 * @returns {T[]}
 */
export function filterRows(name, conditions) {
  const entries = Object.entries(conditions);
  return /** @type {T[]} */ (getRows(name).filter((row) => entries.every(([column, value]) => row[column] === value)));
}

/**
 * @param {Row} row
 * @param {string} column
 * @returns {CountSpec | undefined} What the cell counts, if it counts moments.
 */
export function getCountSpec(row, column) {
  const { tableSet, localName } = resolveTable(row.$source.split("/")[0] ?? "");
  return tableSet?.counts[localName]?.[column];
}

/**
 * @param {Row | undefined} row
 * @param {string} column
 * @returns {number | null} Null unless the cell is a finite number.
 */
export function getNumber(row, column) {
  const value = row?.[column];
  return known(value) ? value : null;
}

/**
 * @param {Row | undefined} row
 * @param {string} column
 */
export const getText = (row, column) => String(row?.[column] ?? "");

/**
 * Return the position in the columns `${prefix}x` and `${prefix}y` as pitch coordinates, or null if it is unknown.
 * @param {Row | undefined} row
 * @param {string} [prefix]
 * @param {boolean} [isRotated] Whether to turn it by 180 degrees, into the other team's frame.
 * @returns {Point | null}
 */
export function getPoint(row, prefix = "", isRotated = false) {
  const [x, y, sign] = [getNumber(row, `${prefix}x`), getNumber(row, `${prefix}y`), isRotated ? -1 : 1];
  return x === null || y === null ? null : [sign * x, -sign * y];
}

/**
 * Return a sorted copy of `rows`. Rows with no key come last in both directions.
 * @template T
 * @param {readonly T[]} rows
 * @param {(row: T) => Cell} getKey
 * @param {boolean} [isDescending]
 */
export function sortRows(rows, getKey, isDescending = false) {
  const collator = new Intl.Collator(undefined, { numeric: true });
  return rows
    .map((row) => ({ row, key: getKey(row) ?? null }))
    .sort(({ key: a }, { key: b }) => {
      if (a === null || b === null) return Number(a === null) - Number(b === null);
      const order = typeof a === "string" ? collator.compare(a, String(b)) : Number(a) - Number(b);
      return isDescending ? -order : order;
    })
    .map(({ row }) => row);
}
