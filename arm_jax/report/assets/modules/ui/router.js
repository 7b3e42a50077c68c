// The URL fragment holds all view state, so a reload, Back and a shared address render the same page.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Parameters Null or "" removes a key. */
/**
 * @typedef {object} View
 * @property {string} name The value of the `view` parameter, and the id of the view's section.
 * @property {string} title
 * @property {() => Content} build Called once, when the view is first shown.
 * @property {string} [parent] The tab that is marked for a view without a tab.
 * @property {boolean} [isSearchable] Whether the search box filters this view.
 * @property {boolean} [ignoresTeam] Whether to hide the team menu.
 * @property {boolean} [printsAlone] Whether printing from this view omits the others. Implied by `parent`.
 */

/** @type {Record<string, string | undefined>} */
export let state = parseFragment();
export let isPrinting = false;
/** @type {Map<string, View & {section: HTMLElement}>} */
export const views = new Map();
/** Emits "render" after each render. */
export const routerEvents = new EventTarget();

/** @type {WeakMap<Element, () => void>} */
const regionUpdates = new WeakMap();
let layoutVersion = 0;

function parseFragment() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** @param {Parameters} parameters */
export function buildFragment(parameters) {
  const entries = Object.entries(parameters).filter(([, value]) => (value ?? "") !== "");
  return `#${new URLSearchParams(entries.map(([key, value]) => [key, String(value)]))}`;
}

/**
 * Merge `changes` into the state and render.
 * @param {Parameters} changes
 * @param {{replace?: boolean}} [options] If `replace`, no history entry is added.
 */
export function navigate(changes, { replace = false } = {}) {
  const fragment = buildFragment({ ...state, ...changes });
  if (fragment !== buildFragment(state)) history[replace ? "replaceState" : "pushState"](null, "", fragment);
  render();
}

/**
 * Return a node that is redrawn when one of the state's `keys` or the layout changes.
 * @param {string[]} keys A key that ends in "*" matches every key with that prefix.
 * @param {(node: HTMLElement) => Content} draw Returns the children, or undefined if it fills `node` itself.
 * @param {string} [className]
 */
export function createRegion(keys, draw, className = "") {
  const node = div(`region ${className}`);
  /** @param {string} name */
  const isDependency = (name) =>
    keys.some((key) => (key.endsWith("*") ? name.startsWith(key.slice(0, -1)) : name === key));
  let signature = "";
  regionUpdates.set(node, () => {
    const entries = Object.entries(state).filter(([name]) => isDependency(name));
    const nextSignature = JSON.stringify([layoutVersion, entries.toSorted()]);
    if (nextSignature === signature) return;
    signature = nextSignature;
    const children = draw(node);
    if (children !== undefined) refill(node, children);
  });
  return node;
}

/** @param {View} view */
export function registerView(view) {
  const section = html("section", { id: view.name, hidden: true });
  document.querySelector("main")?.append(section);
  views.set(view.name, { ...view, section });
}

/** Return the view that the state names, or else the first. */
export function getCurrentView() {
  const view = views.get(state.view ?? "") ?? views.values().next().value;
  if (!view) throw new Error("getCurrentView was called before registerView");
  return view;
}

/** Record the focus and each table's horizontal scroll offset, and return a function that restores them. */
function saveInteraction() {
  const focusKey = document.activeElement?.getAttribute("data-focus");
  const offsets = [...document.querySelectorAll("section:not([hidden]) [data-scroll]")].map((node) => ({
    key: node.getAttribute("data-scroll") ?? "",
    left: node.scrollLeft,
  }));
  return () => {
    for (const { key, left } of offsets.filter((offset) => offset.left > 0)) {
      document.querySelector(`[data-scroll="${CSS.escape(key)}"]`)?.scrollTo({ left });
    }
    if (!focusKey || document.activeElement !== document.body) return;
    const target = document.querySelector(`section:not([hidden]) [data-focus="${CSS.escape(focusKey)}"]`);
    if (target instanceof HTMLElement) target.focus({ preventScroll: true });
  };
}

export function render() {
  state = parseFragment();
  const restoreInteraction = saveInteraction();
  const current = getCurrentView();
  const printsAll = isPrinting && !current.parent && !current.printsAlone;
  for (const view of views.values()) {
    view.section.hidden = view !== current && !(printsAll && !view.parent);
    if (!view.section.hidden && !view.section.hasChildNodes()) fill(view.section, {}, view.build());
  }
  // The collection is live, so it includes the regions that an update adds.
  for (const node of document.getElementsByClassName("region")) {
    if (!node.closest("section[hidden]")) regionUpdates.get(node)?.();
  }
  for (const sheet of document.querySelectorAll("section:not([hidden]) .sheet")) {
    sheet.classList.toggle("wide", sheet.scrollWidth > sheet.clientWidth + 1);
  }
  restoreInteraction();
  routerEvents.dispatchEvent(new Event("render"));
}

/** Redraw every region, after a change of width or medium. */
export function invalidateLayout() {
  layoutVersion += 1;
  render();
}

/** @param {boolean} value */
function setPrinting(value) {
  if (value === isPrinting) return;
  isPrinting = document.documentElement.classList.toggle("paper", value);
  invalidateLayout();
}

/** @param {MouseEvent} event Whether the click asks the browser for a new tab or window. */
export const hasModifierKey = (event) => event.ctrlKey || event.metaKey || event.shiftKey;

/** @param {MouseEvent} event */
function followFragmentLink(event) {
  const anchor = event.target instanceof Element && event.target.closest('a[href^="#"]');
  if (!anchor || event.defaultPrevented || hasModifierKey(event)) return;
  event.preventDefault();
  history.pushState(null, "", anchor.getAttribute("href"));
  render();
  scrollTo(0, 0);
  // The link is now hidden, so keyboard navigation would restart from the top of the document.
  if (!anchor.isConnected || anchor.closest("[hidden]")) {
    fill(getCurrentView().section, { tabindex: -1 }).focus({ preventScroll: true });
  }
  routerEvents.dispatchEvent(new Event("arrive"));
}

/** Render, and keep the page in step with the address. "arrive" is emitted after each followed link. */
export function startRouter() {
  let width = innerWidth;
  document.addEventListener("click", followFragmentLink);
  addEventListener("resize", () => {
    if (width === innerWidth || isPrinting) return;
    width = innerWidth;
    invalidateLayout();
  });
  addEventListener("popstate", render);
  addEventListener("beforeprint", () => setPrinting(true));
  addEventListener("afterprint", () => setPrinting(false));
  render();
}
