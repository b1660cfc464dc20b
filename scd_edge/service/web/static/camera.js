// One camera: its picture, with its changes and areas drawn on it, and its buttons.

import { AreaEditor } from "./areas.js";
import { Background, command, element, fromTemplate, percent, request, setPill, when } from "./page.js";
import { Warnings } from "./warnings.js";

const SEEING = {
  clear: ["No change", "green"],
  changed: ["Changed", "red"],
  learning: ["Starting", "grey"],
};
const BLIND = {
  offline: "No pictures are coming from this camera.",
  frozen: "The picture has stopped changing.",
  "too dark": "It is too dark to see.",
  covered: "Something covers the lens.",
  blurred: "The picture is out of focus, or the lens is dirty.",
  moved: "This is not the view that was learned. Turn the camera back, or press Reset.",
  unsteady: "The view does not hold still for long enough to be learned.",
};

export class CameraCard {
  constructor(camera) {
    this.root = fromTemplate("camera");
    this.path = `api/cameras/${camera.key}`;
    this.editor = new AreaEditor(this.root, this.path);
    this.warnings = new Warnings(this.root, this.path);
    this.loading = new Background();
    this.drops = 0;
    this.part("h2").textContent = camera.name;
    this.part(".undo").onclick = () => command(`${this.path}/undo`);
    this.part(".reset").onclick = () => command(`${this.path}/reset`);
    this.part(".reset").title = "Take the view as it is now for normal";
  }

  part(selector) {
    return this.root.querySelector(selector);
  }

  show(camera) {
    const isWaiting = camera.status === "clear" && camera.pending.length;
    const [text, tone] = isWaiting
      ? ["Waiting", "amber"]
      : (SEEING[camera.status] ?? [`Cannot see: ${camera.status}`, "amber"]);
    if (camera.working) this.setStatus(text, tone, BLIND[camera.status]);
    else this.setStatus("Not being watched", "amber", "No frames are being analysed.");
    Object.assign(this.part(".undo"), { hidden: !camera.undo, textContent: `Undo ${camera.undo}` });
    this.part(".clock").textContent = camera.frames ? when(camera.time, camera.start) : "";
    this.part(".pipeline").textContent = pipeline(camera);
    this.editor.show(camera);
    this.warnings.show(camera);
    this.part(".marks").replaceChildren(
      ...this.editor.zoneLabels().map(([name, box]) => mark(box, "blue", name)),
      ...camera.pending.map((box) => mark(box, "amber", `must stay ${camera.dwell} s`)),
      ...camera.open.map((change) => mark(change.box, "red", "changed")),
    );
    if (camera.frames && camera.frames !== this.frames) {
      this.loading.run(() => this.loadPicture(camera.frames));
    }
  }

  showUnreachable() {
    this.setStatus("Unknown", "grey", "scd-run is not answering.");
  }

  setStatus(text, tone, veil) {
    setPill(this.part(".status"), text, tone);
    Object.assign(this.part(".veil"), { hidden: !veil, textContent: veil ?? "" });
  }

  async loadPicture(frames) {
    const { drops } = this;
    const blob = await (await request(`${this.path}/frame.jpg`)).blob();
    if (drops !== this.drops) return; // it may be older than a privacy mask
    const picture = this.part("img");
    URL.revokeObjectURL(picture.src);
    picture.src = URL.createObjectURL(blob);
    this.frames = frames;
  }

  dropPicture() {
    const picture = this.part("img");
    // The view keeps its shape, so that areas stay in place.
    if (picture.naturalWidth) picture.style.aspectRatio = `auto ${picture.naturalWidth / picture.naturalHeight}`;
    URL.revokeObjectURL(picture.src);
    picture.removeAttribute("src");
    this.frames = null;
    this.drops += 1;
  }
}

function pipeline({ model, decoder }) {
  const inference = `${model.name} (${model.precision}) on ${model.backend}`;
  return decoder ? `${inference}, decoding ${decoder}` : inference;
}

function mark([x0, y0, x1, y1], tone, label) {
  const className = y0 < 0.08 ? "mark high" : "mark";
  const made = element("div", { className }, element("span", { textContent: label }));
  made.dataset.tone = tone;
  const [left, top, width, height] = [x0, y0, x1 - x0, y1 - y0].map(percent);
  Object.assign(made.style, { left, top, width, height });
  return made;
}
