// One hit in the grid, and the four things that can be done with a hit anywhere.

import { basket, isSame, toggleBasket } from "./basket.js";
import { clock, count, h, icon, nameOf } from "./dom.js";
import { marks, toggleMark } from "./marks.js";
import { moreLike } from "./query.js";
import { play, state } from "./state.js";
import { scrubs, thumbnail } from "./thumbnail.js";

const LEAD_SECONDS = 1.5; // a shot plays from its start if its best frame is this near
const LONG_SHOT_SECONDS = 20; // the stored picture of a longer shot may not show what matched

export const ACTIONS = {
  good: { label: "Good", key: "g", run: (hit) => toggleMark(hit.shot_id, "good") },
  bad: { label: "Bad", key: "b", run: (hit) => toggleMark(hit.shot_id, "bad") },
  like: {
    label: "More like this",
    key: "m",
    run: (hit) => moreLike(hit.trimmed ? `${hit.video_id}@${hit.start}-${hit.end}` : hit.shot_id),
  },
  basket: { label: "Basket", key: "a", run: toggleBasket },
};

/** Each element that `actions` or `card` made, with its hit. */
export const hitOf = new WeakMap();

/** The hit that was played last. The basket may hold several spans of one shot. */
export let played = null;

export function playHit(hit) {
  const { shot_id: shot, start, time } = (played = hit);
  play(shot, time - start > LEAD_SECONDS ? time : start);
}

export function actions(hit) {
  const buttons = Object.entries(ACTIONS).map(([name, { label, key, run }]) =>
    h(
      "button",
      {
        "data-action": name,
        "data-focus": name,
        "aria-label": label,
        title: `${label} (${key.toUpperCase()})`,
        onclick: () => run(hit),
      },
      icon(name),
      h("span", {}, label),
    ),
  );
  const element = h("div.actions", {}, buttons);
  hitOf.set(element, hit);
  return element;
}

/** Show which hits are marked, in the basket or playing, without drawing them again. */
export function showActions() {
  const [{ good, bad }, collected] = [marks(), basket()];
  for (const element of document.querySelectorAll(".actions")) {
    const hit = hitOf.get(element);
    const pressed = {
      good: good.includes(hit.shot_id),
      bad: bad.includes(hit.shot_id),
      basket: collected.some((item) => isSame(item, hit)),
    };
    for (const button of element.children) button.ariaPressed = pressed[button.dataset.action] ?? null;
    element.closest(".card")?.classList.toggle("playing", hit.shot_id === state.shot);
  }
}

export const colourOf = (place) => ({ background: `var(--source-${place % 6})` });

/** The bar's length is the score, beside the `best` one, and its parts are the sources' shares. */
function shares(hit, best) {
  const parts = Object.entries(hit.sources);
  const gained = parts.reduce((sum, [, share]) => sum + Math.max(share, 0), 0);
  const width = (share) => `${(100 * Math.max(share, 0) * Math.max(hit.score, 0)) / (gained * best || 1)}%`;
  const title = parts.map(([name, share]) => `${name} ${share.toFixed(2)}`).join("\n");
  return h(
    "div.shares",
    { title },
    parts.map(([, share], place) => h("span", { style: { width: width(share), ...colourOf(place) } })),
  );
}

export function picture(hit) {
  const label = h("span.time", {}, clock(hit.time ?? hit.start));
  const frame = hit.end - hit.start > LONG_SHOT_SECONDS || hit.trimmed ? hit.time : null;
  const name = `Play ${nameOf(hit)} ${label.textContent}`;
  const element = h(
    "button.picture",
    { "aria-label": name, onclick: () => playHit(hit) },
    thumbnail(hit.shot_id, frame),
    label,
  );
  if (hit.path && hit.end > hit.start) scrubs(element, label, hit);
  return element;
}

export function card(hit, best) {
  const notes = [
    hit.then_shot_id && `then ${clock(hit.then_time)}`,
    hit.duplicates?.length && `+${count(hit.duplicates.length, "duplicate")}`,
    hit.note,
  ];
  const element = h(
    "li.card",
    { "data-shot": hit.shot_id },
    picture(hit),
    hit.sources && shares(hit, best),
    h(
      "p.name",
      { title: hit.path },
      h("bdi", {}, nameOf(hit)),
      notes.map((note) => note && h("span.faint", {}, note)),
    ),
    hit.text && h("p.said", { title: hit.text, dir: "auto" }, hit.text),
    actions(hit),
  );
  for (const button of element.querySelectorAll("button")) button.tabIndex = -1; // see `keys.js`
  hitOf.set(element, hit);
  return element;
}
