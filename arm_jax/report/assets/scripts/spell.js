// One spell's tracks, options and forecasts, unpacked.
const CLOUD_SHARES = [0.9, 0.7, 0.4]; // of the probability, inside each shade
const NEAR_S = 0.051; // an instant at which the options were valued shows them for this long either way
const [CARRY, SHOT] = [1, 2]; // an option's kind; 0 is a pass
const KEY_FRAMES = MATCHES[0].key_frames;
const slices = (place, first, stop) => {
  const [values, width] = [array(place), place.shape.slice(1).reduce((product, length) => product * length, 1)];
  return Array.from({ length: stop - first }, (_, row) => [
    ...values.subarray((first + row) * width, (first + row + 1) * width),
  ]);
};

// The instants at which a spell's options were valued, each with its options.
function decisionsOf({ spell }) {
  const { fields, rows, edges } = DATA.options;
  const options = slices(rows, edges[spell], edges[spell + 1]).map((row) =>
    Object.fromEntries(fields.map((name, at) => [name, row[at]])),
  );
  return [...groupBy(options, (option) => option.time_s)].map(([time_s, own]) => ({ time_s, options: own }));
}

function forecastsOf({ spell }) {
  const { edges, ...parts } = DATA.forecasts;
  const [figures, receivers, passes, mixtures] = ["figures", "receivers", "passes", "mixtures"].map((name) =>
    slices(parts[name], edges[spell], edges[spell + 1]),
  );
  return figures.map(([time_s, loss, shot, giveaway, ...wait], row) => ({
    time_s,
    loss,
    shot,
    giveaway,
    wait,
    passes: receivers[row]
      .map((receiver, slot) => ({ receiver, chance: passes[row][slot] }))
      .filter(({ receiver }) => receiver >= 0)
      .sort((a, b) => b.chance - a.chance),
    mixture: Array.from({ length: mixtures[row].length / 4 }, (_, part) =>
      mixtures[row].slice(4 * part, 4 * part + 4).map((value) => value / 100),
    ),
  }));
}

// The smallest regions that hold `CLOUD_SHARES` of the chance of where he will act, as a picture.
function cloud(mixture) {
  const [cells, weight] = [128, sum(mixture.map(([share]) => share))];
  const mean = (of) => sum(mixture.map((part) => part[0] * of(part))) / weight;
  const [x, y] = [mean((part) => part[1]), mean((part) => part[2])];
  const reach = 3 * Math.sqrt(mean(([, across, up, scale]) => (across - x) ** 2 + (up - y) ** 2 + scale ** 2)) + 0.1;
  const density = new Float64Array(cells * cells);
  for (const [share, across, up, scale] of mixture.filter(([own, , , spread]) => own > 0 && spread > 0)) {
    const bell = (gap) =>
      Array.from({ length: cells }, (_, cell) =>
        Math.exp(-((gap + reach * ((2 * cell + 1) / cells - 1)) ** 2) / (2 * scale ** 2)),
      );
    const [columns, rows] = [bell(x - across), bell(up - y)];
    rows.forEach((height, row) =>
      columns.forEach((width, column) => (density[row * cells + column] += (share * height * width) / scale ** 2)),
    );
  }
  const [ordered, total] = [density.toSorted().reverse(), sum(density)];
  const levels = CLOUD_SHARES.map((share) => {
    let held = 0;
    return ordered.find((value) => (held += value) >= share * total);
  });
  const image = new ImageData(cells, cells);
  density.forEach((value, cell) =>
    image.data.set([123, 63, 160, 42 * levels.filter((level) => value >= level).length], 4 * cell),
  );
  const canvas = html("canvas", { width: cells, height: cells });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return svg("image", {
    class: "cloud",
    href: canvas.toDataURL(),
    x: x - reach,
    y: -y - reach,
    width: 2 * reach,
    height: 2 * reach,
  });
}

// A spell within its possession's play. Its times count from the first touch.
class Spell {
  constructor(row, following) {
    const play = DATA.plays[row.possession];
    Object.assign(this, {
      row,
      play,
      whole: new Tracks(play),
      decisions: decisionsOf(row),
      forecasts: forecastsOf(row),
    });
    [this.action, this.duration, this.seen] = [row.end_s, row.stop_s, row.seen_s ?? row.start_s].map(
      (time) => time - row.start_s,
    );
    [this.carrier, this.receiver, this.presser] = [row.player, row.named ? row.receiver : -1, row.presser].map(
      (column) => play.players.indexOf(column),
    );
    this.objects = this.whole.objects;
    this.from = known(row.action_x)
      ? [row.action_x, -row.action_y]
      : this.whole.place(this.carrier, this.inPlay(this.action));
    const next = row.follows && following;
    this.received =
      Boolean(next) &&
      row.success &&
      next.player === row.receiver &&
      next.possession === row.possession &&
      known(next.x);
    const kicked = ["pass", "shot", "clearance"].includes(row.action);
    this.to = this.received ? [next.x, -next.y] : kicked ? this.lastBall() : null;
  }

  // On key frames nobody glides from one sighting to the next.
  inPlay(time) {
    const [since, { step }] = [this.row.start_s - this.play.start + time, this.play];
    return KEY_FRAMES ? Math.ceil(since / step - 0.01) * step : since;
  }

  lastBall() {
    for (let time = this.duration; time > this.action + 0.15; time -= 0.1) if (this.ball(time)) return this.ball(time);
    return null;
  }

  // Key frames do say where the player on the ball acted, so he alone moves.
  place(object, time) {
    if (!KEY_FRAMES || object !== this.carrier || !this.from || time > this.duration - 0.1) {
      return this.whole.place(
        object,
        this.inPlay(
          KEY_FRAMES && time <= this.action + NEAR_S && object < this.objects - 1 ? Math.min(time, this.seen) : time,
        ),
      );
    }
    const [start, share] = [
      this.whole.place(object, this.inPlay(this.seen)),
      clamp((time - this.seen) / (this.action - this.seen) || 0, 0, 1),
    ];
    return start && start.map((value, axis) => value + (this.from[axis] - value) * share);
  }

  ball(time) {
    return this.place(this.objects - 1, time);
  }

  estimated(object, time) {
    return this.whole.estimated(object, this.inPlay(time));
  }

  since(entry) {
    return entry.time_s - this.row.start_s;
  }

  latest(entries, time) {
    return entries.findLast((entry) => this.since(entry) <= time + 0.011) ?? entries[0];
  }

  instant(entry) {
    const time = this.since(entry);
    return time < NEAR_S ? "at the first touch" : `${seconds(time)} after the first touch`;
  }
}
