// Good and bad marks. Those of a search are in the URL and rerank at once. Those of a topic are saved.

import { $, fill, h, icon } from "./dom.js";
import { go, save, saved, state } from "./state.js";
import { thumbnail } from "./thumbnail.js";

const MOST_FOR_RANKING = 1000; // of each kind, as the server takes

export const topics = () => saved("topics", {});

// The text is part of the key, since two topic files may use one id.
const keyOf = (topic) => `topic ${topic} ${topics()[topic]}`;

/** A topic's marks, and the query that was last used for it. */
export const workOn = (topic) => ({ good: [], bad: [], query: null, ...saved(keyOf(topic), {}) });

export const saveWork = (topic, changes) => save(keyOf(topic), { ...workOn(topic), ...changes });

export const marks = () => (state.topic ? workOn(state.topic) : state);

export const latestMarks = () => ({
  good: marks().good.slice(-MOST_FOR_RANKING),
  bad: marks().bad.slice(-MOST_FOR_RANKING),
});

export function toggleMark(shot, verdict) {
  const before = marks();
  const after = {
    good: before.good.filter((id) => id !== shot),
    bad: before.bad.filter((id) => id !== shot),
  };
  if (!before[verdict].includes(shot)) after[verdict].push(shot);
  if (state.topic) saveWork(state.topic, after);
  else go(after);
}

const pictures = new Map(); // kept, so that a new mark does not load the others again

function row(verdict) {
  const undo = (shot, place) => {
    if (!pictures.has(shot)) pictures.set(shot, h("span.picture", {}, thumbnail(shot)));
    const label = `Unmark ${shot}`;
    const attributes = {
      "aria-label": label,
      title: label,
      tabindex: place ? -1 : 0,
      onclick: () => toggleMark(shot, verdict),
    };
    return h("button.marked", attributes, pictures.get(shot), icon("close"));
  };
  const shots = marks()[verdict];
  return (
    shots.length &&
    h(`div.${verdict}`, {}, h("span", {}, `${shots.length} ${verdict}`), shots.toReversed().map(undo))
  );
}

let shown;

export function showMarks() {
  const { good, bad } = marks();
  const key = JSON.stringify([state.topic, good, bad]);
  if (key === shown) return;
  shown = key;
  // A topic keeps the row even while it is empty, so that the first mark does not move the grid.
  const hint = state.topic && h("span.faint", {}, "No marks yet. Mark each shot good (G) or bad (B).");
  fill($("#marks"), good.length + bad.length ? ["good", "bad"].map(row) : hint);
}
