// Signed URLs for <audio> and <img>, which cannot send the token.

import { post } from "./api.js";

const BATCH_TRACKS = 1000;
const cache = new Map(); // A track's id to {reply, staleAt}.
let batch = null;

/** Names the very file that is shown, where a recording is on several albums. */
export const fileId = (track) => track.copy_id ?? track.id;

/** Resolves to the track's {audio, cover}, or to nothing if it has no file. Tracks drawn together share a request. */
export async function mediaUrls(track, { renew = false } = {}) {
  const id = fileId(track);
  if (renew || !(cache.get(id)?.staleAt > Date.now())) cache.set(id, joinBatch(id));
  return (await cache.get(id).reply).urls[id];
}

function joinBatch(id) {
  if (!batch || batch.tracks.length >= BATCH_TRACKS) {
    const mine = (batch = { tracks: [], staleAt: Infinity });
    mine.reply = Promise.resolve().then(() => send(mine));
  }
  batch.tracks.push(id);
  return batch;
}

async function send(mine) {
  batch = null;
  try {
    const reply = await post("api/media-urls", { tracks: mine.tracks });
    mine.staleAt = Date.now() + (1000 * reply.valid_s) / 2;
    return reply;
  } catch (error) {
    mine.staleAt = 0;
    throw error;
  }
}
