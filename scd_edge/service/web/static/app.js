// Asks the server how things stand, a few times a second, and passes that to each part.

import { CameraCard } from "./camera.js";
import { drawTimeline, dropEventPictures, showEvents } from "./events.js";
import { Background, TokenError, request, showNotice } from "./page.js";

const POLL_MS = 250;
const cameras = new Map();
const login = document.querySelector("#login");

login.onsubmit = (submit) => {
  submit.preventDefault();
  localStorage.token = login.querySelector("input").value.trim();
  showNotice("");
  poll();
};

// A page that is not being kept up to date would miss a new privacy mask, so it holds no pictures.
document.onvisibilitychange = () => document.hidden && dropAllPictures();

function dropAllPictures() {
  for (const key of cameras.keys()) dropPictures(key);
}

function dropPictures(key) {
  cameras.get(key).card.dropPicture();
  dropEventPictures(key);
}

async function refresh() {
  const site = await (await request("api/cameras")).json();
  if (document.hidden) return;
  login.hidden = true;
  document.querySelector("main").hidden = false;
  document.querySelector("#box").textContent = site.name;
  Object.assign(document.querySelector("#unwatched"), {
    hidden: !site.unwatched.length,
    textContent: `Not being watched: ${site.unwatched.join(", ")}. The log of scd-run says why.`,
  });
  for (const key of cameras.keys()) {
    if (!site.cameras.some((camera) => camera.key === key)) location.reload();
  }
  site.cameras.forEach(refreshCamera);
  const all = [...cameras.values()].flatMap((known) => known.events);
  showEvents(all);
  drawTimeline(site.cameras, all);
}

// It waits for nothing, so that a camera with a busy disk holds up no other.
function refreshCamera(camera) {
  const { key, start } = camera;
  // Events and pictures that waited for a full disk can be read only once they are stored.
  const revision = `${camera.revision} ${camera.store_failing}`;
  if (!cameras.has(key)) {
    cameras.set(key, { card: new CameraCard(camera), events: [], loading: new Background() });
    document.querySelector("#cameras").append(cameras.get(key).card.root);
  }
  const known = cameras.get(key);
  const masks = JSON.stringify([camera.configured.privacy, camera.drawn.privacy]);
  if (known.masks !== masks || (known.wasFailing && !camera.store_failing)) dropPictures(key);
  Object.assign(known, { masks, wasFailing: camera.store_failing });
  known.card.show(camera);
  if (known.revision === revision) return;
  known.loading.run(async () => {
    const list = await (await request(`api/cameras/${key}/events`)).json();
    Object.assign(known, { revision, events: list.map((event) => ({ ...event, key, start })) });
  });
}

async function poll() {
  try {
    if (!document.hidden) await refresh();
  } catch (error) {
    dropAllPictures();
    if (error instanceof TokenError) {
      if (localStorage.token) showNotice("That token is wrong.");
      login.hidden = false;
      document.querySelector("main").hidden = true;
      return;
    }
    for (const known of cameras.values()) {
      known.card.showUnreachable();
      known.revision = null;
    }
  }
  setTimeout(poll, POLL_MS);
}

poll();
