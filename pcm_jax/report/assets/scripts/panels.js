// A possession's control maps and its charts.

// A colour for each shade of the maps, from the away side's to the home side's. Shade 0 is clear.
const SHADES = (() => {
  const colours = ["away-space", "contested", "home-space"].map((name) =>
    getComputedStyle(document.documentElement)
      .getPropertyValue(`--${name}`)
      .match(/\w\w/g)
      .map((hex) => parseInt(hex, 16)),
  );
  return [
    [0, 0, 0, 0],
    ...Array.from({ length: DATA.generated.mapShades }, (_, shade) => {
      const place = (2 * shade) / (DATA.generated.mapShades - 1);
      const [from, to] = [colours[Math.floor(place)], colours[Math.ceil(place)]];
      return [...from.map((value, channel) => value + (to[channel] - value) * (place % 1)), 255];
    }),
  ];
})();

// A pitch above a canvas, which fades from one second's map to the next. `which` is 0 for the real maps, 1 for the futures' mean.
function mapPanel(id, maps, which) {
  const [, count, height, width] = maps?.shape ?? [0, 0, 1, 1];
  const [x, y] = [LENGTH, WIDTH].map((metres) => 300 / (metres + 6));
  const canvas = html("canvas", {
    width,
    height,
    style: `left:${x}%;top:${y}%;width:${100 - 2 * x}%;height:${100 - 2 * y}%`,
  });
  const note = html("span", { id: `${id}-note` });
  const shades = (second) => {
    const first = (which * count + second) * width * height;
    const found = maps && second < count && array(maps).subarray(first, first + width * height);
    return found?.[0] ? found : null;
  };
  function show(time) {
    const [before, after, image] = [
      shades(Math.floor(time)),
      shades(Math.floor(time) + 1),
      new ImageData(width, height),
    ];
    before?.forEach((shade, cell) =>
      image.data.set(SHADES[Math.round(after ? shade + (after[cell] - shade) * (time % 1) : shade)], 4 * cell),
    );
    canvas.getContext("2d").putImageData(image, 0, 0);
    return Boolean(before);
  }
  return { node: html("div", { id, class: "map" }, canvas, note), note, show };
}

// A chart over the possession's seconds, with its end marked and a cursor that follows the replay.
function timeChart(node, row, label, curves, names, replay, draw) {
  const duration = row.end_s - row.start_s;
  const [width, end] = [node.clientWidth || 300, Math.max(duration + 0.5, curves.second.at(-1))];
  const chart = new Chart(
    width,
    132,
    label,
    [0, end],
    extent(names.flatMap((name) => curves[name])),
    ticks(0, end, width / 60).map((second) => [second, `${second} s`]),
  );
  draw(chart);
  const upright = (name, x) => svg("line", { class: name, x1: x, x2: x, y1: chart.top, y2: chart.bottom });
  const [cursor, early] = [upright("cursor", 0), duration < end / 3];
  chart.add(
    upright("axis end", chart.x(duration)),
    cursor,
    svg(
      "text",
      {
        class: "ending",
        x: chart.x(duration) + (early ? 4 : -4),
        y: chart.top + 9,
        "text-anchor": early ? "start" : "end",
      },
      row.outcome,
    ),
  );
  node.append(
    fill(chart.node, {
      onclick: (event) =>
        replay.stopAt(
          (event.clientX - chart.node.getBoundingClientRect().left - chart.x(0)) / (chart.x(1) - chart.x(0)),
        ),
    }),
  );
  return (time) => fill(cursor, { x1: chart.x(Math.min(time, end)), x2: chart.x(Math.min(time, end)) });
}
