// The search box and its refinements, and the request that they make.

import { $, baseName, chooseFile, fill, h, iconButton, telling } from "./dom.js";
import { latestMarks } from "./marks.js";
import { keepPicture, pictureAt } from "./picture.js";
import { go, hasQuery, library, NO_PLAYER, NO_QUERY, state } from "./state.js";
import { shotAt, thumbnail } from "./thumbnail.js";

const MOST_FOLDERS = 200;
const [box, refine] = [$("#query").elements, $("#refine").elements];
let shown = {};

/** The part of a request that says what to look for. */
export function described(query = state, { good, bad } = latestMarks()) {
  const image = query.image ? pictureAt(query.image)?.split(",")[1] : null;
  if (image === undefined)
    throw new Error("This search used a picture that is not in this tab. Drop it on the page again.");
  return { text: query.q, image, like: query.like, avoid: query.not ? [query.not] : [], good, bad };
}

export const scoped = (query = state) => ({
  then: query.then,
  within: query.in ? [query.in] : [],
  fold: !!query.fold,
});

/** Leaves the basket, but not a topic that is being judged. */
const search = (changes) => go({ view: state.topic ? "judge" : "", k: "", ...NO_PLAYER, ...changes });

export const moreLike = (span) => search({ ...(state.topic ? {} : NO_QUERY), like: [span] });

function submit(event) {
  event.preventDefault();
  const q = (shown.q = box.q.value.trim());
  const marksOfOtherWords = q === state.q ? {} : { good: [], bad: [] };
  const [group, fold] = [refine.group, refine.fold].map((input) => (input.checked ? "1" : ""));
  search({
    q,
    not: refine.not.value.trim(),
    then: refine.then.value.trim(),
    in: refine.in.value,
    group,
    fold,
    ...marksOfOtherWords,
  });
}

const usePicture = async (file) => search({ q: box.q.value.trim(), image: await keepPicture(file) });

/** The folders that hold videos, and those above them up to the one that holds all, shallowest first. */
function folders() {
  const videos = new Map();
  for (const [folder, number] of Object.entries(library.holds?.folders ?? {})) {
    for (const { index } of `${folder}/`.matchAll(/(?<=.)[\\/]/g)) {
      videos.set(folder.slice(0, index), (videos.get(folder.slice(0, index)) ?? 0) + number);
    }
  }
  const all = Object.values(library.holds?.folders ?? {}).reduce((sum, number) => sum + number, 0);
  const paths = [...videos.keys()];
  const root = paths.findLast((path) => videos.get(path) === all);
  const depth = (path) => path.split(/[\\/]/).length;
  const inner = paths.filter((path) => videos.get(path) < all).sort((a, b) => depth(a) - depth(b));
  return inner
    .slice(0, MOST_FOLDERS)
    .sort()
    .map((path) => [path, root ? path.slice(root.length + 1) : path]);
}

/** "Search only this video" puts a file in the place of a folder. */
export const isFolder = (path) => folders().some(([folder]) => folder === path);

function example(picture, label, without) {
  return h(
    "span.example",
    { title: label },
    picture,
    iconButton("close", `Remove: ${label}`, () => search(without)),
  );
}

function showExamples() {
  fill(
    $("#examples"),
    state.image && example(h("img", { src: pictureAt(state.image), alt: "" }), "your picture", { image: "" }),
    state.like.map((span) =>
      example(thumbnail(...shotAt(span)), `like ${span}`, {
        like: state.like.filter((other) => other !== span),
      }),
    ),
  );
}

export function showQuery() {
  // A field is set only when its state changes, which spares what is being typed.
  for (const input of [box.q, refine.not, refine.then]) {
    if (shown[input.name] !== state[input.name]) input.value = state[input.name];
  }
  if (shown.in !== state.in || shown.holds !== library.holds) {
    const choices = new Map([["", "all folders"], ...folders()]);
    if (!choices.has(state.in)) choices.set(state.in, baseName(state.in));
    fill(
      refine.in,
      [...choices].map(([value, label]) => new Option(label, value, false, value === state.in)),
    );
  }
  if (String([shown.image, shown.like]) !== String([state.image, state.like])) showExamples();
  shown = { ...state, holds: library.holds };
  [refine.group.checked, refine.fold.checked] = [!!state.group, !!state.fold];
  $("#refine").hidden = state.view === "basket" || !library.holds?.shots || !(hasQuery() || state.in);
}

$("#query").onsubmit = $("#refine").onsubmit = submit;
for (const input of [refine.in, refine.group, refine.fold]) input.onchange = submit;
$("#choose-picture").onclick = () => chooseFile("image/*", usePicture);

function take(event, files) {
  document.body.classList.remove("dropping");
  if (!files.length) return;
  event.preventDefault();
  telling(() => usePicture(files[0]))();
}

addEventListener("paste", (event) => take(event, event.clipboardData.files));
addEventListener("drop", (event) => take(event, event.dataTransfer.files));
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});
