// The server's HTTP API. Every URL is relative, so the page works under any path.

const PATIENCE_MS = 20_000;

/** Tells of "lost" and "unpaired", whichever request met them. */
export const connection = new EventTarget();

/** A failure with a message for the user. Its `code` is the server's, or "lost". */
export class Refusal extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

export function refusal(reply) {
  connection.dispatchEvent(new Event(reply.code));
  return new Refusal(reply);
}

export const lost = () =>
  refusal({
    code: "lost",
    message: "The server does not answer. Check that it runs, and that you are on its network.",
  });

export async function request(url, options = {}) {
  let response, reply;
  try {
    response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
    reply = await response.json();
  } catch (error) {
    if (error.name === "AbortError") throw error;
    if (response?.status !== 413) throw lost();
    throw new Refusal({ message: "That is more than the reverse proxy lets through; raise its limit on uploads." });
  }
  if (!response.ok) throw refusal(reply);
  return reply;
}

export const post = (url, body, options = {}) =>
  request(url, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    ...options,
  });

export const ask = (type, fields = {}) => post("api", { type, ...fields });

export const trackUrl = (track, part) => `api/tracks/${encodeURIComponent(track.id)}/${part}`;

/** Wraps a request so that only its latest call resolves: an answer that was overtaken is never shown. */
export function latestOnly(send) {
  let latest;
  return (...values) =>
    new Promise((resolve, reject) => {
      const mine = (latest = send(...values));
      mine.then(
        (reply) => mine === latest && resolve(reply),
        (error) => mine === latest && reject(error),
      );
    });
}
