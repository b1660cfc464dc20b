// Points, boxes and polygons, in 0..1 of a view.

export function clamp(value, least = 0, most = 1) {
  return Math.min(most, Math.max(least, value));
}

export function percent(share) {
  return `${(100 * share).toFixed(2)}%`;
}

export function boxBetween([x0, y0], [x1, y1]) {
  return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
}

export function cornersOf([x0, y0, x1, y1]) {
  return [
    [x0, y0],
    [x1, y0],
    [x1, y1],
    [x0, y1],
  ];
}

// Areas and the history are kept in the reference's coordinates, and follow a nudged camera.
export function inFrame([x, y], { drift }) {
  return [x + drift[0], y + drift[1]];
}

export function inReference(point, { drift }) {
  return point.map((value, axis) => Math.round(1e4 * clamp(value - drift[axis])) / 1e4);
}
