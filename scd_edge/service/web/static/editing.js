// Drawing, altering and removing a camera's areas. A draft is kept until it is saved or given up.

import { Failure, request } from "./api.js";
import { areasOf, isSameArea } from "./areas.js";
import { boxBetween, cornersOf, inReference } from "./geometry.js";
import { follow, pointOf } from "./gesture.js";
import { command } from "./session.js";
import { state, updateEntry } from "./state.js";

const REACH_PX = 20;
// `original` is the saved area that the draft will replace.
const BLANK = {
  kind: "zones",
  name: "",
  dwell: "",
  points: [],
  original: null,
  isAltered: false,
  isSaving: false,
};
const ERASE_QUESTION =
  "Save this privacy mask? What it covers is erased from all of this camera's stored pictures, " +
  "clips and history. This cannot be undone, even by removing the mask.";

export function hasUnsavedDraft() {
  return Object.values(state.editors).some(isUnsaved);
}

export function startDraft({ key }) {
  updateEntry("editors", key, { ...BLANK, kind: state.editors[key]?.kind ?? BLANK.kind });
}

export function alterDraft({ key }, changes) {
  updateEntry("editors", key, { ...state.editors[key], isAltered: true, ...changes });
}

export function stopEditing(camera) {
  if (mayDiscard(camera)) updateEntry("editors", camera.key, null);
}

export function editArea(camera, original) {
  if (!mayDiscard(camera)) return;
  const { kind, name = "", points, rules } = original;
  updateEntry("editors", camera.key, {
    ...BLANK,
    kind,
    name,
    points,
    original,
    dwell: `${rules?.dwell ?? ""}`,
  });
}

// A drag moves a corner, or makes a rectangle where there is no draft yet. Nothing wipes a draft.
export function draw(press, camera) {
  const { points, isSaving } = state.editors[camera.key];
  if (isSaving) return;
  const place = (point) => inReference(point, camera);
  const setPoints = (points) => alterDraft(camera, { points });
  const addCorner = (point) => setPoints([...points, place(point)]);
  const held = cornerUnder(press, camera, points.length ? [{ points }] : movableAreas(camera));
  if (held) {
    const drag = (_, to) => {
      if (!state.editors[camera.key].points.length) editArea(camera, held.area);
      setPoints(held.area.points.with(held.index, place(to)));
    };
    // A new area may begin at the corner of a saved one.
    follow(press, { drag, tap: points.length ? null : addCorner });
  } else if (points.length) {
    follow(press, { tap: addCorner, drop: (_, to) => addCorner(to) });
  } else {
    follow(press, {
      tap: addCorner,
      drag: (from, to) => setPoints(cornersOf(boxBetween(place(from), place(to)))),
    });
  }
}

export function movableAreas(camera) {
  return areasOf(camera).filter((area) => area.origin === "drawn");
}

export async function saveDraft(camera) {
  const { kind, points, dwell, original, name: typed } = state.editors[camera.key];
  if (state.busy[camera.key] || (kind === "privacy" && !confirm(ERASE_QUESTION))) return;
  const name = typed.trim();
  alterDraft(camera, { isSaving: true });
  const isDone = await changeAreas(camera, (areas) => {
    const namesake = areas.find(
      (area) => kind === "zones" && area.name === name && !isSameArea(area, original),
    );
    if (namesake) throw new Failure(`there is a zone named “${name}” already; choose another name`);
    const index = areas.findIndex((area) => isSameArea(area, original));
    const rules = { ...areas[index]?.rules, points, dwell: dwell === "" ? null : Number(dwell) };
    const area = { origin: "drawn", kind, name, points, rules };
    return index < 0 ? [...areas, area] : areas.with(index, area);
  });
  if (!state.editors[camera.key]) return;
  if (isDone) startDraft(camera);
  else alterDraft(camera, { isSaving: false });
}

export function removeArea(camera, removed) {
  return changeAreas(camera, (areas) => areas.filter((area) => !isSameArea(area, removed)));
}

// It starts from the server's areas, for another tab may have added a mask since the last poll.
function changeAreas({ key }, change) {
  return command(key, "areas", "PUT", async () => {
    const camera = (await request("api/cameras")).cameras.find((camera) => camera.key === key);
    if (!camera) throw new Failure("scd-run no longer has this camera");
    const drawn = change(areasOf(camera)).filter((area) => area.origin === "drawn");
    const of = (kind) => drawn.filter((area) => area.kind === kind);
    return {
      zones: Object.fromEntries(of("zones").map(({ name, rules }) => [name, rules])),
      ignore: of("ignore").map(({ points }) => points),
      privacy: of("privacy").map(({ points }) => points),
    };
  });
}

function isUnsaved(draft) {
  return draft?.isAltered && draft.points.length > 0 && !draft.isSaving;
}

function mayDiscard({ key }) {
  return (
    !isUnsaved(state.editors[key]) ||
    confirm("The area that you have drawn is not saved. Discard it?")
  );
}

function cornerUnder(press, camera, areas) {
  const [x, y] = inReference(pointOf(press), camera);
  const { clientWidth: width, clientHeight: height } = press.currentTarget;
  const corners = areas.flatMap((area) =>
    area.points.map(([ownX, ownY], index) => ({
      area,
      index,
      px: Math.hypot(width * (ownX - x), height * (ownY - y)),
    })),
  );
  return corners.filter(({ px }) => px <= REACH_PX).sort((a, b) => a.px - b.px)[0];
}
