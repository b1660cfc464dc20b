// Asks the server how things stand, a few times a second, and passes that to each part.

import { CameraCard } from "./camera.js";
import { drawTimeline, showEvents } from "./events.js";
import { TokenError, request, showNotice } from "./page.js";

const POLL_MS = 250;
const cards = new Map();
const events = new Map();
const login = document.querySelector("#login");

login.onsubmit = (submit) => {
  submit.preventDefault();
  localStorage.token = login.querySelector("input").value.trim();
  poll();
};

async function refresh() {
  const site = await (await request("api/cameras")).json();
  login.hidden = true;
  document.querySelector("main").hidden = false;
  document.querySelector("#box").textContent = site.name;
  for (const key of cards.keys()) {
    if (!site.cameras.some((camera) => camera.key === key)) location.reload();
  }
  await Promise.all(site.cameras.map(refreshCamera));
  const all = [...events.values()].flatMap((known) => known.list);
  showEvents(all);
  drawTimeline(site.cameras, all);
}

async function refreshCamera(camera) {
  if (!cards.has(camera.key)) {
    cards.set(camera.key, new CameraCard(camera));
    document.querySelector("#cameras").append(cards.get(camera.key).root);
  }
  await cards.get(camera.key).show(camera);
  if (events.get(camera.key)?.revision !== camera.revision) {
    const list = await (await request(`api/cameras/${camera.key}/events`)).json();
    for (const event of list) event.key = camera.key;
    events.set(camera.key, { revision: camera.revision, list });
  }
}

async function poll() {
  try {
    if (!document.hidden) await refresh();
  } catch (error) {
    if (error instanceof TokenError) {
      if (localStorage.token) showNotice("That token is wrong.", 4000);
      login.hidden = false;
      document.querySelector("main").hidden = true;
      return;
    }
    for (const card of cards.values()) card.showUnreachable();
    events.clear();
  }
  setTimeout(poll, POLL_MS);
}

poll();
