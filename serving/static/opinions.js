// An explanation: a bar for each aspect, and what reviewers said of it.

import { counted, empty, html, signed } from "./dom.js";

const MOST_QUOTES = 4;
const NO_ASPECTS = "No aspects yet: they are learned once a few hundred reviews have come.";

export function opinionsOf({ item, title, aspects, because }) {
  const reasons = because.flatMap((own, at) => [
    at ? ", " : "Because of ",
    html("bdi", {}, own.title || own.item),
  ]);
  // Quotes that agree with their bar come first, and among them the complaints.
  const [disliked, liked] = [aspects.filter((a) => a.sentiment < 0), aspects.filter((a) => a.sentiment >= 0)];
  const praiseOf = ({ name, praise }) => quote(name, praise, "good");
  const complaintOf = ({ name, complaint }) => quote(name, complaint, "bad");
  const quotes = [
    disliked.map(complaintOf),
    liked.map(praiseOf),
    liked.map(complaintOf),
    disliked.map(praiseOf),
  ];
  return [
    html("h3", {}, html("bdi", {}, title || item)),
    html("small", {}, reasons.length ? reasons : "How its reviewers feel"),
    aspects.length ? html("div", { class: "aspects" }, aspects.map(bar)) : empty(NO_ASPECTS),
    quotes.flat().filter(Boolean).slice(0, MOST_QUOTES),
  ];
}

function quote(aspect, words, mood) {
  const label = html("small", {}, mood === "good" ? " Praise, " : " Complaint, ", html("bdi", {}, aspect));
  return words && html("p", { class: `quote ${mood}` }, html("q", { dir: "auto" }, words), label);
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
