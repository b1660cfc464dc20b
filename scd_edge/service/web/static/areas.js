// Zones, ignore masks and privacy masks: shown over the picture, and drawn with mouse or finger.

import { command, element, request } from "./page.js";

const KINDS = { zones: "Zone", ignore: "Ignored area", privacy: "Privacy mask" };
const LEAST_DRAG = 0.02;
const ERASE_QUESTION =
  "Save this privacy mask? What it covers is erased from all of this camera's stored pictures " +
  "and history. This cannot be undone, even by removing the mask.";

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
    const kind = this.kind.value;
    if (kind === "privacy" && !confirm(ERASE_QUESTION)) return;
    const named = { points: this.draft, dwell: dwell.value === "" ? null : Number(dwell.value) };
    const { draft } = this;
    this.setDraft([]);
    const erasing = this.form.querySelector(".erasing");
    erasing.hidden = kind !== "privacy";
    const isDone = await this.change((drawn) => {
      if (kind === "zones") drawn.zones = { ...drawn.zones, [zone.value]: named };
      else drawn[kind].push(draft);
    });
    erasing.hidden = true;
    if (isDone) zone.value = dwell.value = "";
    else this.setDraft(draft);
  }

  // It starts from the server's areas, for another tab may have added a mask since the last poll.
  change(alter) {
    return command(this.path, "PUT", async () => {
      const { cameras } = await (await request("api/cameras")).json();
      const { drawn } = cameras.find((camera) => camera.key === this.camera.key);
      alter(drawn);
      return drawn;
    });
  }

  listItem({ origin, kind, name, points }) {
    const text = kind === "zones" ? `${KINDS[kind]}: ${name}` : KINDS[kind];
    const remove = () =>
      this.change((drawn) => {
        if (kind === "zones") delete drawn.zones[name];
        else drawn[kind] = drawn[kind].filter((area) => `${area}` !== `${points}`);
      });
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
