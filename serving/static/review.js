// Try a review out, which stores nothing, or send a real one after being asked.

import { call } from "./api.js";
import { counted, duration, fill, find, html, pill, shownId, signed } from "./dom.js";
import { compareList, lookedUpUser, whenItemIsShown } from "./explorer.js";
import { isConfirmed } from "./widgets.js";

const LIKED_STARS = 4;
const CONSEQUENCE =
  "Shoppers' lists will learn from it. If this user has reviewed the item, it replaces their review, and that cannot be undone.";
const MOST_SENTENCES = 6;
const form = find("#review");
const fields = form.elements;
let suggested = ""; // the item that the page put in the form, as against one that was typed

const drafted = (user) => ({
  user,
  item: fields.product.value,
  rating: +fields.stars.value,
  text: fields.words.value,
});
const say = (mood, ...words) => html("p", { class: mood }, words);

// It fills in later, since the first reading may have to load a model.
function readingOf(text) {
  const tags = html("p", { class: "tags" }, html("small", {}, "Reading the text…"));
  const tag = ({ aspect, sentiment }) =>
    pill(`${aspect ?? "sentence"} ${signed(sentiment)}`, sentiment < 0 ? "bad" : "good");
  call("analyze", {}, { text }).then(
    ({ sentences }) => fill(tags, sentences.slice(0, MOST_SENTENCES).map(tag)),
    ({ message }) => fill(tags, html("small", {}, `The text was not read: ${message}.`)),
  );
  return tags;
}

async function tryOut({ user, item, rating, text }) {
  const liked = rating >= LIKED_STARS;
  const words = liked ? "as if they had just viewed " : "without ";
  await compareList(user, { query: { exclude: item, viewed: liked && item }, words: [words, shownId(item)] });
  return [say("", "Nothing was stored. The list is an estimate."), text && readingOf(text)];
}

async function send(review) {
  const started = performance.now();
  let receipt;
  try {
    receipt = await call("events", { wait: true }, review);
  } catch ({ status, message }) {
    if (status >= 400 && status < 500) return say("bad", `Not sent: ${message}.`);
    return say("warn", `It may or may not have arrived: ${message}. Sent again, it still counts once.`);
  }
  const took = duration((performance.now() - started) / 1000);
  const [passedOver] = receipt.not_learned ?? [];
  if (passedOver) return say("bad", `Not learned: ${passedOver.reason}.`);
  form.reset();
  fields.author.value = review.user;
  await compareList(review.user);
  const note = receipt.visible
    ? say("good", `Learned in ${took}.`)
    : say("", "Accepted, and not yet learned.");
  return [note, review.text && readingOf(review.text)];
}

async function showOutcome(work) {
  const buttons = form.querySelectorAll("button");
  for (const button of buttons) button.disabled = true;
  fill(find("#outcome"), await work);
  for (const button of buttons) button.disabled = false;
}

whenItemIsShown((item) => {
  const isDraft = fields.stars.value || fields.words.value || ![suggested, ""].includes(fields.product.value);
  if (!isDraft) fields.product.value = suggested = item;
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  showOutcome(tryOut(drafted(fields.author.value || lookedUpUser())));
});
find("#send").addEventListener("click", async () => {
  fields.author.required = true;
  const isComplete = form.reportValidity();
  fields.author.required = false;
  if (!isComplete) return;
  const { user, item, rating, text } = drafted(fields.author.value);
  const what = [counted(rating, "star"), " for ", shownId(item), " from ", shownId(user)];
  const shown = [html("b", {}, what), text && html("q", { dir: "auto" }, text), CONSEQUENCE];
  if (await isConfirmed("Store this review in the shop?", shown, "Store the review"))
    showOutcome(send({ user, item, rating, text }));
});
