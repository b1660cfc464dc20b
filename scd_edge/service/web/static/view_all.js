// The view of all cameras.

import { cameraAddress, link } from "./addresses.js";
import { h } from "./dom.js";
import { eventList } from "./event_list.js";
import { liveView, statusPills } from "./live.js";
import { timeline } from "./timeline.js";
import { siteWarnings } from "./warnings.js";

export function allCamerasView(cameras) {
  const tile = (camera) =>
    link(
      "a.tile",
      cameraAddress(camera.key),
      h("div.stage", liveView(camera, {})),
      h("h3", camera.title),
      statusPills(camera),
    );
  // The more there are, the smaller they get, so that the events stay within reach.
  const size = cameras.length > 9 ? "many" : cameras.length > 4 && "several";
  return h(
    "main.columns.all",
    h(
      "section.first",
      { "aria-label": "Cameras" },
      siteWarnings(cameras),
      h("div.tiles", { class: size }, cameras.map(tile)),
    ),
    eventList(cameras),
    timeline(cameras),
  );
}
