// "More like this": a playlist to play or download.

import { ask, latestOnly, request } from "./api.js";
import { $, clock, counted, element, write } from "./dom.js";
import { fileId } from "./media.js";
import { play } from "./player.js";
import { byline, moreLike, row } from "./tracks.js";

const build = latestOnly((seed) => ask("get_playlist", { seeds: [seed] }));
let tracks = [];
let fileUrl = "";

export async function enter(seed = "") {
  $("playlist").replaceChildren();
  $("playlist-tools").hidden = true;
  write($("playlist-about"), "Finding tracks that sound similar.");
  try {
    tracks = (await build(seed)).results;
  } catch (error) {
    return write($("playlist-about"), error.message);
  }
  const minutes = Math.max(1, Math.round(tracks.reduce((sum, track) => sum + track.duration_s, 0) / 60));
  write(
    $("playlist-about"),
    `${counted(tracks.length, "track")}, ${counted(minutes, "minute")}, starting from ${tracks[0].title}.`,
  );
  const rows = tracks.map((track, place) =>
    row(track, byline(track, clock(track.duration_s)), () => play(tracks, place), moreLike("round", track)),
  );
  $("playlist").replaceChildren(...rows);
  $("playlist-tools").hidden = false;
}

async function download() {
  const parameters = new URLSearchParams(new FormData($("prefix")));
  parameters.set("tracks", tracks.map(fileId).join());
  const name = `More like ${tracks[0].title}.m3u8`;
  const file = await request(`api/playlist.m3u8?${parameters}`, {}, "blob");
  URL.revokeObjectURL(fileUrl);
  fileUrl = URL.createObjectURL(file);
  element("a", { href: fileUrl, download: name }).click();
}

$("download").onclick = download;
$("play-all").onclick = () => play(tracks);
