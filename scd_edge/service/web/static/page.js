// What the parts of the page share. Text reaches the page only through textContent.

export class TokenError extends Error {}

export async function request(path, method = "GET", body = undefined) {
  const headers = { "Content-Type": "application/json" };
  if (localStorage.token) headers.Authorization = `Bearer ${localStorage.token}`;
  const signal = AbortSignal.timeout(10000);
  const response = await fetch(path, { method, headers, signal, body: JSON.stringify(body) });
  if (response.status === 401) throw new TokenError();
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

export async function command(path, method = "POST", body = {}) {
  try {
    await request(path, method, body);
    return true;
  } catch (error) {
    showNotice(error.message, 6000);
    return false;
  }
}

let noticeTimer;

export function showNotice(text, milliseconds) {
  const notice = document.querySelector("#notice");
  Object.assign(notice, { textContent: text, hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (notice.hidden = true), milliseconds);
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

export function when(unixTime) {
  const date = new Date(1000 * unixTime);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { timeStyle: "medium", dateStyle: isToday ? undefined : "medium" });
}
