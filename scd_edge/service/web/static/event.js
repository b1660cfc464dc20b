// An event in words, in pictures, and as a row of a list.

import { eventAddress, link } from "./addresses.js";
import { zoneTitle } from "./areas.js";
import { h } from "./dom.js";
import { percent } from "./geometry.js";
import { media } from "./loads.js";
import { pill } from "./parts.js";
import { cameraOf } from "./state.js";
import { between, when } from "./times.js";

const THINGS = { object: "An object", person: "A person", vehicle: "A vehicle" };
const VERBS = { appeared: "appeared", removed: "disappeared" };
const UNDOING = { appeared: "went away", removed: "came back" };
const UNDONE = { appeared: "Gone again", removed: "Back again" };
const OUTCOMES = {
  accepted: "Accepted",
  dismissed: "False alarm",
  reset: "Reset",
  unwatched: "No longer watched",
};
export const PICTURES = { before: "Before", after: "After", end: "At the end" };
const CLOSE_UP_PX = 132;

// `isUndoing` words the change that ended it.
export function headline({ kind, state, label, direction }, isUndoing = false) {
  if (kind === "camera") return `Could not see: ${state}`;
  const verb = isUndoing ? (UNDOING[direction] ?? "changed back") : (VERBS[direction] ?? "changed");
  return `${THINGS[label] ?? "Something"} ${verb}`;
}

export function outcomePill({ kind, ended, reason, direction }) {
  if (ended === null) return pill("Open", kind === "change" ? "red" : "amber");
  return pill(
    kind === "camera" ? "Over" : (OUTCOMES[reason] ?? UNDONE[direction] ?? "Back as before"),
    "plain",
  );
}

export function zonesOf({ key, zones = [] }) {
  return zones.map((name) => zoneTitle(cameraOf(key), name));
}

export function eventPath({ key, id }) {
  return `api/cameras/${key}/events/${id}`;
}

// An update renews an event's pictures.
export function eventPicture(event, name) {
  return media(`${eventPath(event)}/${name}`, `${event.time} ${cameraOf(event.key).store_failing}`);
}

// The change in each of these pictures. They come side by side in one, and each shows its part.
export function closeUps(event, pictures, height) {
  const { value, error } = eventPicture(event, `close-ups.jpg?of=${pictures}&height=${height}`);
  return pictures.map((which, index) => {
    const style = `object-position:${percent(index / (pictures.length - 1))}`;
    return h(
      "div.close-up",
      value ? h("img", { src: value.url, alt: PICTURES[which], style }) : error && "No picture",
    );
  });
}

export function eventRow(event, isUndoing = false) {
  const shown = isUndoing ? ["after", "end"] : ["before", "after"];
  const { title, start } = cameraOf(event.key);
  const span =
    event.ended === null ? when(event.since, start) : between(event.since, event.ended, start);
  const pictures =
    event.kind === "change" ? closeUps(event, shown, CLOSE_UP_PX) : h("div.unseen", "No view");
  return link(
    "a.event",
    eventAddress(event.key, event.id),
    h("div.close-ups", pictures),
    h(
      "div.words",
      h("h3", headline(event, isUndoing)),
      h("span.when", span),
      h("div.bar", h("span.place", [title, ...zonesOf(event)].join(", ")), outcomePill(event)),
    ),
  );
}
