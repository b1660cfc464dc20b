// A page of events, with its filters. Both are in the address, so a search can be shared.

import { addressWith, go, link, parameters } from "./addresses.js";
import { withQuery } from "./api.js";
import { areasOf } from "./areas.js";
import { h } from "./dom.js";
import { eventRow } from "./event.js";
import { data, revisionOf } from "./loads.js";
import { counted, field, pageNumber, pager, placeholder, select } from "./parts.js";
import { cameraOf } from "./state.js";
import { midnight } from "./times.js";

const PER_PAGE = 10;
const FILTERS = ["camera", "zone", "direction", "from", "to"];
const DIRECTIONS = [
  ["", "Any"],
  ["appeared", "Appeared"],
  ["removed", "Disappeared"],
  ["replaced", "Changed"],
];

export function eventList(cameras) {
  const { camera, zone, direction, from, to } = parameters();
  const path = withQuery("api/events", {
    camera: cameras.length === 1 ? cameras[0].key : camera,
    zone,
    direction,
    start: midnight(from),
    end: midnight(to, 1),
    page: pageNumber(),
    per_page: PER_PAGE,
  });
  const load = data("events", path, `${path} ${revisionOf(cameras)}`);
  const found = !load.error && load.value;
  const isFiltered = FILTERS.some((name) => parameters()[name]);
  // After a restart, the list may still have events of a camera that is gone.
  const rows =
    found && found.events.filter((event) => cameraOf(event.key)).map((event) => eventRow(event));
  const none =
    isFiltered || found?.total
      ? "No events match."
      : "None yet. Leave something in view, and it will appear here.";
  return h(
    "section.card.events",
    h(
      "div.bar",
      h("h2", "Events"),
      isFiltered &&
        link(
          "a.aside",
          addressWith(Object.fromEntries([...FILTERS, "page"].map((name) => [name, ""]))),
          "Clear filters",
        ),
      found && h("span.quiet.total", counted(found.total, "event")),
    ),
    filters(cameras),
    found
      ? h("div.rows", { "aria-busy": load.path !== path }, rows.length ? rows : h("p.empty", none))
      : placeholder(load),
    found && pager(found.total, PER_PAGE),
  );
}

function filters(cameras) {
  const given = parameters();
  const setter = (name) => (value) => go(addressWith({ [name]: value, page: "" }), "replaceState");
  const choice = (label, name, choices) => select(label, given[name] ?? "", choices, setter(name));
  const date = (label, name) =>
    field(
      label,
      h("input", {
        type: "date",
        value: given[name] ?? "",
        onchange: ({ target }) => setter(name)(target.value),
      }),
    );
  const chosen = cameras.filter(({ key }) => key === (given.camera ?? key));
  const known = chosen.flatMap(areasOf).filter((area) => area.kind === "zones");
  // A zone that has been removed may still have events.
  const zones = new Map([
    ...(given.zone ? [[given.zone, given.zone]] : []),
    ...known.map(({ name, label }) => [name, label]),
  ]);
  return h(
    "div.filters",
    h(
      "div",
      cameras.length > 1 &&
        choice("Camera", "camera", [["", "Any"], ...cameras.map(({ key, title }) => [key, title])]),
      zones.size && choice("Zone", "zone", [["", "Any"], ...[...zones].sort()]),
      choice("Direction", "direction", DIRECTIONS),
    ),
    h("div", date("From", "from"), date("To", "to")),
  );
}
