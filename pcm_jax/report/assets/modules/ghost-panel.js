// A chance with its ghost defenders: where typical defenders would have stood, given the real attack.
import { findPossession } from "#generated/possession-panel.js";
import { getRosterEntry, renderPlayerLink, timeline } from "#report/data/entities.js";
import { filterRows, getNumber } from "#report/data/tables.js";
import { FORMATS, renderFact, renderFigure } from "#report/ui/cells.js";
import { createCheckbox } from "#report/ui/controls.js";
import { state } from "#report/ui/router.js";
import { Playback } from "#report/viewer/playback.js";

/** @import { Moment, Panel } from "#report/extensions.js" */

/** In a shorter possession, such as a penalty, the ghosts have not left the real defenders. */
const MIN_DURATION_S = 1;
const CLOSE_UP_SCALE = 0.68;

/**
 * Return the close-up that is centred on the bounding box of `points`, as far as the pitch allows.
 * @param {Point[]} points
 * @returns {ViewBox}
 */
function getCloseUp(points) {
  const [, , pitchWidth, pitchHeight] = WHOLE_PITCH;
  /** @param {number[]} values @param {number} size */
  const getStart = (values, size) => {
    const centre = values.length ? (Math.min(...values) + Math.max(...values)) / 2 : 0;
    return clamp(centre - (CLOSE_UP_SCALE * size) / 2, -size / 2, size / 2 - CLOSE_UP_SCALE * size);
  };
  return [
    getStart(
      points.map(([x]) => x),
      pitchWidth,
    ),
    getStart(
      points.map(([, y]) => y),
      pitchHeight,
    ),
    CLOSE_UP_SCALE * pitchWidth,
    CLOSE_UP_SCALE * pitchHeight,
  ];
}

/**
 * Return the time in `ghosts` for the possession's `timeS`, or null outside it. Ghosts do not glide across a restart.
 * @param {GhostPlay} ghosts
 * @param {number} timeS
 */
function getGhostTime(ghosts, timeS) {
  if (timeS < ghosts.delay - 0.01 || timeS > ghosts.delay + ghosts.duration + ghosts.step) return null;
  const restartS = ghosts.restarts.find((startS) => timeS < startS - 0.01 && timeS > startS - ghosts.step);
  return clamp((restartS === undefined ? timeS : restartS - ghosts.step) - ghosts.delay, 0, ghosts.duration);
}

/** @param {PlayerRow[]} culprits */
function renderCulprits(culprits) {
  const facts = culprits.map((row) =>
    renderFact(null, renderPlayerLink(row, row.team), [
      renderFigure(row, "peak_distance_m", FORMATS.metres),
      " from his ghost, which added ",
      renderFigure(row, "peak_threat_conceded_goals", FORMATS.goals),
      " goals of threat",
    ]),
  );
  return html(
    "div",
    { id: "out-of-position" },
    para("label", "Out of position at the most dangerous second"),
    facts.length
      ? facts
      : renderFact(null, "Nobody stands out", "No defender in view added much threat by where he stood."),
  );
}

/**
 * @param {HTMLElement} node
 * @param {Moment} moment
 */
function drawGhosts(node, moment) {
  const possession = findPossession(moment);
  const ghosts = possession?.replay.ghosts;
  if (!possession || !ghosts) return;
  const { row, play } = possession;
  /** @type {PlayerRow[]} */
  const defenders = filterRows("generated.ghosts", { possession: row.possession });
  const culprits = defenders
    .filter((defender) => defender.out_of_position)
    .toSorted((a, b) => Number(b.peak_threat_conceded_goals) - Number(a.peak_threat_conceded_goals));
  const shot = timeline.findLast((spell) => spell.possession === row.possession && spell.action === "shot");
  const peakS = (getNumber(culprits[0] ?? defenders[0], "peak_s") ?? row.end_s) - play.start;
  const [tracks, ghostTracks, pitchNode] = [new Tracks(play), new Tracks(ghosts), div("stage-pitch")];

  const subjects = [
    play.players.length,
    ...culprits.map(({ player_id }) =>
      play.players.findIndex((index) => getRosterEntry(index).player_id === player_id),
    ),
  ];
  /** @param {number} timeS The close-up follows the ball and the named defenders. */
  const getViewBox = (timeS) =>
    state.whole
      ? WHOLE_PITCH
      : getCloseUp(subjects.map((object) => tracks.place(object, timeS)).filter((point) => point !== null));

  const playback = new Playback(play.duration, peakS, (timeS) => {
    const ghostTimeS = getGhostTime(ghosts, timeS);
    pitch.show(timeS);
    fill(pitch.node, { viewBox: getViewBox(timeS).join(" ") });
    const marks = ghosts.players.map((rosterIndex, object) => {
      const person = getRosterEntry(rosterIndex);
      const [ghost, real] = [
        ghostTimeS === null ? null : ghostTracks.place(object, ghostTimeS),
        tracks.place(play.players.indexOf(rosterIndex), timeS),
      ];
      const culprit = culprits.some(({ player_id }) => player_id === person.player_id) ? "culprit" : "";
      return [
        ghost &&
          real &&
          svg("path", {
            class: `tether ${culprit}`,
            d: `M${ghost}L${real}`,
            "stroke-width": (culprit ? 0.24 : 0.08) * pitch.unit,
          }),
        ghost && pitch.pin(Pitch.shirt(person, `ghost-defender ${culprit}`), ghost),
        real && culprit && pitch.pin(svg("circle", { class: "ring culprit", r: 1.35 }), real),
      ];
    });
    refill(pitch.marks, marks);
  });

  fill(
    node,
    {},
    div(
      "stage",
      div("", playback.node, pitchNode, direction(moment.spell.is_home)),
      div(
        "facts",
        shot &&
          fill(
            renderFact(
              "What happened",
              `${shot.outcome}: ${shirtName(shot)}`,
              ["Expected goals ", renderFigure(shot, "xg", FORMATS.xg)],
              `After ${fixed(row.end_s - row.start_s)} s of possession`,
            ),
            { id: "happened" },
          ),
        renderCulprits(culprits),
        small(
          "A ghost stands where a typical defender would have, given how the attack moved. It is typical, not ideal, and it knows the attack's next seconds, so watch before you blame. Ghosts start again from the real positions every few seconds.",
        ),
        createCheckbox("whole", "Whole pitch"),
      ),
    ),
    legend(
      ["ghost-defender", "Ghost defender"],
      ["presser", "Out of position"],
      tracks.anyEstimated && ["faded", "Position estimated"],
    ),
  );
  const pitch = new Pitch(tracks, "The chance, with ghost defenders", pitchNode.clientWidth, getViewBox(peakS));
  pitchNode.append(fill(pitch.node, { id: "pitch" }));
}

/** @param {Moment} moment A shot opens with its ghosts, unless it was listed for another reason. */
function getPriority(moment) {
  const possession = findPossession(moment);
  if (!possession?.replay.ghosts) return 0;
  const { spell, entry } = moment;
  const isChance = spell.action === "shot" && !entry.run_type && ["chance", "goal"].includes(entry.list ?? "chance");
  return isChance && possession.row.end_s - possession.row.start_s >= MIN_DURATION_S ? 3 : 1;
}

/** @type {Panel} */
export const ghostPanel = { name: "ghosts", label: "Ghost defenders", getPriority, draw: drawGhosts };
