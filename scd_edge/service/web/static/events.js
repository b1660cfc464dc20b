// Events as cards with their pictures, and as bars on a timeline.

import { Refusal, command, element, fromTemplate, percent, request, setPill, when } from "./page.js";

const CARDS_AT_A_TIME = 12;
const OUTCOMES = { restored: "Restored", accepted: "Accepted", reset: "Reset", unwatched: "Masked" };
const cards = new Map();
let cardsWanted = CARDS_AT_A_TIME;
let timelineShown;

document.querySelector("#older").onclick = () => (cardsWanted += CARDS_AT_A_TIME);

export function showEvents(events) {
  const sorted = events.toSorted((a, b) => !!a.ended - !!b.ended || b.since - a.since);
  const linked = sorted.findIndex((event) => `#event-${event.id}` === location.hash);
  const shown = sorted.slice(0, Math.max(cardsWanted, linked + 1));
  const list = document.querySelector("#events");
  const isNew = linked >= 0 && !cards.has(sorted[linked].id);
  const roots = shown.map(card);
  // Putting a card back in its place would swallow a click that is under way.
  if (roots.length !== list.children.length || roots.some((root, i) => root !== list.children[i])) {
    list.replaceChildren(...roots);
  }
  if (isNew) roots[linked].scrollIntoView();
  for (const [id, { root }] of cards) if (!root.isConnected) cards.delete(id);
  document.querySelector("#no-events").hidden = events.length > 0;
  document.querySelector("#older").hidden = shown.length === events.length;
}

// The next `showEvents` makes these cards afresh.
export function dropEventPictures(key) {
  for (const card of cards.values()) {
    if (card.key !== key) continue;
    card.version = null;
    // A picture that is still on its way lands on the old canvas.
    for (const canvas of card.root.querySelectorAll("canvas")) canvas.replaceWith(element("canvas"));
  }
}

function card(event) {
  const version = `${event.type} ${event.time}`;
  if (cards.get(event.id)?.version === version) return cards.get(event.id).root;
  const root = Object.assign(fromTemplate("event"), { id: `event-${event.id}` });
  const made = { version, root, key: event.key };
  cards.set(event.id, made);
  const path = `api/cameras/${event.key}/events/${event.id}`;
  const isChange = event.kind === "change";
  const subject = isChange ? event.zones.join(", ") : event.state;
  root.querySelector("h3").textContent = subject ? `${event.camera}: ${subject}` : event.camera;
  const outcome = event.ended ? (OUTCOMES[event.reason] ?? "Over") : isChange ? "Open" : "Cannot see";
  setPill(root.querySelector(".pill"), outcome, event.ended ? "grey" : tone(event));
  root.querySelector(".when").textContent = span(event);
  root.querySelector(".pair").hidden = !isChange;
  const accept = root.querySelector("button");
  accept.hidden = !isChange || Boolean(event.ended);
  accept.onclick = () => command(`${path}/accept`);
  for (const which of isChange ? ["before", "after"] : []) {
    drawCrop(root.querySelector(`.${which}`), `${path}/${which}.jpg`, event.box).catch((error) => {
      if (!(error instanceof Refusal)) made.version = null;
    });
  }
  return root;
}

async function drawCrop(canvas, path, [x0, y0, x1, y1]) {
  const picture = await createImageBitmap(await (await request(path)).blob());
  const { width, height } = picture;
  const [w, h] = [(x1 - x0) * width, (y1 - y0) * height];
  const cropWidth = Math.max(160, 1.5 * w, 2 * h);
  const scale = 400 / Math.min(cropWidth, Math.max(width, (4 * height) / 3));
  const offset = (centre, side, room) => Math.min(0, Math.max(room - side * scale, room / 2 - centre * scale));
  Object.assign(canvas, { width: 400, height: 300 });
  const context = canvas.getContext("2d");
  context.translate(offset(x0 * width + w / 2, width, 400), offset(y0 * height + h / 2, height, 300));
  context.scale(scale, scale);
  context.drawImage(picture, 0, 0);
  Object.assign(context, { strokeStyle: "#d92638", lineWidth: 3 / scale });
  context.strokeRect(x0 * width, y0 * height, w, h);
}

export function drawTimeline(cameras, events) {
  const timeline = document.querySelector("#timeline");
  const period = Number(timeline.querySelector("select").value);
  // A recording's own dates may lie in the past, or run ahead of the clock.
  const { time: end, start } = cameras.reduce((a, b) => (b.time > a.time ? b : a));
  const state = JSON.stringify([period, Math.floor(end / 5), events.map((e) => [e.id, e.ended])]);
  if (state === timelineShown) return;
  timelineShown = state;
  const place = (time) => Math.min(1, Math.max(0, 1 - (end - time) / period));
  const bar = (event) => {
    const title = `${event.state ?? "change"}, ${span(event)}`;
    const made = element("a", { href: `#event-${event.id}`, title });
    made.dataset.tone = tone(event);
    made.style.left = percent(place(event.since));
    made.style.right = percent(1 - place(event.ended ?? end));
    return made;
  };
  const lanes = cameras.flatMap(({ key, name }) => {
    const own = events.filter((event) => event.key === key && place(event.ended ?? end) > 0);
    return [element("div", {}, name), element("div", { className: "lane" }, ...own.map(bar))];
  });
  timeline.querySelector(".lanes").replaceChildren(...lanes);
  const ends = [end - period, end].map((time) => element("span", {}, start !== null && time < start ? "" : when(time, start)));
  timeline.querySelector(".axis").replaceChildren(...ends);
}

function tone(event) {
  return event.kind === "change" ? "red" : "amber";
}

function span({ since, ended, start }) {
  return ended ? `${when(since, start)} to ${when(ended, start)}` : `Since ${when(since, start)}`;
}
