// An explanation: a bar for each aspect, and what reviewers said of it.

import { counted, empty, html, signed } from "./dom.js";

const QUOTED_ASPECTS = 3;

export function opinionsOf({ item, title, aspects, because }) {
  const reasons = because.flatMap((own, at) => [at ? ", " : "Because of ", html("bdi", {}, own.title || own.item)]);
  return [
    html("h3", {}, html("bdi", {}, title || item)),
    html("small", {}, reasons.length ? reasons : "How its reviewers feel"),
    aspects.length ? html("div", { class: "aspects" }, aspects.map(bar)) : empty("No aspects yet: they are learned from the first few hundred reviews."),
    aspects.filter(({ quotes }) => quotes.length).slice(0, QUOTED_ASPECTS).map(({ praise, complaint }) => [
      praise && html("q", { class: "good", dir: "auto" }, praise),
      complaint && html("q", { class: "bad", dir: "auto" }, complaint),
    ]),
  ];
}

function bar({ name, sentiment, mentions, user_mentions }) {
  const filling = html("i", { class: sentiment < 0 ? "bad" : "good" });
  filling.style.width = `${50 * Math.abs(sentiment)}%`;
  const own = user_mentions ? `; this user wrote of it ${counted(user_mentions, "time")}` : "";
  return [
    html("bdi", { title: name + own }, name),
    html("span", { class: "bar" }, filling),
    html("b", {}, signed(sentiment)),
    html("small", {}, counted(mentions, "mention")),
  ];
}
