// What each room's monitor hears now, and has heard.

import { ask, latestOnly } from "./api.js";
import { $, element, moment } from "./dom.js";
import { feed } from "./events.js";
import { play } from "./player.js";
import { byline, moreLike, row } from "./tracks.js";

const page = latestOnly((before) => ask("get_history", { agent: $("room").value || null, before }));
let earlier = null;

export function enter() {
  feed.addEventListener("plays", showPlays);
  if (feed.plays) showPlays();
}

export const leave = () => feed.removeEventListener("plays", showPlays);

function showPlays() {
  $("playing").replaceChildren(...feed.plays.map((heard) => playRow(heard, `since ${moment(heard.started_at)}`)));
  $("silence").hidden = feed.plays.length > 0;
  showHistory();
}

function playRow({ track, agent }, when) {
  const item = row(track, byline(track, track.album), () => play([track]), moreLike("round", track));
  item.querySelector(".names").append(element("span", {}, `${agent} · ${when}`));
  return item;
}

async function showHistory(before = null) {
  const { plays, next } = await page(before);
  if (!before) $("history").replaceChildren();
  $("history").append(...plays.filter((heard) => heard.ended).map((heard) => playRow(heard, moment(heard.started_at))));
  for (const { agent } of plays) {
    if (![...$("room").options].some((option) => option.value === agent)) $("room").add(new Option(agent, agent));
  }
  $("no-history").hidden = $("history").children.length > 0;
  $("earlier").hidden = !(earlier = next);
}

$("room").onchange = () => showHistory();
$("earlier").onclick = () => showHistory(earlier);
