// The server's event stream. It tells what the rooms play, and its end tells of a revocation at once.
//
// A browser opens only six connections to a server, so of the hidden tabs only one, which holds a Web Lock, keeps the
// stream. The others learn of a revocation when it removes the token.

import { STORAGE_KEY, authorisedFetch, request } from "./api.js";
import { refresh, session } from "./status.js";

const RETRY_MS = 2000;

/** Tells of each change of "plays". */
export const feed = Object.assign(new EventTarget(), { plays: null });
let holdsLock = !navigator.locks;
let stream = null; // Its AbortController.

/** Open or close the stream, as this tab needs it. */
export function follow() {
  if (session.client && (holdsLock || !document.hidden)) {
    if (!stream) keepReading((stream = new AbortController()).signal);
  } else {
    stream?.abort();
    stream = null;
  }
}

async function keepReading(signal) {
  while (!signal.aborted) {
    await read(signal).catch(() => {});
    if (signal.aborted) return;
    // Revoked, or is the server gone? A failure shows either.
    await request("session").then(refresh, () => {});
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/** EventSource cannot send the token, so the lines are read here. */
async function read(signal) {
  const response = await authorisedFetch("api/events", { signal, cache: "no-store" });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data:"))) {
      feed.plays = JSON.parse(line.slice("data:".length)).plays;
      feed.dispatchEvent(new Event("plays"));
    }
  }
}

navigator.locks
  ?.request(STORAGE_KEY, () => {
    holdsLock = true;
    follow();
    return new Promise(() => {}); // Held until the tab closes.
  })
  .catch(() => {}); // Storage is blocked, which the pairing form says.
document.addEventListener("visibilitychange", follow);
