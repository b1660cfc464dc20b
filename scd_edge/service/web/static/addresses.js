// The three views' addresses, and moving between them.

import { ROOT, withQuery } from "./api.js";
import { h } from "./dom.js";
import { state, update } from "./state.js";

export const HOME = ROOT.pathname;

export function cameraAddress(key) {
  return `${HOME}camera/${key}`;
}

export function eventAddress(key, id) {
  return `${cameraAddress(key)}/event/${encodeURIComponent(id)}`;
}

// The present view, with these parameters changed or, if empty, taken away.
export function addressWith(changes) {
  return withQuery(state.address.pathname, { ...parameters(), ...changes });
}

export function parameters() {
  return Object.fromEntries(state.address.searchParams);
}

// The camera's key and the event's id, as far as the address has them.
export function route() {
  const [, key, , id] = state.address.pathname.slice(HOME.length).split("/");
  return { key, id };
}

export function go(address, how = "pushState") {
  const from = location.pathname;
  history[how](null, "", address);
  if (location.pathname !== from) scrollTo(0, 0);
  followAddress();
}

export function followAddress() {
  update({ address: new URL(location), selection: null, divider: null });
}

export function link(selector, address, ...children) {
  const onclick = (click) => {
    if (click.ctrlKey || click.metaKey || click.shiftKey || click.altKey) return;
    click.preventDefault();
    go(address);
  };
  return h(selector, { href: address, key: address.split("?")[0], onclick }, ...children);
}
