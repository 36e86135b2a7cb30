// The last hum, and teaching it. Only its pitch is held, and only by this page.

import { post } from "./api.js";
import { icon, toast } from "./dom.js";
import { fileId } from "./media.js";
import { action } from "./tracks.js";

export const hum = { take: null, taught: new Set() };

export function holdHum(take) {
  Object.assign(hum, { take, taught: new Set() });
}

/** `target` is {track} or {title}. */
export async function teach(target) {
  const { take, taught } = hum; // The next hum may begin before the answer comes.
  const {
    lessons: [lesson],
  } = await post("api/teach", { ...target, take }, { signal: null }); // A first lesson can be slow.
  taught.add(lesson.track.id);
  toast(`Learnt your hum of ${lesson.track.title}.`);
}

export function teachButton(shape, track) {
  const done = () => {
    button.setAttribute("aria-disabled", "true");
    button.setAttribute("aria-label", `Learnt: ${track.title}`);
    button.replaceChildren(icon("check"), shape === "pill" ? "Learnt" : "");
  };
  let busy = false;
  const button = action(shape, "check", "That's the one", track, async () => {
    if (busy || hum.taught.has(track.id)) return;
    busy = true;
    await teach({ track: fileId(track) }).finally(() => (busy = false));
    done();
  });
  if (hum.taught.has(track.id)) done();
  return button;
}
