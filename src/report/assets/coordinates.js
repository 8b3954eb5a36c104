// What `log.activations` logs, with the titles of the plots.
const ACTIVATIONS = new Map([
  ["act/embed", "Embedding mean |x|"],
  ["act/attention", "Attention mean |x|"],
  ["act/mlp", "MLP mean |x|"],
  ["act/logits", "Logits mean |x|"],
]);
const KINDS = [
  { mup: true, label: "muP", dashes: [], key: "span.key" },
  { mup: false, label: "without muP", dashes: [5, 4], key: "span.key.dashed" },
];
const STEP_COLORS = ["--step-0", "--step-1", "--step-2", "--step-3", "--step-4"];

const widthOf = (run) => Number(run.config.get("model.hidden_size"));
const widthsOf = (runs) => [...new Set(runs.map(widthOf))].sort((a, b) => a - b);
const usesMup = (run) => Number(run.config.get("model.mup.base_width")) > 0;
const activationsOf = (run) => [...ACTIVATIONS.keys()].flatMap((key) => run.series.get(key) ?? []);

/** The first steps that all the runs hold. Unlike a mean, an outline is of single steps. */
function sharedSteps(runs) {
  const [first = [], ...rest] = runs.map(
    (run) => new Set(activationsOf(run).flatMap((series) => series.outline.steps)),
  );
  return [...first]
    .filter((step) => rest.every((steps) => steps.has(step)))
    .sort((a, b) => a - b)
    .slice(0, STEP_COLORS.length);
}

/** As [width, mean over the runs of that width], where a log axis can show it. */
function meansByWidth(runs, metric, step) {
  return widthsOf(runs).flatMap((width) => {
    const values = runs
      .filter((run) => widthOf(run) === width && run.series.has(metric))
      .map((run) => run.series.get(metric).outline)
      .flatMap(({ steps, values }) => values[steps.indexOf(step)] ?? []);
    const mean = values.reduce((a, b) => a + b, 0) / values.length;
    return mean > 0 ? [[width, mean]] : [];
  });
}

/** Each of `lines` has a colour, dashes and points. */
function paintAgainstWidth(canvas, widths, lines) {
  const { pen, style, ...area } = startPlot(canvas);
  const values = lines.flatMap((line) => line.points.map(([, value]) => value));
  if (values.length === 0) return paintNotice(pen, area, "No step to compare");
  // At least a factor of 4, or noise on a flat line would fill the plot.
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const stretch = Math.max(1, Math.sqrt((4 * low) / high));
  const scale = (from, to, pixels) => new Scale(Scale.padded(from, to, 0.05, true), pixels, true);
  const x = scale(widths[0], widths.at(-1), [0, area.width]);
  const y = scale(low / stretch, high * stretch, [area.height, 0]);
  paintAxes(pen, { ...area, x, y }, widths.map((width) => [width, String(width)]), UNITS.plain);
  for (const { color, dashes, points } of lines) {
    pen.strokeStyle = pen.fillStyle = style.getPropertyValue(color);
    paintLine(pen, points.map(([width, value]) => [x.pixel(width), y.pixel(value)]), dashes);
  }
}

/** muP's coordinate check: activations against width. Without two widths, it stays hidden. */
function drawCoordinateCheck(allRuns, isShown) {
  const measured = allRuns.filter((run) => widthOf(run) > 0 && activationsOf(run).length > 0);
  if (widthsOf(measured).length < 2) return;
  byId("coordinates").hidden = false;
  const runs = measured.filter(isShown);
  const steps = sharedSteps(runs).map((step, index) => ({ step, color: STEP_COLORS[index] }));
  const kinds = KINDS.filter(({ mup }) => runs.some((run) => usesMup(run) === mup));
  byId("coordinate-legend").replaceChildren(
    ...steps.map((each) => element("span", swatch(each), `step ${formatStep(each.step)}`)),
    ...kinds.map(({ key, label }) => element("span", element(key), label)),
  );

  const plots = byId("coordinate-plots");
  for (const [index, [metric, title]] of [...ACTIVATIONS].entries()) {
    if (!plots.children[index]) {
      const canvas = element("canvas");
      Object.assign(canvas, { role: "img", ariaLabel: `${title} against width` });
      const [plot, axis] = [element("div.plot", canvas), element("p.muted", "width")];
      plots.append(element("div.card.chart", element("h3", title), plot, axis));
    }
    const lines = kinds.flatMap(({ mup, dashes }) => {
      const alike = runs.filter((run) => usesMup(run) === mup);
      return steps.map(({ step, color }) => {
        return { color, dashes, points: meansByWidth(alike, metric, step) };
      });
    });
    paintAgainstWidth(plots.children[index].querySelector("canvas"), widthsOf(runs), lines);
  }
}
