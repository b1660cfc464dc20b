// Asks the server how things stand, and draws the view that the address names.

import { HOME, cameraAddress, followAddress, link, route } from "./addresses.js";
import { token } from "./api.js";
import { h, patch } from "./dom.js";
import { hasUnsavedDraft } from "./editing.js";
import { fetchAsked } from "./loads.js";
import { button, field } from "./parts.js";
import { refresh, signIn, signOut } from "./session.js";
import { cameraOf, drawWith, redraw, state, update } from "./state.js";
import { allCamerasView } from "./view_all.js";
import { cameraView } from "./view_camera.js";
import { eventView } from "./view_event.js";

const POLL_MS = 1000;
const LIVE_POLL_MS = 250; // while one camera fills the page

// A site's only camera is shown at once.
function chosenCamera() {
  const [{ key }, cameras = []] = [route(), state.site?.cameras];
  return key ? state.site && cameraOf(key) : cameras.length === 1 && cameras[0];
}

function view() {
  const [{ key, id }, camera] = [route(), chosenCamera()];
  if (state.connection === "locked") return login();
  if (!state.site) return null;
  if (camera) return id ? eventView(camera, id) : cameraView(camera);
  if (!key) return allCamerasView(state.site.cameras);
  return h(
    "main",
    h("p.card.empty", "There is no such camera.", link("a", HOME, "Show all cameras")),
  );
}

function header() {
  const [{ key, id }, camera] = [route(), chosenCamera()];
  const trail = [
    link("a", HOME, state.site?.name ?? "Cameras"),
    key && camera && link("a", cameraAddress(key), camera.title),
    id && camera && h("span", "Event"),
  ];
  return h(
    "header",
    h("h1", "scd-edge"),
    state.site && h("nav.trail", { "aria-label": "Where you are" }, trail),
    token() && button("Sign out", signOut, { class: "aside" }),
  );
}

function notices() {
  const { notice, connection, site } = state;
  const unwatched = site?.unwatched.join(", ");
  return [
    notice &&
      h(
        "p.bar.notice",
        { role: "alert" },
        notice,
        button("Close", () => update({ notice: "" })),
      ),
    connection === "lost" &&
      h(
        "p.warnings.lost",
        { role: "status" },
        "scd-run is not answering. This page will go on when it does.",
      ),
    unwatched &&
      h(
        "p.warnings",
        { id: "unwatched", role: "status" },
        `Not being watched: ${unwatched}. The log of scd-run says why.`,
      ),
  ];
}

function login() {
  const onsubmit = (submit) => {
    submit.preventDefault();
    signIn(submit.target.elements.token.value);
  };
  return h(
    "form.card.login",
    { onsubmit },
    h("h2", "Sign in"),
    field(
      "Token",
      h("input", {
        name: "token",
        type: "password",
        autocomplete: "current-password",
        maxlength: 1000,
        required: true,
        autofocus: true,
      }),
    ),
    state.isTokenWrong && h("p.wrong", { role: "alert" }, "That token is wrong."),
    h("button.primary", "Open"),
  );
}

async function poll() {
  if (!document.hidden) await refresh();
  setTimeout(poll, chosenCamera() && !route().id ? LIVE_POLL_MS : POLL_MS);
}

drawWith(() => {
  patch(document.querySelector("#page"), [header(), ...notices(), view()]);
  document.title = [chosenCamera()?.title, "scd-edge"].filter(Boolean).join(" – ");
  fetchAsked();
});
onpopstate = followAddress;
onbeforeunload = (leaving) => void (hasUnsavedDraft() && leaving.preventDefault());
document.onvisibilitychange = () => {
  redraw();
  if (!document.hidden) refresh();
};
// Ages and days go on even while a request hangs.
setInterval(() => document.hidden || update({}), POLL_MS);
poll();
