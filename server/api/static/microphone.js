// One live query of what the microphone hears.

import { Refusal, lost } from "./api.js";
import { bySocket, byUploads } from "./transport.js";

// These are made for speech, and erase humming and music.
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
const REMEDIES = {
  insecure:
    "Browsers allow the microphone only over HTTPS, or on localhost. " +
    "Open the https:// link that `humdinger serve` prints, or choose a recording.",
  NotAllowedError:
    "Allow it in this site's settings, behind the icon beside the address, " +
    "and press the button again. Or choose a recording.",
  NotFoundError: "This device seems to have no microphone. Plug one in, or choose a recording.",
  other: "Another app may be using it. Close that app and try again, or choose a recording.",
};

export const unavailable = (cause) =>
  Object.assign(new Refusal({ message: REMEDIES[cause] ?? REMEDIES.other }), {
    title: cause === "NotAllowedError" ? "The microphone is blocked" : "The microphone cannot be used here",
  });

/** Calls `onRanking` with each ranking up to the final one, which the AbortSignal `stop` asks for. */
export async function hear(top, stop, onRanking) {
  if (!isSecureContext) throw unavailable("insecure");
  const context = new AudioContext(); // Before any waiting: Safari starts one only during a press.
  let stream;
  const release = () => stream?.getTracks().forEach((track) => track.stop());
  try {
    await context.audioWorklet.addModule("capture.js").catch(() => Promise.reject(lost()));
    stream = await navigator.mediaDevices
      .getUserMedia({ audio: UNPROCESSED })
      .catch((error) => Promise.reject(unavailable(error.name)));
    if (stop.aborted) return;
    const capture = new AudioWorkletNode(context, "capture", { channelCount: 1, channelCountMode: "explicit" });
    context.createMediaStreamSource(stream).connect(capture).connect(context.destination);
    const start = (onBlock, onEnd) => {
      const end = () => {
        if (!capture.port.onmessage) return;
        capture.port.onmessage = null;
        release();
        onEnd();
      };
      capture.port.onmessage = ({ data }) => onBlock(data); // The port has kept all that came before.
      stop.onabort = stream.getTracks()[0].onended = end;
      if (stop.aborted) end();
    };
    const sound = { rateHz: context.sampleRate, start };
    if (!(await bySocket(top, sound, onRanking))) await byUploads(top, sound, onRanking);
  } finally {
    stop.onabort = null;
    release();
    context.close();
  }
}
