// One possession beside its generated futures, with its threat, its space, and who gained it.
import { getRosterEntry, renderPlayerLink } from "#report/data/entities.js";
import { filterRows, getNumber } from "#report/data/tables.js";
import { FORMATS, renderFact, renderFigure, renderText } from "#report/ui/cells.js";
import { createToggles } from "#report/ui/controls.js";
import { navigate, state } from "#report/ui/router.js";
import { Playback } from "#report/viewer/playback.js";

/** @import { Moment, Panel } from "#report/extensions.js" */

/** @type {Record<string, string>} */
const ENDING_LABELS = { loss: "Ball lost", shot: "Shot", stoppage: "Play stopped" };

/** @param {Moment} moment Return its possession's row, real play and generated play, if it was judged. */
export function findPossession({ spell: { possession } }) {
  /** @type {PossessionRow | undefined} */
  const row = /** @type {PossessionRow[]} */ (filterRows("generated.possessions", { possession }))[0];
  const [play, replay] = [DATA.plays?.[possession], DATA.generated?.replays?.[possession]];
  return row && play && replay ? { row, play, replay } : undefined;
}

/** @param {PossessionRow} possession */
function renderMovers({ possession }) {
  const movers = filterRows("generated.movers", { possession }).map((row) => {
    const person = getRosterEntry(Number(row.player));
    return { row, person, team: DATA.match?.[side(person.is_home)] ?? "", gain: getNumber(row, "gain") ?? 0 };
  });
  const [keepers, outfielders] = [
    movers.filter(({ row, gain }) => row.goalkeeper && Math.abs(gain) >= 0.005),
    movers.filter(({ row }) => !row.goalkeeper),
  ];
  const maxGain = Math.max(...outfielders.map(({ gain }) => Math.abs(gain)));
  const barRows = outfielders.map(({ row, person, team, gain }) => ({
    label: [teamDot(team), renderPlayerLink(person, team)],
    share: gain / maxGain,
    figure: renderFigure(row, "gain", FORMATS.total),
    colour: side(person.is_home),
  }));
  const keeperNotes = keepers.map(({ row, person }, index) => [
    index > 0 && ", ",
    `${person.name} `,
    renderFigure(row, "gain", FORMATS.total),
  ]);
  return html(
    "div",
    { id: "movers" },
    para("label", "Who gained or lost space"),
    barRows.length ? bars(barRows, true) : small("No outfield player in view stood out."),
    keepers.length > 0 &&
      html(
        "small",
        { id: "keepers" },
        "Goalkeepers, whose space is mostly what team-mates leave them: ",
        keeperNotes,
        ".",
      ),
  );
}

/** @param {PossessionRow} row */
function renderTotals(row) {
  const endings = known(row.benchmark_shot) && [
    renderFigure(row, "benchmark_shot", percent),
    " shoot, ",
    renderFigure(row, "benchmark_loss", percent),
    " lose it",
  ];
  return div(
    "sums",
    row.ending === "unknown"
      ? renderFact("Ending", "Out of view", "credited with what is typical from there")
      : renderFact("Shot", renderFigure(row, "xg", FORMATS.xg), "expected goals"),
    renderFact("Handed over", renderFigure(row, "danger_conceded", FORMATS.goals), "threat for the opponent"),
    renderFact("The futures", renderFigure(row, "benchmark_goals", FORMATS.gain), endings || "what is typical"),
    fill(renderFact("Gain in goals", renderFigure(row, "gain_goals", FORMATS.gain), renderText(row, "caption")), {
      id: "gain",
    }),
  );
}

/**
 * Append the charts to `node`, and return the functions that move their cursors.
 * @param {HTMLElement} node
 * @param {PossessionRow} row
 * @param {PackedArray} packedCurves
 * @param {Playback} playback
 */
function drawCharts(node, row, packedCurves, playback) {
  const [names, values] = [DATA.generated?.curveNames ?? [], array(packedCurves)];
  const curves = Object.fromEntries(
    names.map((name, column) => [name, [...values.filter((_, index) => index % names.length === column)]]),
  );
  const {
    second = [],
    threat = [],
    value = [],
    low = [],
    high = [],
    low_live: lowKept = [],
    high_live: highKept = [],
    expected_live: expected = [],
  } = curves;
  const [threatNode, spaceNode] = [html("div", { id: "threat" }), html("div", { id: "value" })];
  const startThreat = getNumber(row, "threat_start");
  node.append(
    div(
      "analysis",
      div("", para("label", "Threat, in goals"), threatNode, legend(["route", "Real"], ["expected", "At the start"])),
      div(
        "",
        para("label", "Value of the space held"),
        spaceNode,
        legend(["route", "Real"], ["expected", "Futures"], ["kept", "8 in 10 that keep the ball"], ["wide", "of all"]),
      ),
      renderMovers(row),
    ),
  );
  return [
    timeChart(threatNode, row, "Threat, by second", curves, ["threat"], playback, (chart) =>
      chart.line("expected", [0, second.at(-1)], [startThreat, startThreat]).line("real", second, threat),
    ),
    timeChart(
      spaceNode,
      row,
      "Real and generated value of space, by second",
      curves,
      ["value", "high", "high_live"],
      playback,
      (chart) =>
        chart
          .band("wide", second, low, high)
          .band("kept", second, lowKept, highKept)
          .line("expected", second, expected)
          .line("real", second, value),
    ),
  ];
}

/**
 * @param {HTMLElement} node
 * @param {Moment} moment
 */
function drawPossession(node, moment) {
  const possession = findPossession(moment);
  if (!possession) return;
  const { row, play, replay } = possession;
  const durationS = row.end_s - row.start_s;
  const future = state.future === "all" ? undefined : (replay.futures[Number(state.future) - 1] ?? replay.futures[0]);
  const futureEndS = future ? future.delay + future.duration : 0;
  const [real, generated] = [mapPanel("real", replay.maps, 0), mapPanel("generated", future ? null : replay.maps, 1)];

  const playback = new Playback(
    Math.max(play.duration, futureEndS),
    Math.min(Math.floor(durationS + 0.01), durationS),
    (timeS) => {
      const hasMap = real.show(Math.min(timeS, durationS));
      real.note.textContent = timeS > durationS + 0.01 ? row.outcome : hasMap ? "" : "No tracking here";
      realPitch.show(Math.min(timeS, play.duration));
      generated.show(Math.min(timeS, durationS));
      if (future) {
        futurePitch?.show(clamp(timeS - future.delay, 0, future.duration));
        generated.note.textContent =
          timeS >= futureEndS - 0.01
            ? `${ENDING_LABELS[future.ending] ?? "Still going"} after ${fixed(futureEndS)} s`
            : "";
      }
      for (const moveCursor of cursors) moveCursor(timeS);
    },
  );

  /** @type {[string, string][]} */
  const options = replay.futures.map(({ label }, index) => [String(index + 1), label]);
  const toggles =
    options.length > 0 &&
    createToggles(
      "future",
      [...options, ["all", "Average"]],
      future ? String(replay.futures.indexOf(future) + 1) : "all",
      (value) => navigate({ future: value }),
    );
  const tracks = new Tracks(play);
  fill(
    node,
    {},
    div(
      "maps",
      playback.node,
      div("panel", para("label", `What happened: ${row.outcome}`), real.node),
      div(
        "panel",
        div(
          "label-row",
          para("label", future ? `A ${future.label.toLowerCase()} future` : "The futures' mean map"),
          toggles,
        ),
        generated.node,
      ),
    ),
    direction(moment.spell.is_home),
    renderTotals(row),
  );
  const cursors = drawCharts(node, row, replay.curves, playback);
  node.append(
    legend(["space", "Which team would reach each spot first"], tracks.anyEstimated && ["faded", "Position estimated"]),
  );
  const realPitch = new Pitch(tracks, "What happened", real.node.clientWidth);
  const futurePitch = future && new Pitch(new Tracks(future), "Generated players", generated.node.clientWidth);
  real.note.before(realPitch.node);
  generated.note.before(futurePitch?.node ?? emptyPitch("The futures' mean map"));
}

/** @type {Panel} */
export const possessionPanel = {
  name: "possession",
  label: "Benchmark",
  getPriority: (moment) => (findPossession(moment) ? (moment.isPossession ? 4 : 1) : 0),
  draw: drawPossession,
};
