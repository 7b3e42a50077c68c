// One spell on the pitch, with its options and the forecast as it changes.
import { timeline } from "#report/data/entities.js";
import { getNumber, getPoint } from "#report/data/tables.js";
import { createCheckbox, createToggles } from "#report/ui/controls.js";
import { state } from "#report/ui/router.js";
import { Playback } from "#report/viewer/playback.js";
import { renderForecast, renderOptions, renderOutcome } from "#report/viewer/spell-facts.js";

/** @import { Moment, Panel } from "#report/extensions.js" */

/** @param {SpellRow} row Unpack its spell, and name the table's row of each option and forecast. */
function loadSpell(row) {
  const spell = new Spell(row, timeline[row.spell + 1]);
  const firstIndex = DATA.options?.edges[row.spell] ?? 0;
  for (const [offset, option] of spell.decisions.flatMap(({ options }) => options).entries()) {
    option.$source = `options/${firstIndex + offset}`;
  }
  for (const [offset, forecast] of spell.forecasts.entries()) {
    const [wait_s_low, wait_s, wait_s_high] = forecast.wait;
    forecast.row = {
      $source: `forecasts/${(DATA.forecasts?.edges[row.spell] ?? 0) + offset}`,
      likeliest_receiver_prob: forecast.passes[0]?.chance,
      receiver_prob: forecast.passes.find(({ receiver }) => receiver === row.receiver)?.chance,
      shot_prob: forecast.shot,
      giveaway_prob: forecast.giveaway,
      wait_s_low,
      wait_s,
      wait_s_high,
    };
  }
  return spell;
}

/**
 * Return a function that draws `spell` on `pitch` at an instant.
 * @param {Spell} spell
 * @param {Pitch} pitch
 * @param {MomentRow} entry If it is a run, the run is drawn too.
 */
function createPitchPainter(spell, pitch, entry) {
  const [runStart, runEnd] = entry.run_type ? [getPoint(entry), getPoint(entry, "end_")] : [];
  const runArrow = runStart && runEnd && fill(pitch.arrow(runStart, runEnd), { class: "route off-ball" });
  const runner = runArrow ? spell.play.players.findIndex((index) => ROSTER[index]?.player_id === entry.player_id) : -1;
  /** @type {{forecast?: Forecast | undefined, tags: Tag[]}} */
  let previous = { tags: [] };

  /**
   * @param {number} timeS
   * @param {boolean} isPlaying While it is true, labels keep their offsets, so that they do not jump.
   */
  return (timeS, isPlaying) => {
    const [decision, forecast] = [spell.latest(spell.decisions, timeS), spell.latest(spell.forecasts, timeS)];
    const origin = spell.place(spell.carrier, timeS);
    const isDeciding = origin && decision && forecast && timeS <= spell.action + NEAR_S && timeS >= spell.seen - NEAR_S;
    const options = isDeciding ? optionTags(spell, decision, forecast, timeS) : [];
    const actual = realMarks(spell, pitch, timeS);
    /**
     * @param {number} object
     * @param {string} className
     */
    const renderRing = (object, className) => {
      const position = spell.place(object, timeS);
      return position && pitch.pin(svg("circle", { class: className, r: 1.3 }), position);
    };
    if (isDeciding) forecast.cloud ??= cloud(forecast.mixture);
    pitch.show(timeS);
    refill(
      pitch.marks,
      isDeciding && timeS < spell.action - NEAR_S && forecast.cloud,
      options.map((tag) =>
        svg("path", {
          class: `lane ${tag.kind}`,
          d: `M${origin}L${tag.place}`,
          "stroke-width": (0.1 + tag.chance) * pitch.unit,
        }),
      ),
      runArrow,
      actual.marks,
      renderRing(spell.carrier, "ring"),
      renderRing(runner, "ring off-ball"),
      Boolean(spell.row.under_pressure && isDeciding) && renderRing(spell.presser, "ring presser"),
    );
    const tags = actual.tag ? [...options, actual.tag] : options;
    if (isPlaying && previous.forecast === forecast && previous.tags.length === tags.length) {
      for (const [index, tag] of tags.entries()) tag.spot = previous.tags[index]?.spot;
    }
    pitch.tag(tags, actual.lines);
    previous = { forecast, tags };
  };
}

/**
 * @param {HTMLElement} node
 * @param {Moment} moment
 */
function drawSpell(node, moment) {
  const { spell: row, entry } = moment;
  const spell = loadSpell(row);
  const listedS =
    entry.spell === row.spell ? (getNumber(entry, "time_s") ?? (entry.run_type ? row.end_s : null)) : null;
  const defaultS = listedS === null ? spell.seen : listedS - row.start_s;
  const [pitchNode, optionsNode, forecastNode] = [div("stage-pitch"), div("options"), div("forecast")];
  /** @type {{decision?: Decision | undefined, forecast?: Forecast | undefined}} */
  let shown = {};

  /** @param {Decision} decision */
  const createInstantToggles = (decision) =>
    spell.decisions.length > 1 &&
    createToggles(
      "instant",
      [
        ["0", "First touch"],
        ["1", "Release"],
      ],
      String(spell.decisions.indexOf(decision)),
      (index) => playback.stopAt(spell.since(spell.decisions[Number(index)] ?? decision)),
    );
  const playback = new Playback(spell.duration, defaultS, (timeS) => {
    const [decision, forecast] = [spell.latest(spell.decisions, timeS), spell.latest(spell.forecasts, timeS)];
    paintPitch(timeS, playback.isPlaying);
    if (decision && decision !== shown.decision) {
      const hadFocus = optionsNode.contains(document.activeElement);
      refill(optionsNode, renderOptions(spell, decision), createInstantToggles(decision));
      if (hadFocus) /** @type {HTMLElement | null} */ (optionsNode.querySelector("[aria-pressed=true]"))?.focus();
    }
    if (forecast && forecast !== shown.forecast) refill(forecastNode, renderForecast(spell, forecast));
    shown = { decision, forecast };
  });

  const isRun = Boolean(entry.run_type);
  fill(
    node,
    {},
    div(
      "stage",
      div("", playback.node, pitchNode, direction(row.is_home)),
      div(
        "facts",
        renderOutcome(moment),
        optionsNode,
        !spell.decisions.length && para("notice", "He was not in view, so the models did not judge this spell."),
        !isRun && createCheckbox("whole", "Whole pitch"),
      ),
    ),
    forecastNode,
    legend(
      ["valued", "Chance \u00b7 goals"],
      ["best", "Best option"],
      ["live", "Forecast receiver"],
      ["cloud", "Where he will act"],
      ["route", "The ball"],
      ["run", "A real run"],
      isRun && ["route off-ball", "The run off the ball"],
      Boolean(row.under_pressure) && ["presser", "Presser"],
      spell.whole.anyEstimated && ["faded", "Position estimated"],
      KEY_FRAMES && [null, "Key frames: the others stand where they were at his first touch."],
    ),
  );
  const viewBox = state.whole || isRun ? WHOLE_PITCH : closeUp(spell, defaultS);
  const pitch = new Pitch(spell, `${row.name}: ${row.outcome}`, pitchNode.clientWidth, viewBox);
  const paintPitch = createPitchPainter(spell, pitch, entry);
  pitchNode.append(fill(pitch.node, { id: "pitch" }));
}

/** @type {Panel} */
export const spellPanel = { name: "spell", label: "On the ball", getPriority: () => 2, draw: drawSpell };
