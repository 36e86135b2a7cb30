// Pairing, and moving between the views.

import { Refusal, connection, post, request } from "./api.js";
import { $, notice, toast } from "./dom.js";
import * as library from "./library.js";
import * as listen from "./listen.js";
import * as player from "./player.js";
import * as playlist from "./playlist.js";
import * as rooms from "./rooms.js";
import * as server from "./server.js";
import * as status from "./status.js";

const RETRY_MS = 2000;
const VIEWS = { listen, library, playlist, rooms, server, pair: {} };
const form = $("pair-form");
let shown;
let retry;

function show(name, argument) {
  VIEWS[shown]?.leave?.();
  for (const each in VIEWS) $(`${each}-view`).hidden = each !== name;
  $("tabs").hidden = name === "pair";
  for (const tab of $("tabs").children) {
    if (tab.hash === `#${name}`) tab.setAttribute("aria-current", "page");
    else tab.removeAttribute("aria-current");
  }
  if (shown) $(`${name}-view`).querySelector("h1").focus();
  scrollTo(0, 0);
  shown = name;
  VIEWS[name].enter?.(argument);
}

function route() {
  const [name, argument] = location.hash.slice(1).split("=");
  if (name === "pair" || !status.session.client) start();
  else show(Object.hasOwn(VIEWS, name) ? name : "listen", argument);
}

async function start() {
  clearTimeout(retry);
  if (location.hash.startsWith("#pair")) {
    form.code.value = location.hash.slice("#pair=".length);
    history.replaceState(null, "", location.pathname); // The code stays out of the history and of bookmarks.
  }
  try {
    begin(await request("session"));
  } catch (error) {
    if (error.code === "lost") retry = setTimeout(start, RETRY_MS);
    else if (form.code.value) pair();
    else show("pair");
  }
}

async function pair() {
  try {
    await post("session", { code: form.code.value, name: form.device.value });
    begin(
      await request("session").catch(() => {
        throw new Refusal({ message: "The browser did not keep the pairing. Allow cookies here, and use a new code." });
      }),
    );
  } catch (error) {
    show("pair");
    notice($("pair-problem"), "Not paired", error.message);
  }
}

function begin({ client }) {
  form.code.value = "";
  notice($("pair-problem"));
  status.watch(client);
  route();
}

function deviceName() {
  const known = (names) => Object.entries(names).find(([mark]) => navigator.userAgent.includes(mark))?.[1];
  const browser = known({ Firefox: "Firefox", Edg: "Edge", Chrom: "Chrome", CriOS: "Chrome", Safari: "Safari" });
  const system = known({
    iPhone: "iPhone",
    iPad: "iPad",
    Android: "Android",
    Mac: "Mac",
    Windows: "Windows",
    Linux: "Linux",
  });
  return [browser ?? "A browser", system].filter(Boolean).join(" on ");
}

form.device.value = deviceName();
form.onsubmit = (event) => {
  event.preventDefault();
  pair();
};
connection.addEventListener("unpaired", () => {
  if (!status.session.client) return;
  status.watch(null);
  player.close();
  show("pair");
  notice($("pair-problem"), "This browser is no longer paired", "Pair it again with a new code.");
});
addEventListener("hashchange", route);
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  if (!["lost", "unpaired"].includes(event.reason.code)) toast(event.reason.message); // Those have their own notice.
});
start();
