// The views of an opposition report: the evidence behind each section of the briefing.
import { buildPlayerUrl } from "#report/data/entities.js";
import { buildMomentUrl } from "#report/data/lists.js";
import { filterRows, getPoint, getRows } from "#report/data/tables.js";
import { extensions } from "#report/extensions.js";
import { buildBriefing, renderFindingCards, SECTIONS } from "#report/opposition/briefing.js";
import {
  getTeamRows,
  layOutShirts,
  renderBlock,
  renderBuildUpNetwork,
  renderDeliveries,
  renderRuns,
  renderZoneShares,
} from "#report/opposition/diagrams.js";
import { buildPassingView, buildPressingView, createPlayerDetail } from "#report/opposition/habits.js";
import { FORMATS, renderConfidence, renderFigure, renderText } from "#report/ui/cells.js";
import { renderDiagram, renderEventDot } from "#report/ui/diagrams.js";
import { formatLabel, TERMS } from "#report/ui/labels.js";
import { buildFragment } from "#report/ui/router.js";
import { createTable, rankRows, renderTable } from "#report/ui/table.js";
import { PLAYER_COLUMN } from "#report/views/players.js";
import { getTimeColumns } from "#report/views/selection.js";

/** @import { View } from "#report/ui/router.js" */
/** @import { Column } from "#report/ui/table.js" */

const LISTED_COUNT = 8;

/** @param {string} title @param {string} key @param {Format} [format] @returns {Column<Row>} */
const createFigureColumn = (title, key, format = FORMATS.count) => ({ title, key, format });
/** @param {string} title @param {string} key @returns {Column<Row>} */
const createLabelColumn = (title, key) => ({ title, key, render: (row) => formatLabel(key, row[key]) });
/** @param {string} section @param {string} intro */
const renderOpening = (section, intro) => [heading(SECTIONS[section]?.title, intro), renderFindingCards(section)];

/** @param {string} role */
function createPhaseTable(role) {
  /** @type {Column<Row>[]} */
  const columns = [
    createLabelColumn("Phase", "phase"),
    { ...createFigureColumn("Spells", "spells"), note: (row) => renderFigure(row, "share", FORMATS.percent) },
    {
      ...createFigureColumn("Giveaways", "giveaways"),
      note: (row) => renderFigure(row, "giveaway_rate", FORMATS.percent),
    },
    createFigureColumn("Line breaks", "line_breaks"),
    { ...createFigureColumn("Shots", "shots"), note: (row) => ["worth ", renderFigure(row, "xg", FORMATS.xg)] },
    createFigureColumn("Threat built", "threat_built_goals", FORMATS.xg),
  ];
  return createTable(`phases-${role}`, columns, rankRows(getTeamRows("phases", { role }), "spells"));
}

function buildBuildUpView() {
  /** @type {Column<PlayerRow>[]} */
  const columns = [
    PLAYER_COLUMN,
    ...Object.entries({
      spells: "Spells",
      passes: "Passes",
      long_passes: "Long",
      line_breaks: "Line breaks",
      giveaways: "Giveaways",
    }).map(([key, title]) => createFigureColumn(title, key)),
  ];
  /** @type {PlayerRow[]} */
  const rows = getTeamRows("build_up");
  return [
    renderOpening("build_up", "Playing out of their own third. Choose a count or a line to watch those moments."),
    div(
      "pair",
      card(
        "Who passes to whom",
        "The usual eleven, where they stand in the build-up. A thicker line is more passes.",
        renderBuildUpNetwork(),
      ),
      createTable("build-up-table", columns, rankRows(rows, "spells"), {
        getUrl: buildPlayerUrl,
        isInitial: (_, index) => index < LISTED_COUNT,
        isSearchable: true,
      }),
    ),
    heading("Every phase of their attack"),
    createPhaseTable("attack"),
  ];
}

/** @param {Row} shape */
function renderBlockCard(shape) {
  /** @param {string} label @param {string} column */
  const renderLine = (label, column) =>
    html(
      "tr",
      {},
      html("td", {}, label),
      [column, `${column}_league`].map((name) =>
        html("td", { class: "figure" }, renderFigure(shape, name, FORMATS.metres)),
      ),
    );
  const title = formatLabel("block", shape.phase);
  return card(
    [title, shape.defensive_structure && [": ", renderText(shape, "defensive_structure")]],
    shape.defensive_structure
      ? [
          "In ",
          renderFigure(shape, "structure_spells"),
          " of ",
          renderFigure(shape, "organised_spells"),
          " spells that they defended in a settled block.",
        ]
      : "Too seldom seen settled, with everyone in view, to name its lines.",
    renderDiagram(title, renderBlock(shape)),
    html(
      "table",
      { class: "compact" },
      html(
        "thead",
        {},
        html(
          "tr",
          {},
          html("td"),
          ["They", "All teams"].map((text) => html("th", { class: "figure", scope: "col" }, text)),
        ),
      ),
      html(
        "tbody",
        {},
        renderLine("Last line, from goal", "defensive_line_m"),
        renderLine("Length", "defending_length_m"),
        renderLine("Width", "defending_width_m"),
      ),
    ),
  );
}

function buildShapeView() {
  /** @param {string} title @param {string} prefix */
  const renderPositions = (title, prefix) =>
    card(title, "The usual eleven, at their usual positions.", renderDiagram(title, null, layOutShirts(prefix).shirts));
  return [
    renderOpening(
      "shape",
      "Where they stand, which need not be the team sheet's formation. The block is high while the opponents build up, and low while they attack the box.",
    ),
    div("cards", getRows("shapes").map(renderBlockCard)),
    div("pair", renderPositions("Without the ball", "without_ball_"), renderPositions("With the ball", "with_ball_")),
  ];
}

function buildSetPiecesView() {
  /** @type {Column<Row>[]} */
  const columns = [
    createLabelColumn("Set piece", "set_piece"),
    createFigureColumn("Taken", "taken"),
    createFigureColumn("Won by the takers", "first_contacts_won"),
    createFigureColumn("Led to a shot", "with_shot"),
    createFigureColumn("Expected goals", "xg", FORMATS.xg),
    { title: "Deliveries", key: "deliveries" },
  ];
  const about = "Where the ball was met. Theirs are blue, and those against them orange. A solid dot led to a shot.";
  return [
    renderOpening("set_pieces", "Choose a dot or a count to watch."),
    div(
      "pair",
      card("Corners", about, renderDeliveries(["corner"])),
      card("Free kicks and throws into the last third", about, renderDeliveries(["free_kick", "throw_in"])),
    ),
    heading("Theirs"),
    createTable(
      "set-pieces-for",
      [...columns, { title: "Takers", key: "takers" }, { title: "Targets", key: "targets" }],
      getTeamRows("team_set_pieces", { role: "attack" }),
    ),
    heading("Against them"),
    createTable("set-pieces-against", columns, getTeamRows("team_set_pieces", { role: "defence" })),
  ];
}

/** @param {PlayerRow} runner */
function renderRunnerDetail(runner) {
  /** @type {MomentRow[]} */
  const runs = getTeamRows("runs", { player_id: runner.player_id });
  const select = String(new URLSearchParams({ from: "runs", team: runner.team, player_id: runner.player_id }));
  /** @type {Column<MomentRow>[]} */
  const columns = [
    ...getTimeColumns(),
    {
      ...createLabelColumn("Run", "run_type"),
      note: (row) => (row.received ? "found by the pass" : row.targeted ? "pass did not arrive" : "not passed to"),
    },
    createFigureColumn("Worth", "value_goals", FORMATS.gain),
  ];
  return div(
    "pair",
    card("His most dangerous runs", "Choose an arrow to watch it.", renderRuns([runner], 15)),
    renderTable("detail-runs", columns, rankRows(runs, "value_goals"), {
      getUrl: (row) => buildMomentUrl(row, { select }, runs),
      isInitial: (_, index) => index < LISTED_COUNT,
    }),
  );
}

function buildRunnersView() {
  const runners = rankRows(/** @type {PlayerRow[]} */ (getTeamRows("runners")), "value_goals");
  /** @type {Column<PlayerRow>[]} */
  const columns = [
    PLAYER_COLUMN,
    createFigureColumn("Runs", "runs"),
    createFigureColumn("Passed to", "targeted"),
    createFigureColumn("Found", "received"),
    { ...createFigureColumn("Worth", "value_goals", FORMATS.xg), hint: "goals in all" },
    {
      ...createFigureColumn("Per 90", "value_goals_per_90", FORMATS.xg),
      note: (row) => [renderFigure(row, "minutes"), " minutes"],
    },
    createLabelColumn("Commonest run", "run_type"),
    {
      title: "Their most dangerous",
      key: "highest",
      render: (row) => Number(row.highest) >= 0.05 && renderConfidence(row, "highest"),
    },
  ];
  return [
    renderOpening(
      "runners",
      "Runs off the ball that offer a pass. A run is worth the threat with it, less the threat had he stood still.",
    ),
    createPlayerDetail(runners, renderRunnerDetail),
    createTable("runner-table", columns, runners, {
      getUrl: (row) => buildFragment({ view: "runners", player: row.player_id }),
      isSearchable: true,
    }),
  ];
}

/** @param {string} measure @param {string} title @param {string} about @param {MomentRow[]} [moments] Drawn as dots. */
function renderZoneCard(measure, title, about, moments = []) {
  const dots = moments.map((row) =>
    renderEventDot(
      row,
      getPoint(row, "end_", row.team !== DATA.team),
      buildMomentUrl(row),
      0.5 + 1.3 * Math.sqrt(Number(row.figure ?? row.xg)),
    ),
  );
  return card(title, about, renderZoneShares(measure, title, dots));
}

/** @param {string} id @param {string} title @param {MomentRow[]} rows @param {Column<Row>} figureColumn */
function createMomentTable(id, title, rows, figureColumn) {
  /** @type {Column<MomentRow>[]} */
  const columns = [
    ...getTimeColumns(),
    { title: "Player", key: "name", render: shirtName },
    { title: "What happened", key: "outcome" },
    figureColumn,
  ];
  return [
    html("h3", {}, title),
    createTable(id, columns, rows, { getUrl: (row) => buildMomentUrl(row), emptyText: "None." }),
  ];
}

/** @returns {MomentRow[]} */
function getChancesConceded() {
  return rankRows(
    /** @type {MomentRow[]} */ (filterRows("timeline", { opponent: DATA.team, action: "shot" })),
    "xg",
  ).slice(0, 12);
}

function buildConcedingView() {
  const chances = getChancesConceded();
  return [
    renderOpening(
      "conceding",
      "Each zone's share, and its 95% range. Their own goal is on the left. Choose a zone or a dot to watch.",
    ),
    div(
      "pair",
      renderZoneCard("conceded", "Threat that opponents build", "Passes and carries that raised the threat."),
      renderZoneCard("shots_conceded", "Shots allowed", "By their expected goals.", chances),
    ),
    createMomentTable(
      "chances-conceded",
      "The best chances against them",
      chances,
      createFigureColumn("Expected goals", "xg", FORMATS.xg),
    ),
    extensions.concedingSections.map((render) => render()),
    heading("What opponents do against them, by phase"),
    createPhaseTable("defence"),
  ];
}

function buildAttackView() {
  /** @param {string} list @returns {MomentRow[]} */
  const getListed = (list) => /** @type {MomentRow[]} */ (getTeamRows("moments", { list })).slice(0, 12);
  const [chances, losses] = [getListed("chance"), getListed("loss")];
  return [
    heading("Where their threat comes from", "Each zone's share, and its 95% range. Choose a zone or a dot to watch."),
    div(
      "pair",
      renderZoneCard("threat", "Threat built", "Passes and carries that raised the threat."),
      renderZoneCard("shots", "Shots", "By their expected goals.", chances),
    ),
    createMomentTable(
      "team-chance",
      "Their best chances",
      chances,
      createFigureColumn("Expected goals", "figure", FORMATS.xg),
    ),
    heading("Where they lose the ball"),
    div(
      "pair",
      renderZoneCard("losses", "Giveaways", "Where the ball was played or lost."),
      renderZoneCard("danger", "Threat handed over", "The same, weighted by what each gave the opponent.", losses),
    ),
    createMomentTable(
      "team-loss",
      "Their most dangerous losses",
      losses,
      createFigureColumn("Handed over", "figure", FORMATS.goals),
    ),
    glossary([TERMS.threat, TERMS.xg]),
  ];
}

/** @type {View[]} */
export const OPPOSITION_VIEWS = [
  { name: "overview", title: "Briefing", build: buildBriefing, printsAlone: true },
  { name: "build_up", title: "Build-up", build: buildBuildUpView, isSearchable: true },
  { name: "shape", title: "Shape", build: buildShapeView },
  { name: "set_pieces", title: "Set pieces", build: buildSetPiecesView },
  { name: "runners", title: "Runners", build: buildRunnersView, isSearchable: true },
  { name: "conceding", title: "Conceding", build: buildConcedingView },
  { name: "pressing", title: "Pressing", build: buildPressingView, isSearchable: true },
  { name: "passing", title: "Passing", build: buildPassingView, isSearchable: true },
  { name: "places", title: "Threat and losses", build: buildAttackView },
];
