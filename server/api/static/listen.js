// The first view: press, hum, and see what it is.

import { Refusal, latestOnly, post, request } from "./api.js";
import { $, clock, notice, relabel, write } from "./dom.js";
import { hear, unavailable } from "./microphone.js";
import * as player from "./player.js";
import { draw } from "./plot.js";
import * as ranking from "./ranking.js";
import { session } from "./status.js";
import { holdHum, hum } from "./teaching.js";

const TOP = 8;
const LARGEST_BYTES = 100e6;
const MUTED_DB = -120;
const MUTED_AFTER_S = 3;
const view = $("listen-view");
const melodyOf = latestOnly((track) =>
  take && track ? post("api/melody", { track: track.id, take }) : Promise.resolve({ notes: [] }),
);
let query = null; // The AbortController of the one under way.
let pitch = [];
let take; // Of a finished hum, even one too short to teach by.
let loudestDb;
let chosen;

export const leave = () => view.dataset.state === "listening" && query.abort();

function say(eyebrow, headline, advice = "") {
  write($("eyebrow"), eyebrow);
  write($("headline"), headline);
  write($("advice"), advice);
}

const complain = ({ title = "That did not work", message }) => notice($("listen-problem"), title, message);

function setState(state) {
  view.dataset.state = state;
  relabel($("hum"), ...(["listening", "reading"].includes(state) ? ["Stop", "stop"] : ["Listen", "hum"]));
  $("hum").style.removeProperty("--level");
  $("elsewhere").hidden = !(state === "done" && hum.take);
  if (state === "idle") say("", "What's that tune?", "Press the button and hum, or hold this device toward the music.");
}

async function run(state, work) {
  query?.abort();
  const mine = (query = new AbortController());
  [pitch, take, loudestDb, chosen] = [[], null, -Infinity, null];
  player.close();
  holdHum(null);
  ranking.clear();
  compare(null);
  notice($("listen-problem"));
  delete view.dataset.verdict;
  setState(state);
  try {
    await work(mine, (reply) => query === mine && showRanking(reply));
  } catch (error) {
    if (!(error instanceof Refusal) && error.name !== "AbortError") throw error;
    const saidElsewhere = error.code === "lost" || error.code === "unpaired" || session.status?.tracks_total === 0;
    if (query === mine && error instanceof Refusal && !saidElsewhere) complain(error);
  } finally {
    if (query === mine) {
      query = null;
      if (view.dataset.state !== "done") setState("idle");
    }
  }
}

const listen = () =>
  run("listening", ({ signal }, onRanking) => {
    say("Getting ready", "Opening the microphone", "Allow it, if the browser asks.");
    return hear(TOP, signal, onRanking);
  });

const read = (file) =>
  run("reading", async ({ signal }, onRanking) => {
    say("Reading", file.name, "One moment.");
    if (file.size > LARGEST_BYTES)
      throw new Refusal({ message: "That file is over 100 MB; a short excerpt is enough." });
    onRanking(await request(`api/query?top=${TOP}`, { method: "POST", body: file, signal }));
  });

function showRanking(reply) {
  const [leader] = reply.results;
  pitch.push(...reply.pitch);
  loudestDb = Math.max(loudestDb, reply.level_db ?? -Infinity);
  view.dataset.verdict = reply.verdict;
  if (reply.final) {
    take = reply.mode === "hum" ? reply.take : null;
    holdHum(reply.teachable ? take : null);
    setState("done");
    say(...finalWords(reply));
    write($("spoken"), finalWords(reply).join(". "));
  } else {
    if (reply.level_db !== null) $("hum").style.setProperty("--level", Math.max(0, 1 + reply.level_db / 60).toFixed(1));
    say(`Listening · ${clock(reply.heard_s)}`, ...liveWords(reply));
    write($("spoken"), "Listening");
    if (reply.enough) query.abort();
  }
  draw(pitch, { live: !reply.final });
  ranking.show(reply, choose);
  if (reply.final && leader) {
    ranking.choose(chosen ?? leader);
    compare(chosen ?? leader);
  }
}

function liveWords({ verdict, mode, results: [leader], heard_s, wants_more }) {
  if (loudestDb < MUTED_DB && heard_s > MUTED_AFTER_S) return ["No sound was heard", "The microphone may be muted."];
  if (verdict === "match") return [leader.title, leader.artist ?? ""];
  if (wants_more) return ["Not sure yet", "Take your time and hum some more, or press Stop."];
  if (!leader) return ["Go ahead", "Hum any part of the tune, in any key."];
  return ["Keep going", verdict === "unsure" && mode !== "similar" ? "Getting closer." : "A few more notes will help."];
}

function finalWords({ verdict, mode, results: [leader], tracks_indexed }) {
  if (!tracks_indexed && !leader) return ["No match", "No tracks are indexed yet", "Try again in a moment."];
  if (loudestDb < MUTED_DB) return ["No match", "No sound was heard", "Check that the microphone is not muted."];
  if (!leader) return ["No match", "No tune was heard", "Come closer, and hum for a few seconds."];
  if (verdict === "match") return [mode === "hum" ? "That tune is" : "That is", leader.title, leader.artist ?? ""];
  if (verdict === "unsure" && mode === "similar")
    return ["No match", "Not in your library", "These tracks sound most like it."];
  if (verdict === "unsure") return ["Not sure, but it may be", leader.title, "Play it to check."];
  if (mode === "hum") return ["No match", "No tune fits well", "Try singing the chorus as “da da da”."];
  return ["No match", "Not in your library", "If it is, move closer to the music and try again."];
}

function choose(result) {
  query?.abort(); // Or the microphone would hear the track.
  chosen = result;
  ranking.choose(result);
  compare(result);
  if (result.path) player.play([result], 0, result.passage_s ?? result.position_s);
}

async function compare(track) {
  $("plot-track").hidden = true;
  draw(pitch);
  const { notes } = await melodyOf(track);
  if (!notes.length) return;
  draw(pitch, { notes });
  $("plot-track").hidden = false;
  write($("plot-track"), track.title);
}

$("hum").onclick = () => (query ? query.abort() : listen());
$("choose").onclick = () => $("file").click();
$("file").onchange = ({ target }) => {
  if (target.files.length) read(target.files[0]);
  target.value = "";
};
addEventListener("dragover", (event) => {
  if (!session.client || !event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("dragleave", (event) => event.relatedTarget || document.body.classList.remove("dropping"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dropping");
  if (!session.client || !event.dataTransfer.files.length) return;
  event.preventDefault();
  location.hash = "listen";
  read(event.dataTransfer.files[0]);
});
document.addEventListener("visibilitychange", () => document.hidden && leave());

setState("idle");
if (!isSecureContext) complain(unavailable("insecure"));
