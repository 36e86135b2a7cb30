// The state of the index, and the devices that are paired.

import { ask, post } from "./api.js";
import { $, clock, counted, element, moment, prose, toast, write } from "./dom.js";
import { refresh, session } from "./status.js";

const QUIET_ZONE = 3;
const drawn = new Map();
let expiry;

export const enter = refresh;

/** Redraws a list only if its items have changed, so that focus and selection stay. */
function fill(list, items, draw) {
  if (drawn.get(list) !== JSON.stringify(items)) list.replaceChildren(...items.map(draw));
  drawn.set(list, JSON.stringify(items));
}

const line = (name, detail, tone, ...controls) =>
  element("li", {}, element("span", {}, name, element("small", { className: tone }, detail)), ...controls);

function showIndex({
  name,
  version,
  tracks_indexed: indexed,
  tracks_total: total,
  time_left_s,
  folders,
  files_failed,
  failures,
  skipped,
}) {
  write($("server-about"), `${name} · Humdinger ${version}`);
  const left = time_left_s ? `, about ${clock(time_left_s)} left` : "";
  write(
    $("indexed"),
    indexed < total
      ? `${indexed.toLocaleString()} of ${counted(total, "track")} indexed${left}`
      : `${counted(total, "track")} indexed`,
  );
  Object.assign($("progress"), { max: total || 1, value: indexed, hidden: indexed >= total });
  fill($("folders"), folders, ({ path, tracks, tracks_offline: offline }) =>
    offline
      ? line(
          path,
          `${offline.toLocaleString()} of ${counted(tracks, "track")} offline; check the disk or share.`,
          "warning",
        )
      : line(path, counted(tracks, "track"), "quiet"),
  );
  const kinds = skipped.map(({ extension, files }) => `${files.toLocaleString()} ${extension || "without an extension"}`);
  $("skipped").hidden = !kinds.length;
  write($("skipped"), `Skipped, as not a kind of file that is read: ${kinds.join(", ")}`);
  $("failed").hidden = !files_failed;
  write($("failed").firstChild, `${counted(files_failed, "file")} could not be read`);
  fill($("failures"), failures, ({ path, reason }) => line(path, `It ${reason}.`, "quiet"));
}

async function showClients() {
  const { clients } = await ask("get_clients");
  fill($("clients"), clients, (client) => {
    const button = element("button", { className: "pill", onclick: () => revoke(client) }, "Revoke");
    button.setAttribute("aria-label", `Revoke ${client.name}`);
    return line(
      client.name,
      `${client.id === session.client ? "This browser · paired" : "Paired"} ${moment(client.paired_at)}`,
      "quiet",
      button,
    );
  });
}

async function revoke({ id, name }) {
  if (!confirm(`Revoke ${id === session.client ? "this browser" : name}? It will be disconnected, and need a new code to pair again.`))
    return;
  await ask("revoke", { client: id });
  $("invitation").hidden = true; // Revoking cancels every code.
  toast(`Revoked ${name}.`);
  $("invite").focus();
  await showClients();
}

$("invite").onclick = async () => {
  const { code, valid_s, qr } = await post("api/invite", { page_url: location.origin + location.pathname });
  const squares = qr.flatMap((cells, y) => [...cells].map((cell, x) => (cell === "1" ? `M${x} ${y}h1v1h-1z` : "")));
  const side = qr.length + 2 * QUIET_ZONE;
  $("qr").setAttribute("viewBox", `${-QUIET_ZONE} ${-QUIET_ZONE} ${side} ${side}`);
  $("qr").firstChild.setAttribute("d", squares.join(""));
  write($("code"), code);
  const advice =
    `Scan this with a phone, or run \`humdinger pair ${code}\` on a computer. ` +
    `It pairs one device, within ${valid_s / 60} minutes.`;
  $("code-advice").replaceChildren(...prose(advice));
  $("invitation").hidden = false;
  $("invitation").focus();
  clearTimeout(expiry);
  expiry = setTimeout(() => ($("invitation").hidden = true), 1000 * valid_s);
};

session.addEventListener("status", () => {
  if ($("server-view").hidden) return;
  showIndex(session.status);
  showClients();
});
