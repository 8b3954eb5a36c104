function figure(metric, which = "last") {
  return (run) => format(run.series.get(metric)?.[which], unitOf(metric));
}

const isUnfinished = (run) => run.step < run.plannedSteps;
const percentDone = (run) => `${Math.floor((100 * run.step) / run.plannedSteps)}%`;

/** The figures that sum up a run, as [label, text of a run]. */
const FIGURES = [
  ["Step", (run) => formatStep(run.step) + (isUnfinished(run) ? ` (${percentDone(run)})` : "")],
  ["Loss", figure("loss")],
  ["Lowest validation", figure("valid_loss", "lowest")],
  ["Tokens", figure("tokens")],
  ["FLOPs", figure("flops")],
  ["Time", figure("seconds")],
  ["Tokens per second", figure("tokens_per_second")],
  ["Peak memory", figure("peak_memory_bytes", "highest")],
];

/** The first cell of each row is its heading. */
function table(headings, rows) {
  const row = ([first, ...rest]) =>
    element("tr", element("th", first), ...rest.map((cell) => element("td", cell)));
  const head = element("tr", ...headings.map((heading) => element("th", heading)));
  const node = element("table", element("thead", head), element("tbody", ...rows.map(row)));
  return element("div.scroll", node);
}

function runTiles(run) {
  const tile = ([label, text]) =>
    element("div", element("span.muted", label), element("b", text(run)));
  const node = element("div.card.tiles", ...FIGURES.map(tile));
  if (isUnfinished(run)) {
    const bar = element("div");
    bar.style.width = percentDone(run);
    node.append(element("div.progress", bar));
  }
  return node;
}

/** Also the legend, whose boxes show and hide runs. */
function runTable(runs, isShown, toggle) {
  const rows = runs.map((run) => {
    const box = Object.assign(inColorOf(run, element("input")), {
      type: "checkbox",
      checked: isShown(run),
      onchange: () => toggle(run),
    });
    const name = Object.assign(element("label", box, run.name), { title: run.path });
    return [name, ...FIGURES.map(([, text]) => text(run))];
  });
  return element("div.card", table(["Run", ...FIGURES.map(([label]) => label)], rows));
}

function configCards(runs) {
  const keys = [...new Set(runs.flatMap((run) => [...run.config.keys()]))];
  const differs = (key) => runs.some((run) => run.config.get(key) !== runs[0].config.get(key));
  const cards = [];
  if (runs.length > 1) {
    const rows = keys
      .filter((key) => key !== "out" && differs(key))
      .map((key) => [key, ...runs.map((run) => run.config.get(key) ?? "–")]);
    const headings = ["Key", ...runs.map((run) => element("span", swatch(run), run.name))];
    const content = rows.length > 0 ? table(headings, rows) : element("p.muted", "None.");
    cards.push(element("div.card", element("h2", "Settings that differ"), content));
  }
  const shared = keys.filter((key) => !differs(key)).map((key) => [key, runs[0].config.get(key)]);
  if (shared.length > 0) {
    const title = element("summary", runs.length > 1 ? "Shared settings" : "Settings");
    cards.push(element("details.card", title, table(["Key", "Value"], shared)));
  }
  return cards;
}
