// The grid: the hits of a search, or else the library's videos.

import { get, latest, post } from "./api.js";
import { addToBasket, exporter } from "./basket.js";
import { card, colourOf, showActions } from "./card.js";
import { $, blank, clock, count, fill, h, nameOf, notice } from "./dom.js";
import { latestMarks } from "./marks.js";
import { described, scoped } from "./query.js";
import { changed, go, hasQuery, library, state } from "./state.js";
import { isIndexing, watchStatus } from "./status.js";

const PAGE = 60;
const section = $("#results");

/** The hits that are shown. */
export let hits = [];

let ranked = {}; // the query and marks behind them. "Show more" must not reorder what is being judged.

const depth = () => Math.min(+state.k || PAGE, library.most_hits);

function draw(...children) {
  const place = [...section.querySelectorAll(".card")].findIndex((element) =>
    element.contains(document.activeElement),
  );
  fill(section, children).ariaBusy = null;
  const pictures = section.querySelectorAll(".picture");
  pictures[0]?.removeAttribute("tabindex");
  pictures[Math.min(place, pictures.length - 1)]?.focus({ preventScroll: true });
  changed();
}

const grid = (shown) =>
  h(
    "ol.grid",
    {},
    shown.map((hit) => card(hit, hits[0].score)),
  );

function groups() {
  return [...Map.groupBy(hits, (hit) => hit.video_id).values()].map((shown) =>
    h(
      "div.group",
      {},
      h(
        "h3",
        { title: shown[0].path },
        h("bdi", {}, nameOf(shown[0])),
        h("span.faint", {}, count(shown.length, "hit")),
      ),
      grid(shown),
    ),
  );
}

function more() {
  const deeper = () => go({ k: depth() + PAGE }, { replace: true });
  return (
    hits.length === depth() &&
    depth() < library.most_hits &&
    h("button.more", { onclick: deeper }, "Show more")
  );
}

async function search(signal) {
  const { result, warnings } = await post(
    "search",
    { ...described(state, ranked.marks), ...scoped(), k: depth() },
    signal,
  );
  hits = result;
  // The notice of unfinished indexing has said what is covered.
  const notices = warnings
    .filter((text) => !(isIndexing() && / covers [\d,]+ of /.test(text)))
    .map((text) => notice(text));
  if (!hits.length)
    return draw(notices, blank("search", "Nothing found", "Try other words, or take away a filter."));
  const legend = Object.keys(hits[0].sources).map((name, place) =>
    h("li", {}, h("i", { style: colourOf(place) }), name),
  );
  const tools = [h("button", { onclick: () => addToBasket(hits) }, "Add all to basket"), exporter(hits)];
  draw(
    notices,
    h(
      "div.bar",
      {},
      h("h2", { role: "status" }, count(hits.length, "hit")),
      h("ul.legend", {}, legend),
      !state.topic && h("div.tools", {}, tools),
    ),
    state.group ? h("div.groups", {}, groups()) : grid(hits),
    more(),
  );
}

async function browse(signal) {
  const videos = await get("videos", { limit: depth(), ...(state.in && { within: state.in }) }, signal);
  hits = videos.map(({ shot, path, shot_count: shots, info }) => ({
    ...shot,
    path,
    note: clock(Math.ceil(info.duration) || null) || count(shots, "shot"),
  }));
  const { videos: total, shots, seconds } = library.holds;
  const facts = [
    count(shots, "shot"),
    seconds && (seconds < 3600 ? `${Math.ceil(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} hours`),
  ]
    .filter(Boolean)
    .join(" · ");
  const title = state.in
    ? h("h2", {}, "Videos in this folder")
    : [h("h2", {}, count(total, "video")), h("span.faint", {}, facts)];
  draw(h("div.bar", {}, title), h("div.videos", {}, grid(hits)), more());
}

function emptyLibrary() {
  if (isIndexing()) {
    return blank(
      "film",
      "Indexing has begun",
      "The first shots will appear here by themselves. If it has stopped, run `shotseek index` again.",
    );
  }
  const folder = /^[\w./\\:-]+$/.test(library.folder)
    ? library.folder
    : `'${library.folder.replaceAll("'", "'\\''")}'`;
  const command = h("pre", {}, `shotseek index ~/Movies -l ${folder}`);
  return blank(
    "film",
    "This library is empty",
    "Index a folder of video in a terminal. This page fills as it goes.",
    command,
  );
}

function fail(error) {
  hits = [];
  const retry = h("button", { onclick: () => watchStatus().then(() => showResults(true)) }, "Try again");
  draw(blank("note", "That did not work", error.message, retry));
}

const load = latest(async (wanted, signal) => {
  section.ariaBusy = "true";
  if (wanted?.error) throw new Error(wanted.error);
  if (wanted && library.holds?.shots) return (hasQuery() ? search : browse)(signal);
  hits = [];
  draw(wanted && emptyLibrary());
}, fail);

export function showResults(again = false) {
  const { shot, t, k, group, ...query } = state;
  if (query.topic !== ranked.topic) fill(section); // or a quick key would mark the last topic's shot
  if (again || JSON.stringify(query) !== ranked.query) {
    ranked = { query: JSON.stringify(query), topic: query.topic, marks: latestMarks() };
  }
  const isShown = state.view === "" || (state.view === "judge" && state.topic);
  // A search is left as it is while the library grows, but the list of videos follows it.
  const contents = hasQuery() ? !!library.holds?.shots : [library.holds?.videos, isIndexing()];
  load(isShown ? { query, k, group, contents, error: library.holds ? "" : library.error } : null, again);
  showActions();
}
