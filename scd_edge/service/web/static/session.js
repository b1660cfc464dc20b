// Keeping up with scd-run, signing in and out, and giving commands.

import { Failure, request, setToken, token } from "./api.js";
import { state, update, updateEntry } from "./state.js";

// After a command, another button may lie where the pressed one was. A second click must miss it.
const SETTLE_MS = 1000;
let latest;

export async function refresh() {
  const [ours, given] = [(latest = Symbol()), token()];
  try {
    const site = await request("api/cameras");
    if (ours !== latest) return;
    site.masks = JSON.stringify(
      site.cameras.map((camera) => [camera.configured.privacy, camera.drawn.privacy]),
    );
    update({ site, connection: "open", isTokenWrong: false, skew: site.now - Date.now() / 1000 });
  } catch (error) {
    if (ours !== latest || given !== token()) return;
    if (error.status !== 401) return update({ connection: "lost" });
    setToken("");
    update({
      site: null,
      connection: "locked",
      isTokenWrong: state.isTokenWrong || Boolean(given),
    });
  }
}

export function signIn(text) {
  setToken(text.trim());
  update({ isTokenWrong: false });
  refresh();
}

export function signOut() {
  update({ site: null, connection: "locked", notice: "" });
  signIn("");
}

// A camera takes one command at a time. Gives whether it was done.
export async function command(key, action, method = "POST", makeBody = () => ({})) {
  if (state.busy[key]) return false;
  updateEntry("busy", key, true);
  update({ notice: "" });
  try {
    await request(`api/cameras/${key}/${action}`, method, await makeBody());
    return true;
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    update({ notice: `The command failed: ${error.message}.` });
    return false;
  } finally {
    await refresh();
    setTimeout(() => updateEntry("busy", key, false), SETTLE_MS);
  }
}
