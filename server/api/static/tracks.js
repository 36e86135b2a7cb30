// A track as a row, in any list.

import { element, icon } from "./dom.js";
import { fileId, mediaUrls } from "./media.js";

let playing = null;

/** Mark this track's rows, and those that are drawn later. */
export function markPlaying(track) {
  playing = track;
  document.querySelectorAll(".track").forEach(mark);
}

function mark(button) {
  if (button.dataset.track === playing?.id) button.setAttribute("aria-current", "true");
  else button.removeAttribute("aria-current");
}

/** The cover art, over a colour of the track's own for when there is none. */
export function cover(track) {
  const tile = element("span", { className: "cover" }, icon("hum"));
  tile.style.setProperty(
    "--hue",
    [...track.id].reduce((hash, letter) => (31 * hash + letter.charCodeAt()) % 360, 0),
  );
  if (track.path && !track.offline) {
    const image = element("img", { alt: "", loading: "lazy" });
    // A cover that is scrolled to late finds its URL expired. If the URL is still good, there is no cover.
    const load = async () => {
      const urls = await mediaUrls(track).catch(() => null);
      if (!urls || urls.cover === image.getAttribute("src")) return image.remove();
      image.src = urls.cover;
      tile.append(image);
    };
    image.onerror = load;
    load();
  }
  return tile;
}

function availability({ orphaned, offline, path }) {
  if (orphaned) return "File missing";
  if (offline) return "Offline";
  return path ? "" : "Taught tune";
}

export const byline = (track, ...details) =>
  [availability(track), track.artist, ...details].filter(Boolean).join(" · ");

/** A list item whose main button does `onclick`, followed by its actions. */
export function row(track, line, onclick, ...actions) {
  const names = element(
    "span",
    { className: "names" },
    element("b", { dir: "auto" }, track.title),
    element("span", {}, line),
  );
  const button = element("button", { className: "track", onclick }, cover(track), names);
  button.dataset.track = track.id;
  mark(button);
  return element("li", {}, button, element("span", { className: "actions" }, ...actions));
}

/** A `pill` shows its label, and a `round` only its symbol. */
export function action(shape, symbol, label, track, onclick) {
  const button = element(
    "button",
    { className: shape, title: label, onclick },
    icon(symbol),
    element("span", {}, label),
  );
  button.setAttribute("aria-label", `${label}: ${track.title}`);
  return button;
}

export const moreLike = (shape, track) =>
  track.path && !/\.(midi?|kar|rmi)$/i.test(track.path) // MIDI has no sound to compare.
    ? action(shape, "more", "More like this", track, () => (location.hash = `playlist=${fileId(track)}`))
    : "";
