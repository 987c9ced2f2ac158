// What the page shows is in its URL. What a person collects is in the browser's storage, by library.

import { toast } from "./dom.js";

export const NO_QUERY = { q: "", image: "", like: [], not: "", then: "", good: [], bad: [], k: "" };
export const NO_PLAYER = { shot: "", t: "" };
const EMPTY = { view: "", topic: "", ...NO_QUERY, in: "", group: "", fold: "", ...NO_PLAYER };

export const state = {};

/** The server's status: `folder`, `most_hits`, `holds` (null without a library), or else an `error`. */
export const library = {};

const listeners = [];

export const onChange = (listener) => listeners.push(listener);

export function changed() {
  const parameters = new URLSearchParams(location.search);
  for (const [key, empty] of Object.entries(EMPTY)) {
    state[key] = Array.isArray(empty) ? parameters.getAll(key) : (parameters.get(key) ?? "");
  }
  listeners.forEach((listener) => listener());
}

export function go(changes, { replace = false } = {}) {
  const pairs = Object.entries({ ...state, ...changes }).flatMap(([key, value]) =>
    [value].flat().map((each) => [key, each]),
  );
  const url = new URL(location);
  url.search = new URLSearchParams(pairs.filter(([, value]) => value !== ""));
  history[replace || url.href === location.href ? "replaceState" : "pushState"](null, "", url);
  changed();
}

/** Counts the calls of `play`, so that a second click on a hit rewinds although the URL stays. */
export let plays = 0;

/** Back closes the player, however many hits were played in it. */
export function play(shot, time) {
  plays += 1;
  // Rounded up, or a shot might open on the last frame of the one before.
  go({ shot, t: time == null ? "" : Math.ceil(time * 1000 - 1e-6) / 1000 }, { replace: !!state.shot });
}

export const hasQuery = () => !!(state.q || state.image || state.like.length || state.good.length);

const place = (key) => `shotseek ${library.folder} ${key}`;

export const saved = (key, otherwise) => JSON.parse(localStorage.getItem(place(key))) ?? otherwise;

/** Returns whether there was room for it. */
export function save(key, value) {
  try {
    localStorage.setItem(place(key), JSON.stringify(value));
  } catch {
    toast("That was not kept, as the browser's storage is full. Save your qrels, or empty the basket.");
    return false;
  }
  changed();
  return true;
}

addEventListener("popstate", changed);
addEventListener("storage", changed);
