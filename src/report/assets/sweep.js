// The comparison of a sweep's settings. `sweep` is its summary.json.
const fixed = (value) => (value === null ? "–" : value.toFixed(4));
const signed = (value) => (value >= 0 && value !== null ? "+" : "") + fixed(value);
const valueText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const lossText = ({ mean, std }) => fixed(mean) + (std === null ? "" : ` ± ${fixed(std)}`);
const tunedKeys = (sweep) => Object.keys(sweep.settings[0].tuned);
const settingName = (setting) => element("span", swatch(setting), setting.name);

const sweepTitle = ({ runs }) => `A sweep of ${runs.length} ${runs.length === 1 ? "run" : "runs"}`;

function seedsText(figures) {
  const lost = ["diverged", "failed", "unfinished"].filter((status) => figures[status] > 0);
  return [figures.completed, ...lost.map((status) => `${figures[status]} ${status}`)].join(", ");
}

/** The seeds of a setting share its colour. */
function colorBySetting(sweep, runs) {
  const looks = new Map(sweep.settings.map((setting, index) => [setting.name, lookOf(index)]));
  const settingOf = new Map(sweep.runs.map((run) => [run.folder, run.setting]));
  for (const setting of sweep.settings) Object.assign(setting, looks.get(setting.name));
  for (const run of runs) Object.assign(run, looks.get(settingOf.get(run.name)));
}

/** A difference and its interval, about a line at 0, on a scale that all settings share. */
function intervalBar(setting, settings) {
  const node = inColorOf(setting, element("div.interval"));
  if (setting.difference === null) return node;
  const ends = settings.flatMap((each) => [each.difference, each.ci_low, each.ci_high]).map(Number);
  const scale = new Scale(Scale.padded(Math.min(0, ...ends), Math.max(0, ...ends), 0.05), [0, 100]);
  const mark = (selector, from, to) => {
    const part = element(selector);
    part.style.left = `${scale.pixel(from)}%`;
    if (to !== undefined) part.style.width = `${scale.pixel(to) - scale.pixel(from)}%`;
    node.append(part);
  };
  mark("div.zero", 0);
  if (setting.ci_low !== null) mark("div.reach", setting.ci_low, setting.ci_high);
  mark("div.dot", setting.difference);
  return node;
}

function comparisonCard(sweep) {
  const rows = sweep.settings.map((setting) => {
    const toBaseline = (field, unit) =>
      setting.reached_baseline === false ? "never" : format(setting[field], unit);
    return [
      settingName(setting),
      ...Object.values(setting.tuned).map((value) => (setting.completed ? valueText(value) : "–")),
      seedsText(setting),
      lossText(setting),
      setting.baseline ? "–" : signed(setting.difference),
      setting.ci_low === null ? "–" : `${signed(setting.ci_low)} to ${signed(setting.ci_high)}`,
      intervalBar(setting, sweep.settings),
      element(["better", "worse"].includes(setting.verdict) ? "b" : "span", setting.verdict),
      toBaseline("tokens_to_baseline", UNITS.count),
      toBaseline("seconds_to_baseline", UNITS.time),
    ];
  });
  const headings = ["Setting", ...tunedKeys(sweep), "Seeds", sweep.metric, "Difference"];
  headings.push(`${Math.round(100 * sweep.confidence)}% interval`, "", "Verdict");
  return element("div.card", table([...headings, "Tokens to baseline", "Time to it"], rows));
}

function tuningCard(sweep) {
  const rows = sweep.settings[0].tuning.map((first, index) => [
    Object.values(first.values).map(valueText).join(", "),
    ...sweep.settings.map((setting) => {
      const trial = setting.tuning[index];
      const lost = trial.diverged + trial.failed + trial.unfinished > 0;
      const text = lossText(trial) + (lost ? ` (${seedsText(trial)})` : "");
      return element(trial.best ? "b" : "span", text);
    }),
  ]);
  const headings = [tunedKeys(sweep).join(", "), ...sweep.settings.map(settingName)];
  const title = element("h2", `Tuning: ${sweep.metric}, with the best in bold`);
  return element("div.card", title, table(headings, rows));
}

function sweepCards(sweep, runsCard) {
  const warnings = element("ul", ...sweep.warnings.map((warning) => element("li", warning)));
  const title = tunedKeys(sweep).length ? "Runs at the best values" : "Runs";
  return [
    comparisonCard(sweep),
    sweep.warnings.length > 0 && element("div.card", element("h2", "Warnings"), warnings),
    tunedKeys(sweep).length > 0 && tuningCard(sweep),
    element("details.card", element("summary", title), ...runsCard.children),
  ].filter(Boolean);
}
