// The page's state. Views only read it, and it changes only through `update`, which redraws them.

export let state = Object.freeze({
  address: new URL(location), // names the view, and holds its filters
  connection: "starting", // or "open", "lost", or "locked" while it needs a token
  isTokenWrong: false,
  site: null, // the last answer of /api/cameras
  skew: 0, // seconds by which the server's clock is ahead
  loads: {}, // what else has been fetched, by name
  notice: "",
  busy: { __proto__: null }, // by camera: whether it has just been given a command
  editors: { __proto__: null }, // by camera: the area that is being drawn
  selection: null, // while a region is being chosen, { box }
  divider: null, // where the slider between before and after stands
  period: { span: null, end: null }, // the timeline's; with no end it follows the present
});

let draw;
let isDue = false;

export function update(changes) {
  state = Object.freeze({ ...state, ...changes });
  if (isDue) return;
  isDue = true;
  // A hidden tab gets no animation frames.
  (document.hidden ? queueMicrotask : requestAnimationFrame)(redraw);
}

// Replaces one entry of a table, such as `editors`.
export function updateEntry(table, key, value) {
  update({ [table]: { __proto__: null, ...state[table], [key]: value } });
}

export function redraw() {
  isDue = false;
  draw();
}

export function drawWith(drawer) {
  draw = drawer;
}

export function cameraOf(key) {
  return state.site.cameras.find((camera) => camera.key === key);
}

export function serverNow() {
  return Date.now() / 1000 + state.skew;
}
