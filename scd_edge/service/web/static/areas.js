// Zones, ignore masks and privacy masks: shown over the picture, and drawn with mouse or finger.

import { command, element } from "./page.js";

const KINDS = { zones: "Zone", ignore: "Ignored area", privacy: "Privacy mask" };
const LEAST_DRAG = 0.02;

export class AreaEditor {
  constructor(card, path) {
    this.path = `${path}/areas`;
    this.form = card.querySelector(".editor");
    this.kind = this.form.querySelector("select");
    this.svg = card.querySelector(".areas");
    this.draft = [];

    const toggle = card.querySelector(".draw");
    toggle.onclick = () => {
      this.form.hidden = !card.classList.toggle("drawing");
      toggle.ariaExpanded = !this.form.hidden;
      toggle.textContent = this.form.hidden ? "Draw areas" : "Done";
      this.setDraft([]);
    };
    this.kind.onchange = () => {
      for (const input of this.form.querySelectorAll("input")) {
        input.hidden = input.disabled = this.kind.value !== "zones";
      }
    };
    this.form.querySelector(".clear").onclick = () => this.setDraft([]);
    this.form.onsubmit = (submit) => {
      submit.preventDefault();
      this.save();
    };
    this.followPointer(card.querySelector(".view"));
  }

  show(camera) {
    this.camera = camera;
    const state = JSON.stringify([camera.configured, camera.drawn, camera.drift]);
    if (state === this.shown) return;
    this.shown = state;
    this.form.elements.dwell.placeholder = `Dwell: ${camera.dwell} s`;
    this.form.querySelector("ul").replaceChildren(...this.areas().map((area) => this.listItem(area)));
    this.setDraft(this.draft);
  }

  areas() {
    return ["configured", "drawn"].flatMap((origin) =>
      Object.keys(KINDS).flatMap((kind) =>
        Object.entries(this.camera[origin][kind]).map(([name, area]) => (
          { origin, kind, name, points: area.points ?? area }
        )),
      ),
    );
  }

  zoneLabels() {
    return this.areas()
      .filter((area) => area.kind === "zones")
      .map((area) => {
        const [x, y] = this.inFrame(area.points).reduce((a, b) => (b[1] < a[1] ? b : a));
        return [area.name, [x, y, x, y]];
      });
  }

  // Areas are kept in the reference's coordinates, and follow a camera that has been nudged.
  inFrame(points) {
    const [dx, dy] = this.camera.drift;
    return points.map(([x, y]) => [x + dx, y + dy]);
  }

  followPointer(view) {
    const place = (pointer) => {
      const { left, top, width, height } = view.getBoundingClientRect();
      const inView = [(pointer.clientX - left) / width, (pointer.clientY - top) / height];
      return inView.map((value, axis) => clamp(value - this.camera.drift[axis]));
    };
    let start = null;
    let dragged = false;
    view.onpointerdown = (pointer) => {
      if (this.form.hidden) return;
      [start, dragged] = [place(pointer), false];
      view.setPointerCapture(pointer.pointerId);
    };
    view.onpointermove = (pointer) => {
      if (!start) return;
      const [[x0, y0], [x1, y1]] = [start, place(pointer)];
      dragged ||= Math.hypot(x1 - x0, y1 - y0) > LEAST_DRAG;
      if (dragged) this.setDraft([[x0, y0], [x1, y0], [x1, y1], [x0, y1]]);
    };
    view.onpointerup = () => {
      if (start && !dragged) this.setDraft([...this.draft, start]);
      start = null;
    };
  }

  setDraft(points) {
    this.draft = points;
    this.form.querySelector(".save").disabled = points.length < 3;
    this.form.querySelector(".clear").disabled = !points.length;
    this.svg.replaceChildren(
      ...this.areas().map((area) => polygon(this.inFrame(area.points), area.kind)),
      polygon(this.inFrame(points), "draft"),
      ...this.inFrame(points).map((point) => polygon([point, point], "corner")),
    );
  }

  async save() {
    const { zone, dwell } = this.form.elements;
    const { drawn } = this.camera;
    const kind = this.kind.value;
    const named = { points: this.draft, dwell: dwell.value === "" ? null : Number(dwell.value) };
    const grown =
      kind === "zones" ? { ...drawn.zones, [zone.value]: named } : [...drawn[kind], this.draft];
    if (await command(this.path, "PUT", { ...drawn, [kind]: grown })) {
      zone.value = dwell.value = "";
      this.setDraft([]);
    }
  }

  listItem({ origin, kind, name }) {
    const text = kind === "zones" ? `${KINDS[kind]}: ${name}` : KINDS[kind];
    const remove = () => {
      const drawn = structuredClone(this.camera.drawn);
      if (kind === "zones") delete drawn.zones[name];
      else drawn[kind].splice(Number(name), 1);
      command(this.path, "PUT", drawn);
    };
    const action =
      origin === "drawn"
        ? element("button", { type: "button", textContent: "Remove", onclick: remove })
        : element("span", { className: "quiet", textContent: "in the config file" });
    return element("li", { className: "bar" }, text, action);
  }
}

function clamp(value) {
  return Math.round(1e4 * Math.min(1, Math.max(0, value))) / 1e4;
}

function polygon(points, className) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", "polygon");
  made.setAttribute("points", points.join(" "));
  made.setAttribute("class", className);
  return made;
}
