// The report's matches and players, and the addresses of their pages.
import { getRows, sortRows } from "#report/data/tables.js";
import { buildFragment } from "#report/ui/router.js";

/** @import { Parameters } from "#report/ui/router.js" */

/** In order of date. */
export const matches = sortRows(/** @type {MatchRow[]} */ (getRows("matches")), (row) => row.date);
/** @type {PlayerRow[]} */
export const players = getRows("players");
/** @type {SpellRow[]} On a match's page a spell's number is its index. */
export const timeline = getRows("timeline");

const playersById = groupBy(players, (row) => row.player_id);

/** @param {Cell} matchId */
export const findMatch = (matchId) => matches.find((row) => row.match === matchId);

/** @param {Cell} matchId */
export const getMatchOrder = (matchId) => matches.findIndex((row) => row.match === matchId);

/** @param {MatchRow} match */
export const formatFixture = (match) => `${match.home_team} v ${match.away_team}`;

/**
 * Return the opponent of `team` in the match `matchId`, and the venue, as "Wellington (H)".
 * @param {Cell} matchId
 * @param {string} team
 */
export function formatOpponent(matchId, team) {
  const match = findMatch(matchId);
  if (!match) return "";
  return team === match.home_team ? `${match.away_team} (H)` : `${match.home_team} (A)`;
}

/**
 * Return the address of the state `parameters` on the page of the match `matchId`.
 * @param {Cell} matchId
 * @param {Parameters} [parameters]
 */
export function buildMatchUrl(matchId, parameters = {}) {
  return (matchId === DATA.match?.id ? "" : (DATA.pages[String(matchId)] ?? "")) + buildFragment(parameters);
}

/**
 * @param {Cell} playerId
 * @param {Cell} [team] Needed only for a player who changed club.
 */
export function findPlayer(playerId, team) {
  return playersById.get(String(playerId))?.find((row) => !team || row.team === team);
}

/** @param {PlayerRow} player Return his key in an address, which holds his team if he has several. */
export function getPlayerKey(player) {
  const hasSeveralTeams = Boolean(DATA.index) || (playersById.get(player.player_id)?.length ?? 0) > 1;
  return hasSeveralTeams ? `${player.player_id}|${player.team}` : player.player_id;
}

/** @param {string | undefined} key From `getPlayerKey`, on this page or another of the report. */
export function findPlayerByKey(key) {
  return players.find((row) => `${row.player_id}|${row.team}` === key) ?? (key ? findPlayer(key) : undefined);
}

/** @param {PlayerRow} player */
export const buildPlayerUrl = (player) => buildFragment({ view: "player", player: getPlayerKey(player) });

/**
 * Return a name with its shirt number, linked to the player's view if he has one.
 * @param {{player_id: string, name: string, number: string}} person
 * @param {string} team
 */
export function renderPlayerLink(person, team) {
  const player = findPlayer(person.player_id, team);
  return player ? html("a", { href: buildPlayerUrl(player) }, shirtName(person)) : shirtName(person);
}

/** @param {number} index Into `ROSTER`. */
export function getRosterEntry(index) {
  return ROSTER[index] ?? { player_id: "", name: "Unidentified", number: "", is_home: true };
}
