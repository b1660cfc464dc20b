// What a camera's user should know or mend, with the events that a receiver has refused.

import { cameraAddress, eventAddress, link } from "./addresses.js";
import { zoneTitle } from "./areas.js";
import { h } from "./dom.js";
import { data, revisionOf } from "./loads.js";
import { commandButton, counted } from "./parts.js";
import { command } from "./session.js";

const REFUSED_SHOWN = 20;

export function cameraWarnings(camera) {
  const texts = warningsOf(camera);
  return [
    texts.length &&
      h(
        "ul.warnings",
        texts.map((text) => h("li", `Warning: ${text}`)),
      ),
    refusedCount(camera) && refusedEvents(camera),
  ];
}

// A warning that several cameras share stands once.
export function siteWarnings(cameras) {
  const sharing = new Map();
  for (const camera of cameras) {
    for (const text of [...warningsOf(camera), refusedCount(camera) && refusedText(camera)].filter(
      Boolean,
    )) {
      sharing.set(text, [...(sharing.get(text) ?? []), camera]);
    }
  }
  const names = (some) =>
    some.map(({ key, title }, index) => [index && ", ", link("a", cameraAddress(key), title)]);
  const item = ([text, some]) =>
    h("li", some.length === cameras.length ? "All cameras" : names(some), `: ${text}`);
  return sharing.size && h("ul.warnings", [...sharing].map(item));
}

function warningsOf(camera) {
  const unable = (name) =>
    name
      ? `the zone “${zoneTitle(camera, name)}” can report nothing; draw it larger, or mask less of it`
      : "the view can report nothing; mask less of it";
  return [
    ...camera.warnings,
    ...camera.unable_to_report.map(unable),
    ...camera.receivers.flatMap(troubles),
  ];
}

function troubles({ name, waiting, late, trouble, dropped }) {
  return [
    waiting &&
      (late || trouble) &&
      `${counted(waiting, "event")} waiting for ${name}: ${trouble ?? "it is slow"}`,
    dropped && `${counted(dropped, "event")} dropped from the full outbox of ${name}`,
  ].filter(Boolean);
}

function refusedCount(camera) {
  return camera.receivers.reduce((sum, receiver) => sum + receiver.refused, 0);
}

function refusedText(camera) {
  return `${counted(refusedCount(camera), "event")} refused and set aside`;
}

function refusedEvents(camera) {
  const path = `api/cameras/${camera.key}/refused`;
  const { value = [] } = data(path, path, `${refusedCount(camera)} ${revisionOf([camera])}`);
  const item = ({ receiver, refusal, line }) =>
    h(
      "li",
      `${receiver}: ${refusal} to `,
      link("a", eventAddress(camera.key, line.id), `"${line.type} ${line.state ?? "change"}"`),
    );
  const discard = () =>
    confirm("Discard these events? The receiver will never get them.") &&
    command(camera.key, "refused/discard");
  return h(
    "details.refused",
    h("summary", refusedText(camera)),
    h("ul", value.slice(-REFUSED_SHOWN).map(item)),
    h(
      "div.tools",
      commandButton(camera, "Send again", "refused/resend", { class: "primary" }),
      commandButton(camera, "Discard", discard),
    ),
  );
}
