/** A recurrent model's latest validation, as [iterations, loss]. */
function lossesByDepth(run) {
  const depthOf = (metric) => Number(/^by_recurrence\/(\d+)\/loss$/.exec(metric)?.[1]);
  return [...run.series]
    .map(([metric, series]) => [depthOf(metric), series.last])
    .filter(([depth]) => depth > 0)
    .sort(([a], [b]) => a - b);
}

/** Adds its plot to the others if a run is validated at several depths. */
function drawDepths(runs, isShown) {
  const depths = [...new Set(runs.flatMap(lossesByDepth).map(([depth]) => depth))];
  if (depths.length < 2) return;
  if (!byId("depths")) {
    const title = "Validation loss by iterations";
    const canvas = element("canvas");
    Object.assign(canvas, { id: "depths", role: "img", ariaLabel: title });
    const header = element("header", element("h2", title));
    byId("charts").append(element("div.card.chart", header, element("div.plot", canvas)));
  }
  const { pen, style, ...area } = startPlot(byId("depths"));
  const losses = runs.filter(isShown).flatMap(lossesByDepth).map(([, loss]) => loss);
  if (losses.length === 0) return paintNotice(pen, area, "Nothing logged");
  const scale = (values, pixels, log) =>
    new Scale(Scale.padded(Math.min(...values), Math.max(...values), 0.05, log), pixels, log);
  const [x, y] = [scale(depths, [0, area.width], true), scale(losses, [area.height, 0], false)];
  const ticks = depths.sort((a, b) => a - b).map((depth) => [depth, String(depth)]);
  paintAxes(pen, { ...area, x, y }, ticks, UNITS.plain);
  for (const run of runs.filter(isShown)) {
    pen.strokeStyle = pen.fillStyle = style.getPropertyValue(run.color);
    const pixels = lossesByDepth(run).map(([depth, loss]) => [x.pixel(depth), y.pixel(loss)]);
    paintLine(pen, pixels, run.dashes);
  }
}
