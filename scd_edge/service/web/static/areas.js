// A camera's zones, ignored areas and privacy masks: their names, and their outlines.

import { h } from "./dom.js";
import { inFrame } from "./geometry.js";
import { mark } from "./parts.js";

export const KINDS = { zones: "Zone", ignore: "Ignored area", privacy: "Privacy mask" };

// Each is { origin, kind, label, points }. A zone also has its `name` and its own `rules`.
export function areasOf(camera) {
  return Object.keys(KINDS).flatMap((kind) =>
    ["configured", "drawn"]
      .flatMap((origin) => Object.entries(camera[origin][kind]).map((entry) => [origin, ...entry]))
      .map(([origin, name, area], index) =>
        kind === "zones"
          ? { origin, kind, name, label: area.title ?? name, points: area.points, rules: area }
          : { origin, kind, label: `${KINDS[kind]} ${index + 1}`, points: area },
      ),
  );
}

// A mask has no name, and its number changes when another is removed.
export function isSameArea(one, other) {
  if (one.origin !== other?.origin || one.kind !== other.kind) return false;
  return one.kind === "zones" ? one.name === other.name : `${one.points}` === `${other.points}`;
}

export function zoneTitle(camera, name) {
  return camera.configured.zones[name]?.title ?? camera.drawn.zones[name]?.title ?? name;
}

// Each shape is { kind, points }, and its kind is its class.
export function outlines(camera, shapes) {
  const polygon = ({ kind, points }) =>
    h("polygon", { class: kind, points: points.map((point) => inFrame(point, camera)).join(" ") });
  return h(
    "svg.outlines",
    { viewBox: "0 0 1 1", preserveAspectRatio: "none" },
    shapes.map(polygon),
  );
}

export function areaLabel(camera, { kind, name, label, points }) {
  const [x, y] = inFrame(
    points.reduce((a, b) => (b[1] < a[1] ? b : a)),
    camera,
  );
  const share = kind === "zones" && Math.round(100 * camera.shares[name]);
  return mark(
    [x, y, x, y],
    kind === "zones" ? "blue" : "grey",
    share ? `${label}: ${share}% changed` : label,
  );
}
