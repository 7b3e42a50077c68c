// Players on an SVG pitch, in metres with y down, and the controls that play them.
const ABSENT = -32768;
const [LENGTH, WIDTH] = DATA.pitch.size;
const WHOLE_PITCH = [-LENGTH / 2 - 3, -WIDTH / 2 - 3, LENGTH + 6, WIDTH + 6];
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

const emptyPitch = (label, under, ...over) =>
  svg(
    "svg",
    { class: "pitch", role: "img", "aria-label": label, viewBox: WHOLE_PITCH.join(" ") },
    under,
    svg("path", { class: "markings", d: DATA.pitch.markings }),
    over,
  );

// Where the players of a play, and last the ball, were. A play's times count from its start.
class Tracks {
  constructor(play) {
    [this.play, this.values, [this.frames, this.objects]] = [play, array(play.tracks), play.tracks.shape];
  }

  // The frame at or before `time`, the next, and the share of the way between them.
  locate(time) {
    const { step, duration } = this.play;
    const before = clamp(Math.floor(time / step + 1e-3), 0, this.frames - 1);
    const gap = Math.min(step, duration - before * step);
    return [before, Math.min(before + 1, this.frames - 1), gap > 0 ? clamp((time - before * step) / gap, 0, 1) : 0];
  }

  // Null while the object is out of view.
  place(object, time) {
    if (object < 0) return null;
    const [before, after, share] = this.locate(time);
    const [a, b] = [before, after].map((frame) => {
      const at = 3 * (frame * this.objects + object);
      return this.values[at] === ABSENT ? null : [this.values[at] / 10, -this.values[at + 1] / 10];
    });
    return a && b ? a.map((value, axis) => value + (b[axis] - value) * share) : share < 0.5 ? a : b;
  }

  estimated(object, time) {
    return this.values[3 * (this.locate(time)[0] * this.objects + object) + 2] === 1;
  }

  ball(time) {
    return this.place(this.objects - 1, time);
  }

  get anyEstimated() {
    return this.values.some((value, at) => at % 3 === 2 && value === 1);
  }
}

class Pitch {
  // `pixels` is its width on the screen, and `view` the part to show, as [x, y, width, height].
  constructor(tracks, label, pixels, view = WHOLE_PITCH) {
    const scale = (pixels || 600) / view[2];
    Object.assign(this, { tracks, view, unit: clamp(4.2 * Math.sqrt(scale), 7.5, 11.5) / scale }); // a shirt's radius, in metres
    [this.marks, this.labels] = [svg("g"), svg("g")];
    this.shirts = tracks.play.players.map((column) => Pitch.shirt(ROSTER[column] ?? { name: "", number: "" }));
    this.ball = svg("circle", { class: "ball", r: 0.45 });
    this.node = fill(emptyPitch(label, null, this.marks, this.shirts, this.labels, this.ball), {
      viewBox: view.join(" "),
    });
  }

  static shirt({ name, number, is_home }, kind = "") {
    return svg(
      "g",
      { class: `shirt ${side(is_home)} ${kind}` },
      svg("title", {}, name),
      svg("circle", { r: 1 }),
      svg("text", {}, number.slice(0, 3)),
    );
  }

  // Put a node that is drawn in shirt radii at a place in metres.
  pin(node, [x, y]) {
    return fill(node, { transform: `translate(${x.toFixed(2)} ${y.toFixed(2)}) scale(${this.unit})` });
  }

  // The ball lies above everything. On a shirt it moves to the rim, so that the number can be read.
  show(time) {
    this.places = this.shirts.map((_, object) => this.tracks.place(object, time));
    let ball = this.tracks.ball(time);
    const holder = ball && this.places.find((place) => place && distance(place, ball) < this.unit);
    if (holder) {
      const angle = Math.atan2(ball[1] - holder[1], ball[0] - holder[0]);
      ball = [holder[0] + this.unit * Math.cos(angle), holder[1] + this.unit * Math.sin(angle)];
    }
    this.ballPlace = ball;
    [...this.shirts, this.ball].forEach((node, object) => {
      const place = node === this.ball ? ball : this.places[object];
      node.style.display = place ? "" : "none";
      node.classList.toggle("estimated", this.tracks.estimated(object, time));
      if (place) this.pin(node, place);
    });
  }

  // Put each of `tags`, {place, text, kind}, beside its place, clear of the ball, the players and `lines`.
  // A tag that was given a `spot` by an earlier call keeps it, so that it does not jump about during a replay.
  tag(tags, lines = []) {
    const scaled = (place) => place.map((value) => value / this.unit);
    const taken = [...this.places.filter(Boolean), ...tags.map(({ place }) => place)].map((place) => [
      ...scaled(place),
      1,
      1,
      1,
    ]); // x, y, half sizes, weight
    if (this.ballPlace) taken.push([...scaled(this.ballPlace), 0.7, 0.7, 50]);
    for (const [from, to] of lines.map((line) => line.map(scaled))) {
      for (let step = 0; step <= 24; step++)
        taken.push([...from.map((value, axis) => value + ((to[axis] - value) * step) / 24), 0.3, 0.3, 0.6]);
    }
    const [left, top, width, height] = scaled(this.view);
    refill(
      this.labels,
      tags.map((tag) => {
        const [[x, y], across, up] = [scaled(tag.place), 0.55 + 0.29 * tag.text.length, 0.8];
        const overlap = (from, half, other, otherHalf) =>
          clamp(half + otherHalf - Math.abs(from - other), 0, 2 * Math.min(half, otherHalf));
        const cost = ([dx, dy]) =>
          sum(
            taken.map((box) => box[4] * overlap(x + dx, across, box[0], box[2]) * overlap(y + dy, up, box[1], box[3])),
          ) +
          0.05 * Math.hypot(dx, dy) +
          100 *
            (Math.abs(x + dx - left - width / 2) + across > width / 2 ||
              Math.abs(y + dy - top - height / 2) + up > height / 2);
        const spots = [1.4, 3, 4.6].flatMap((gap) =>
          Array.from({ length: 16 }, (_, turn) => {
            const [sin, cos] = [Math.sin((turn * Math.PI) / 8), Math.cos((turn * Math.PI) / 8)];
            const square = (sin ** 4 + cos ** 4) ** 0.25;
            return [(sin * (across + gap)) / square, (-cos * (up + gap)) / square];
          }),
        );
        tag.spot ??= spots
          .map((spot) => [cost(spot), spot])
          .reduce((best, next) => (next[0] < best[0] ? next : best))[1];
        const [dx, dy] = tag.spot;
        taken.push([x + dx, y + dy, across, up, 3]);
        return this.pin(
          svg(
            "g",
            { class: `pill ${tag.kind ?? ""}` },
            svg("path", { d: `M${tag.spot.map((value) => value / Math.hypot(dx, dy))}L${tag.spot}` }),
            svg("rect", { x: dx - across, y: dy - up, width: 2 * across, height: 2 * up, rx: 0.5 }),
            svg("text", { x: dx, y: dy }, tag.text),
          ),
          tag.place,
        );
      }),
    );
  }

  arrow(from, to, short = 0) {
    const [unit, turn] = [this.unit, (Math.atan2(to[1] - from[1], to[0] - from[0]) * 180) / Math.PI];
    const tip = Math.max(distance(from, to) - short * unit, 0);
    const d = `M0,0H${tip}m${-0.8 * unit},${-0.45 * unit}L${tip},0l${-0.8 * unit},${0.45 * unit}`;
    return svg("path", {
      class: "route",
      d,
      transform: `translate(${from.join(" ")}) rotate(${turn})`,
      "stroke-width": 0.18 * unit,
    });
  }

  run(from, to) {
    return svg("path", {
      class: "run",
      d: `M${from}L${to}`,
      "stroke-dasharray": `0 ${0.42 * this.unit}`,
      "stroke-width": 0.24 * this.unit,
    });
  }
}

function direction(home) {
  const [team, opponent] = [side(home), side(!home)].map((which) => DATA.match[which]);
  return para(
    "direction",
    html("span", {}, teamDot(team), `${team} attack\u00a0\u2192`),
    html("span", {}, teamDot(opponent), `${opponent} defend`),
  );
}
