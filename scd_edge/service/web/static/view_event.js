// The view of one event.

import { cameraAddress, link } from "./addresses.js";
import { withQuery } from "./api.js";
import { h } from "./dom.js";
import {
  PICTURES,
  closeUps,
  eventPath,
  eventPicture,
  headline,
  outcomePill,
  zonesOf,
} from "./event.js";
import { clamp, percent } from "./geometry.js";
import { follow } from "./gesture.js";
import { data, media, revisionOf } from "./loads.js";
import { commandButton, mark, placeholder } from "./parts.js";
import { serverNow, state, update } from "./state.js";
import { duration, when } from "./times.js";
import { undoButton } from "./view_camera.js";

const CLOSE_UP_PX = 300;

export function eventView(camera, id) {
  const path = eventPath({ key: camera.key, id });
  const load = data(path, path, `${revisionOf([camera])} ${camera.undo}`);
  const event = load.error?.status !== 404 && load.value;
  if (!event) return h("main", h("section.card", placeholder(load)));
  const isChange = event.kind === "change";
  const heading = h("div.bar", h("h2", headline(event)), outcomePill(event));
  if (!isChange)
    return h("main.narrow", h("section.card.happening", heading, facts(camera, event)));
  const shown = event.reason === "restored" ? ["before", "after", "end"] : ["before", "after"];
  const figure = (closeUp, index) => h("figure", closeUp, h("figcaption", PICTURES[shown[index]]));
  return h(
    "main.columns",
    { key: id },
    h("section.card.first.happening", heading, comparison(camera, event), actions(camera, event)),
    h(
      "section.card.panel",
      h("div.close-ups", closeUps(event, shown, CLOSE_UP_PX).map(figure)),
      facts(camera, event),
      link(
        "a",
        withQuery(cameraAddress(camera.key), { region: event.box.join() }),
        "When else did this place change?",
      ),
    ),
    clips(event),
  );
}

// The whole view: before to the left of the divider, and after to its right.
function comparison(camera, event) {
  const [before, after] = ["before", "after"].map((which) => eventPicture(event, `${which}.jpg`));
  const divider = state.divider ?? (event.box[0] + event.box[2]) / 2;
  const slide = ([x]) => update({ divider: clamp(x) });
  const oninput = ({ target }) => slide([target.value / 100]);
  const picture = ({ value }, which) =>
    value && h("img", { src: value.url, alt: PICTURES[which], class: which, draggable: "false" });
  const age = camera.start === null && `${duration(serverNow() - event.since)} ago`;
  return h(
    "div.view.comparison",
    {
      style: `--divider:${percent(divider)};--aspect:${after.value?.aspect ?? 16 / 9}`,
      onpointerdown: (press) => follow(press, { tap: slide, drag: (_, to) => slide(to) }),
    },
    picture(after, "after"),
    picture(before, "before"),
    h("div.layer", mark(event.box, "red")),
    h("input", {
      type: "range",
      "aria-label": "Before and after",
      value: `${Math.round(100 * divider)}`,
      oninput,
    }),
    h("div.divider"),
    h("span.badge.left", "Before"),
    h("span.badge.right", "After"),
    age && h("span.badge.age", age),
    !after.value &&
      after.error &&
      h("p.layer.veil", `This cannot be shown: ${after.error.message}.`),
  );
}

function actions(camera, event) {
  if (event.ended !== null)
    return event.undoable && camera.undo && h("div.tools", undoButton(camera));
  return h(
    "div.tools",
    commandButton(camera, "Accept", `events/${event.id}/accept`, { class: "primary" }),
    commandButton(camera, "False alarm", `events/${event.id}/dismiss`),
    h("p.quiet", "Accept makes this the normal look. After a false alarm, both looks are normal."),
  );
}

function facts(camera, event) {
  const { since, ended, confidence } = event;
  const rows = [
    ["Camera", link("a", cameraAddress(camera.key), camera.title)],
    ["Zone", zonesOf(event).join(", ")],
    ["Began", when(since, camera.start, true)],
    ["Ended", ended !== null && when(ended, camera.start, true)],
    [ended === null ? "Open for" : "Lasted", duration((ended ?? camera.time) - since)],
    ["Confidence", confidence && `${Math.round(100 * confidence)}%`],
    ["Alert", event.held === "new" && "Held back: disarmed, or outside its hours"],
  ];
  return h(
    "dl",
    rows.filter(([, value]) => value).map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

function clips(event) {
  const clip = (which, caption) => {
    const { value, error } = media(`${eventPath(event)}/${which}.mp4`, "");
    const video =
      value &&
      h("video", {
        key: value.url,
        src: value.url,
        controls: true,
        playsinline: true,
        "aria-label": caption,
      });
    const missing =
      error?.status === 404 ? h("p.empty", "There is no clip of this.") : placeholder({ error });
    return h("figure", video || missing, h("figcaption", caption));
  };
  return h(
    "section.card.clips",
    h("h2", "Clips"),
    h(
      "div",
      clip("begin", "As it began"),
      event.reason === "restored" && clip("end", "As it ended"),
    ),
  );
}
