const MARGIN = { left: 58, right: 10, top: 8, bottom: 22 };
const DRAG_PIXELS = 8;
const MOST_MARKERS = 60;

/** Clears a canvas and fits it to its parent. The pen and the size are inside the margins. */
function startPlot(canvas) {
  const { clientWidth, clientHeight } = canvas.parentNode;
  const ratio = window.devicePixelRatio;
  canvas.width = clientWidth * ratio;
  canvas.height = clientHeight * ratio;
  const style = getComputedStyle(canvas);
  const pen = canvas.getContext("2d");
  pen.setTransform(ratio, 0, 0, ratio, MARGIN.left * ratio, MARGIN.top * ratio);
  pen.font = `11px ${style.fontFamily}`;
  pen.fillStyle = style.getPropertyValue("--muted");
  pen.strokeStyle = style.getPropertyValue("--line");
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  const width = clientWidth - MARGIN.left - MARGIN.right;
  return { pen, style, width, height: clientHeight - MARGIN.top - MARGIN.bottom };
}

function paintNotice(pen, { width, height }, text) {
  pen.fillText(text, (width - MARGIN.left) / 2, height / 2);
}

function paintAxes(pen, { x, y, width, height }, xTicks, yUnit) {
  pen.beginPath();
  let taken = -Infinity;
  for (const [value, label] of xTicks) {
    const left = Math.round(x.pixel(value)) + 0.5;
    pen.moveTo(left, 0);
    pen.lineTo(left, height);
    const half = pen.measureText(label).width / 2;
    const middle = Math.min(left, width + MARGIN.right - half);
    if (middle - half < taken) continue;
    pen.fillText(label, middle, height + 14);
    taken = middle + half + 2;
  }
  pen.textAlign = "right";
  for (const [value, label] of y.ticks(Math.ceil(height / 32), yUnit)) {
    const top = Math.round(y.pixel(value)) + 0.5;
    pen.moveTo(0, top);
    pen.lineTo(width, top);
    pen.fillText(label, -8, top, MARGIN.left - 8);
  }
  pen.stroke();
}

function paintLine(pen, pixels, dashes) {
  Object.assign(pen, { globalAlpha: 1, lineWidth: 1.6 });
  pen.setLineDash(dashes);
  pen.beginPath();
  for (const pixel of pixels) pen.lineTo(...pixel);
  pen.stroke();
  if (pixels.length > MOST_MARKERS) return;
  for (const pixel of pixels) {
    pen.beginPath();
    pen.arc(...pixel, pixels.length === 1 ? 4 : 2.2, 0, 2 * Math.PI);
    pen.fill();
  }
}

/** Shades each column of pixels between its extremes. Pale strokes would add up to a solid. */
function paintEnvelope(pen, pixels) {
  const columns = [];
  for (const [left, top] of pixels) {
    if (columns.length === 0 || left - columns.at(-1).left >= 1) columns.push({ left, tops: [] });
    columns.at(-1).tops.push(top);
  }
  pen.beginPath();
  for (const { left, tops } of columns) pen.lineTo(left, Math.min(...tops));
  for (const { left, tops } of columns.reverse()) pen.lineTo(left, Math.max(...tops));
  Object.assign(pen, { globalAlpha: 0.2, lineWidth: 1 });
  pen.fill();
  pen.stroke();
}

/**
 * One metric of all the runs. The page gives it `actions`: hover(x, chart), zoom(range),
 * toggleLog(metric) and, unless it always shows, remove(metric).
 */
class Chart {
  constructor(metric, { title, large, smooth, layered }, actions) {
    Object.assign(this, { metric, smooth, layered, unit: unitOf(metric), curves: [] });
    this.readout = element("output.muted");
    this.logButton = button("Log", () => actions.toggleLog(metric));
    this.canvas = Object.assign(element("canvas"), { role: "img", ariaLabel: title });
    this.overlay = element("div.overlay");
    this.plot = element("div.plot", this.canvas, this.overlay);
    const heading = Object.assign(element("h2", title), { title });
    const header = element("header", heading, this.readout, this.logButton);
    if (actions.remove) header.append(button("Remove", () => actions.remove(metric)));
    this.node = element(large ? "div.card.chart.large" : "div.card.chart", header, this.plot);
    this.#listen(actions);
  }

  /** `view` has the axis, its range, logX, logY and the smoothing's memory. */
  draw(runs, view) {
    this.axis = view.axis;
    this.single = runs.length === 1;
    this.width = this.plot.clientWidth - MARGIN.left - MARGIN.right;
    this.height = this.plot.clientHeight - MARGIN.top - MARGIN.bottom;
    this.curves = runs
      .filter((run) => run.series.has(this.metric) && run.has(view.axis))
      .map((run) => this.#curve(run, view));
    this.x = new Scale(view.range, [0, this.width], view.logX);
    this.y = new Scale(this.#valueRange(view.logY), [this.height, 0], view.logY);
    setPressed(this.logButton, view.logY);
    placed(this.overlay, { left: MARGIN.left, top: MARGIN.top });
    placed(this.overlay, { width: this.width, height: this.height });
    this.#paint();
    this.showHover(null);
  }

  /** Marks each run's point nearest to `x`, which is null when the pointer is away. */
  showHover(x, withTip) {
    const points = x === null ? [] : this.curves.flatMap((curve) => this.#nearest(curve, x));
    const value = x === null ? this.curves[0]?.series.last : points[0]?.raw;
    this.readout.value = this.single ? format(value, this.unit) : "";
    this.overlay.replaceChildren();
    if (x === null || this.curves.length === 0) return;
    const left = this.x.pixel(x);
    this.overlay.append(placed(element("div.band"), { left }));
    for (const point of points) {
      this.overlay.append(inColorOf(point.run, placed(element("div.dot"), point.pixel)));
    }
    if (!withTip || points.length === 0) return;
    const tip = element("div.card.tip", ...this.#describe(x, points));
    this.overlay.append(tip);
    const beside = left > this.width / 2 ? left - tip.offsetWidth - 12 : left + 12;
    placed(tip, { left: Math.max(0, Math.min(beside, this.width - tip.offsetWidth)) });
  }

  #curve(run, { axis, memory }) {
    const series = run.series.get(this.metric);
    const position = (step) => run.position(step, axis);
    const along = ({ steps, values }) => ({ xs: steps.map(position), values });
    const line = along(series.means);
    if (this.smooth && memory > 0) line.values = series.smoothed(memory);
    const ends = this.layered ? ["_min", "_max"] : [];
    const layers = ends.flatMap((end) => run.series.get(this.metric + end)?.means ?? []).map(along);
    return { run, series, line, layers, shades: layers.length ? layers : [along(series.outline)] };
  }

  /** The points in view, and one more at each side so that a line reaches the edges. */
  #visible({ xs, values }) {
    const begin = Math.max(0, lowerBound(xs, this.x.low) - 1);
    const end = lowerBound(xs, this.x.high) + 1;
    return { xs: xs.slice(begin, end), values: values.slice(begin, end) };
  }

  #valueRange(log) {
    let [low, high] = [Infinity, -Infinity];
    for (const part of this.curves.flatMap((curve) => [curve.line, ...curve.shades])) {
      for (const value of this.#visible(part).values) {
        if (log && value <= 0) continue;
        low = Math.min(low, value);
        high = Math.max(high, value);
      }
    }
    return low <= high ? Scale.padded(low, high, 0.05, log) : [1, 10];
  }

  #paint() {
    const { pen, style } = startPlot(this.canvas);
    if (this.curves.length === 0) return paintNotice(pen, this, "Nothing logged");
    const ticks = this.x
      .ticks(Math.ceil(this.width / 55), unitOf(this.axis))
      .filter(([value]) => this.axis !== "step" || Number.isInteger(Number(value.toFixed(3))));
    paintAxes(pen, this, ticks, this.unit);
    pen.beginPath();
    pen.rect(-5, -5, this.width + 10, this.height + 10);
    pen.clip();
    pen.lineJoin = "round";
    const use = ({ run }) => (pen.strokeStyle = pen.fillStyle = style.getPropertyValue(run.color));
    for (const curve of this.curves) {
      use(curve);
      const pixels = curve.shades.flatMap((part) => this.#pixels(part));
      paintEnvelope(pen, pixels.sort(([a], [b]) => a - b));
    }
    for (const curve of this.curves) {
      use(curve);
      paintLine(pen, this.#pixels(curve.line), curve.run.dashes);
    }
  }

  #pixels(part) {
    const { xs, values } = this.#visible(part);
    return xs
      .map((x, index) => [this.x.pixel(x), this.y.pixel(values[index])])
      .filter((pixel) => pixel.every(Number.isFinite));
  }

  /** A list of one point, or of none if the run has none near `x` and in view. */
  #nearest({ run, series, line, layers }, x) {
    const { xs, values } = line;
    const next = Math.min(lowerBound(xs, x), xs.length - 1);
    const index = next > 0 && x - xs[next - 1] < xs[next] - x ? next - 1 : next;
    const pixel = { left: this.x.pixel(xs[index]), top: this.y.pixel(values[index]) };
    const pastEnd = this.x.pixel(x) - this.x.pixel(run.position(run.step, this.axis)) > DRAG_PIXELS;
    const inView = pixel.left > -1 && pixel.left < this.width + 1 && Number.isFinite(pixel.top);
    if (pastEnd || !inView) return [];
    const [shown, raw] = [values[index], series.means.values[index]];
    const span = layers.map((end) => end.values[index]);
    return [{ run, series, index, pixel, shown, raw, span }];
  }

  #describe(x, points) {
    const show = (value) => format(value, this.unit);
    const rows = points
      .sort((a, b) => b.shown - a.shown)
      .map(({ run, series, index, raw, shown, span }) => {
        const notes = [`step ${formatStep(series.means.steps[index])}`];
        if (series.width > 1) {
          const [low, high] = series.extremes(index);
          notes.push(`from ${show(low.value)} to ${show(high.value)} at ${formatStep(high.step)}`);
        }
        if (span.length > 0) notes.push(`blocks from ${span.map(show).join(" to ")}`);
        if (show(shown) !== show(raw)) notes.push(`smoothed ${show(shown)}`);
        const name = this.single ? "" : ` ${run.name}`;
        const details = element("span.muted", ` · ${notes.join(" · ")}`);
        details.classList.toggle("roomy", !this.single);
        return element("div", swatch(run), element("b", show(raw)), name, details);
      });
    if (this.axis === "step") return rows;
    return [element("div.muted", format(x, unitOf(this.axis), 4)), ...rows];
  }

  #listen({ hover, zoom }) {
    const pixelOf = (event) => {
      const pixel = event.clientX - this.overlay.getBoundingClientRect().left;
      return Math.max(0, Math.min(pixel, this.width));
    };
    let start = null;
    const dragged = (event) =>
      start !== null && Math.abs(pixelOf(event) - start) >= DRAG_PIXELS
        ? [start, pixelOf(event)].sort((a, b) => a - b)
        : null;
    const move = (event) => {
      hover(this.x.value(pixelOf(event)), this);
      const span = dragged(event);
      if (!span) return;
      this.overlay.append(placed(element("div.band"), { left: span[0], width: span[1] - span[0] }));
    };
    Object.assign(this.plot, {
      onpointerdown: (event) => {
        if (event.button !== 0) return;
        this.plot.setPointerCapture(event.pointerId);
        start = pixelOf(event);
        move(event);
      },
      onpointermove: move,
      onpointerup: (event) => {
        const span = dragged(event);
        start = null;
        if (span) zoom(span.map(this.x.value));
      },
      onpointercancel: () => {
        start = null;
        hover(null);
      },
      // A finger leaves as it lifts, and its values should stay.
      onpointerleave: (event) => event.pointerType === "touch" || hover(null),
      ondblclick: () => zoom(null),
    });
  }
}
