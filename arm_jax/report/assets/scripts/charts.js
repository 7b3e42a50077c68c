// Charts, drawn at the width that they have on the screen, so that their text keeps its size on a phone.
function ticks(low, high, most) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = [1, 2, 5, 10].find((size) => (high - low) / (size * unit) <= most) * unit;
  const first = Math.ceil(low / step - 1e-9);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) =>
    Number(((first + i) * step).toPrecision(6)),
  );
}

// A span that holds 0 and all the known values, with a little room.
function extent(values) {
  const [low, high] = values
    .filter(known)
    .reduce(([least, most], value) => [Math.min(least, value), Math.max(most, value)], [0, 0]);
  const room = 0.08 * (high - low) || 1;
  return [low < 0 ? low - room : 0, high + room];
}

class Chart {
  // `marks` are [x, text] pairs for the lower axis.
  constructor(width, height, label, [x0, x1], [y0, y1], marks) {
    const [left, right] = [46, (width || 600) - 12];
    [this.top, this.bottom] = [8, height - 20];
    this.x = (value) => left + ((value - x0) / (x1 - x0 || 1)) * (right - left);
    this.y = (value) => this.bottom - ((value - y0) / (y1 - y0)) * (this.bottom - this.top);
    this.node = svg(
      "svg",
      { class: "chart", role: "img", "aria-label": label, viewBox: `0 0 ${right + 12} ${height}` },
      ticks(y0, y1, 4).map((tick) => [
        svg("line", { class: tick ? "grid" : "axis", x1: left, x2: right, y1: this.y(tick), y2: this.y(tick) }),
        svg("text", { x: left - 6, y: this.y(tick) + 4, "text-anchor": "end" }, String(tick).replace("-", "\u2212")),
      ]),
      marks.map(([x, text]) => svg("text", { x: this.x(x), y: height - 4, "text-anchor": "middle" }, text)),
    );
  }

  add(...children) {
    fill(this.node, {}, children);
    return this;
  }

  point(x, y) {
    return `${this.x(x).toFixed(1)},${this.y(y).toFixed(1)}`;
  }

  // An unknown value breaks the line. A value between two unknowns shows as a dot.
  line(name, xs, ys) {
    const steps = xs.map((x, i) =>
      !known(ys[i]) ? "" : known(ys[i - 1]) ? `L${this.point(x, ys[i])}` : `M${this.point(x, ys[i])}h0`,
    );
    return this.add(svg("path", { class: `line ${name}`, d: steps.join("") }));
  }

  band(name, xs, lows, highs) {
    const edge = (ys) => xs.flatMap((x, i) => (known(ys[i]) ? this.point(x, ys[i]) : []));
    return this.add(svg("polygon", { class: name, points: [...edge(lows), ...edge(highs).reverse()].join(" ") }));
  }

  dot(name, x, y, title, href, r = 4) {
    const circle = svg("circle", { class: `point ${name}`, cx: this.x(x), cy: this.y(y), r }, svg("title", {}, title));
    return this.add(href ? svg("a", { href, tabindex: -1 }, circle) : circle);
  }
}

// Rows of a label, a bar and a figure. `share` is the bar's length, up to 1; `bothWays` bars grow from the middle.
function bars(rows, bothWays) {
  const span = (share) =>
    bothWays ? `margin-left:${50 + 50 * Math.min(share, 0)}%;width:${50 * Math.abs(share)}%` : `width:${100 * share}%`;
  return div(
    "bars",
    rows.map(({ label, share, figure, colour = "forecast" }) => [
      html("span", {}, label),
      html("i", { style: `${span(share || 0)};background:var(--${colour})` }),
      html("span", {}, figure),
    ]),
  );
}
