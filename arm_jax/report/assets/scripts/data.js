// The page's data, how its figures are written, and how nodes are made. Names become text nodes, never markup.
const DATA = JSON.parse(document.getElementById("content").textContent);

// A table that came as a list for each column, as an object for each row.
function rowsOf(columns = {}) {
  const names = Object.keys(columns);
  return (columns[names[0]] ?? []).map((_, row) => Object.fromEntries(names.map((name) => [name, columns[name][row]])));
}

function groupBy(rows, key) {
  const groups = new Map();
  for (const row of rows) groups.get(key(row))?.push(row) ?? groups.set(key(row), [row]);
  return groups;
}
const indexBy = (rows, key) => new Map(rows.map((row) => [String(key(row)), row]));
const sum = (values) => values.reduce((total, value) => total + value, 0);
const known = (value) => Number.isFinite(value);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const MATCHES = rowsOf(DATA.tables.matches);
const ROSTER = rowsOf(DATA.roster);

// The large arrays, which `Arrays` in page.py packed. They are ready a moment after the rest of the page.
let unpacked;
async function unpack() {
  const packed = atob(DATA.arrays);
  const bytes = new Uint8Array(packed.length);
  for (let at = 0; at < packed.length; at++) bytes[at] = packed.charCodeAt(at);
  unpacked = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
}

function array({ at, shape, type, steps }) {
  const size = shape.reduce((product, length) => product * length, 1);
  const stored = new { uint8: Uint8Array, int16: Int16Array, float32: Float32Array }[type](unpacked, at, size);
  if (!steps) return stored;
  const [values, stride] = [stored.slice(), size / shape[0]];
  for (let index = stride; index < size; index++) values[index] += values[index - stride];
  return values;
}

// Every figure goes through one of these, so a number reads the same wherever it appears.
function fixed(value, digits = 0, plus = "") {
  if (!known(value)) return "\u2013";
  const text = Math.abs(value).toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  return /[1-9]/.test(text) ? (value < 0 ? "\u2212" : plus) + text : text;
}
const signed = (value, digits) => fixed(value, digits, "+");
function percent(share) {
  if (!known(share)) return "\u2013";
  return share < 0.0005 ? "<0.1%" : share >= 0.995 ? ">99%" : `${fixed(100 * share, share < 0.0095 ? 1 : 0)}%`;
}
const FORMS = {
  count: (value) => fixed(value),
  xg: (value) => fixed(value, 2),
  goals: (value) => fixed(value, 3),
  gain: (value) => signed(value, 3),
  total: (value) => signed(value, 2),
  percent,
  points: (value) => (known(value) ? `${signed(100 * value, 0)} pts` : "\u2013"),
};
const seconds = (value) => `${fixed(value, 1)} s`;
const plural = (count, noun, nouns = `${noun}s`) => `${fixed(count)} ${count === 1 ? noun : nouns}`;
const dotted = (...parts) => parts.filter(Boolean).join(" \u00b7 ");
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const shirtName = ({ name, number }) => (number && !name.startsWith("No. ") ? `${name} (${number})` : name);

const nodes = (children) => [children].flat(Infinity).filter((child) => child || child === 0);

// An attribute that is false or null is left out, and one such as `onclick` is a listener.
function fill(node, attributes, ...children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value === false || value == null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  for (const child of nodes(children)) node.append(child);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const refill = (node, ...children) => (node.replaceChildren(), fill(node, {}, children));
const div = (name, ...children) => html("div", { class: name }, children);
const para = (name, ...children) => html("p", { class: name }, children);
const small = (...children) => html("small", {}, children);
const bold = (...children) => html("b", {}, children);
const byId = (id) => document.getElementById(id);

const side = (home) => (home ? "home" : "away");
// A team's colour. Over several matches no side is at home, so there is none.
const teamDot = (team) => DATA.match && html("i", { class: `dot ${side(team === DATA.match.home)}` });
const heading = (title, intro) => [html("h2", {}, title), intro && para("intro", intro)];
const card = (title, about, ...children) => div("card", html("h3", {}, title, about && small(about)), children);
const legend = (...entries) =>
  para(
    "key",
    nodes(
      entries.map(
        (entry) => entry && html("span", {}, entry[0] && html("i", { class: `swatch ${entry[0]}` }), entry[1]),
      ),
    ),
  );
const glossary = (terms) =>
  html(
    "dl",
    { class: "measures" },
    terms.map(([term, sentence]) => html("div", {}, html("dt", {}, term), html("dd", {}, sentence))),
  );
