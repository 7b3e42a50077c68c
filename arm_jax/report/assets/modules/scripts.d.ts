// The globals that the modules use from the classic scripts in ../scripts, which run before them.

type Content = Node | string | number | boolean | null | undefined | readonly Content[];
type Attributes = Record<string, string | number | boolean | null | undefined | ((event: never) => unknown)>;
/** Metres from the centre spot, with y down. */
type Point = [x: number, y: number];
type ViewBox = [x: number, y: number, width: number, height: number];
type Format = (value: number | null | undefined) => string;
type FormatName = "count" | "xg" | "goals" | "gain" | "total" | "percent" | "points";

// data.js
declare const DATA: Payload;
declare const ROSTER: RosterEntry[];
declare const FORMS: Record<FormatName, Format>;
declare function rowsOf(columns?: Columns): Record<string, Cell>[];
declare function groupBy<T, K>(rows: readonly T[], key: (row: T) => K): Map<K, T[]>;
declare function known(value: unknown): value is number;
declare function clamp(value: number, low: number, high: number): number;
declare function unpack(): Promise<void>;
declare function array(packed: PackedArray): Float32Array;
declare function fixed(value: number | null | undefined, digits?: number): string;
declare function signed(value: number | null | undefined, digits: number): string;
declare function percent(value: number | null | undefined): string;
declare function seconds(value: number): string;
declare function plural(count: number, noun: string, nouns?: string): string;
declare function dotted(...parts: Cell[]): string;
declare function capital(text: string): string;
declare function shirtName(player: { name: string; number?: string | null }): string;
declare function fill<T extends Element>(node: T, attributes: Attributes, ...children: Content[]): T;
declare function refill<T extends Element>(node: T, ...children: Content[]): T;
declare function html<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  attributes?: Attributes,
  ...children: Content[]
): HTMLElementTagNameMap[K];
declare function svg<K extends keyof SVGElementTagNameMap>(
  tag: K,
  attributes?: Attributes,
  ...children: Content[]
): SVGElementTagNameMap[K];
declare function div(className: string, ...children: Content[]): HTMLDivElement;
declare function para(className: string, ...children: Content[]): HTMLParagraphElement;
declare function small(...children: Content[]): HTMLElement;
declare function bold(...children: Content[]): HTMLElement;
declare function side(isHome: boolean): "home" | "away";
declare function teamDot(team: string): Content;
declare function heading(title: Content, intro?: Content): Content;
declare function card(title: Content, about: Content, ...children: Content[]): HTMLDivElement;
declare function legend(
  ...entries: ([swatch: string | null, label: Content] | false | null | undefined)[]
): HTMLElement;
declare function glossary(terms: readonly (readonly string[])[]): HTMLElement;

// charts.js
type Series = readonly (number | null | undefined)[];
declare function extent(values: Series): [number, number];
declare function bars(
  rows: { label: Content; share: number; figure: Content; colour?: string }[],
  bothWays?: boolean,
): HTMLElement;
declare class Chart {
  constructor(
    width: number,
    height: number,
    label: string,
    xRange: [number, number],
    yRange: [number, number],
    marks: [number, string][],
  );
  node: SVGSVGElement;
  line(className: string, xs: Series, ys: Series): this;
  band(className: string, xs: Series, lows: Series, highs: Series): this;
  dot(className: string, x: number, y: number, title: Content, href?: string, radius?: number): this;
}

// pitch.js
declare const LENGTH: number;
declare const WIDTH: number;
declare const WHOLE_PITCH: ViewBox;
declare function distance(from: Point, to: Point): number;
declare function emptyPitch(label: string, below?: Content, ...above: Content[]): SVGSVGElement;
declare function direction(isHome: boolean): HTMLElement;
interface Tag {
  place: Point;
  text: string;
  kind?: string;
  spot?: Point | undefined;
}
declare class Tracks {
  constructor(play: Play);
  anyEstimated: boolean;
  place(object: number, timeS: number): Point | null;
}
declare class Pitch {
  constructor(tracks: Tracks | Spell, label: string, widthPx: number, viewBox?: ViewBox);
  static shirt(player: { name: string; number: string; is_home: boolean }, className?: string): SVGGElement;
  node: SVGSVGElement;
  marks: SVGGElement;
  unit: number;
  pin<T extends Element>(node: T, position: Point): T;
  show(timeS: number): void;
  tag(tags: Tag[], lines?: Point[][]): void;
  arrow(from: Point, to: Point, shortenBy?: number): SVGPathElement;
}

// spell.js and moment.js
declare const NEAR_S: number;
declare const KEY_FRAMES: boolean;
interface OptionRow extends Row {
  kind: number;
  receiver: number;
  chosen: number;
  best: number;
  guessed: number;
}
interface Decision {
  time_s: number;
  options: OptionRow[];
}
interface Forecast {
  time_s: number;
  /** Its row of the `forecasts` table. */
  row?: Row;
  shot: number;
  giveaway: number;
  wait: number[];
  passes: { receiver: number; chance: number }[];
  mixture: number[][];
  cloud?: SVGElement;
}
declare class Spell {
  constructor(row: SpellRow, following?: SpellRow);
  row: SpellRow;
  play: Play;
  whole: Tracks;
  decisions: Decision[];
  forecasts: Forecast[];
  action: number;
  duration: number;
  seen: number;
  carrier: number;
  presser: number;
  place(object: number, timeS: number): Point | null;
  since(entry: Decision | Forecast): number;
  latest<T extends Decision | Forecast>(entries: T[], timeS: number): T | undefined;
  instant(entry: Decision | Forecast): string;
}
declare function cloud(mixture: number[][]): SVGElement;
declare function named(options: OptionRow[], maxCount: number, receiver?: number): OptionRow[];
declare function closeUp(spell: Spell, timeS: number): ViewBox;
declare function realMarks(
  spell: Spell,
  pitch: Pitch,
  timeS: number,
): { marks: Content; lines: Point[][]; tag: Tag | false | null };
declare function optionTags(
  spell: Spell,
  decision: Decision,
  forecast: Forecast,
  timeS: number,
): (Tag & { chance: number })[];
