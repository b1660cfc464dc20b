// An event in words, in pictures, and as a row of a list.

import { eventAddress, link } from "./addresses.js";
import { zoneTitle } from "./areas.js";
import { h } from "./dom.js";
import { clamp, percent } from "./geometry.js";
import { media } from "./loads.js";
import { mark, pill } from "./parts.js";
import { cameraOf } from "./state.js";
import { between, when } from "./times.js";

const THINGS = { object: "An object", person: "A person", vehicle: "A vehicle" };
const VERBS = { appeared: "appeared", removed: "disappeared" };
const UNDOING = { appeared: "went away", removed: "came back" };
const UNDONE = { appeared: "Gone again", removed: "Back again" };
const OUTCOMES = { accepted: "Accepted", dismissed: "False alarm", reset: "Reset", unwatched: "No longer watched" };
export const PICTURES = { before: "Before", after: "After", end: "At the end" };
const CLOSE_UP_ASPECT = 4 / 3;

// `isUndoing` words the change that ended it.
export function headline({ kind, state, label, direction }, isUndoing = false) {
  if (kind === "camera") return `Could not see: ${state}`;
  const verb = isUndoing ? (UNDOING[direction] ?? "changed back") : (VERBS[direction] ?? "changed");
  return `${THINGS[label] ?? "Something"} ${verb}`;
}

export function outcomePill({ kind, ended, reason, direction }) {
  if (ended === null) return pill("Open", kind === "change" ? "red" : "amber");
  return pill(kind === "camera" ? "Over" : (OUTCOMES[reason] ?? UNDONE[direction] ?? "Back as before"), "plain");
}

export function zonesOf({ key, zones = [] }) {
  return zones.map((name) => zoneTitle(cameraOf(key), name));
}

export function eventPath({ key, id }) {
  return `api/cameras/${key}/events/${id}`;
}

// An update renews an event's pictures.
export function eventPicture(event, which) {
  return media(`${eventPath(event)}/${which}.jpg`, `${event.time} ${cameraOf(event.key).store_failing}`);
}

// The part of a picture around the change.
export function closeUp(event, which) {
  const { value, error } = eventPicture(event, which);
  if (!value) return h("div.close-up", error && "No picture");
  const [x0, y0, x1, y1] = event.box;
  const heightPerWidth = value.aspect / CLOSE_UP_ASPECT; // of the part, in shares of the picture
  const whole = Math.max(1, 1 / heightPerWidth);
  const width = clamp(1.6 * Math.max(x1 - x0, (y1 - y0) / heightPerWidth), 0.2, whole);
  const offset = (centre, side) => percent(-(side > 1 ? (1 - side) / 2 : clamp(centre - side / 2, 0, 1 - side)) / side);
  const style = `width:${percent(1 / width)};left:${offset((x0 + x1) / 2, width)};top:${offset((y0 + y1) / 2, width * heightPerWidth)}`;
  const picture = h("img", { src: value.url, alt: PICTURES[which], class: which });
  return h("div.close-up", h("div", { style }, picture, mark(event.box, "red")));
}

export function eventRow(event, isUndoing = false) {
  const shown = isUndoing ? ["after", "end"] : ["before", "after"];
  const { title, start } = cameraOf(event.key);
  const span = event.ended === null ? when(event.since, start) : between(event.since, event.ended, start);
  const pictures = event.kind === "change" ? shown.map((which) => closeUp(event, which)) : h("div.unseen", "No view");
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
