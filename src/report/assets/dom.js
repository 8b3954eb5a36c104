const byId = (id) => document.getElementById(id);

/** An element such as "div.card". Children that are strings stay text. */
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children);
  return node;
}

function button(label, onclick) {
  return Object.assign(element("button", label), { type: "button", onclick });
}

function setPressed(node, pressed) {
  node.setAttribute("aria-pressed", Boolean(pressed));
}

/** Sets styles in pixels. */
function placed(node, pixels) {
  for (const [name, value] of Object.entries(pixels)) node.style[name] = `${value}px`;
  return node;
}

function inColorOf(run, node) {
  node.style.setProperty("--color", `var(${run.color})`);
  return node;
}

const swatch = (run) => inColorOf(run, element("span.swatch"));
