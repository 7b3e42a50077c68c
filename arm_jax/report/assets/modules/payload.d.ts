// The JSON that the Python side embeds in a page. A row type lists the columns that the modules read by name.

type Cell = string | number | boolean | null | undefined;
type Columns = Record<string, Cell[]>;

interface Row {
  /** The row's table and its index in the payload, as "players/3". */
  $source: string;
  [column: string]: Cell;
}
interface TeamRow extends Row {
  team: string;
}
interface PlayerRow extends TeamRow {
  player_id: string;
  name: string;
  number: string;
  role?: string;
}
/** A row that can be replayed and clipped: a spell, a possession, a run, a set piece or an entry of a list. */
interface MomentRow extends PlayerRow {
  match: string;
  spell?: number | null;
  possession?: number;
  period: number;
  clock: string;
  outcome: string;
  list?: string;
}
interface SpellRow extends MomentRow {
  spell: number;
  possession: number;
  is_home: boolean;
  start_s: number;
  end_s: number;
  action: string;
  /** Indices into `ROSTER`; negative if unknown. */
  player: number;
  receiver: number;
  presser: number;
}
interface MatchRow extends Row {
  match: string;
  home_team: string;
  away_team: string;
  date: string | null;
}
interface FindingRow extends Row {
  section: string;
  topic: string;
  view: string;
  player_id: string | null;
  selection: string | null;
}
interface RosterEntry {
  player_id: string;
  name: string;
  number: string;
  is_home: boolean;
}

interface PackedArray {
  at: number;
  shape: number[];
}
interface Play {
  start: number;
  duration: number;
  step: number;
  players: number[];
  tracks: PackedArray;
}
interface ListSpec {
  name: string;
  title: string;
  about: string;
  heading: string;
  form: FormatName;
  item: "spell" | "possession";
}
interface MeasureSpec {
  name: string;
  title: string;
  unit: string;
  about: string;
  scale: number;
  digits: number;
  repeats?: boolean;
}
/** Which rows of the table `from` a cell counts. `keys` maps their columns to those of the cell's row. */
interface CountSpec {
  from: string;
  keys: Record<string, string>;
  where: Record<string, string[]>;
}
interface TableSet {
  tables: Record<string, Columns>;
  lists: ListSpec[];
  measures: MeasureSpec[];
  counts: Record<string, Record<string, CountSpec>>;
}
interface Payload extends TableSet {
  page: "match" | "season" | "opposition";
  team: string | null;
  /** Each match's page, by match id, relative to this page. */
  pages: Record<string, string>;
  periods: Record<string, string>;
  grid?: Columns;
  generated: GeneratedPayload | null;
  // On a match's page only:
  match?: { id: string; home: string; away: string };
  index?: string | null;
  halfMinutes?: number;
  videoGiven?: boolean;
  arrays?: string;
  plays?: Play[];
  options?: { edges: number[] };
  forecasts?: { edges: number[] };
}
