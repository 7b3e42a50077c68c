// The first screen of an opposition report, which prints as a two-page handout.
import { findPlayer, renderPlayerLink } from "#report/data/entities.js";
import { buildSelectionUrl } from "#report/data/selections.js";
import { filterRows } from "#report/data/tables.js";
import {
  getTeamRows,
  renderBuildUpNetwork,
  renderDefensiveShape,
  renderDeliveries,
  renderPressingMap,
  renderRuns,
  renderZoneShares,
} from "#report/opposition/diagrams.js";
import { renderConfidence, renderCount, renderText } from "#report/ui/cells.js";
import { createButton, createLink } from "#report/ui/controls.js";
import { TERMS } from "#report/ui/labels.js";
import { rankRows } from "#report/ui/table.js";
import { renderGlossary, renderNotices, renderTeamCard } from "#report/views/overview.js";

/** @param {string} section @returns {FindingRow[]} */
const getFindings = (section) => filterRows("findings", { section });

function renderTargetMap() {
  const target = findPlayer(getFindings("pressing").find((finding) => finding.player_id)?.player_id);
  return target
    ? [renderPressingMap(target.player_id), small(`${shirtName(target)}: goals handed over in 100 presses.`)]
    : [renderZoneShares("danger", "Where their losses cost most"), small("Where their giveaways hand over threat.")];
}

/** @type {Record<string, {title: string, draw: () => Content}>} By the `section` of their findings. */
export const SECTIONS = {
  build_up: {
    title: "How they build up",
    draw: () => [renderBuildUpNetwork(), small("The usual eleven. A thicker line is more passes.")],
  },
  shape: {
    title: "Their shape",
    draw: () => [renderDefensiveShape(), small("Without the ball, and their middle block.")],
  },
  set_pieces: {
    title: "Set pieces",
    draw: () => [
      renderDeliveries(["corner", "free_kick"]),
      small("Theirs in blue, against them in orange. Solid: led to a shot."),
    ],
  },
  runners: {
    title: "Dangerous runners",
    draw: () => [
      renderRuns(rankRows(/** @type {PlayerRow[]} */ (getTeamRows("runners")), "value_goals").slice(0, 3), 5),
      small("The best runs of their three leading runners."),
    ],
  },
  conceding: {
    title: "Where they concede",
    draw: () => [
      renderZoneShares("conceded", "Where opponents build threat"),
      small("Where opponents build their threat, with 95% ranges."),
    ],
  },
  pressing: { title: "Whom to press", draw: renderTargetMap },
};

/** @param {FindingRow} finding */
function renderFinding(finding) {
  const momentsLink =
    finding.selection &&
    Boolean(finding.moments) &&
    html(
      "a",
      { href: buildSelectionUrl(finding.selection), class: "evidence" },
      "Watch ",
      renderCount(finding, "moments", "moment"),
    );
  return div(
    "finding",
    para("label", finding.topic),
    createLink({ view: finding.view, player: finding.player_id }, renderText(finding, "headline"), {
      class: "headline",
    }),
    para("detail", renderText(finding, "detail")),
    para("finding-foot", renderConfidence(finding, "sure"), momentsLink),
  );
}

/** @param {string} section Return its findings as a row of cards. */
export const renderFindingCards = (section) =>
  div(
    "cards",
    getFindings(section).map((finding) => div("card", renderFinding(finding))),
  );

function renderSquad() {
  /** @type {PlayerRow[]} */
  const regulars = getTeamRows("positions", { regular: true });
  const items = rankRows(regulars, "without_ball_x")
    .toReversed()
    .map((row) => html("li", {}, renderPlayerLink(row, row.team)));
  return items.length > 0 && div("squad", para("label", "The usual eleven"), html("ul", {}, items));
}

export function buildBriefing() {
  const sections = Object.entries(SECTIONS).map(([name, { title, draw }]) => {
    const findings = getFindings(name);
    return html(
      "article",
      { class: "card brief", "data-section": name },
      html("h2", {}, createLink({ view: name }, title)),
      div("brief-picture", draw()),
      div(
        "brief-findings",
        findings.length ? findings.map(renderFinding) : small("These matches show too little to say."),
      ),
    );
  });
  return [
    div("screen-only", renderNotices()),
    div(
      "controls briefing-head",
      renderSquad(),
      createButton("print", "Print the handout", () => print(), { class: "action" }),
    ),
    div("briefs", sections),
    div(
      "paper-only",
      renderNotices(),
      small(`${TERMS.confidence.join(": ")} Left and right are theirs, as they face the goal that they attack.`),
    ),
    div(
      "screen-only",
      getFindings("attack").length > 0 && [heading("More about their attack"), renderFindingCards("attack")],
      heading("In these matches"),
      renderTeamCard(DATA.team ?? ""),
      renderGlossary(),
      glossary([TERMS.confidence, TERMS.estimates, TERMS.pressure]),
    ),
  ];
}
