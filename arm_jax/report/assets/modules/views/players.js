// The tables of all players, and of the teams.
import { buildPlayerUrl, players } from "#report/data/entities.js";
import { getNumber, getRows, sortRows } from "#report/data/tables.js";
import { extensions } from "#report/extensions.js";
import { createMeasureFormat, FORMATS, renderCount, renderFigure } from "#report/ui/cells.js";
import { RANGE_NOTE, TERMS } from "#report/ui/labels.js";
import { createTable, rankRows } from "#report/ui/table.js";

/** @import { RatingSource } from "#report/extensions.js" */
/** @import { Column } from "#report/ui/table.js" */

/** The counts that players and teams share. @type {Column<Row>[]} */
export const COUNT_COLUMNS = [
  { title: "Spells", hint: "on the ball", key: "all_spells", format: FORMATS.count },
  {
    title: "Passes",
    key: "passes_attempted",
    format: FORMATS.count,
    note: (row) => [renderFigure(row, "passes_completed"), " arrived"],
  },
  {
    title: "Shots",
    key: "shots",
    format: FORMATS.count,
    note: (row) => ["worth ", renderFigure(row, "xg", FORMATS.xg)],
  },
  { title: "Giveaways", key: "giveaways", format: FORMATS.count },
  { title: "Value added", hint: "goals in all", key: "value_added_goals", format: FORMATS.total },
];

/** @param {PlayerRow} row */
export const describePlayer = (row) =>
  dotted(row.number && `No. ${row.number}`, row.role, DATA.page === "season" && row.team);

/** @type {Column<PlayerRow>} */
export const PLAYER_COLUMN = { title: "Player", key: "name", note: describePlayer, hasTeamDot: true };

/** @type {Map<string, Map<string, Row[]>>} */
const playerIndexes = new Map();

/**
 * Return the rows of `table` that belong to `player`.
 * @template {Row} [T=Row]
 * @param {string} table
 * @param {PlayerRow} player
 * @returns {T[]}
 */
export function getPlayerRows(table, player) {
  /** @param {Row} row */
  const getKey = (row) => JSON.stringify([row.team, row.player_id]);
  if (!playerIndexes.has(table)) playerIndexes.set(table, groupBy(getRows(table), getKey));
  return /** @type {T[]} */ (playerIndexes.get(table)?.get(getKey(player)) ?? []);
}

/** Return every rating with its source, those that repeat best first. */
export function getRatings() {
  const ratings = extensions.ratingSources.flatMap((source) => source.measures.map((measure) => ({ measure, source })));
  return ratings.toSorted((a, b) => Number(Boolean(b.measure.repeats)) - Number(Boolean(a.measure.repeats)));
}

/**
 * @param {MeasureSpec} measure
 * @returns {Column<Row>}
 */
function createRatingColumn(measure) {
  return {
    title: measure.title,
    hint: measure.unit,
    key: measure.name,
    format: createMeasureFormat(measure),
    interval: "signed",
  };
}

/** @template T @param {T[]} items Split them into the fewest even groups of at most four, which fit on paper. */
function splitColumns(items) {
  const size = Math.ceil(items.length / Math.ceil(items.length / 4));
  return Array.from({ length: Math.ceil(items.length / size) || 0 }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}

/**
 * @param {string} id
 * @param {{measure: MeasureSpec, source: RatingSource}[]} ratings
 */
function createRatingTables(id, ratings) {
  return splitColumns(ratings).map((group, index) => {
    /** @type {Column<PlayerRow>[]} */
    const columns = group.map(({ measure, source }) => ({
      ...createRatingColumn(measure),
      join: (row) => getPlayerRows(source.table, row)[0],
    }));
    const [first] = columns;
    const rows = sortRows(players, (row) => getNumber(first?.join?.(row), first?.key ?? ""), true);
    return createTable(index ? `${id}-${index}` : id, [PLAYER_COLUMN, ...columns], rows, {
      getUrl: buildPlayerUrl,
      isSearchable: true,
    });
  });
}

export function buildPlayersView() {
  const ratings = getRatings();
  /** @type {Column<PlayerRow>[]} */
  const columns = [
    PLAYER_COLUMN,
    ...COUNT_COLUMNS,
    { title: "Of which choices", key: "choice_goals", format: FORMATS.total },
    { title: "Offered", hint: "as a receiver", key: "offered_goals", format: FORMATS.xg },
    {
      title: "Pressing",
      hint: "value taken away",
      key: "pressing_goals",
      format: FORMATS.xg,
      note: (row) => renderCount(row, "presses", "press", "presses"),
    },
  ];
  return [
    heading(
      "Players",
      "What each player did, in goals. Choose a name for his own view, or a count to watch those moments.",
    ),
    createTable("player-table", columns, rankRows(players, "value_added_goals"), {
      getUrl: buildPlayerUrl,
      isSearchable: true,
      emptyText: "No player is identified.",
    }),
    heading("Ratings", `Each sets a player against others of his role, so 0 is typical. ${RANGE_NOTE}`),
    createRatingTables(
      "player-ratings",
      ratings.filter(({ measure }) => measure.repeats),
    ),
    heading("Further ratings", "These need more matches before they say much about a player."),
    createRatingTables(
      "player-more",
      ratings.filter(({ measure }) => !measure.repeats),
    ),
    glossary([TERMS.spell, ...ratings.map(({ measure }) => [measure.title, measure.about])]),
  ];
}

export function buildTeamsView() {
  const teams = getRows("teams");
  /** @type {Column<Row>} */
  const nameColumn = { title: "Team", key: "team", hasTeamDot: true };
  /** @type {Column<Row>[]} */
  const columns = [
    nameColumn,
    ...COUNT_COLUMNS,
    {
      title: "Time on the ball",
      hint: "seconds a spell",
      key: "mean_wait_s",
      format: FORMATS.xg,
      note: (row) => [renderFigure(row, "mean_expected_wait_s", FORMATS.xg), " expected"],
    },
  ];
  return [
    heading("Teams", "Choose a count to watch those moments."),
    createTable("team-table", columns, teams),
    heading("Ratings", `Each team against the others in this report. ${RANGE_NOTE}`),
    splitColumns(DATA.measures).map((measures, index) =>
      createTable(`team-ratings-${index}`, [nameColumn, ...measures.map(createRatingColumn)], teams),
    ),
    extensions.teamTables.map((render) => render()),
  ];
}
