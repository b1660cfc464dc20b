// What views need from the server. A view asks at each redraw, and is given what has come so far.
// A load is fetched again when its version changes or it has failed, and dropped when none asks.

import { Failure, request } from "./api.js";
import { state, update, updateEntry } from "./state.js";

const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 10000;
const WORDS_FIRST_FOR_MS = 500;
const asked = new Map();

// Gives { value, error, path }. Until a new version comes, these are of the one before.
export function data(name, path, version) {
  return load(name, { path, version });
}

// The value is { url, aspect }. `stamp` comes back with the version that it was given for.
// A page that is not being kept up to date would miss a new privacy mask, so it holds no pictures.
export function media(path, version, stamp) {
  if (document.hidden || state.connection !== "open") return {};
  return load(`${path} ${state.site.masks}`, { path, version, stamp, isMedia: true });
}

// What changes with each event. Those that waited for a full disk can be read once they are stored.
export function revisionOf(cameras) {
  return cameras.map((camera) => `${camera.revision} ${camera.store_failing}`).join();
}

// After each redraw.
export function fetchAsked() {
  const loads = {};
  for (const [name, known] of Object.entries(state.loads)) {
    if (asked.has(name)) loads[name] = known;
    else release(known.value);
  }
  if (Object.keys(loads).length < Object.keys(state.loads).length) update({ loads });
  // A browser makes few requests at once, so pictures wait until a new view has its words.
  const isAwaited = ({ version, fetching } = {}) =>
    !version && !(performance.now() > fetching?.since + WORDS_FIRST_FOR_MS);
  const needsWords = [...asked].some(([name, { isMedia }]) => !isMedia && isAwaited(loads[name]));
  for (const [name, wanted] of asked) {
    const known = loads[name] ?? {};
    const isDue = known.version !== wanted.version || performance.now() >= known.retryAt;
    const mayStart =
      !known.fetching && !document.hidden && !(wanted.isMedia && needsWords && !known.value);
    if (isDue && mayStart) fetchAgain(name, known, wanted);
  }
  asked.clear();
}

function load(name, wanted) {
  asked.set(name, { ...wanted, version: `${state.site.run} ${wanted.version}` });
  return state.loads[name] ?? {};
}

async function fetchAgain(name, known, wanted) {
  const fetching = { since: performance.now() };
  updateEntry("loads", name, { ...known, fetching });
  let outcome;
  try {
    outcome = { ...wanted, value: await opened(await request(wanted.path)) };
  } catch (error) {
    const waitMs = Math.min(LONGEST_RETRY_MS, 2 * known.waitMs || FIRST_RETRY_MS);
    outcome = {
      ...known,
      version: wanted.version,
      error,
      waitMs,
      retryAt: performance.now() + waitMs,
    };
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
