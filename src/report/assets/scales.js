// A unit is a list of [size, suffix], from the smallest.
const thousands = (suffixes) => suffixes.map((suffix, power) => [1000 ** power, suffix]);
const UNITS = {
  plain: [[1, ""]],
  count: thousands(["", "k", "M", "B", "T"]),
  bytes: thousands([" B", " kB", " MB", " GB", " TB"]),
  flops: Array.from({ length: 30 }, (_, power) => [10 ** power, `e${power}`]),
  time: [[1e-3, " ms"], [1, " s"], [60, " min"], [3600, " h"], [86400, " d"]],
};

function unitOf(metric) {
  if (/(^|\/)(step|rows|tokens)$|tokens_per_second$/.test(metric)) return UNITS.count;
  if (metric.endsWith("_bytes")) return UNITS.bytes;
  if (metric.includes("flops")) return UNITS.flops;
  return metric.endsWith("seconds") ? UNITS.time : UNITS.plain;
}

const fitting = (unit, value) => unit.findLast(([size]) => size <= Math.abs(value)) ?? unit[0];

/** A value of the size of `typical` decides whether there is an exponent. */
function formatNumber(value, digits, typical = value) {
  const rounded = Number(value.toPrecision(digits));
  const extreme = rounded !== 0 && (Math.abs(typical) < 0.01 || Math.abs(typical) >= 1e7);
  return extreme ? rounded.toExponential() : String(rounded);
}

function format(value, unit, digits = unit === UNITS.plain ? 5 : 3) {
  if (!Number.isFinite(value)) return "–";
  const [size, suffix] = fitting(unit, value);
  return formatNumber(value / size, digits) + suffix;
}

const formatStep = (step) => Math.round(step).toLocaleString("en-US");

/** Maps a range of values to a range of pixels. */
class Scale {
  constructor([low, high], [from, to], log) {
    const warp = log ? Math.log10 : Number;
    const unwarp = log ? (value) => 10 ** value : Number;
    const slope = (to - from) / (warp(high) - warp(low));
    this.pixel = (value) => from + (warp(value) - warp(low)) * slope;
    this.value = (pixel) => unwarp(warp(low) + (pixel - from) / slope);
    Object.assign(this, { low, high, log });
  }

  /** The range from `low` to `high`, with a share of it added at each end; never empty. */
  static padded(low, high, share, log) {
    if (log) return Scale.padded(Math.log10(low), Math.log10(high), share).map((end) => 10 ** end);
    const flat = high - low <= 1e-9 * Math.abs(high);
    const margin = flat ? Math.abs(high) * 0.05 || 1 : (high - low) * share;
    return [low - margin, high + margin];
  }

  /** At most about `count` round values, as [value, label]. */
  ticks(count, unit) {
    const wide = this.log && this.high / this.low > 5;
    return wide ? this.#logTicks(count, unit) : this.#linearTicks(count, unit);
  }

  #linearTicks(count, unit) {
    const largest = Math.max(-this.low, this.high);
    const [size, suffix] = fitting(unit, largest);
    const rough = (this.high - this.low) / size / count;
    const power = 10 ** Math.floor(Math.log10(rough));
    const stride = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    const first = Math.ceil(this.low / size / stride);
    const label = (value) => (value ? formatNumber(value, 10, largest / size) + suffix : "0");
    return Array.from({ length: count + 1 }, (_, index) => (first + index) * stride)
      .filter((value) => value * size <= this.high)
      .map((value) => [value * size, label(value)]);
  }

  #logTicks(count, unit) {
    const decades = Math.log10(this.high / this.low);
    const factors = [[1, 2, 5], [1, 3]].find((each) => each.length * decades <= count) ?? [1];
    const stride = Math.ceil(decades / count);
    const values = [];
    for (let power = Math.floor(Math.log10(this.low)); 10 ** power <= this.high; power += stride) {
      values.push(...factors.map((factor) => factor * 10 ** power));
    }
    return values
      .filter((value) => value >= this.low && value <= this.high)
      .map((value) => [value, format(value, unit, 3)]);
  }
}
