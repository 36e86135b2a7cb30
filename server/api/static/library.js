// Searching by words, and the tunes that have been taught.

import { ask, latestOnly } from "./api.js";
import { $, counted, toast, write } from "./dom.js";
import { play } from "./player.js";
import { hum, teach, teachButton } from "./teaching.js";
import { action, byline, moreLike, row } from "./tracks.js";

const TOP = 100;
const TYPING_MS = 150;
const find = latestOnly((words, offset) => ask("search_tracks", { words, top: TOP, offset }));
let timer;

export async function enter() {
  const words = $("words").value.trim();
  $("more-found").hidden = true;
  await showPage(words, 0);
  $("name-tune").hidden = !(words && hum.take && !$("found").children.length);
  write($("name-tune"), `Keep your hum as a new tune, “${words}”`);
  if (words) $("taught").hidden = true;
  else await showLessons();
}

/** The first page replaces the list, and a later one is added to it. */
async function showPage(words, offset) {
  const { results, tracks_indexed, next } = await find(words, offset);
  const rows = results.map((track) =>
    row(
      track,
      byline(track, track.album, track.year),
      () => play([track]),
      hum.take ? teachButton("round", track) : "",
      moreLike("round", track),
    ),
  );
  if (!offset) $("found").replaceChildren();
  $("found").append(...rows);
  if (offset) rows[0]?.querySelector("button").focus();
  Object.assign($("more-found"), { hidden: next === null, onclick: () => showPage(words, next) });
  write($("found-count"), summary(words, $("found").children.length, next !== null, tracks_indexed));
}

function summary(words, found, hasMore, indexed) {
  if (!words) return `${counted(indexed, "track")} to search.`;
  if (!found) return "No title, artist, album or lyrics have all those words.";
  const count = `${hasMore ? "The first " : ""}${counted(found, "track")}.`;
  return hum.take ? `${count} Press the tick beside the one you hummed, so that it is found next time.` : count;
}

async function showLessons() {
  const { lessons } = await ask("get_lessons");
  const rows = lessons.map(({ track, takes }) =>
    row(
      track,
      byline(track, counted(takes, "hum")),
      () => play([track]),
      action("round", "close", "Forget", track, () => forget(track)),
    ),
  );
  $("lessons").replaceChildren(...rows);
  $("taught").hidden = !lessons.length || Boolean($("words").value.trim());
}

async function forget(track) {
  if (!confirm(`Delete all the hums that you taught for ${track.title}?`)) return;
  await ask("forget", { track: track.id });
  hum.taught.delete(track.id);
  toast(`Forgot the hums of ${track.title}.`);
  $("library-view").querySelector("h1").focus();
  await showLessons();
}

$("words").oninput = () => {
  clearTimeout(timer);
  timer = setTimeout(enter, TYPING_MS);
};
$("name-tune").onclick = async () => {
  $("name-tune").hidden = true;
  $("words").focus();
  await teach({ title: $("words").value }).finally(enter);
};
