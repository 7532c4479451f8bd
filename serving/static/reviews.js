// Reviews as their writers sent them, a page at a time.

import { call } from "./api.js";
import { counted, empty, html, pill, shownId, signed } from "./dom.js";
import { button, day, loading } from "./widgets.js";

const PAGE = 10;
const NEUTRAL_WITHIN = 0.2;

export const moodOf = (sentiment) =>
  Math.abs(sentiment) <= NEUTRAL_WITHIN ? "" : sentiment < 0 ? "bad" : "good";

export function reviewOf({ item, user, time, rating, title, text, aspects }) {
  const facts = [day(time), " · ", shownId(item), user && [" · by ", shownId(user)]];
  const tags = Object.entries(aspects).map(([name, value]) =>
    pill(`${name} ${signed(value)}`, moodOf(value)),
  );
  return html(
    "article",
    { class: "entry" },
    html(
      "p",
      {},
      rating && html("span", { class: "expected" }, rating),
      " ",
      html("b", {}, html("bdi", {}, title)),
    ),
    text && html("p", { class: "words", dir: "auto" }, text),
    html("p", { class: "tags" }, html("small", {}, facts), tags),
  );
}

export function pagedReviews(path, query, cursor = undefined) {
  return loading(async () => {
    const page = await call(path, { ...query, n: PAGE, cursor });
    function showMore({ target }) {
      const more = pagedReviews(path, query, page.cursor);
      target.replaceWith(more);
      more.tabIndex = -1;
      more.focus({ preventScroll: true });
    }
    return [
      !cursor &&
        (page.total ? html("small", {}, counted(page.total, "review")) : empty("No review matches.")),
      page.reviews.map(reviewOf),
      page.cursor && button("More reviews", showMore),
    ];
  });
}
