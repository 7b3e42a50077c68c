// The points at which pcm_jax's modules add generated play. They fill these before `startReport` runs.

/**
 * What the viewer shows.
 * @typedef {object} Moment
 * @property {SpellRow} spell For a possession, its last spell.
 * @property {boolean} isPossession Whether a whole possession was chosen.
 * @property {MomentRow} entry The row of the list that led here.
 * @property {ListSpec} [list] The ranked list that holds `entry`.
 */
/**
 * One way to show a moment, as a tab of the viewer.
 * @typedef {object} Panel
 * @property {string} name The value of the state's `panel`.
 * @property {string} label
 * @property {(moment: Moment) => number} getPriority 0 hides the panel, and the highest opens first.
 * @property {(node: HTMLElement, moment: Moment) => void} draw Fills `node`, which is in the document.
 */
/**
 * Ratings, and the tables that hold them by player and by player and match.
 * @typedef {{measures: MeasureSpec[], table: string, matchTable: string}} RatingSource
 */

export const extensions = {
  /** @type {Panel[]} */
  panels: [],
  /** @type {RatingSource[]} */
  ratingSources: [{ measures: DATA.measures, table: "players", matchTable: "player_matches" }],
  /** Above the team cards. @type {(() => Content)[]} */
  notices: [],
  /** In a team's card. @type {((team: string) => Content)[]} */
  teamSections: [],
  /** At the top of a season's overview. @type {(() => Content)[]} */
  seasonSections: [],
  /** At the end of the view of teams. @type {(() => Content)[]} */
  teamTables: [],
  /** At the end of a player's view, for the players that are compared. @type {((players: PlayerRow[]) => Content)[]} */
  playerSections: [],
  /** At the end of an opposition report's view of conceding. @type {(() => Content)[]} */
  concedingSections: [],
  /** For the overview's glossary. @type {string[][]} */
  terms: [],
};
