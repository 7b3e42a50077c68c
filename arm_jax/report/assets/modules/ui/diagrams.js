// Still pitches of an opposition report. Its team attacks to the right.
import { getNumber, getText } from "#report/data/tables.js";
import { fillCell } from "#report/ui/cells.js";

/** @import { CellFormat } from "#report/ui/cells.js" */

const SHIRT_RADIUS_M = 3;

/**
 * @param {string} label
 * @param {Content} below Drawn under the pitch's markings.
 * @param {Content[]} above
 */
export function renderDiagram(label, below, ...above) {
  return html(
    "figure",
    { class: "diagram" },
    fill(emptyPitch(label, below, above), { role: "group" }),
    html(
      "figcaption",
      { class: "direction" },
      html("span", {}, "\u2190\u00a0Their goal"),
      html("span", {}, "They attack\u00a0\u2192"),
    ),
  );
}

/**
 * @param {PlayerRow} player
 * @param {Point | null | undefined} position
 * @param {string} [className]
 */
export function renderShirt(player, position, className = "") {
  const shirt = Pitch.shirt({ name: player.name, number: player.number ?? "", is_home: true }, className);
  return position && fill(shirt, { transform: `translate(${position.join(" ")}) scale(${SHIRT_RADIUS_M})` });
}

/**
 * Return `positions`, each moved the least that keeps shirts from hiding each other's numbers.
 * @template K
 * @param {Map<K, Point>} positions
 */
export function separateShirts(positions) {
  const separated = new Map([...positions].map(([key, [x, y]]) => [key, /** @type {Point} */ ([x, y])]));
  const points = [...separated.values()];
  for (let iteration = 0; iteration < 20; iteration++) {
    for (const [index, first] of points.entries()) {
      for (const second of points.slice(index + 1)) {
        const shift = Math.max(2 * SHIRT_RADIUS_M - distance(first, second), 0) / 2;
        const angle = Math.atan2(second[1] - first[1], second[0] - first[0]);
        const [dx, dy] = [shift * Math.cos(angle), shift * Math.sin(angle)];
        [first[0], first[1], second[0], second[1]] = [first[0] - dx, first[1] - dy, second[0] + dx, second[1] + dy];
      }
    }
  }
  return separated;
}

/**
 * Make `mark` a link for the pointer. It is no tab stop, as a table beside each diagram holds the same links.
 * @param {string | undefined} href
 * @param {Content} mark
 */
export const linkMark = (href, mark) => (href ? svg("a", { href, tabindex: -1 }, mark) : mark);

/**
 * @param {MomentRow} row
 * @param {Point | null} position
 * @param {string} href
 * @param {number} radiusM
 * @param {string} [className]
 */
export function renderEventDot(row, position, href, radiusM, className = "") {
  const title = svg("title", {}, dotted(row.clock, row.name, row.outcome));
  const kind = `event ${side(row.team === (DATA.team ?? row.team))} ${className}`;
  return (
    position && linkMark(href, svg("circle", { class: kind, cx: position[0], cy: position[1], r: radiusM }, title))
  );
}

/**
 * @param {Point} from
 * @param {Point} to
 * @param {string} className
 */
export function renderArrow(from, to, className) {
  const degrees = (Math.atan2(to[1] - from[1], to[0] - from[0]) * 180) / Math.PI;
  const d = `M0,0H${distance(from, to)}m-1.6,-0.9l1.6,0.9l-1.6,0.9`;
  return svg("path", { class: `arrow ${className}`, d, transform: `translate(${from.join(" ")}) rotate(${degrees})` });
}

/**
 * @param {Row} row
 * @param {string} column
 * @param {CellFormat} format
 */
export const renderSvgFigure = (row, column, format) => fillCell(svg("tspan"), row, column, format);

/**
 * Return the nine zones, each shaded by its row's `shade`. A zone without one is too thin to judge, and stays clear.
 * @param {string} label
 * @param {(zoneName: string) => Row | undefined} findRow
 * @param {(row: Row) => {lines: Content[], href: string | undefined}} describe The first line is the figure.
 * @param {Content} [marks]
 */
export function renderZoneMap(label, findRow, describe, marks) {
  const zones = rowsOf(DATA.grid).map((zone) => {
    const row = findRow(String(zone.zone));
    const [x, y] = [(Number(zone.third) / 3 - 0.5) * LENGTH, (Number(zone.channel) / 3 - 0.5) * WIDTH];
    const shade = getNumber(row, "shade");
    const { lines = [], href = undefined } = row ? describe(row) : {};
    const box = svg(
      "rect",
      {
        class: "zone",
        x,
        y,
        width: LENGTH / 3,
        height: WIDTH / 3,
        "fill-opacity": shade === null ? 0 : 0.05 + 0.4 * shade,
        "data-zone": String(zone.zone),
      },
      svg("title", {}, capital(getText(row, "zone") || String(zone.zone))),
    );
    const texts = lines.map((line, index) =>
      svg(
        "text",
        {
          class: `${index ? "zone-note" : "zone-figure"}${shade === null ? " thin" : ""}`,
          x: x + LENGTH / 6,
          y: y + WIDTH / 6 - 2.2 * (lines.length - 1) + 4.8 * index,
        },
        line,
      ),
    );
    return { box: linkMark(href, box), texts };
  });
  return renderDiagram(
    label,
    zones.map(({ box }) => box),
    marks,
    zones.map(({ texts }) => texts),
  );
}
