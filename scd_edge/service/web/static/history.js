// "When did this change?": choosing a region of a camera's view, and the history's answer.

import { addressWith, go, link, parameters } from "./addresses.js";
import { withQuery } from "./api.js";
import { h } from "./dom.js";
import { eventRow } from "./event.js";
import { boxBetween, inFrame, inReference } from "./geometry.js";
import { follow } from "./gesture.js";
import { data, revisionOf } from "./loads.js";
import { counted, mark, pageNumber, pager, placeholder } from "./parts.js";
import { state, update } from "./state.js";
import { when } from "./times.js";

const PER_PAGE = 6;

// A finger on the picture scrolls the page, unless its user has asked to choose a region.
export function chooseRegion(press, camera) {
  if (press.pointerType === "touch" && !state.selection) return;
  const boxOf = (...points) => boxBetween(...points.map((point) => inReference(point, camera)));
  follow(press, {
    drag: (from, to) => update({ selection: { box: boxOf(from, to) } }),
    drop: (from, to) => {
      const box = boxOf(from, to);
      if (box[0] < box[2] && box[1] < box[3]) go(addressWith({ region: box.join(), page: "" }));
      else update({ selection: {} });
    },
  });
}

export function regionMark(camera) {
  const box = state.selection ? state.selection.box : parameters().region?.split(",").map(Number);
  return box && mark([...inFrame(box, camera), ...inFrame(box.slice(2), camera)], "white");
}

export function historyPanel(camera) {
  const { region } = parameters();
  const path = withQuery(`api/cameras/${camera.key}/history`, {
    region,
    page: pageNumber(),
    per_page: PER_PAGE,
  });
  const load = data(`history ${camera.key} ${region}`, path, `${path} ${revisionOf([camera])}`);
  const found = !load.error && load.value;
  return h(
    "section.card.panel.history",
    h(
      "div.bar",
      h("h2", "When did this change?"),
      link("a.button", addressWith({ region: "", page: "" }), "Close"),
    ),
    found &&
      h(
        "p.quiet.total",
        found.total
          ? `It changed ${counted(found.total, "time")}.`
          : "The history has no change here.",
      ),
    found
      ? h(
          "ol.steps",
          found.steps.map((each) => step(each, camera)),
        )
      : placeholder(load),
    found && pager(found.total, PER_PAGE),
  );
}

function step(
  { first_changed: changed, last_unchanged: unchanged, recorded, share, events },
  { start },
) {
  const row = (event) => eventRow(event, event.reason === "restored" && event.ended <= recorded);
  return h(
    "li",
    h("h3", when(changed, start, true)),
    h(
      "p.quiet",
      `${Math.max(1, Math.round(100 * share))}% of the box. Last seen as before: ${when(unchanged, start)}`,
    ),
    events.length
      ? h("div.rows", events.map(row))
      : h("p.quiet", "No event is kept of this, so it has no pictures."),
  );
}
