// One live query: the microphone's sound goes up a socket, and rankings come down.

import { Refusal, ask, lost, refusal } from "./api.js";

const PATIENCE_MS = 15_000;
// These are made for speech, and erase humming and music.
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const REMEDIES = {
  insecure: "Browsers offer it only over HTTPS, or on localhost. Open the https:// link that `humdinger serve` prints, or choose a recording.",
  NotAllowedError: "Allow it in this site's settings, behind the icon beside the address, and press the button again. Or choose a recording.",
  NotFoundError: "This device seems to have none. Plug one in, or choose a recording.",
  other: "Another app may be using it. Close that app and try again, or choose a recording.",
};
const NO_SOCKET = "The server answers, but its live connection is blocked. A reverse proxy must pass WebSockets on, " +
  "and Safari needs a certificate that the device trusts. Choosing a recording still works.";

export const unavailable = (cause) =>
  Object.assign(new Refusal({ message: REMEDIES[cause] ?? REMEDIES.other }), {
    title: cause === "NotAllowedError" ? "The microphone is blocked" : "The microphone cannot be used here",
  });

/** Calls `onRanking` with each ranking, and resolves after the final one. `stop` is an AbortSignal that asks for it. */
export async function hear(top, stop, onRanking) {
  if (!isSecureContext) throw unavailable("insecure");
  const context = new AudioContext(); // Before any waiting: Safari starts one only during a press.
  let stream;
  const release = () => stream?.getTracks().forEach((track) => track.stop());
  try {
    await context.audioWorklet.addModule("capture.js").catch(() => Promise.reject(lost()));
    stream = await navigator.mediaDevices.getUserMedia({ audio: UNPROCESSED }).catch((error) => Promise.reject(unavailable(error.name)));
    if (stop.aborted) return;
    const capture = new AudioWorkletNode(context, "capture", { channelCount: 1, channelCountMode: "explicit" });
    context.createMediaStreamSource(stream).connect(capture).connect(context.destination);
    await converse({ type: "listen", top, rate_hz: context.sampleRate }, onRanking, (send) => {
      const end = () => {
        if (!capture.port.onmessage) return;
        capture.port.onmessage = null;
        release();
        send(JSON.stringify({ type: "end" }));
      };
      capture.port.onmessage = ({ data }) => send(data); // The port has kept what came before the socket opened.
      stop.onabort = stream.getTracks()[0].onended = end;
      if (stop.aborted) end();
    });
  } finally {
    stop.onabort = null;
    release();
    context.close();
  }
}

function converse(start, onRanking, onOpen) {
  const socket = new WebSocket(new URL("api/listen", location).href.replace("http", "ws"));
  let watchdog;
  let opened = false;
  return new Promise((resolve, reject) => {
    // A phone that leaves the Wi-Fi is not told that its socket is dead.
    const wait = () => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => reject(lost()), PATIENCE_MS);
    };
    wait();
    socket.onopen = () => {
      opened = true;
      socket.send(JSON.stringify(start));
      onOpen((data) => socket.readyState === WebSocket.OPEN && socket.send(data));
    };
    socket.onmessage = ({ data }) => {
      const reply = JSON.parse(data);
      wait();
      if (reply.type === "error") reject(refusal(reply));
      if (reply.type === "ranking") onRanking(reply);
      if (reply.final) resolve();
    };
    socket.onclose = () => {
      if (opened) reject(lost());
      else ask("get_status").then(() => reject(new Refusal({ message: NO_SOCKET })), reject);
    };
  }).finally(() => {
    clearTimeout(watchdog);
    socket.onclose = socket.onmessage = null;
    socket.close();
  });
}
