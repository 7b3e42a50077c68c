// One spell on the pitch: what happened, each option's chance and value, and the forecast as it changes.

// The options worth naming: the likeliest, and always the best, the one taken, and a pass to `receiver`.
function named(options, most, receiver) {
  const likely = options
    .toSorted((a, b) => b.probability - a.probability)
    .filter((option, rank) => rank < most && option.probability >= 0.01);
  return options
    .filter((option) => likely.includes(option) || option.chosen || option.best || option.receiver === receiver)
    .sort((a, b) => b.value_goals - a.value_goals);
}

// The part of the pitch that holds the carrier, his options and the ball's route.
function closeUp(spell, time) {
  const receivers = spell.decisions
    .flatMap(({ options }) => named(options, 5))
    .map((option) => spell.play.players.indexOf(option.receiver));
  const points = [
    ...[spell.carrier, spell.receiver, ...receivers].map((object) => spell.place(object, time)),
    spell.place(spell.carrier, spell.seen),
    spell.from,
    spell.to,
  ].filter(Boolean);
  if (!points.length) return WHOLE_PITCH;
  if (points[0][0] > LENGTH / 2 - 35) points.push([LENGTH / 2, 0]);
  const [, , length, width] = WHOLE_PITCH;
  const [x, y] = [0, 1].map((axis) => [Math.min, Math.max].map((end) => end(...points.map((point) => point[axis]))));
  const scale = clamp(Math.max((x[1] - x[0] + 18) / length, (y[1] - y[0] + 12) / width), 0.4, 1);
  const corner = ([low, high], whole) => clamp((low + high - scale * whole) / 2, -whole / 2, whole / 2 - scale * whole);
  return [corner(x, length), corner(y, width), scale * length, scale * width];
}

// His run, the ball's route, and the receiver's run to meet it. Returns those marks, their lines, and words for the end.
function realMarks(spell, pitch, time) {
  const { row, from, to } = spell;
  const [start, receiver] = [spell.place(spell.carrier, time), spell.place(spell.receiver, time)];
  const elsewhere = to && (!receiver || distance(receiver, to) > 2.5 * pitch.unit);
  const marks = [
    start && from && time < spell.action && pitch.run(start, from),
    from && to && pitch.arrow(from, to, spell.received ? 1.1 : 0.6),
    spell.received &&
      elsewhere && [receiver && pitch.run(receiver, to), pitch.pin(Pitch.shirt(ROSTER[row.receiver], "ghost"), to)],
    row.gave_away &&
      (to ?? from) &&
      pitch.pin(svg("path", { class: "route", d: "M-.5,-.5l1,1m0,-1l-1,1", "stroke-width": 0.26 }), to ?? from),
  ];
  const later = `${seconds(spell.duration - time)} later`;
  const words = spell.received ? `received ${later}` : row.gave_away ? "ball lost" : "where the ball went";
  return {
    marks,
    lines: from && to ? [[from, to]] : [],
    tag: elsewhere &&
      row.action !== "shot" &&
      time <= spell.action + NEAR_S && { place: to, text: words, kind: "real" },
  };
}

// The options' labels: chance and value at an instant that was valued, and in between the forecast of the receiver.
function optionTags(spell, decision, forecast, time) {
  const at = (column) => spell.place(spell.play.players.indexOf(column), time);
  const tags =
    Math.abs(spell.since(decision) - time) < NEAR_S
      ? named(decision.options, 4)
          .filter((option) => option.chosen || option.best || (option.kind !== CARRY && option.probability >= 0.025))
          .map((option) => ({
            place:
              option.kind === SHOT ? [LENGTH / 2, 0] : at(option.kind === CARRY ? spell.row.player : option.receiver),
            chance: option.kind === CARRY ? 0 : option.probability,
            kind: option.best ? "best" : "",
            text: `${["", "carry ", "shoot "][option.kind]}${percent(option.probability)} \u00b7 ${FORMS.goals(option.value_goals)}`,
          }))
      : forecast.passes
          .filter(({ receiver, chance }, rank) => (rank < 4 && chance >= 0.03) || receiver === spell.row.receiver)
          .map(({ receiver, chance }) => ({ place: at(receiver), chance, kind: "live", text: percent(chance) }));
  return tags.filter(({ place }) => place);
}
