// The first screen of a match, and of a season.
import { formatFixture, matches, timeline } from "#report/data/entities.js";
import { buildMomentUrl, goalList, rankedLists } from "#report/data/lists.js";
import { filterRows, getNumber, getRows } from "#report/data/tables.js";
import { extensions } from "#report/extensions.js";
import { FORMATS, renderCount, renderFact, renderFigure } from "#report/ui/cells.js";
import { createLink } from "#report/ui/controls.js";
import { TERMS } from "#report/ui/labels.js";
import { buildFragment, createRegion, state } from "#report/ui/router.js";
import { createTable, matchesTeam } from "#report/ui/table.js";

/** @import { MomentList } from "#report/data/lists.js" */
/** @import { Column } from "#report/ui/table.js" */

const FEATURED_LISTS = [
  "chance",
  "wasted",
  "loss",
  "best",
  "worst",
  "pressing",
  "best-possessions",
  "worst-possessions",
];
const ENTRIES_PER_CARD = 3;

export function renderNotices() {
  return [
    matches.some((row) => row.spells_detected) &&
      para(
        "notice",
        "In a match without event data, shots are labelled from the tracking and many are missed. So attacks look weaker, and defences tighter, than they were, and the goals are not all known.",
      ),
    extensions.notices.map((render) => render()),
  ];
}

export const renderGlossary = () => glossary([TERMS.spell, TERMS.xg, TERMS.threat, ...extensions.terms]);

/** @param {string} team In a match, list its goals. */
function renderGoals(team) {
  const score = getNumber(matches[0], team === DATA.match?.home ? "home_goals" : "away_goals");
  /** @type {MomentRow[]} */
  const goals = filterRows("goals", { team });
  const links = goals.map((goal) =>
    html(
      "a",
      { href: buildMomentUrl(goal, { list: goalList.id }) },
      `${goal.clock} ${goal.name}${goal.outcome === "Goal" ? "" : " (own goal)"}`,
    ),
  );
  return para("goals", links.length ? links : score === 0 ? "No goals" : "The goals are not in the data");
}

/** @param {string} team */
export function renderTeamCard(team) {
  const [row] = filterRows("teams", { team });
  const colour = side(!DATA.match || team === DATA.match.home);
  const hasScore = DATA.match && known(matches[0]?.[`${colour}_goals`]);
  return div(
    `card team ${colour}`,
    html(
      "h3",
      {},
      team,
      hasScore && html("span", { class: "score", title: "Goals" }, renderFigure(matches[0], `${colour}_goals`)),
    ),
    DATA.match && renderGoals(team),
    div(
      "totals",
      renderFact("Expected goals", renderFigure(row, "xg", FORMATS.xg), ["from ", renderCount(row, "shots", "shot")]),
      !DATA.match &&
        renderFact("Allowed", renderFigure(row, "xg_against", FORMATS.xg), [
          "from ",
          renderCount(row, "shots_against", "shot"),
        ]),
      renderFact("Threat built", renderFigure(row, "threat_built_goals", FORMATS.xg), [
        "in ",
        renderCount(row, "all_spells", "spell"),
      ]),
      renderFact("Handed over", renderFigure(row, "conceded_goals", FORMATS.xg), [
        "in ",
        renderCount(row, "giveaways", "giveaway"),
      ]),
    ),
    extensions.teamSections.map((render) => render(team)),
  );
}

/** @param {MomentList} list */
function renderListCard(list) {
  const entries = list.rows
    .filter(matchesTeam)
    .slice(0, ENTRIES_PER_CARD)
    .map((row) =>
      html(
        "a",
        { class: "entry", href: buildMomentUrl(row) },
        html("span", { class: "clock" }, row.clock),
        html("span", {}, teamDot(row.team), row.name, " ", html("em", {}, row.outcome)),
        bold(renderFigure(row, "figure", FORMATS[list.form])),
      ),
    );
  return div(
    "card watch",
    html(
      "h3",
      {},
      createLink({ view: "watch", list: list.id, team: state.team }, `${list.title}\u00a0\u203a`),
      html("span", {}, list.heading),
    ),
    entries.length ? entries : small("None in this match."),
  );
}

/** @param {number} widthPx Draw each side's running total of expected goals. Periods follow each other. */
function renderXgChart(widthPx) {
  const halfMinutes = DATA.halfMinutes ?? 45;
  /** @type {Map<number, number>} The x of each period's minute 0. */
  const offsets = new Map();
  /** @type {[number, string][]} */
  const marks = [];
  let end = 0;
  for (const [period, rows] of groupBy(timeline, (row) => row.period)) {
    const [first, last] = [Math.floor((rows[0]?.start_s ?? 0) / 60), (rows.at(-1)?.end_s ?? 0) / 60];
    const kickoffMinute = Math.min(period - 1, 2) * halfMinutes + Math.max(period - 3, 0) * 15;
    const step = last - first < 12 ? 2 : widthPx < 500 ? 15 : 5;
    offsets.set(period, end - first);
    for (
      let minute = Math.ceil(first / step) * step;
      minute <= Math.min(last, period < 3 ? halfMinutes - 1 : 14);
      minute += step
    ) {
      marks.push([end - first + minute, `${kickoffMinute + minute}\u2032`]);
    }
    end += last - first;
  }
  const shots = timeline.filter((row) => row.action === "shot");
  const chart = new Chart(
    widthPx,
    180,
    "Expected goals, by minute",
    [0, end],
    extent(shots.map((row) => getNumber(row, "team_xg"))),
    marks,
  );
  for (const isHome of [true, false]) {
    const points = shots
      .filter((row) => row.is_home === isHome)
      .map((row) => ({ row, x: (offsets.get(row.period) ?? 0) + row.end_s / 60, y: getNumber(row, "team_xg") ?? 0 }));
    chart.line(
      side(isHome),
      [0, ...points.flatMap(({ x }) => [x, x]), end],
      [0, 0, ...points.flatMap(({ y }) => [y, y])],
    );
    for (const { row, x, y } of points) {
      const isGoal = row.outcome === "Goal";
      chart.dot(
        `${side(isHome)}${isGoal ? " goal" : ""}`,
        x,
        y,
        `${row.clock} ${row.name}: ${row.outcome}`,
        buildMomentUrl(row, { select: "action=shot" }),
        isGoal ? 6 : 3.5,
      );
    }
  }
  return chart.node;
}

/** @param {{home: string, away: string}} match */
export function buildMatchOverview({ home, away }) {
  const lists = FEATURED_LISTS.flatMap((id) => rankedLists.find((list) => list.id === id) ?? []);
  return [
    renderNotices(),
    div("pair", [home, away].map(renderTeamCard)),
    html("h2", {}, "What to watch"),
    createRegion(["team"], () => lists.map(renderListCard), "cards"),
    card(
      "How the chances added up",
      "Each side's running total of expected goals. A ringed dot is a goal. Choose a dot to watch it.",
      createRegion([], (node) => renderXgChart(node.clientWidth)),
      legend(["home", home], ["away", away]),
    ),
    renderGlossary(),
  ];
}

export function buildSeasonOverview() {
  /** @type {Column<TeamRow>[]} */
  const columns = [
    { title: "Team", key: "team" },
    { title: "Matches", key: "matches", format: FORMATS.count },
    {
      title: "Expected goals",
      hint: "a match",
      key: "xg_per_match",
      format: FORMATS.xg,
      note: (row) => [renderCount(row, "shots", "shot"), " in all"],
    },
    {
      title: "Allowed",
      hint: "expected goals a match",
      key: "xg_against_per_match",
      format: FORMATS.xg,
      note: (row) => [renderCount(row, "shots_against", "shot"), " in all"],
    },
    { title: "Threat built", hint: "goals a match", key: "threat_built_goals_per_match", format: FORMATS.xg },
    { title: "Threat allowed", hint: "goals a match", key: "threat_built_goals_against_per_match", format: FORMATS.xg },
    { title: "Handed over", hint: "in giveaways, a match", key: "conceded_goals_per_match", format: FORMATS.xg },
  ];
  /** @type {TeamRow[]} */
  const teams = getRows("teams");
  return [
    renderNotices(),
    heading("Chances and threat", "Choose a team for its matches, or a count for its moments."),
    createTable(
      "season-teams",
      columns,
      teams.toSorted((a, b) => a.team.localeCompare(b.team)),
      { getUrl: (row) => buildFragment({ view: "matches", team: row.team }) },
    ),
    extensions.seasonSections.map((render) => render()),
    renderGlossary(),
  ];
}

export function buildMatchesView() {
  /** @param {MatchRow} row @param {string} column @param {Format} [format] */
  const renderPair = (row, column, format) => [
    renderFigure(row, `home_${column}`, format),
    "\u2013",
    renderFigure(row, `away_${column}`, format),
  ];
  /** @type {Column<MatchRow>[]} */
  const columns = [
    { title: "Match", render: formatFixture, sortKey: formatFixture, note: (row) => row.match },
    { title: "Date", key: "date" },
    {
      title: "Score",
      hint: "in the data",
      key: "home_goals",
      render: (row) => (known(row.home_goals) ? renderPair(row, "goals") : "Not all known"),
    },
    { title: "Shots", key: "home_shots", render: (row) => renderPair(row, "shots") },
    { title: "Expected goals", key: "home_xg", render: (row) => renderPair(row, "xg", FORMATS.xg) },
    { title: "Players in view", hint: "typically", key: "players_in_view", format: FORMATS.count },
    { title: "The models", key: "trained_on", render: (row) => (row.trained_on ? "trained on it" : "never saw it") },
  ];
  return [
    heading("Matches", "Each has a page of its own, with every moment and its clips."),
    createTable("match-table", columns, matches, { getUrl: (row) => DATA.pages[row.match] }),
  ];
}
