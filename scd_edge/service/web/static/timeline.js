// A lane for each camera, with its events and the times when nothing was watching it.

import { eventAddress, go } from "./addresses.js";
import { withQuery } from "./api.js";
import { h } from "./dom.js";
import { clamp, percent } from "./geometry.js";
import { follow, pointOf } from "./gesture.js";
import { data, revisionOf } from "./loads.js";
import { button, placeholder } from "./parts.js";
import { serverNow, state, update } from "./state.js";
import { DAY, HOUR, MINUTE, MONTH, between, ticks } from "./times.js";

const SPANS = [MINUTE, 10 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, MONTH, 3 * MONTH, 12 * MONTH];
const LEAST_WIDTH = 0.006; // of a mark, as a share of the lane
const REACH_PX = 12;
const NEXT_FRAME_WITHIN_S = 30;
const KEY = [
  ["change", "Change"],
  ["camera", "Could not see"],
  ["unwatched", "Not watched"],
];

export function timeline(cameras) {
  const period = periodOf(cameras);
  const { start, end, span, origin } = period;
  const camera = cameras.length === 1 && cameras[0].key;
  // As the present moves on, it is fetched again for each 200th of the lane.
  const version = `${camera} ${span} ${Math.round((200 * end) / span)} ${revisionOf(cameras)}`;
  const load = data("timeline", withQuery("api/timeline", { camera, start, end }), version);
  const marked = ticks(start, end, innerWidth >= 700 ? 7 : camera ? 4 : 3, origin).map(
    ([time, label]) => [period.place(time), label],
  );
  // A label is centred on its tick, except near the ends.
  const shift = (place) => percent(-(place < 0.1 ? 5 * place : place > 0.9 ? 5 * place - 4 : 0.5));
  const tick = ([place, label]) =>
    h("span", { style: `left:${percent(place)};translate:${shift(place)}` }, label);
  const row = (each) => [
    !camera && h("span.name", each.title),
    lane(each, load.value?.[each.key], period, marked),
  ];
  return h(
    "section.card.timeline",
    h(
      "div.bar.wrap",
      h(
        "div",
        h("h2", "Timeline"),
        h("p.quiet.period", between(Math.max(start, origin ?? start), end, origin)),
      ),
      controls(period),
    ),
    load.error && placeholder(load),
    h(
      "div.lanes",
      { class: camera && "single" },
      cameras.map(row),
      h("div.axis", marked.map(tick)),
    ),
    h(
      "p.key",
      KEY.map(([kind, text]) => h("span", h("i", { class: kind }), text)),
    ),
  );
}

function periodOf(cameras) {
  // A recording's own dates may lie in the past, or run ahead of the clock.
  const latest = cameras.reduce((a, b) => (b.time > a.time ? b : a));
  const present = latest.working ? latest.time : Math.max(latest.time, serverNow());
  const span =
    state.period.span ??
    (latest.start === null ? DAY : (SPANS.find((span) => span >= present - latest.start) ?? DAY));
  const end = Math.min(present, state.period.end ?? present);
  const show = (end, span) => update({ period: { span, end: end >= present ? null : end } });
  return {
    start: end - span,
    end,
    span,
    present,
    origin: latest.start,
    place: (time) => 1 - (end - time) / span,
    move: (share) => show(end + share * span, span),
    // The time at `place` stays where it is.
    zoom: (wanted, place) => {
      const next = clamp(wanted, SPANS[0], SPANS.at(-1));
      show(end + (1 - place) * (next - span), next);
    },
  };
}

function controls({ end, span, present, move, zoom }) {
  const isNow = end === present;
  const control = (sign, label, isOff, act) =>
    button(sign, act, { "aria-label": label, title: label, disabled: isOff });
  const zoomTo = (next) => () => zoom(next, isNow ? 1 : 0.5);
  const [wider, narrower] = [SPANS.find((own) => own > span), SPANS.findLast((own) => own < span)];
  return h(
    "div.group",
    control("‹", "Earlier", false, () => move(-0.5)),
    control("›", "Later", isNow, () => move(0.5)),
    control("−", "Zoom out", !wider, zoomTo(wider)),
    control("+", "Zoom in", !narrower, zoomTo(narrower)),
    button("Now", () => move(Infinity), { disabled: isNow }),
  );
}

function lane(camera, { marks = [], unwatched = [] } = {}, period, marked) {
  const placed = marks.map((mark) => {
    const right = clamp(period.place(mark.ended ?? period.present), -1, 1);
    return {
      ...mark,
      left: Math.min(clamp(period.place(mark.since), -1, 2), right - LEAST_WIDTH),
      right,
    };
  });
  const bars = (kind) =>
    placed
      .filter((mark) => mark.kind === kind)
      .map(({ left, right }) => `M${left} .2H${right}V.8H${left}z`);
  const isAwaited = ([from, to]) =>
    from >= camera.time - NEXT_FRAME_WITHIN_S && camera.working && to - from < NEXT_FRAME_WITHIN_S;
  const gap = (times) => {
    const [left, right] = times.map((time) => clamp(period.place(time)));
    return h("i.unwatched", { style: `left:${percent(left)};width:${percent(right - left)}` });
  };
  const onpointerdown = (press) => {
    const reach = REACH_PX / press.currentTarget.clientWidth;
    follow(press, {
      drag: ([from], [to]) => period.move(from - to),
      tap: ([place]) => open(camera, nearest(placed, place, reach), period),
    });
  };
  // A bare wheel scrolls the page. A pinch on a touchpad comes as a wheel with Ctrl.
  const onwheel = (wheel) => {
    if (!wheel.ctrlKey) return;
    wheel.preventDefault();
    period.zoom(period.span * Math.exp(clamp(wheel.deltaY, -40, 40) / 100), pointOf(wheel)[0]);
  };
  return h(
    "div.lane",
    { onpointerdown, onwheel },
    h("div", unwatched.filter((times) => !isAwaited(times)).map(gap)),
    h(
      "svg",
      { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": true },
      h("path.grid", { d: marked.map(([place]) => `M${place} 0V1`).join("") }),
      ["camera", "change"].map((kind) => h("path", { class: kind, d: bars(kind).join("") })),
    ),
  );
}

// Of marks that overlap, the shortest is meant.
function nearest(marks, place, reach) {
  const distance = ({ left, right }) => Math.max(0, left - place, place - right);
  const near = marks.filter((mark) => distance(mark) <= reach);
  return near.sort((a, b) => distance(a) - distance(b) || a.right - a.left - (b.right - b.left))[0];
}

// A mark that stands for several events is zoomed in on, until they come apart.
function open(camera, mark, period) {
  if (!mark) return;
  if (mark.count === 1 || period.span <= SPANS[0]) go(eventAddress(camera.key, mark.id));
  else period.zoom(period.span / 8, clamp(period.place(mark.since)));
}
