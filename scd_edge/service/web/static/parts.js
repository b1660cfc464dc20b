// Small parts that several views have.

import { addressWith, link, parameters } from "./addresses.js";
import { h } from "./dom.js";
import { percent } from "./geometry.js";
import { command } from "./session.js";
import { state } from "./state.js";

export function pill(text, tone, className) {
  return h("span.pill", { "data-tone": tone, class: className }, text);
}

export function button(text, onclick, properties = {}) {
  return h("button", { type: "button", onclick, ...properties }, text);
}

// It rests while its camera is busy. `action` is the command's path, or a function that gives it.
export function commandButton(camera, text, action, properties = {}) {
  const act = typeof action === "string" ? () => command(camera.key, action) : action;
  const onclick = () => void (state.busy[camera.key] || act());
  return button(text, onclick, { "aria-disabled": state.busy[camera.key], ...properties });
}

// `choices` are pairs of a value and its text.
export function select(label, value, choices, onchoose) {
  const options = choices.map(([own, text]) =>
    h("option", { value: own, selected: own === value }, text),
  );
  return field(
    label,
    h("select", { "aria-label": label, onchange: ({ target }) => onchoose(target.value) }, options),
  );
}

export function field(label, control) {
  return h("label.field", h("span", label), control);
}

// A frame on a picture. Its label keeps clear of the picture's edges.
export function mark([x0, y0, x1, y1], tone, label) {
  const style = `left:${percent(x0)};top:${percent(y0)};width:${percent(x1 - x0)};height:${percent(y1 - y0)}`;
  const sides = [y0 < 0.1 && "high", x0 > 0.65 && "right"].filter(Boolean).join(" ");
  return h("div.mark", { style, class: sides, "data-tone": tone }, label && h("span", label));
}

// Stands in for a load that has failed or has not come.
export function placeholder({ error }) {
  return h("p.empty", error ? `This cannot be shown: ${error.message}.` : "Loading…");
}

export function pageNumber() {
  return Math.max(1, Number.parseInt(parameters().page) || 1);
}

export function pager(total, perPage) {
  const [page, last] = [pageNumber(), Math.max(1, Math.ceil(total / perPage))];
  const step = (text, to) =>
    to < 1 || to > last
      ? h("span.button", { "aria-disabled": true }, text)
      : link("a.button", addressWith({ page: to > 1 && to }), text);
  // The next page is read from its top.
  const onclick = ({ target, currentTarget }) => {
    if (target.href)
      currentTarget.parentNode.firstElementChild.scrollIntoView({ block: "nearest" });
  };
  const place = h("span.quiet", `Page ${page.toLocaleString()} of ${last.toLocaleString()}`);
  const steps = [step("Newer", Math.min(page - 1, last)), place, step("Older", page + 1)];
  return (last > 1 || page > 1) && h("nav.bar.pager", { "aria-label": "Pages", onclick }, steps);
}

export function counted(count, noun) {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}
