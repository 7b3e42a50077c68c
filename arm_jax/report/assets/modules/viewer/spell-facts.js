// The text beside a spell's pitch: what happened, the options, and the forecast.
import { getRosterEntry, renderPlayerLink } from "#report/data/entities.js";
import { FORMATS, renderFact, renderFigure, renderInterval } from "#report/ui/cells.js";
import { formatLabel } from "#report/ui/labels.js";

/** @import { Moment } from "#report/extensions.js" */

const OPTION_LABELS = ["", "Carry on", "Shoot"];

/** @param {boolean} isGuess Whether a model, and not the data, names the receiver. */
const renderChoiceBadge = (isGuess) =>
  html("em", { class: isGuess ? "guess" : "taken" }, isGuess ? "probably meant" : "taken");

/** @param {OptionRow} option */
function renderOptionRow(option) {
  const label = OPTION_LABELS[option.kind] || shirtName(getRosterEntry(option.receiver));
  const figures = [
    renderFigure(option, "probability", percent),
    renderFigure(option, "completion", percent),
    renderFigure(option, "value_goals", FORMATS.goals),
  ];
  return html(
    "tr",
    { class: option.chosen > 0 && "chosen" },
    html(
      "td",
      {},
      label,
      option.chosen > 0 && renderChoiceBadge(option.guessed > 0),
      option.best > 0 && html("em", { class: "best" }, "best"),
    ),
    figures.map((figure) => html("td", { class: "figure" }, figure)),
  );
}

/**
 * @param {Spell} spell
 * @param {Decision} decision
 */
export function renderOptions(spell, decision) {
  const { row } = spell;
  const isReceiverMissing =
    decision === spell.decisions.at(-1) && row.action === "pass" && !decision.options.some((option) => option.chosen);
  const missingRow =
    isReceiverMissing &&
    html(
      "tr",
      { class: "chosen" },
      html(
        "td",
        {},
        row.named ? shirtName(getRosterEntry(row.receiver)) : "His pass",
        renderChoiceBadge(Boolean(row.named && row.receiver_guessed)),
      ),
      html("td", { class: "unknown", colspan: 3 }, row.named ? "Not in view" : "Receiver unknown"),
    );
  const headings = ["Option", "Chance", "Works", "Goals"].map((title, index) =>
    html("th", { scope: "col", class: index > 0 && "figure" }, title),
  );
  return [
    para("label", `His options ${spell.instant(decision)}`),
    html(
      "table",
      { id: "options", class: "compact" },
      html("thead", {}, html("tr", {}, headings)),
      html("tbody", {}, named(decision.options, 5, row.receiver).map(renderOptionRow), missingRow),
    ),
    small(
      "Chance: that a typical player does it within a second. Best: worth most among those that players do consider.",
    ),
  ];
}

/**
 * @param {Spell} spell
 * @param {Forecast} forecast
 */
export function renderForecast(spell, forecast) {
  const { row } = spell;
  const [likeliest] = forecast.passes;
  const actual = forecast.passes.find(({ receiver }) => receiver === row.receiver);
  /** @param {string} column */
  const renderProbability = (column) => renderFigure(forecast.row, column, percent);
  const hasOtherReceiver = Boolean(row.named) && row.action === "pass" && actual !== likeliest;
  return [
    html("p", { class: "label", id: "instant" }, `How the spell will end, as forecast ${spell.instant(forecast)}`),
    div(
      "forecasts",
      likeliest &&
        renderFact(
          null,
          renderProbability("likeliest_receiver_prob"),
          `a pass to ${getRosterEntry(likeliest.receiver).name}`,
        ),
      hasOtherReceiver &&
        renderFact(
          null,
          actual ? renderProbability("receiver_prob") : "Not in view",
          `a pass to ${getRosterEntry(row.receiver).name}`,
        ),
      forecast.shot >= 0.02 && renderFact(null, renderProbability("shot_prob"), "a shot"),
      renderFact(null, renderProbability("giveaway_prob"), "a giveaway"),
      renderFact(
        null,
        [renderFigure(forecast.row, "wait_s", FORMATS.decimal), " s"],
        ["until he acts (", renderInterval(forecast.row, "wait_s", FORMATS.decimal), ")"],
      ),
    ),
  ];
}

/** @param {Moment} moment */
export function renderOutcome({ spell: row, entry, list }) {
  const durationS = row.end_s - row.start_s;
  const presser = row.under_pressure ? ROSTER[row.presser] : undefined;
  const pressure = presser && [
    "Pressed",
    presser.name !== "Unidentified" && [" by ", renderPlayerLink(presser, String(row.opponent))],
    ` ${formatLabel("presser_side", row.presser_side).toLowerCase()}`,
  ];
  /** @param {string} column */
  const renderGain = (column) => renderFigure(row, column, FORMATS.gain);
  const node = renderFact(
    "What happened",
    row.outcome,
    row.receiver_guessed && "The pass did not arrive, so whom it was meant for is a guess.",
    dotted(
      durationS < 0.05 ? "With his first touch" : `After ${seconds(durationS)} on the ball`,
      row.set_piece ? formatLabel("set_piece", row.set_piece) : formatLabel("phase", row.phase),
    ),
    pressure,
    row.action === "shot" && list?.form !== "xg" && ["Expected goals ", renderFigure(row, "xg", FORMATS.xg)],
    known(row.value_added_goals) && [
      "Value added ",
      renderGain("value_added_goals"),
      ": choice ",
      renderGain("choice_goals"),
      ", execution ",
      renderGain("execution_goals"),
    ],
    list && bold(`${list.heading}: `, renderFigure(entry, "figure", FORMATS[list.form])),
    entry.run_type &&
      bold(
        `${shirtName(entry)}'s run: ${formatLabel("run_type", entry.run_type).toLowerCase()}, worth `,
        renderFigure(entry, "value_goals", FORMATS.gain),
      ),
  );
  return fill(node, { id: "happened" });
}
