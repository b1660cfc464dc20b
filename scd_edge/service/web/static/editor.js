// The form and the list with which areas are drawn, and the draft on the picture.

import { KINDS, areaLabel, areasOf, isSameArea, outlines } from "./areas.js";
import { h } from "./dom.js";
import {
  alterDraft,
  editArea,
  movableAreas,
  removeArea,
  saveDraft,
  startDraft,
  stopEditing,
} from "./editing.js";
import { button, commandButton, field, select } from "./parts.js";
import { state } from "./state.js";
import { duration } from "./times.js";

const CHOICES = [
  ["zones", "Zone: report here"],
  ["ignore", "Ignore"],
  ["privacy", "Privacy: black out"],
];
const DIRECTIONS = { appeared: "appears", removed: "disappears", replaced: "changes" };

export function editorLayers(camera) {
  const { points, original } = state.editors[camera.key];
  const others = areasOf(camera).filter((area) => !isSameArea(area, original));
  const movable = points.length ? points : movableAreas(camera).flatMap((area) => area.points);
  const corners = movable.map((point) => ({ kind: "corner", points: [point, point] }));
  return [
    outlines(camera, [...others, { kind: "draft", points }, ...corners]),
    others.map((area) => areaLabel(camera, area)),
  ];
}

export function editorPanel(camera) {
  return h(
    "section.card.panel.editor",
    h(
      "div.bar",
      h("h2", "Areas"),
      button("Done", () => stopEditing(camera)),
    ),
    form(camera),
    h(
      "ul.areas",
      areasOf(camera).map((area) => listItem(camera, area)),
    ),
  );
}

function form(camera) {
  const draft = state.editors[camera.key];
  const { kind, points, original, isSaving } = draft;
  const input = (name, properties) =>
    h("input", {
      value: draft[name],
      oninput: ({ target }) => alterDraft(camera, { [name]: target.value }),
      ...properties,
    });
  const onsubmit = (submit) => {
    submit.preventDefault();
    saveDraft(camera);
  };
  return h(
    "form",
    { onsubmit },
    h(
      "p.quiet",
      "Drag across the picture for a rectangle, or tap each corner. Drag a corner to move it.",
    ),
    original
      ? h("h3", `Editing: ${original.label}`)
      : select("Kind of area", kind, CHOICES, (kind) => alterDraft(camera, { kind })),
    kind === "zones" &&
      h(
        "div.fields",
        field(
          "Name",
          input("name", {
            required: true,
            maxlength: 64,
            pattern: ".*\\S.*",
            title: "Give the zone a name.",
          }),
        ),
        field(
          "Dwell in seconds",
          input("dwell", { type: "number", min: 0, step: "any", placeholder: `${camera.dwell}` }),
        ),
      ),
    h(
      "div.tools",
      h(
        "button.primary",
        { disabled: points.length < 3, "aria-disabled": state.busy[camera.key] },
        "Save",
      ),
      button("Undo corner", () => alterDraft(camera, { points: points.slice(0, -1) }), {
        disabled: !points.length || isSaving,
      }),
      button(original ? "Cancel" : "Clear", () => startDraft(camera), {
        disabled: !(points.length || original) || isSaving,
      }),
    ),
    isSaving &&
      kind === "privacy" &&
      h("p", { role: "status" }, "Erasing what the mask covers. This can take minutes."),
  );
}

function listItem(camera, area) {
  const { kind, label, origin } = area;
  const isDrawn = origin === "drawn";
  const notes = [kind === "zones" && rulesOf(camera, area), !isDrawn && "in the config file"]
    .flat()
    .filter(Boolean);
  return h(
    "li",
    h("div.map", outlines(camera, [area])),
    h("div.words", h("h3", label), notes.length && h("p.quiet", notes.join(", "))),
    isDrawn && button("Edit", () => editArea(camera, area), { "aria-label": `Edit ${label}` }),
    isDrawn &&
      commandButton(camera, "Remove", () => removeArea(camera, area), {
        "aria-label": `Remove ${label}`,
      }),
  );
}

function rulesOf(camera, { name, rules }) {
  return [
    KINDS.zones,
    `dwell ${rules.dwell ?? camera.dwell} s`,
    rules.directions && `what ${rules.directions.map((each) => DIRECTIONS[each]).join(" or ")}`,
    rules.labels && `only ${rules.labels.join(" or ")}`,
    rules.threshold && `threshold ${rules.threshold}`,
    rules.hours?.join(" and "),
    rules.remind_every && `reminder every ${duration(rules.remind_every)}`,
    camera.unable_to_report.includes(name) && "can report nothing",
  ];
}
