// A camera as it is now: its status, and its last frame with the changes marked.

import { h } from "./dom.js";
import { media } from "./loads.js";
import { mark, pill } from "./parts.js";
import { serverNow, state } from "./state.js";
import { duration } from "./times.js";

const STALE_AFTER_S = 10;
const BLIND = {
  offline: "No pictures are coming from this camera.",
  frozen: "The picture has stopped changing.",
  "too dark": "It is too dark to see.",
  covered: "Something covers the lens.",
  blurred: "The picture is out of focus, or the lens is dirty.",
  moved: "This is not the view that was learned. Turn the camera back, or press Reset.",
  unsteady: "The view does not hold still for long enough to be learned.",
};

// Its text, its tone, and why the picture cannot be trusted.
export function statusOf(camera) {
  if (state.connection !== "open") return ["Unknown", "grey", "scd-run is not answering."];
  if (!camera.working) return ["Not being watched", "amber", "No frames are being analysed."];
  if (camera.status in BLIND)
    return [`Cannot see: ${camera.status}`, "amber", BLIND[camera.status]];
  if (camera.status === "changed") return ["Changed", "red"];
  if (camera.status === "learning") return ["Starting", "grey"];
  if (camera.unable_to_report.length) return ["Check its areas", "amber"];
  return camera.pending.length ? ["Waiting", "amber"] : ["No change", "green"];
}

export function statusPills(camera) {
  const [text, tone] = statusOf(camera);
  return h("span.pills", !camera.armed && pill("Disarmed", "grey"), pill(text, tone, "status"));
}

// `layers` lie on the picture, under the changes. One that is `hurried` keeps its camera looking.
export function liveView(camera, { hurried, ...properties }, ...layers) {
  const path = `api/cameras/${camera.key}/frame.jpg${hurried ? "?hurry" : ""}`;
  const { value, stamp } = camera.frames ? media(path, camera.frames, camera.picture_time) : {};
  const [, , veil] = statusOf(camera);
  const age = serverNow() - stamp;
  return h(
    "div.view",
    { style: value && `--aspect:${value.aspect}`, ...properties },
    value && h("img", { src: value.url, alt: `The view of ${camera.title}`, draggable: "false" }),
    h("div.layer", layers),
    h(
      "div.layer.changes",
      camera.pending.map((box, index) =>
        mark(box, "amber", `must stay ${camera.pending_dwells[index]} s`),
      ),
      camera.open.map((change) => mark(change.box, "red", "changed")),
    ),
    veil && h("p.layer.veil", h("span", veil)),
    age > STALE_AFTER_S && h("span.badge.age", `${duration(age)} old`),
  );
}
