// Requests to scd-run, with the token. Each failure becomes an error with a message for people.

export const ROOT = new URL("../..", import.meta.url);
const ANSWER_WITHIN_MS = 10000;
const NO_ANSWER = "scd-run is not answering";
const storage = openStorage();

export class Failure extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export function token() {
  return storage.token ?? "";
}

export function setToken(text) {
  if (text) storage.token = text;
  else delete storage.token;
}

// Gives JSON, or a Blob for a picture or a clip.
export async function request(path, method = "GET", body = undefined) {
  const headers = { "Content-Type": "application/json", ...authorization() };
  // A command has no time limit: erasing under a new privacy mask can take minutes.
  const signal = method === "GET" ? AbortSignal.timeout(ANSWER_WITHIN_MS) : null;
  let response, content;
  try {
    response = await fetch(new URL(path, ROOT), {
      method,
      headers,
      signal,
      body: JSON.stringify(body),
    });
    content = await (response.headers.get("Content-Type") === "application/json"
      ? response.json()
      : response.blob());
  } catch {
    throw new Failure(NO_ANSWER);
  }
  if (response.ok) return content;
  const ownWords = { 401: "the token is wrong", 500: "scd-run met a fault; its log says why" };
  throw new Failure(ownWords[response.status] ?? content.error ?? NO_ANSWER, response.status);
}

export function withQuery(path, values) {
  const given = Object.entries(values).filter(([, value]) => value || value === 0);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

// A header holds bytes, and no control characters. The server reads the bytes as UTF-8.
function authorization() {
  const bytes = new TextEncoder().encode(token().replace(/\p{Cc}/gu, "?"));
  return bytes.length
    ? { Authorization: `Bearer ${Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")}` }
    : {};
}

// Where site data is blocked, the token lasts as long as the tab.
function openStorage() {
  try {
    return localStorage ?? {};
  } catch {
    return {};
  }
}
