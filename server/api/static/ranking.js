// The list of candidates. Rows keep their nodes and glide to their places.

import { $, clock, element, icon, write } from "./dom.js";
import { byline, moreLike, row } from "./tracks.js";
import { hum, teachButton } from "./teaching.js";

const FEW_ROWS = 5;
const SETTLE_MS = 900;
const GLIDE = { duration: 350, easing: "ease-out" };
const stillness = matchMedia("(prefers-reduced-motion: reduce)");
const list = $("ranking");
const rows = new Map();
let arrangedAt = 0;

export function clear() {
  rows.clear();
  list.replaceChildren();
}

/** Figures, and a leader that is worth a look, show at once; other rows change places only now and then. */
export function show({ results, mode, verdict, final }, onChoose) {
  const wanted = final && verdict !== "match" ? results : results.slice(0, FEW_ROWS);
  const overtaken = verdict !== "none" && rows.get(wanted[0].id) !== list.firstChild;
  if (final || overtaken || !rows.size || performance.now() - arrangedAt > SETTLE_MS) {
    arrange(wanted);
    arrangedAt = performance.now();
  }
  for (const [id, item] of rows) {
    const result = results.find((each) => each.id === id);
    const share = result?.confidence ?? 0;
    const figure = item.querySelector(".confidence");
    figure.style.setProperty("--share", share);
    write(figure, share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`);
    if (!result) continue;
    if (final && mode !== "similar" && result.path) {
      write(item.querySelector(".position"), `${byline(result) && " · "}from ${clock(result.passage_s ?? result.position_s)}`);
    }
    item.firstChild.onclick = () => onChoose(result);
    if (final) item.lastChild.replaceChildren(hum.take ? teachButton("pill", result) : "", moreLike("pill", result));
  }
}

/** Open one row, to show its actions. */
export function choose(track) {
  for (const [id, item] of rows) item.classList.toggle("chosen", id === track.id);
}

function arrange(results) {
  const focused = document.activeElement;
  const tops = new Map([...list.children].map((item) => [item, item.getBoundingClientRect().top]));
  for (const [id, item] of rows) {
    if (results.some((result) => result.id === id)) continue;
    item.remove();
    rows.delete(id);
  }
  results.forEach((result, place) => {
    if (!rows.has(result.id)) rows.set(result.id, newRow(result));
    if (list.children[place] !== rows.get(result.id))
      list.insertBefore(rows.get(result.id), list.children[place] ?? null);
  });
  if (list.contains(focused)) focused.focus({ preventScroll: true }); // Moving a node takes its focus away.
  if (stillness.matches) return;
  for (const item of list.children) {
    if (!tops.has(item)) item.animate({ opacity: [0, 1] }, GLIDE);
    const rise = tops.get(item) - item.getBoundingClientRect().top;
    if (Math.abs(rise) > 1) item.animate({ translate: [`0 ${rise}px`, "0 0"] }, { ...GLIDE, composite: "add" });
  }
}

function newRow(result) {
  const item = row(result, byline(result), null);
  item.querySelector(".names").append(element("span", { className: "position" }));
  const cue = icon(result.path ? "play" : "hum");
  cue.classList.add("cue");
  item.querySelector(".cover").append(cue);
  item.firstChild.append(element("span", { className: "confidence" }));
  return item;
}
