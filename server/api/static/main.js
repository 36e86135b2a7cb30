// Pairing, and moving between the views.

import { Refusal, STORAGE_KEY, connection, dropToken, loadToken, post, request, saveToken, token } from "./api.js";
import { $, notice, toast } from "./dom.js";
import { follow } from "./events.js";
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
  const revoked = location.hash === "#unpaired";
  if (location.hash.startsWith("#pair")) form.code.value = location.hash.slice("#pair=".length);
  // The code stays out of the history and of bookmarks.
  if (revoked || location.hash.startsWith("#pair")) history.replaceState(null, "", location.pathname);
  try {
    loadToken();
  } catch {
    return showPairing("This browser cannot be paired", "Allow cookies and site data for this address, and reload.");
  }
  try {
    // With no token, the browser may still have the cookie that earlier versions paired it by.
    begin(await request("session", { method: token ? "GET" : "PUT" }));
  } catch (error) {
    if (error.code === "lost") return (retry = setTimeout(start, RETRY_MS));
    if (error.code !== "unpaired") return showPairing("Not paired", error.message);
    const hadToken = Boolean(token);
    dropToken();
    if (form.code.value) pair();
    else if (revoked || hadToken) showPairing("This browser is no longer paired", "Pair it again with a new code.");
    else showPairing();
  }
}

function showPairing(...problem) {
  show("pair");
  notice($("pair-problem"), ...problem);
}

async function pair() {
  try {
    loadToken(); // If storage is blocked, this fails before the code is spent.
    begin(await post("session", { code: form.code.value, name: form.device.value }));
  } catch (error) {
    showPairing("Not paired", error.message);
  }
}

function begin(reply) {
  if (reply.token) saveToken(reply.token);
  form.code.value = "";
  notice($("pair-problem"));
  status.watch(reply.client);
  follow();
  route();
}

/** Stop, and load the page afresh, so that nothing of the library stays in any view or variable. */
function restart(hash) {
  status.watch(null);
  player.close();
  listen.leave();
  document.body.style.display = "none";
  history.replaceState(null, "", location.pathname + hash);
  location.reload();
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
  dropToken();
  restart("#unpaired");
});
// Another tab has paired this browser, or found it revoked.
addEventListener("storage", ({ key, newValue }) => {
  if (key !== STORAGE_KEY) return;
  if (status.session.client) restart(newValue ? "" : "#unpaired");
  else if (newValue) start();
});
addEventListener("hashchange", route);
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  if (!["lost", "unpaired"].includes(event.reason.code)) toast(event.reason.message); // Those have their own notice.
});
start();
