// The chosen moment: its heading, one of its panels, the rest of its possession, and similar moments.
import { buildMatchUrl, getRosterEntry, renderPlayerLink, timeline } from "#report/data/entities.js";
import { filterRows, getText } from "#report/data/tables.js";
import { extensions } from "#report/extensions.js";
import { createLink, createToggles } from "#report/ui/controls.js";
import { navigate, state } from "#report/ui/router.js";
import { spellPanel } from "#report/viewer/spell-panel.js";

/** @import { Moment } from "#report/extensions.js" */

/** What came of a similar moment's possession. @type {Record<string, string>} */
const ENDING_LABELS = {
  goal: "led to a goal",
  shot: "led to a shot",
};

export const spellsByPossession = groupBy(timeline, (row) => row.possession);

/** @param {Moment} moment */
function renderPossessionChain({ spell, isPossession }) {
  const links = (spellsByPossession.get(spell.possession) ?? []).map((row) =>
    createLink(
      { view: "watch", select: `possession=${row.possession}`, spell: row.spell, panel: "spell" },
      row.number || "?",
      {
        class: side(row.is_home),
        title: `${row.name}: ${row.outcome}`,
        "aria-label": `${row.name}: ${row.outcome}`,
        "aria-current": row === spell && !isPossession && "true",
      },
    ),
  );
  return html("div", { id: "chain" }, para("label", "This possession, touch by touch"), div("chain", links));
}

/** @param {Moment} moment For a spell that was out of view, use the nearest one of its possession that was not. */
function renderSimilarMoments({ spell }) {
  const candidates = (spellsByPossession.get(spell.possession) ?? [spell]).toSorted(
    (a, b) => Math.abs(a.spell - spell.spell) - Math.abs(b.spell - spell.spell),
  );
  const query = candidates.find((row) => filterRows("similar", { spell: row.spell }).length);
  const links = (query ? filterRows("similar", { spell: query.spell }) : []).map((row) => {
    const isThisMatch = row.similar_match === DATA.match?.id;
    return html(
      "a",
      {
        class: "similar",
        href: buildMatchUrl(row.similar_match, { view: "watch", spell: Number(row.similar_spell), panel: "spell" }),
      },
      bold(
        isThisMatch && teamDot(getText(row, "team")),
        `${row.clock} ${shirtName({ name: getText(row, "name"), number: getText(row, "number") })}`,
      ),
      small(
        dotted(row.outcome, !/^(Goal|Shot)/.test(getText(row, "outcome")) && ENDING_LABELS[getText(row, "ending")]),
      ),
      !isThisMatch && small(row.fixture),
    );
  });
  return html(
    "div",
    { id: "similar" },
    para(
      "label",
      query && query !== spell ? `Moments like ${query.name}'s touch in this possession` : "Similar moments",
    ),
    links.length ? div("similar-list", links) : small("Too little of this moment was in view to compare it."),
  );
}

/**
 * Fill `node`, which is in the document, with `moment`.
 * @param {HTMLElement} node
 * @param {Moment} moment
 * @param {Content} stepper
 */
export function drawViewer(node, moment, stepper) {
  const { spell, isPossession } = moment;
  const panels = [spellPanel, ...extensions.panels].filter((panel) => panel.getPriority(moment) > 0);
  const panel =
    panels.find(({ name }) => name === state.panel) ??
    panels.reduce((best, next) => (next.getPriority(moment) > best.getPriority(moment) ? next : best));
  const timing = isPossession ? moment.entry : spell;
  const panelNode = div(`panel-${panel.name}`);
  refill(
    node,
    div(
      "viewer-head",
      div(
        "viewer-title",
        html(
          "h3",
          { id: "headline" },
          teamDot(spell.team),
          `${timing.clock} \u00b7 `,
          isPossession ? spell.team : renderPlayerLink(getRosterEntry(spell.player), spell.team),
        ),
        html(
          "p",
          { id: "setting" },
          dotted(
            !isPossession && spell.team,
            DATA.periods[spell.period],
            DATA.videoGiven && timing.video_clock && `video ${timing.video_clock}`,
          ),
        ),
      ),
      panels.length > 1 &&
        createToggles(
          "panel",
          panels.map(({ name, label }) => [name, label]),
          panel.name,
          (name) => navigate({ panel: name, t: null }),
        ),
      stepper,
    ),
    panelNode,
    div("related screen-only", renderPossessionChain(moment), renderSimilarMoments(moment)),
  );
  panel.draw(panelNode, moment);
}
