// What the parts of the page share. Text reaches the page only through textContent.

export class TokenError extends Error {
  message = "the token is missing or wrong";
}

// The server has answered, so asking again would not help.
export class Refusal extends Error {}

export async function request(path, method = "GET", body = undefined) {
  const headers = { "Content-Type": "application/json" };
  if (localStorage.token) headers.Authorization = `Bearer ${localStorage.token}`;
  // A command has no time limit: erasing under a new privacy mask can take minutes.
  const signal = method === "GET" ? AbortSignal.timeout(10000) : null;
  const options = { method, headers, signal, cache: "no-store", body: JSON.stringify(body) };
  const response = await fetch(path, options);
  if (response.status === 401) throw new TokenError();
  if (!response.ok) {
    const { error } = await response.json().catch(() => ({}));
    throw new Refusal(error ?? `the answer was ${response.status}`);
  }
  return response;
}

export async function command(path, method = "POST", makeBody = () => ({})) {
  showNotice("");
  try {
    await request(path, method, await makeBody());
    return true;
  } catch (error) {
    const cause = error instanceof TypeError ? "scd-run did not answer" : error.message;
    showNotice(`The command failed: ${cause}.`);
    return false;
  }
}

// It stays until it is closed or replaced.
export function showNotice(text) {
  const notice = document.querySelector("#notice");
  notice.hidden = !text;
  notice.querySelector("span").textContent = text;
  notice.querySelector("button").onclick = () => showNotice("");
}

// Runs one piece of work at a time, and does not make the caller wait for it.
export class Background {
  run(work) {
    this.running ??= work().catch(console.warn).finally(() => (this.running = null));
  }
}

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function fromTemplate(id) {
  return document.getElementById(id).content.firstElementChild.cloneNode(true);
}

export function setPill(pill, text, tone) {
  pill.textContent = text;
  pill.dataset.tone = tone;
}

export function percent(share) {
  return `${100 * share}%`;
}

// A date, or for a recording that has none, the time since its start.
export function when(unixTime, start) {
  if (start === null) {
    return new Date(1000 * unixTime).toLocaleString([], { timeStyle: "medium", dateStyle: "medium" });
  }
  if (unixTime < start) return "an earlier run";
  const seconds = Math.floor(unixTime - start);
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  const padded = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(seconds % 60)}`;
}
