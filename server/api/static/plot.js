// The pitch line, and a track's melody beneath it.

import { $ } from "./dom.js";

const FRAME_S = 0.032;
const [WIDTH, HEIGHT, MARGIN] = [1000, 400, 16];
const LIVE_S = 8;
const LONGEST_S = 16;
const LEAST_SEMITONES = 14;
const LEAP_SEMITONES = 2.5; // The line is lifted here, and not drawn through notes that nobody hummed.

/** `pitch` has a MIDI note or null for each frame; `notes` are [start_s, end_s, midi]. */
export function draw(pitch, { live = false, notes = [] } = {}) {
  const heard = pitch.flatMap((midi, frame) => (joins(pitch, frame) || joins(pitch, frame + 1) ? [[frame, midi]] : []));
  const fromS = live
    ? Math.max(0, pitch.length * FRAME_S - LIVE_S)
    : (notes[0]?.[0] ?? (heard[0]?.[0] ?? 0) * FRAME_S) - 0.1;
  const spanS = live ? LIVE_S : Math.min(LONGEST_S, Math.max(2, (heard.at(-1)?.[0] ?? 0) * FRAME_S - fromS + 0.2));
  const points = heard.filter(([frame]) => frame * FRAME_S >= fromS && frame * FRAME_S <= fromS + spanS);
  const [low, high] = range(points.map(([, midi]) => midi));
  const x = (seconds) => Math.round(MARGIN + ((seconds - fromS) / spanS) * (WIDTH - 2 * MARGIN));
  const y = (midi) => Math.round((HEIGHT * (high - midi)) / (high - low));

  const line = points.map(
    ([frame, midi], i) => `${i && joins(pitch, frame) ? "L" : "M"}${x(frame * FRAME_S)} ${y(midi)}`,
  );
  const inset = 4500 / ($("plot").clientWidth || WIDTH); // Round caps reach past a bar's ends.
  const bars = notes.map(
    ([startS, endS, midi]) => `M${x(startS) + inset} ${y(midi)}H${Math.max(x(startS) + inset, x(endS) - inset)}`,
  );
  $("plot-hum").setAttribute("d", line.join(""));
  $("plot-melody").setAttribute("d", bars.join(""));
}

const joins = (pitch, frame) =>
  pitch[frame] && pitch[frame - 1] && Math.abs(pitch[frame] - pitch[frame - 1]) < LEAP_SEMITONES;

/** Wide enough for all but stray frames, in whole steps so that it seldom moves. */
function range(midis) {
  midis.sort((a, b) => a - b);
  const at = (share) => 2 * Math.round((midis[Math.floor(share * midis.length)] ?? 60) / 2);
  const [low, high] = [at(0.03) - 3, at(0.97) + 3];
  const spare = Math.max(0, LEAST_SEMITONES - (high - low)) / 2;
  return [low - spare, high + spare];
}

$("plot-grid").setAttribute("d", [1, 3, 5, 7, 9].map((tenths) => `M0 ${(HEIGHT * tenths) / 10}H${WIDTH}`).join(""));
