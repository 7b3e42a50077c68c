// Football words for the tables' codes, and the glossary.

/** By column and value. Any other code is shown with spaces for its underscores. @type {Record<string, Record<string, string>>} */
const LABELS = {
  phase: {
    build_up: "Build-up",
    create: "Settled, in midfield",
    finish: "Settled, in the last third",
    direct: "Long balls",
    transition: "Counter from deep",
    quick_break: "Counter after a high win",
    set_play: "Set plays",
    chaotic: "Scrappy play",
    disruption: "Clearing their lines",
  },
  block: { build_up: "High block", create: "Middle block", finish: "Low block" },
  run_type: {
    behind: "In behind",
    cross_receiver: "Attacking a cross",
    pulling_half_space: "Into the half-space",
    run_ahead_of_the_ball: "Ahead of the ball",
    support: "In support",
  },
  set_piece: { kick_off: "Kick-off", throw_in: "Throw-in" },
  action: { pass: "Passes", shot: "Shots", loss: "Lost at his feet", clearance: "Clearances" },
  presser_side: { front: "From the front", left: "From his left", right: "From his right", behind: "From behind" },
};

/**
 * @param {string} column
 * @param {Cell} value
 */
export function formatLabel(column, value) {
  const code = String(value ?? "");
  const labels = LABELS[column] ?? {};
  return Object.hasOwn(labels, code) ? String(labels[code]) : capital(code.replaceAll("_", " "));
}

export const TERMS = {
  spell: ["Spell", "One player's time on the ball, from his first touch to his pass, shot or loss."],
  xg: ["Expected goals", "The chance that a shot scores. Every figure in goals on these pages is in this unit."],
  threat: [
    "Threat",
    "The goals that a possession usually goes on to bring, given where the ball and the players are. Passes and carries build it, and a giveaway hands the opponent theirs.",
  ],
  pressure: [
    "Under pressure",
    "An opponent came within 3 m during the spell, or was about to. Set pieces are left out.",
  ],
  estimates: [
    "Estimates",
    "Counts are thin, so each rate starts from what the model expects of anybody in the same situations, and moves towards the player's own record as that grows.",
  ],
  confidence: [
    "How sure",
    "The chance that a finding would stand with far more matches like these. Clear is 90% or more, and likely is 65% or more.",
  ],
};

export const RANGE_NOTE = "The bars are 95% ranges, and bold figures are clear of 0.";
