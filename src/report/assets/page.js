const AXES = new Map([
  ["step", "Step"],
  ["tokens", "Tokens"],
  ["flops", "FLOPs"],
  ["seconds", "Time"],
]);
const STANDING_CHARTS = new Map([
  ["loss", { title: "Training loss", large: true, smooth: true }],
  ["valid_loss", { title: "Validation loss", large: true }],
  ["lr", { title: "Learning rate" }],
  ["grad_norm", { title: "Gradient norm", smooth: true }],
  ["tokens_per_second", { title: "Tokens per second", smooth: true }],
  ["peak_memory_bytes", { title: "Peak memory" }],
]);
// Shown where they are logged. With `layered`, a shade spans the metric's _min and _max.
const OPTIONAL_CHARTS = new Map([
  ["recurrence", { title: "Iterations", smooth: true }],
  ["backprop", { title: "With a gradient", smooth: true }],
  ["router_aux_loss", { title: "Router loss", smooth: true }],
  ["experts/max_violation", { title: "Expert overload", smooth: true, layered: true }],
  ["experts/cv", { title: "Load variation", smooth: true, layered: true }],
  ["experts/dead", { title: "Dead experts", smooth: true, layered: true }],
]);
const MOST_ADDED_AT_ONCE = 48;
const RELOAD_SECONDS = 15;
// The page of a run that was killed says that it is live for ever.
const STALE_SECONDS = 900;

const data = JSON.parse(byId("data").textContent);
const runs = readRuns(data.runs);
if (data.sweep) colorBySetting(data.sweep, runs);
const metrics = [...new Set(runs.flatMap((run) => [...run.series.keys()]))].sort();
for (const [metric, title] of ACTIVATIONS) {
  if (metrics.includes(metric)) STANDING_CHARTS.set(metric, { title, smooth: true });
}
for (const [metric, chart] of OPTIONAL_CHARTS) {
  if (metrics.includes(metric)) STANDING_CHARTS.set(metric, chart);
}
for (const metric of metrics) {
  const task = /^tasks\/([^/]+)\/accuracy$/.exec(metric)?.[1];
  if (task) STANDING_CHARTS.set(metric, { title: `Accuracy on ${task}` });
}
if (data.sweep?.metric === "valid_bits_per_byte") {
  STANDING_CHARTS.set(data.sweep.metric, { title: "Validation bits per byte", large: true });
}
const lastStep = Math.max(0, ...runs.map((run) => run.step));
const live = data.live && Date.now() / 1000 - data.written < STALE_SECONDS;
const darkSystem = matchMedia("(prefers-color-scheme: dark)");
const charts = new Map();
const state = readState();

/** The view lives in the address, so that it survives a reload and can be shared. */
function readState() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const zoom = fields.getAll("zoom").map(Number);
  const smoothing = Number(fields.get("smoothing") ?? 45);
  return {
    axis: AXES.has(fields.get("axis")) ? fields.get("axis") : "step",
    logX: fields.get("logX") === "true",
    smoothing: smoothing >= 0 && smoothing <= 100 ? smoothing : 0,
    zoom: zoom[0] < zoom[1] && Number.isFinite(zoom[1] - zoom[0]) ? zoom : null,
    theme: fields.get("theme"),
    logY: fields.getAll("logY"),
    added: fields.getAll("added").filter((metric) => metrics.includes(metric)),
    hidden: fields.getAll("hidden"),
  };
}

function change(changes) {
  Object.assign(state, changes);
  const fields = Object.entries(state).flatMap(([name, value]) =>
    [value ?? []].flat().map((item) => [name, item]),
  );
  location.replace(`#${new URLSearchParams(fields)}`);
  draw();
}

function toggle(field, item) {
  const rest = state[field].filter((other) => other !== item);
  change({ [field]: rest.length < state[field].length ? rest : [...rest, item] });
}

const isShown = (run) => !state.hidden.includes(run.name);
const isDark = () => (state.theme ? state.theme === "dark" : darkSystem.matches);

function wholeRange(shown) {
  const ends = shown
    .filter((run) => run.has(state.axis))
    .flatMap((run) =>
      [...run.series.values()]
        .flatMap((series) => [series.outline.steps[0], series.lastStep])
        .map((step) => run.position(step, state.axis)),
    )
    .filter((end) => end > 0);
  if (ends.length === 0) return [1, 10];
  const [low, high] = [Math.min, Math.max].map((pick) => ends.reduce((a, b) => pick(a, b)));
  return state.logX ? Scale.padded(low, high, 0, true) : [0, high];
}

function chartOf(metric) {
  if (!charts.has(metric)) {
    const standing = STANDING_CHARTS.get(metric);
    const actions = {
      hover: (x, source) => charts.forEach((chart) => chart.showHover(x, chart === source)),
      zoom: (zoom) => change({ zoom }),
      toggleLog: () => toggle("logY", metric),
      remove: standing ? null : () => toggle("added", metric),
    };
    const smooth = !/^valid_|^weight_rms\/|^(tokens|rows|epoch|flops|seconds)$/.test(metric);
    charts.set(metric, new Chart(metric, standing ?? { title: metric, smooth }, actions));
    byId("charts").append(charts.get(metric).node);
  }
  return charts.get(metric);
}

function draw() {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  byId("theme").textContent = isDark() ? "Light" : "Dark";
  for (const node of byId("axes").children) setPressed(node, node.value === state.axis);
  setPressed(byId("log-x"), state.logX);
  byId("smoothing").value = state.smoothing;
  const memory = Math.round(lastStep * 0.05 * (state.smoothing / 100) ** 3);
  const steps = `${format(memory, UNITS.count, 2)} ${memory === 1 ? "step" : "steps"}`;
  byId("smoothing-steps").value = memory ? steps : "off";
  byId("unzoom").disabled = !state.zoom;

  const wanted = [...STANDING_CHARTS.keys(), ...state.added];
  for (const [metric, chart] of charts) {
    if (wanted.includes(metric)) continue;
    chart.node.remove();
    charts.delete(metric);
  }
  const shown = runs.filter(isShown);
  const range = state.zoom ?? wholeRange(shown);
  const view = { axis: state.axis, logX: state.logX, range, memory };
  for (const chart of wanted.map(chartOf)) {
    chart.draw(shown, { ...view, logY: state.logY.includes(chart.metric) });
  }
  drawDepths(runs, isShown);
  drawCoordinateCheck(runs, isShown);
}

/** Adds the metric of that name, or else those whose names hold it. */
function addMetrics(text) {
  const matches = metrics.includes(text) ? [text] : metrics.filter((name) => name.includes(text));
  if (text === "" || matches.length === 0) return;
  const fresh = matches.filter((metric) => !charts.has(metric)).slice(0, MOST_ADDED_AT_ONCE);
  byId("metric").value = "";
  change({ added: [...state.added, ...fresh] });
  charts.get(fresh[0] ?? matches[0]).node.scrollIntoView({ block: "nearest" });
}

function fillPage() {
  const { sweep } = data;
  const alone = runs.length === 1 && !sweep ? runs[0] : null;
  const title = alone?.name ?? (sweep ? sweepTitle(sweep) : `${runs.length} runs`);
  document.title = `${title} · ingot`;
  byId("title").textContent = title;
  const written = new Date(data.written * 1000).toLocaleString();
  const facts = [alone?.path, `written ${written}`, live && "training"];
  if (sweep && !sweep.complete) facts.push("unfinished");
  byId("subtitle").textContent = facts.filter(Boolean).join(" · ");
  const hide = (run) => toggle("hidden", run.name);
  const overview = alone ? runTiles(alone) : runTable(runs, isShown, hide);
  byId("summary").append(...(sweep ? sweepCards(sweep, overview) : [overview]));
  byId("config").append(...configCards(runs));
  byId("metrics").append(...metrics.map((value) => Object.assign(element("option"), { value })));
  const width = Math.max(...runs.map((run) => run.series.get("loss")?.width ?? 1));
  byId("hint").textContent =
    "Drag across a plot to zoom, and double-click to go back." +
    (width > 1 ? ` Each point of the loss stands for ${width} logged steps.` : "");
}

function connectControls() {
  for (const [axis, label] of AXES) {
    const disabled = !runs.some((run) => run.has(axis));
    const node = button(label, () => change({ axis, zoom: null }));
    byId("axes").append(Object.assign(node, { value: axis, disabled }));
  }
  byId("theme").onclick = () => change({ theme: isDark() ? "light" : "dark" });
  byId("log-x").onclick = () => change({ logX: !state.logX, zoom: null });
  byId("smoothing").oninput = (event) => change({ smoothing: event.target.valueAsNumber });
  byId("unzoom").onclick = () => change({ zoom: null });
  byId("add").onsubmit = (event) => {
    event.preventDefault();
    addMetrics(byId("metric").value.trim());
  };
  byId("metric").oninput = (event) => {
    const picked = !event.inputType || event.inputType === "insertReplacementText";
    if (picked) addMetrics(event.target.value);
  };
  darkSystem.onchange = draw;
  window.onresize = draw;
}

function reloadWhenIdle() {
  const inUse = document.querySelector(".tip, #metric:focus, input:active, details[open]");
  if (!inUse && !document.hidden) location.reload();
}

fillPage();
connectControls();
draw();
if (live) setInterval(reloadWhenIdle, RELOAD_SECONDS * 1000);
