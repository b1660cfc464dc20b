// The view of one camera.

import { parameters } from "./addresses.js";
import { areaLabel, areasOf, outlines } from "./areas.js";
import { h } from "./dom.js";
import { draw, startDraft } from "./editing.js";
import { editorLayers, editorPanel } from "./editor.js";
import { eventList } from "./event_list.js";
import { chooseRegion, historyPanel, regionMark } from "./history.js";
import { liveView, statusPills } from "./live.js";
import { button, commandButton } from "./parts.js";
import { state, update } from "./state.js";
import { timeline } from "./timeline.js";
import { when } from "./times.js";
import { cameraWarnings } from "./warnings.js";

const UNDOS = { accept: "Undo accept", dismiss: "Undo false alarm", reset: "Undo reset" };

export function cameraView(camera) {
  const isEditing = Boolean(state.editors[camera.key]);
  const panel = isEditing ? editorPanel(camera) : parameters().region && historyPanel(camera);
  const pointing = {
    class: (isEditing || state.selection) && "drawing",
    onpointerdown: (press) => (isEditing ? draw : chooseRegion)(press, camera),
  };
  return h(
    "main.columns",
    { key: camera.key },
    h(
      "section.card.first.camera",
      h(
        "div.bar",
        h("div", h("h2", camera.title), h("p.quiet.clock", clock(camera))),
        statusPills(camera),
      ),
      liveView(camera, { ...pointing, hurried: true }, (isEditing ? editorLayers : layers)(camera)),
      !isEditing && tools(camera),
      cameraWarnings(camera),
      h("p.quiet.pipeline", pipeline(camera)),
    ),
    panel,
    timeline([camera]),
    !panel && eventList([camera]),
  );
}

export function undoButton(camera) {
  return commandButton(camera, UNDOS[camera.undo], "undo");
}

function layers(camera) {
  const areas = areasOf(camera);
  const labels = areas
    .filter((area) => area.kind === "zones")
    .map((area) => areaLabel(camera, area));
  return [outlines(camera, areas), labels, regionMark(camera)];
}

function tools(camera) {
  const isChoosing = Boolean(state.selection);
  const choose = () => update({ selection: isChoosing ? null : {} });
  const arming = camera.armed
    ? ["Disarm", "disarm", { title: "Go on watching, but send no alerts" }]
    : ["Arm", "arm"];
  return h(
    "div.tools",
    button(isChoosing ? "Drag a box on the picture" : "When did this change?", choose, {
      "aria-pressed": `${isChoosing}`,
    }),
    button("Draw areas", () => startDraft(camera)),
    commandButton(camera, ...arming),
    commandButton(camera, "Reset", "reset", { title: "Take the view as it is now for normal" }),
    camera.undo && undoButton(camera),
  );
}

function clock({ frames, start, time, picture_time: pictureTime, status }) {
  return frames && when(status === "offline" && start === null ? pictureTime : time, start, true);
}

function pipeline({ model, decoder }) {
  const inference = `${model.name} (${model.precision}) on ${model.backend}`;
  return decoder ? `${inference}, decoding ${decoder}` : inference;
}
