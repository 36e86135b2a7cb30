// Carrying live sound to the server, and its rankings back.
//
// `sound` is {rateHz, start(onBlock, onEnd)}. Both ways resolve after the final ranking.

import { lost, refusal, request, token } from "./api.js";

const PATIENCE_MS = 15_000;
const BETWEEN_UPLOADS_MS = 500;
const SURE_UPLOADS = 3; // A tune must hold the lead for a second, which no one upload can show.

/** Resolves to false, without starting the sound, if no socket can be opened. */
export function bySocket(top, sound, onRanking) {
  const socket = new WebSocket(new URL("api/listen", location).href.replace("http", "ws"));
  const send = (data) => socket.readyState === WebSocket.OPEN && socket.send(data);
  let watchdog;
  return new Promise((resolve, reject) => {
    // A phone that leaves the Wi-Fi is not told that its socket is dead.
    const wait = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => reject(lost()), PATIENCE_MS);
    };
    wait();
    socket.onclose = () => resolve(false);
    socket.onopen = () => {
      socket.onclose = () => reject(lost());
      send(JSON.stringify({ type: "listen", token, top, rate_hz: sound.rateHz }));
      sound.start(send, () => send(JSON.stringify({ type: "end" })));
    };
    socket.onmessage = ({ data }) => {
      const reply = JSON.parse(data);
      wait();
      if (reply.type === "error") reject(refusal(reply));
      if (reply.type === "ranking") onRanking(reply);
      if (reply.final) resolve(true);
    };
  }).finally(() => {
    clearTimeout(watchdog);
    socket.onclose = socket.onmessage = null;
    socket.close();
  });
}

/** Asks about all the sound so far, again and again. Safari opens no socket past a self-signed certificate. */
export async function byUploads(top, sound, onRanking) {
  const blocks = [];
  let [ended, final, frames, sureOf] = [false, false, 0, []];
  sound.start(
    (block) => blocks.push(block),
    () => (ended = true),
  );
  while (!final) {
    await new Promise((resolve) => setTimeout(resolve, BETWEEN_UPLOADS_MS));
    final = ended;
    if (!blocks.length) continue;
    const reply = await request(`api/query?top=${top}`, { method: "POST", body: wav(blocks, sound.rateHz) });
    const sureId = reply.verdict === "match" && reply.teachable && reply.results[0].id;
    sureOf = sureId ? [...sureOf.filter((id) => id === sureId), sureId] : [];
    const enough = reply.enough || sureOf.length >= SURE_UPLOADS;
    onRanking({ ...reply, final, enough, pitch: reply.pitch.slice(frames) });
    frames = reply.pitch.length;
  }
}

function wav(blocks, rateHz) {
  const size = blocks.length * blocks[0].byteLength;
  const [floats, mono, frameBytes, bits] = [3, 1, 4, 32];
  const format = [
    Uint16Array.of(floats, mono),
    Uint32Array.of(rateHz, rateHz * frameBytes),
    Uint16Array.of(frameBytes, bits),
  ];
  return new Blob([
    "RIFF",
    Uint32Array.of(36 + size),
    "WAVEfmt ",
    Uint32Array.of(16),
    ...format,
    "data",
    Uint32Array.of(size),
    ...blocks,
  ]);
}
