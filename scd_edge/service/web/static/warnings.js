// What a camera's user should know or mend, with the events that a receiver has refused.

import { Background, command, element, request } from "./page.js";

const REFUSED_SHOWN = 20;

export class Warnings {
  constructor(card, path) {
    this.path = `${path}/refused`;
    this.list = card.querySelector(".warnings");
    this.refused = card.querySelector(".refused");
    this.loading = new Background();
    this.refused.querySelector(".resend").onclick = () => this.act("resend");
    this.refused.querySelector(".discard").onclick = () => {
      if (confirm("Discard these events? The receiver will never get them.")) this.act("discard");
    };
  }

  async act(action) {
    await command(`${this.path}/${action}`);
    this.version = null;
  }

  show(camera) {
    const texts = [...camera.warnings, ...camera.receivers.flatMap(troubles)];
    if (texts.join() !== this.shown) {
      this.shown = texts.join();
      this.list.replaceChildren(...texts.map((text) => element("li", {}, `Warning: ${text}`)));
      this.list.hidden = !texts.length;
    }
    const count = camera.receivers.reduce((sum, receiver) => sum + receiver.refused, 0);
    const version = `${count} ${camera.revision}`;
    this.refused.hidden = !count;
    if (!count || version === this.version) return;
    this.loading.run(async () => {
      const entries = await (await request(this.path)).json();
      this.refused.querySelector("summary").textContent = `${events(count)} refused and set aside`;
      this.refused.querySelector("ul").replaceChildren(...entries.slice(-REFUSED_SHOWN).map(item));
      this.version = version;
    });
  }
}

function troubles({ name, waiting, late, trouble, dropped }) {
  return [
    waiting && (late || trouble) && `${events(waiting)} waiting for ${name}: ${trouble ?? "it is slow"}`,
    dropped && `${events(dropped)} dropped from the full outbox of ${name}`,
  ].filter(Boolean);
}

function item({ receiver, refusal, line }) {
  const text = `${receiver}: ${refusal} to "${line.type} ${line.state ?? "change"}" `;
  return element("li", {}, text, element("a", { href: `#event-${line.id}` }, line.id));
}

function events(count) {
  return count === 1 ? "1 event" : `${count} events`;
}
