const RUN_COLORS = 8;

/** The first index of a sorted array whose value is at least `wanted`. */
function lowerBound(sorted, wanted) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** One metric of one run. page.cpp describes the rows. */
class Series {
  constructor({ width, last, rows }) {
    this.width = width;
    [this.lastStep, this.last] = last;
    this.means = { steps: [], values: [] };
    // Each bucket's extremes, in the order that they came.
    this.outline = width === 1 ? this.means : { steps: [], values: [] };
    for (let at = 0; at < rows.length; at += width === 1 ? 2 : 6) {
      this.means.steps.push(rows[at]);
      this.means.values.push(rows[at + 1]);
      if (width === 1) continue;
      for (const point of rows[at + 2] <= rows[at + 4] ? [2, 4] : [4, 2]) {
        this.outline.steps.push(rows[at] + rows[at + point]);
        this.outline.values.push(rows[at + point + 1]);
      }
    }
  }

  get lowest() {
    return Math.min(...this.outline.values);
  }

  get highest() {
    return Math.max(...this.outline.values);
  }

  /** The lowest and highest point behind the mean at `index`. */
  extremes(index) {
    return [2 * index, 2 * index + 1]
      .map((at) => ({ step: this.outline.steps[at], value: this.outline.values[at] }))
      .sort((a, b) => a.value - b.value);
  }

  /** An exponential average whose memory is given in steps, so that runs compare. */
  smoothed(memory) {
    const { steps, values } = this.means;
    let [mean, weight] = [0, 0];
    return values.map((value, index) => {
      weight = 1 + (index && weight * Math.exp((steps[index - 1] - steps[index]) / memory));
      return (mean += (value - mean) / weight);
    });
  }

  /** For a count that starts at 0 and only grows. */
  interpolate(step) {
    const { steps, values } = this.outline;
    const next = lowerBound(steps, step);
    if (next === steps.length) return this.last;
    if (steps[next] === step) return values[next];
    const [from, value] = next > 0 ? [steps[next - 1], values[next - 1]] : [0, 0];
    return value + ((values[next] - value) * (step - from)) / (steps[next] - from);
  }
}

const lookOf = (index) => ({
  color: `--run-${index % RUN_COLORS}`,
  dashes: [[], [7, 4], [2, 3]][Math.floor(index / RUN_COLORS) % 3],
});

class Run {
  constructor({ path, config, series }, name, index) {
    this.path = path;
    this.name = name;
    Object.assign(this, lookOf(index));
    this.config = new Map(Object.entries(config));
    this.series = new Map(Object.entries(series).map(([key, data]) => [key, new Series(data)]));
    this.step = Math.max(0, ...[...this.series.values()].map((each) => each.lastStep));
    this.plannedSteps = Number(this.config.get("train.steps"));
  }

  has(axis) {
    return axis === "step" || this.series.has(axis);
  }

  /** Where a step lies on an axis. */
  position(step, axis) {
    return axis === "step" ? step : this.series.get(axis).interpolate(step);
  }
}

/** Each run is named by the shortest end of its path that no other has. */
function readRuns(records) {
  const tail = (path, parts) => path.split("/").slice(-parts).join("/");
  const paths = records.map((record) => record.path);
  return records.map((record, index) => {
    const others = paths.filter((path) => path !== record.path);
    const isShared = (parts) =>
      others.some((other) => tail(other, parts) === tail(record.path, parts));
    let parts = 1;
    while (isShared(parts)) parts += 1;
    return new Run(record, tail(record.path, parts), index);
  });
}
