// Adds generated play to the report: the verdict against the benchmark, the value of space, futures and ghosts.
import { ghostPanel } from "#generated/ghost-panel.js";
import { possessionPanel } from "#generated/possession-panel.js";
import { buildMomentUrl } from "#report/data/lists.js";
import { filterRows, getNumber, getRows } from "#report/data/tables.js";
import { extensions } from "#report/extensions.js";
import { FORMATS, renderCount, renderFigure, renderInterval, renderIntervalBar, renderText } from "#report/ui/cells.js";
import { RANGE_NOTE } from "#report/ui/labels.js";
import { createTable, rankRows, renderTable } from "#report/ui/table.js";
import { renderForEachPlayer } from "#report/views/player.js";
import { getPlayerRows } from "#report/views/players.js";
import { getTimeColumns } from "#report/views/selection.js";

export { startReport } from "#report/main.js";

/** @import { Column } from "#report/ui/table.js" */

/** A row for each team in attack and in defence. */
const verdicts = getRows("generated.teams");

/** @param {Row} row */
function renderVerdict(row) {
  const limit = Math.max(
    ...verdicts.flatMap((other) =>
      ["_low", "_high"].map((end) => Math.abs(getNumber(other, `total_gain_goals${end}`) ?? 0)),
    ),
  );
  return div(
    "verdict",
    para("label", `${row.role} against the benchmark`),
    para(`figure ${row.tone}`, bold(renderFigure(row, "total_gain_goals", FORMATS.total)), " goals"),
    para(`standing ${row.tone}`, renderText(row, "standing")),
    html(
      "span",
      { class: "estimate" },
      renderIntervalBar(row, "total_gain_goals", -limit, limit),
      small(renderInterval(row, "total_gain_goals", FORMATS.total)),
    ),
    small(
      row.role === "attack" ? "Over " : "Against ",
      renderCount(row, "possessions", "possession"),
      ". Benchmark: ",
      renderFigure(row, "benchmark_goals", FORMATS.xg),
      ".",
    ),
  );
}

/** @param {string} team */
function renderTeamVerdicts(team) {
  const rows = filterRows("generated.teams", { team }).filter((row) => !row.withheld);
  return rows.length > 0 && div("verdicts", rows.map(renderVerdict));
}

function renderWithheldNotice() {
  const reasons = new Set(
    verdicts
      .filter((row) => row.withheld && (DATA.page !== "opposition" || row.team === DATA.team))
      .map((row) => row.withheld),
  );
  const whyEmpty = DATA.generated?.whyEmpty;
  return whyEmpty
    ? para("notice", bold(whyEmpty[0]), ` ${whyEmpty[1]}`)
    : [...reasons].map((reason) => para("notice withheld", reason));
}

function createVerdictTable() {
  const shown = verdicts.filter((row) => !row.withheld);
  /** @type {Column<Row>[]} */
  const columns = ["attack", "defence"].map((role) => {
    /** @param {Row} row */
    const join = (row) => shown.find((other) => other.team === row.team && other.role === role);
    return {
      title: capital(role),
      hint: "goals a match",
      key: "gain_goals_per_match",
      join,
      format: FORMATS.total,
      interval: "signed",
      note: (row) => join(row)?.standing,
    };
  });
  const rows = rankRows(
    shown.filter((row) => row.role === "attack"),
    "gain_goals_per_match",
  );
  return (
    rows.length > 0 && [
      heading(
        "Against the benchmark",
        `Shots, less the threat handed over, against what typical play makes of the same starts. Higher is better in both. ${RANGE_NOTE}`,
      ),
      createTable("verdicts", [{ title: "Team", key: "team" }, ...columns], rows),
    ]
  );
}

function createSpaceTables() {
  /** @type {Column<Row>[]} */
  const columns = [
    { title: "Team", key: "team", hasTeamDot: true },
    { title: "Possessions", key: "possessions", format: FORMATS.count },
    { title: "Space gained", hint: "value, in each", key: "gain", format: FORMATS.total, interval: "signed" },
    { title: "By holding space", key: "space_gain", format: FORMATS.total, interval: "signed" },
    { title: "By keeping the ball", key: "keeping_gain", format: FORMATS.total, interval: "signed" },
  ];
  const intros = {
    attack: `The value of the space held, against the benchmark. ${RANGE_NOTE}`,
    defence: "How far below their benchmark the opponents were held.",
  };
  return Object.entries(intros).map(([role, intro]) => [
    heading(`Space in ${role}`, intro),
    createTable(`team-${role}`, columns, filterRows("generated.teams", { role })),
  ]);
}

/** @param {PlayerRow} player @param {string} id */
function renderSpaceMoments(player, id) {
  /** @type {Column<MomentRow>[]} */
  const columns = [
    ...getTimeColumns(),
    {
      title: "Possession",
      key: "attacking",
      render: (row) => (row.attacking ? "Attacking" : "Defending"),
      note: (row) => row.outcome,
    },
    { title: "Space gained", key: "gain", format: FORMATS.total },
  ];
  return renderTable(id, columns, getPlayerRows("generated.player_moments", player), {
    getUrl: (row) => buildMomentUrl(row),
    emptyText: "None.",
  });
}

function createOutOfPositionTable() {
  /** @type {MomentRow[]} */
  const rows = filterRows("generated.ghosts", { team: DATA.team, out_of_position: true });
  /** @type {Column<MomentRow>[]} */
  const columns = [
    { title: "Defender", key: "name", render: shirtName },
    {
      title: "Time",
      key: "clock",
      join: (row) => filterRows("generated.possessions", { match: row.match, possession: row.possession })[0],
    },
    ...getTimeColumns().slice(1),
    { title: "From his ghost", key: "peak_distance_m", format: FORMATS.metres },
    { title: "Threat added", hint: "goals", key: "peak_threat_conceded_goals", format: FORMATS.goals },
  ];
  return [
    heading(
      "Out of position before a chance",
      "A ghost stands where a typical defender would have. These are moments to watch, not a rating.",
    ),
    createTable("out-of-position-table", columns, rankRows(rows, "peak_threat_conceded_goals"), {
      getUrl: (row) => buildMomentUrl(row, { panel: "ghosts" }),
      isInitial: (_, index) => index < 8,
      emptyText: "Nobody stands out.",
    }),
  ];
}

extensions.notices.push(renderWithheldNotice);
if (DATA.generated && !DATA.generated.whyEmpty) {
  extensions.panels.push(ghostPanel, possessionPanel);
  extensions.ratingSources.push({
    measures: DATA.generated.measures,
    table: "generated.player_space",
    matchTable: "generated.player_space_matches",
  });
  extensions.teamSections.push(renderTeamVerdicts);
  extensions.seasonSections.push(createVerdictTable);
  extensions.teamTables.push(createSpaceTables);
  extensions.playerSections.push((players) =>
    renderForEachPlayer(
      "space",
      heading("Space", "The possessions with the most space gained and lost."),
      players,
      renderSpaceMoments,
    ),
  );
  extensions.concedingSections.push(createOutOfPositionTable);
  extensions.terms.push(
    [
      "Benchmark",
      "Futures of typical play, generated from a possession's first frame. A gain is its shot, less the threat handed over, less what the futures got. The bar is the 95% range: \u201cclearly\u201d means that it leaves out 0.",
    ],
    [
      "Value of space",
      "The parts of the pitch that a team would reach first, each counted by how often goals follow from it.",
    ],
  );
}
