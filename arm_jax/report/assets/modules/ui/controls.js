// Menus, toggles and links. Each has a `data-focus` key, by which the router restores the focus after a redraw.
import { buildFragment, createRegion, navigate, state } from "#report/ui/router.js";
import { findBestMatch } from "#report/ui/search.js";

/** @import { Parameters } from "#report/ui/router.js" */
/** @typedef {[value: string, label: string]} Option */

const TYPEAHEAD_TIMEOUT_MS = 1000;
// A change of value may replace the <select>, which would discard the browser's own typeahead buffer.
const typeahead = { key: "", text: "", timeMs: 0 };

/**
 * Append the event's character to the buffer of menu `key`. Return false if the event is not typing.
 * @param {string} key
 * @param {KeyboardEvent} event
 */
function bufferKey(key, event) {
  const isContinued = typeahead.key === key && event.timeStamp - typeahead.timeMs < TYPEAHEAD_TIMEOUT_MS;
  if (event.key.length > 1 || event.ctrlKey || event.metaKey || (event.key === " " && !isContinued)) return false;
  Object.assign(typeahead, { key, text: (isContinued ? typeahead.text : "") + event.key, timeMs: event.timeStamp });
  return true;
}

/**
 * Return a menu that is bound to `key` of the state.
 * @param {string} key
 * @param {string} label
 * @param {Option[]} options
 * @param {{reset?: Parameters, fallback?: string}} [settings] `reset` is applied with each change. `fallback` is
 *   selected while the state has no `key`, and defaults to the first option.
 */
export function createMenu(key, label, options, { reset = {}, fallback = options[0]?.[0] ?? "" } = {}) {
  const select = html(
    "select",
    { "data-key": key, "data-focus": `menu-${key}` },
    options.map(([value, text]) => html("option", { value }, text)),
  );
  select.addEventListener("change", () => navigate({ ...reset, [key]: select.value }));
  select.addEventListener("keydown", (event) => {
    if (!bufferKey(key, event)) return;
    event.preventDefault();
    const option =
      options[
        findBestMatch(
          options.map(([, text]) => text),
          typeahead.text,
        )
      ];
    if (option) navigate({ ...reset, [key]: option[0] }, { replace: typeahead.text.length > 1 });
    typeahead.timeMs = performance.now(); // a slow render must not count towards the timeout
  });
  const unlisted = html("option");
  const binding = createRegion([key], () => {
    const value = state[key] ?? fallback;
    unlisted.remove();
    if (!options.some(([listed]) => listed === value)) select.append(refill(fill(unlisted, { value }), value));
    select.value = value;
    return undefined;
  });
  return html("label", { class: "menu" }, html("span", {}, label), select, binding);
}

/**
 * @param {string} focusKey
 * @param {Content} label
 * @param {() => void} onclick
 * @param {Attributes} [attributes]
 */
export function createButton(focusKey, label, onclick, attributes = {}) {
  return html("button", { type: "button", "data-focus": focusKey, onclick, ...attributes }, label);
}

/**
 * Return a group of buttons, of which the one with the value `selected` is pressed.
 * @param {string} name
 * @param {Option[]} options
 * @param {string} selected
 * @param {(value: string) => void} onSelect
 */
export function createToggles(name, options, selected, onSelect) {
  const buttons = options.map(([value, label]) =>
    createButton(`${name}-${value}`, label, () => onSelect(value), { "aria-pressed": String(value === selected) }),
  );
  return html("div", { class: "tabs", role: "group" }, buttons);
}

/**
 * Return a checkbox that sets `key` of the state to 1.
 * @param {string} key
 * @param {string} label
 */
export function createCheckbox(key, label) {
  const input = html("input", { type: "checkbox", "data-focus": key });
  input.checked = Boolean(state[key]);
  input.addEventListener("change", () => navigate({ [key]: input.checked ? 1 : null }));
  return html("label", { class: "check" }, input, label);
}

/**
 * Return a link to the state `parameters` of this page.
 * @param {Parameters} parameters
 * @param {Content} label
 * @param {Attributes} [attributes]
 */
export function createLink(parameters, label, attributes = {}) {
  return html("a", { href: buildFragment(parameters), ...attributes }, label);
}
