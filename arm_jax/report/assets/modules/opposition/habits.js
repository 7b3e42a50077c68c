// Each player's passing habits, and how he copes with pressure.
import { findPlayer, findPlayerByKey, players, renderPlayerLink } from "#report/data/entities.js";
import { filterRows, getNumber, sortRows } from "#report/data/tables.js";
import { renderFindingCards } from "#report/opposition/briefing.js";
import { getTeamRows, layOutShirts, renderPressingMap } from "#report/opposition/diagrams.js";
import { FORMATS, renderConfidence, renderCount, renderFigure } from "#report/ui/cells.js";
import { createMenu } from "#report/ui/controls.js";
import { renderDiagram } from "#report/ui/diagrams.js";
import { formatLabel, TERMS } from "#report/ui/labels.js";
import { buildFragment, createRegion, state } from "#report/ui/router.js";
import { createTable, rankRows, renderTable } from "#report/ui/table.js";
import { PLAYER_COLUMN } from "#report/views/players.js";

/** @import { Column } from "#report/ui/table.js" */

const renderTerms = () => glossary([TERMS.pressure, TERMS.estimates, TERMS.confidence]);

/**
 * Return a menu of `candidates`, above the detail of the one whom the state names.
 * @param {PlayerRow[]} candidates
 * @param {(player: PlayerRow) => Content} renderDetail
 */
export function createPlayerDetail(candidates, renderDetail) {
  const [first] = candidates;
  if (!first) return para("empty", "These matches show too little of any player.");
  const getPlayer = () => findPlayerByKey(state.player) ?? first;
  const title = createRegion(
    ["player"],
    () => html("h3", {}, renderPlayerLink(getPlayer(), first.team), small(getPlayer().role)),
    "about",
  );
  const menu = createMenu(
    "player",
    "Player",
    candidates.map((row) => [row.player_id, shirtName(row)]),
  );
  return [
    div("controls", title, menu),
    createRegion(["player", "sort-detail-*", "all-detail-*"], () => renderDetail(getPlayer())),
  ];
}

/** @param {PlayerRow} player @param {boolean} isPressed */
const getLanes = (player, isPressed) =>
  filterRows("passing", { player_id: player.player_id, under_pressure: isPressed });

/** @param {Row | undefined} lane */
function formatReceiver(lane) {
  const receiver = findPlayer(lane?.receiver_id);
  return receiver ? shirtName(receiver) : lane ? String(lane.receiver ?? "Unidentified") : "\u2013";
}

/** @param {Row} row @param {string} countColumn @param {string} totalColumn */
const renderRatio = (row, countColumn, totalColumn) => [
  renderFigure(row, countColumn),
  " of ",
  renderFigure(row, totalColumn),
];

/** @param {PlayerRow} player @param {boolean} isPressed */
function renderPassingCard(player, isPressed) {
  const [lanes, title] = [getLanes(player, isPressed), isPressed ? "Under pressure" : "When free"];
  const id = isPressed ? "detail-pressed" : "detail-free";
  const drawnLanes = lanes.filter((lane) => lane.shown);
  /** @type {PlayerRow[]} */
  const rows = [player.player_id, ...drawnLanes.map((lane) => lane.receiver_id)].flatMap((playerId) =>
    getTeamRows("positions", { player_id: playerId }),
  );
  const { positions, shirts } = layOutShirts("with_ball_", rows, player.player_id);
  const lines = drawnLanes.map((lane) => {
    const [from, to] = [positions.get(player.player_id), positions.get(lane.receiver_id)];
    return (
      from && to && svg("path", { class: "lane", d: `M${from}L${to}`, "stroke-width": 0.2 + 7 * Number(lane.share) })
    );
  });
  /** @type {Column<Row>[]} */
  const columns = [
    { title: "Receiver", render: formatReceiver, sortKey: formatReceiver },
    { title: "Share of his passes", key: "share", format: FORMATS.percent, interval: "unsigned" },
    { title: "Seen", key: "passes", format: FORMATS.count, render: (row) => renderRatio(row, "passes", "of") },
    { title: "Model", key: "expected_share", format: FORMATS.percent },
  ];
  return card(
    title,
    [
      lanes[0] && [renderCount(lanes[0], "all_passes", "pass", "passes"), " seen. "],
      "Players stand where they usually do with the ball.",
    ],
    renderDiagram(title, null, lines, shirts),
    renderTable(id, columns, lanes, {
      isCompact: true,
      isInitial: (lane) => Boolean(lane.shown),
      emptyText: "No pass was seen.",
    }),
  );
}

export function buildPassingView() {
  const passers = rankRows(players, "passes_attempted").filter(
    (player) => filterRows("passing", { player_id: player.player_id }).length,
  );
  /** @type {Column<PlayerRow>[]} */
  const favouriteColumns = [false, true].flatMap((isPressed) => {
    /** @param {PlayerRow} player */
    const getFavourite = (player) =>
      getLanes(player, isPressed).find((lane) => lane.likeliest) ?? getLanes(player, isPressed)[0];
    return [
      {
        title: isPressed ? "Under pressure" : "When free",
        hint: "likeliest receiver",
        render: (row) => formatReceiver(getFavourite(row)),
        sortKey: (row) => formatReceiver(getFavourite(row)),
        note: (row) => {
          const lane = getFavourite(row);
          return lane && [renderFigure(lane, "share", FORMATS.percent), "; seen ", renderRatio(lane, "passes", "of")];
        },
      },
      {
        title: "How sure",
        key: "highest",
        join: getFavourite,
        render: (row) => renderConfidence(getFavourite(row), "highest"),
      },
    ];
  });
  return [
    heading(
      "Whom each player passes to",
      "Each team-mate's share of the open-play passes that he tried while both were on the pitch and in view, with its 95% range.",
    ),
    createPlayerDetail(passers, (player) =>
      div("pair", renderPassingCard(player, false), renderPassingCard(player, true)),
    ),
    createTable("passing-table", [PLAYER_COLUMN, ...favouriteColumns], passers, {
      getUrl: (row) => buildFragment({ view: "passing", player: row.player_id }),
      isSearchable: true,
    }),
    renderTerms(),
  ];
}

/** @param {PlayerRow} player @param {string} split */
const getPressingRows = (player, split) => filterRows("pressing", { player_id: player.player_id, split });
/** @param {PlayerRow} player @param {string} split */
const findWeakest = (player, split) => getPressingRows(player, split).find((row) => row.weakest);
/** @param {Row | undefined} row */
const formatPart = (row) =>
  row?.part
    ? formatLabel("presser_side", row.part)
    : row
      ? row.split === "free"
        ? "Free"
        : "Under pressure"
      : "\u2013";

/** @param {PlayerRow} player */
function renderPressingDetail(player) {
  /** @param {string} split */
  const renderWeakest = (split) => {
    const row = findWeakest(player, split);
    return html(
      "p",
      { class: "rating", id: `weakest-${split}` },
      row ? [bold(formatPart(row)), " ", renderConfidence(row, "sure")] : "Too few presses to name one.",
    );
  };
  /** @type {Column<Row>[]} */
  const columns = [
    { title: "Pressed", key: "part", render: formatPart },
    { title: "Gives it away", key: "rate", format: FORMATS.percent, interval: "unsigned" },
    {
      title: "Lost",
      key: "giveaways",
      format: FORMATS.count,
      render: (row) => renderRatio(row, "giveaways", "spells"),
    },
    { title: "Model", key: "expected_rate", format: FORMATS.percent },
  ];
  return div(
    "pair",
    card(
      "Where to press him",
      "The goals that he hands over in 100 presses there. A clear zone has too few to judge. Choose a zone to watch.",
      renderWeakest("zone"),
      renderPressingMap(player.player_id),
    ),
    card(
      "From which side",
      "As he faces the goal that he attacks. Bars are 95% ranges.",
      renderWeakest("side"),
      renderTable("detail-sides", columns, rankRows(getPressingRows(player, "side"), "rate"), { isCompact: true }),
      html("h3", {}, "Does pressure trouble him?"),
      renderTable(
        "detail-pressure",
        columns,
        ["pressed", "free"].flatMap((split) => getPressingRows(player, split)),
        { isCompact: true },
      ),
    ),
  );
}

export function buildPressingView() {
  /** @param {PlayerRow} player */
  const join = (player) => getPressingRows(player, "pressed")[0];
  const byWorth = sortRows(players.filter(join), (row) => getNumber(join(row), "worth_goals_low"), true);
  const targets = sortRows(byWorth, (row) => getNumber(join(row), "sure"), true);
  /** @param {string} title @param {string} split @returns {Column<PlayerRow>} */
  const createPartColumn = (title, split) => ({
    title,
    key: "part",
    join: (row) => findWeakest(row, split),
    render: (row) => formatPart(findWeakest(row, split)),
    note: (row) =>
      known(findWeakest(row, split)?.sure) && [renderFigure(findWeakest(row, split), "sure", percent), " sure"],
  });
  /** @type {Column<PlayerRow>[]} */
  const columns = [
    PLAYER_COLUMN,
    {
      title: "Pressed",
      key: "spells",
      join,
      format: FORMATS.count,
      note: (row) => ["lost ", renderFigure(join(row), "giveaways")],
    },
    { title: "Gives it away", hint: "under pressure", key: "rate", join, format: FORMATS.percent, interval: "text" },
    { title: "Worth", hint: "goals in 100 presses", key: "worth_goals", join, format: FORMATS.xg, interval: "text" },
    {
      title: "In the top three",
      hint: "of outfield players",
      key: "sure",
      join,
      render: (row) => renderConfidence(join(row), "sure"),
    },
    createPartColumn("Where", "zone"),
    createPartColumn("Side", "side"),
  ];
  return [
    heading(
      "Whom to press, where and from which side",
      "A press is worth the chance of a giveaway times the threat that such a giveaway hands over. The surest targets come first.",
    ),
    createPlayerDetail(targets, renderPressingDetail),
    renderFindingCards("pressing"),
    createTable("pressing-table", columns, targets, {
      getUrl: (row) => buildFragment({ view: "pressing", player: row.player_id }),
      isSearchable: true,
      emptyText: "Nobody was seen under pressure.",
    }),
    renderTerms(),
  ];
}
