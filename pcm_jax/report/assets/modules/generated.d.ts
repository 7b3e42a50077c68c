// The payload of generated play, and the globals of ../scripts/panels.js.

interface Future extends Play {
  /** Seconds from the possession's start to the first frame. */
  delay: number;
  label: string;
  goals: number;
  ending: string;
}
interface GhostPlay extends Play {
  delay: number;
  /** The possession's seconds at which the ghosts start again from the real positions. */
  restarts: number[];
}
interface PossessionReplay {
  curves: PackedArray;
  maps: PackedArray;
  futures: Future[];
  ghosts: GhostPlay | null;
}
interface PossessionRow extends MomentRow {
  start_s: number;
  end_s: number;
}
interface GeneratedPayload extends TableSet {
  whyEmpty: [title: string, sentence: string] | null;
  replays?: (PossessionReplay | null)[];
  curveNames?: string[];
}

declare function mapPanel(
  id: string,
  maps: PackedArray | null,
  mapIndex: number,
): { node: HTMLElement; note: HTMLElement; show(timeS: number): boolean };
declare function timeChart(
  node: HTMLElement,
  row: PossessionRow,
  label: string,
  curves: Record<string, number[]>,
  names: string[],
  playback: { stopAt(timeS: number): void },
  draw: (chart: Chart) => void,
): (timeS: number) => void;
