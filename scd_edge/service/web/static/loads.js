// What views need from the server. A view asks at each redraw, and is given what has come so far.
// A load is fetched again when its version changes or it has failed, and dropped when none asks.

import { Failure, request } from "./api.js";
import { state, update, updateEntry } from "./state.js";

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 10000;
const asked = new Set();

// Gives { value, error, path }. Until a new version comes, these are of the one before.
export function data(name, path, version) {
  return load(name, path, `${state.site.run} ${version}`);
}

// The value is { url, aspect }. `stamp` comes back with the version that it was given for.
// A page that is not being kept up to date would miss a new privacy mask, so it holds no pictures.
export function media(path, version, stamp) {
  if (document.hidden || state.connection !== "open") return {};
  return load(`${path} ${state.site.masks}`, path, `${state.site.run} ${version}`, stamp);
}

// What changes with each event. Those that waited for a full disk can be read once they are stored.
export function revisionOf(cameras) {
  return cameras.map((camera) => `${camera.revision} ${camera.store_failing}`).join();
}

// After each redraw.
export function dropUnasked() {
  const unasked = Object.keys(state.loads).filter((name) => !asked.has(name));
  asked.clear();
  if (!unasked.length) return;
  const loads = { ...state.loads };
  for (const name of unasked) {
    release(loads[name].value);
    delete loads[name];
  }
  update({ loads });
}

function load(name, path, version, stamp) {
  asked.add(name);
  const known = state.loads[name] ?? {};
  const isDue = known.version !== version || performance.now() >= known.retryAt;
  if (isDue && !known.fetching && !document.hidden) fetchAgain(name, known, { path, version, stamp });
  return known;
}

async function fetchAgain(name, known, wanted) {
  const fetching = Symbol();
  updateEntry("loads", name, { ...known, fetching });
  let outcome;
  try {
    outcome = { ...wanted, value: await opened(await request(wanted.path)) };
  } catch (error) {
    const waitMs = Math.min(LONGEST_RETRY_MS, 2 * known.waitMs || FIRST_RETRY_MS);
    outcome = { ...known, version: wanted.version, error, waitMs, retryAt: performance.now() + waitMs };
  }
  const isStillWanted = state.loads[name]?.fetching === fetching;
  if (isStillWanted) updateEntry("loads", name, outcome);
  if (!outcome.error) release(isStillWanted ? known.value : outcome.value);
}

async function opened(content) {
  if (!(content instanceof Blob)) return content;
  const url = URL.createObjectURL(content);
  if (content.type === "video/mp4") return { url };
  const picture = Object.assign(new Image(), { src: url });
  try {
    await picture.decode();
  } catch {
    release({ url });
    throw new Failure("the picture is damaged");
  }
  return { url, aspect: picture.naturalWidth / picture.naturalHeight };
}

function release(value) {
  if (value?.url) URL.revokeObjectURL(value.url);
}
