// The server's HTTP API. Every URL is relative, so the page works under any path.

const PATIENCE_MS = 20_000;

/** Names what this server's tabs share. Behind a reverse proxy, one origin may hold several servers. */
export const STORAGE_KEY = `humdinger-token ${new URL(".", location).pathname}`;

/** The token is kept in localStorage, which only this origin can read. A cookie would go to the host's other ports. */
export let token = null;

/** Throws if the browser stores nothing for this site. */
export const loadToken = () => (token = localStorage.getItem(STORAGE_KEY));

export function saveToken(value) {
  localStorage.setItem(STORAGE_KEY, (token = value));
}

export function dropToken() {
  if (localStorage.getItem(STORAGE_KEY) === token) localStorage.removeItem(STORAGE_KEY); // Another tab may have paired.
  token = null;
}

/** `fetch`, with the token. */
export const authorisedFetch = (url, options) =>
  fetch(url, { ...options, headers: { ...options.headers, ...(token && { "Humdinger-Token": token }) } });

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

/** Resolves to the JSON reply, or with `as` "blob" to the file. Rejects with a Refusal. */
export async function request(url, options = {}, as = "json") {
  let response, reply;
  try {
    response = await authorisedFetch(url, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
    reply = await response[response.ok ? as : "json"]();
  } catch (error) {
    if (error.name === "AbortError") throw error;
    if (response?.status !== 413) throw lost();
    throw new Refusal({ message: "That file is larger than the reverse proxy allows; raise its limit on uploads." });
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
