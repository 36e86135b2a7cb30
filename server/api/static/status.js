// How the server is doing, and the notice that every view shows while something is amiss.

import { ask, connection } from "./api.js";
import { $, counted, notice } from "./dom.js";

const BUSY_MS = 2000;
const CALM_MS = 10_000;

/** Tells of each new "status". */
export const session = Object.assign(new EventTarget(), { client: null, status: null });
let timer;

/** Follow the server as this client, or with null stop. */
export function watch(client) {
  session.client = client;
  notice($("condition"));
  refresh();
}

export async function refresh() {
  clearTimeout(timer);
  if (!session.client || document.hidden) return;
  const status = await ask("get_status").catch(() => null);
  if (status) {
    session.status = status;
    notice($("condition"), ...condition(status));
    session.dispatchEvent(new Event("status"));
  }
  const settled = status?.tracks_total && status.tracks_indexed >= status.tracks_total;
  clearTimeout(timer);
  timer = setTimeout(refresh, settled ? CALM_MS : BUSY_MS);
}

function condition({ tracks_indexed: indexed, tracks_total: total, problem }) {
  if (!total)
    return ["The library is empty", problem ?? "Give the server some music: run `humdinger serve FOLDER` there."];
  if (problem) return ["The library needs attention", problem];
  if (indexed < total)
    return ["Still indexing", `${indexed.toLocaleString()} of ${counted(total, "track")} can be searched so far.`];
  return [];
}

connection.addEventListener("lost", () => {
  notice(
    $("condition"),
    "No connection to the server",
    "Check that it runs, and that you are on its network. This page keeps trying.",
  );
  clearTimeout(timer);
  timer = setTimeout(refresh, BUSY_MS);
});
document.addEventListener("visibilitychange", refresh);
