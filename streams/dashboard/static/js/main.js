// The frame around the pages: the connection, the key, alerts, and which page is shown.

import { hasKey, setKey } from "./api.js";
import { byId, fill, h, refill } from "./dom.js";
import { explorePage } from "./explore/page.js";
import { follow } from "./live.js";
import { overviewPage } from "./overview/page.js";
import { qualityPage } from "./quality.js";
import { toggleTheme } from "./theme.js";

// A page has an `element`, `update(frame)` for each frame, and perhaps `open(params, frame)`.
const pages = new Map([
  ["overview", overviewPage()],
  ["explore", explorePage()],
  ["quality", qualityPage()],
]);
let page, frame;

function route() {
  const { pathname, searchParams } = new URL(`page:${location.hash.slice(1)}`);
  const name = pages.has(pathname) ? pathname : "overview";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
    if (link.ariaCurrent) document.title = `${link.textContent} · Slopestream`;
  }
  if (!frame) return;
  page = pages.get(name);
  fill(byId("pages"), page.element);
  page.open?.(searchParams, frame);
  page.update(frame);
}

function showConnection(text, tone) {
  refill(byId("connection"), text);
  byId("connection").className = `pill ${tone}`;
  byId("pages").classList.toggle("stale", tone === "bad");
}

const showAlerts = (messages) =>
  refill(
    byId("alerts"),
    messages.map((message) => h("p.notice", message)),
  );

function askForKey(problem) {
  page = frame = undefined;
  byId("lock").hidden = true;
  byId("unlock").hidden = false;
  for (const id of ["pages", "source", "toast"]) fill(byId(id));
  fill(byId("key-problem"), problem);
  byId("key").focus();
}

function onFrame(next) {
  frame = next;
  byId("unlock").hidden = true;
  byId("lock").hidden = !hasKey();
  refill(byId("lock"), frame.may_write ? "Lock" : "Read-only · Lock");
  refill(byId("source"), frame.namespace, frame.topic && ` · Kafka topic ${frame.topic}`);
  showConnection("Live", frame.alerts.length ? "warn" : "good");
  showAlerts(frame.alerts);
  if (page) page.update(frame);
  else route();
}

const reconnect = follow({
  onFrame,
  onLost(reason) {
    showConnection("Reconnecting", "bad");
    showAlerts([`${reason} Trying again.`]);
  },
  onLocked() {
    showConnection("Locked", "");
    showAlerts([]);
    askForKey(hasKey() ? "The worker does not accept that key." : "");
  },
});

function useKey(key) {
  setKey(key);
  reconnect();
}

byId("unlock").onsubmit = (event) => {
  event.preventDefault();
  useKey(byId("key").value.trim());
  event.target.reset();
};
byId("lock").onclick = () => useKey("");
byId("theme").onclick = toggleTheme;
addEventListener("hashchange", () => {
  route();
  scrollTo(0, 0);
});
route();
