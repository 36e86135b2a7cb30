// The player, which stays while the views change.

import { $, clock, relabel, toast, write } from "./dom.js";
import { mediaUrls } from "./media.js";
import { refresh } from "./status.js";
import { byline, cover, markPlaying } from "./tracks.js";

const audio = $("audio");
const seek = $("seek");
let queue = [];
let place = 0;
let dragging = false;
let wantsSound = false; // Unlike `audio.paused`, it outlasts an error.
let loading = null; // The latest call of `load`.
let renewedAtS = null; // Where in this track its URL was last renewed.

/** Play one of the tracks from a position, and then those after it. */
export function play(tracks, first = 0, positionS = 0) {
  const track = tracks[first];
  if (track.orphaned) return toast("That track's file is no longer in the library. Put it back to play it.");
  if (!track.path) return toast("That tune was taught by humming, and has no recording to play.");
  [queue, place] = [tracks, first];
  $("player").hidden = false;
  $("next").hidden = place + 1 >= queue.length;
  $("player-cover").replaceChildren(cover(track));
  write($("player-title"), track.title);
  write($("player-artist"), byline(track));
  write($("length"), clock(track.duration_s));
  seek.max = track.duration_s;
  showPosition(positionS);
  markPlaying(track);
  [renewedAtS, wantsSound] = [null, true];
  unload();
  load(track, positionS).then((loaded) => loaded && resume());
}

/** Give the audio element the track's signed URL. Resolves to whether that was done. */
async function load(track, positionS, renew = false) {
  const mine = (loading = mediaUrls(track, { renew }).catch(() => null));
  const urls = await mine;
  if (mine !== loading) return false;
  if (!urls) return giveUp();
  audio.src = `${urls.audio}#t=${positionS}`;
  if (navigator.mediaSession) {
    const artwork = [{ src: urls.cover }];
    navigator.mediaSession.metadata = new MediaMetadata({ title: track.title, artist: track.artist ?? "", artwork });
    navigator.mediaSession.setActionHandler("nexttrack", $("next").hidden ? null : next);
  }
  return true;
}

function giveUp() {
  toast(`${queue[place].title} cannot be played. Check that its folder is online.`);
  refresh();
  if ($("next").hidden) close();
  else next();
}

function unload() {
  loading = null;
  audio.removeAttribute("src");
  audio.load();
}

export function close() {
  unload();
  $("player").hidden = true;
  if (navigator.mediaSession) navigator.mediaSession.metadata = null;
  markPlaying(null);
}

const resume = () => audio.play().catch(() => {}); // A failure also comes as an "error" event.
const next = () => place + 1 < queue.length && play(queue, place + 1);

function showPosition(seconds) {
  seek.value = seconds;
  seek.setAttribute("aria-valuetext", clock(seconds));
  write($("elapsed"), clock(seconds));
}

audio.onplay = () => {
  wantsSound = true;
  relabel($("toggle"), "Pause", "pause");
};
audio.onpause = () => {
  wantsSound &&= Boolean(audio.error);
  relabel($("toggle"), "Play", "play");
};
audio.ontimeupdate = () => !dragging && audio.readyState && showPosition(audio.currentTime);
audio.onended = next;
audio.onerror = async () => {
  // After a long pause the URL has expired, so try a new one, but only once at any place.
  const positionS = audio.currentTime || seek.valueAsNumber;
  if (renewedAtS !== null && Math.abs(positionS - renewedAtS) < 2) return giveUp();
  renewedAtS = positionS;
  if ((await load(queue[place], positionS, true)) && wantsSound) resume();
};
seek.oninput = () => {
  dragging = true;
  showPosition(seek.valueAsNumber);
};
seek.onchange = () => {
  dragging = false;
  audio.currentTime = seek.valueAsNumber;
};
seek.onpointerup = () => (dragging = false); // A drag that ends where it began is no "change".
$("toggle").onclick = () => (audio.paused ? resume() : audio.pause());
$("next").onclick = next;
$("dismiss").onclick = () => {
  close();
  document.querySelector("section:not([hidden]) h1").focus({ preventScroll: true });
};
