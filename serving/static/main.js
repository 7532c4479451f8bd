// Polls the service, and says whether what the page shows is current.

import { showAccuracy } from "./accuracy.js";
import { askForKey, call, whenKeyIsGiven } from "./api.js";
import { find } from "./dom.js";
import { offer } from "./explorer.js";
import "./insights.js";
import "./lists.js";
import "./moderation.js";
import { showOperations } from "./operations.js";
import "./review.js";
import { showPage } from "./router.js";
import "./steering.js";
import { showTiles } from "./tiles.js";

const POLL_MS = 1000;
const PATIENCE_MS = 3000;
const RECENT_SECONDS = 5;
let recent = { time: -Infinity };
let timer;

function showState(word, mood, message = "") {
  Object.assign(find("#state"), { textContent: word, className: `pill ${mood}` });
  Object.assign(find("#banner"), { textContent: message, className: mood, hidden: !message });
  find("#operations").classList.toggle("stale", mood === "bad");
}

async function refresh() {
  const hung = () =>
    showState("Not answering", "bad", "These figures are not current: the service is slow to answer.");
  const watch = setTimeout(hung, PATIENCE_MS);
  try {
    const status = await call("status");
    if (!find("#operations").hidden) await showReading(status);
    if (status.problems.length)
      showState("Degraded", "warn", `New reviews may not show: ${status.problems.join("; ")}.`);
    else showState("Live", "good");
  } finally {
    clearTimeout(watch);
  }
}

async function showReading(status) {
  find("#start").hidden = status.reviews > 0 || status.pending > 0;
  showTiles(status, showAccuracy(status));
  if (Math.abs(status.time - recent.time) > RECENT_SECONDS || !recent.users.length) {
    const [active, refusals] = await Promise.all([call("recent"), call("rejects")]);
    recent = { ...active, refusals, time: status.time };
    offer(recent);
  }
  showOperations(status, recent.refusals);
}

async function poll() {
  try {
    if (!document.hidden) await refresh();
  } catch (failure) {
    if (failure.status === 401) {
      showState("Key needed", "bad");
      return askForKey(true);
    }
    const word = failure.status === 0 ? "Disconnected" : "Unavailable";
    showState(word, "bad", `These figures are not current: ${failure.message}. Trying again.`);
  }
  clearTimeout(timer);
  timer = setTimeout(poll, POLL_MS);
}

find("#start code").textContent =
  `reviewstream produce reviews.csv --url ${new URL(".", location).href.slice(0, -1)}`;
function start() {
  showPage();
  poll();
}
whenKeyIsGiven(start);
start();
