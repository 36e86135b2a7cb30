// Small helpers for building the page. Text only ever enters it as text nodes.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  use.setAttribute("href", `#i-${name}`);
  svg.setAttribute("aria-hidden", "true");
  svg.append(use);
  return svg;
}

/** Change the label and the symbol of a button that has only a symbol. */
export function relabel(button, label, symbol) {
  button.setAttribute("aria-label", label);
  button.replaceChildren(icon(symbol));
}

/** Leaves the node alone if it says that already, so that a screen reader does not repeat it. */
export function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** A message as nodes, with its `commands` set as code. */
export const prose = (text) => text.split("`").map((part, i) => (i % 2 ? element("code", {}, part) : part));

/** Fill a slot with what is wrong and what to do, or empty it. */
export function notice(slot, title = "", remedy = "") {
  const box = element("p", { className: "notice" }, element("b", {}, title), ...prose(remedy));
  if (box.textContent !== slot.textContent) slot.replaceChildren(...(title ? [box] : []));
}

let toastTimer;
export function toast(text) {
  $("toast").replaceChildren(element("p", {}, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("toast").replaceChildren(), 3000 + 40 * text.length);
}

/** As 3:07, or 1:03:07. */
export function clock(seconds) {
  const minutes = Math.floor(seconds / 60);
  const padded = (value) => String(Math.floor(value) % 60).padStart(2, "0");
  return `${minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${padded(minutes)}`}:${padded(seconds)}`;
}

export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/** The time of day, with the date unless that is today. */
export function moment(epochS) {
  const date = new Date(1000 * epochS);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { timeStyle: "short", dateStyle: today ? undefined : "medium" });
}
