// The participants' view: step through topics, and take the marks away as qrels or as a run.

import { download, upload } from "./api.js";
import { $, blank, chooseFile, count, h, iconButton, menu, refill, toast } from "./dom.js";
import { saveWork, topics, workOn } from "./marks.js";
import { described, isFolder, scoped } from "./query.js";
import { showResults } from "./results.js";
import { go, hasQuery, NO_PLAYER, NO_QUERY, save, saved, state } from "./state.js";

const QUERY_KEYS = ["q", "image", "like", "not", "then", "in"];
const MOST_RESPELT = 500; // topic ids that a URL carries
let shown, remembered;

const ids = () => saved("topic order", []);

/** A topic that has not been opened yet takes over the folder that is being searched. */
const queryOf = (topic) => ({
  ...NO_QUERY,
  ...(workOn(topic).query ?? { q: topics()[topic], in: isFolder(state.in) ? state.in : "" }),
});

const open = (topic, options) => go({ view: "judge", topic, ...queryOf(topic), ...NO_PLAYER }, options);

export function stepTopic(by) {
  const next = state.topic && ids()[ids().indexOf(state.topic) + by];
  if (next) open(next);
}

async function openTopics(file) {
  const listed = await upload("topics", file);
  go({ topic: "", view: "" }, { replace: true });
  const order = listed.map(({ topic }) => topic);
  const texts = Object.fromEntries(listed.map(({ topic, text }) => [topic, text]));
  if (save("topics", texts) && save("topic order", order)) open(order[0], { replace: true });
}

/** Marks in the file join those that are here, and replace them where they differ. */
async function openQrels(file) {
  const ours = ids().length > MOST_RESPELT ? [] : ids().map((topic) => ["topics", topic]);
  const judged = await upload("marks", file, ours);
  const known = judged.filter(({ topic }) => ids().includes(topic));
  for (const { topic, good, bad } of known) {
    const [before, named] = [workOn(topic), new Set([...good, ...bad])];
    const kept = (shots) => shots.filter((shot) => !named.has(shot));
    if (!saveWork(topic, { good: [...kept(before.good), ...good], bad: [...kept(before.bad), ...bad] }))
      throw new Error(`The browser's storage is full, so marks from topic ${topic} on were not taken.`);
  }
  toast(
    `Took the marks of ${count(known.length, "topic")}. ${known.length < judged.length ? `The file's other ${judged.length - known.length} are not in the topic file.` : ""}`,
  );
}

const forEachTopic = (make) => ids().map((topic) => ({ topic, ...make(topic, workOn(topic)) }));

const saveQrels = () => download("qrels", { topics: forEachTopic((_, { good, bad }) => ({ good, bad })) });

function searchOf(topic, work) {
  try {
    return { ...described(queryOf(topic), work), ...scoped(queryOf(topic)) };
  } catch (error) {
    throw new Error(`Topic ${topic}: ${error.message}`);
  }
}

const saveRun = (format) =>
  download("run", { topics: forEachTopic(searchOf), format, team: saved("team", "") || undefined });

const chooseTopics = () => chooseFile("", openTopics);

function tools() {
  const team = h("input", {
    value: saved("team", ""),
    placeholder: "for the XML run",
    onchange: () => save("team", team.value.trim()),
  });
  const saving = [
    ["Marks as qrels", saveQrels],
    ["Run in six columns", () => saveRun("trec")],
    ["Run as NIST XML", () => saveRun("xml")],
  ];
  return h(
    "div.tools",
    {},
    h("button", { title: "Search again with the marks (R)", onclick: () => showResults(true) }, "Rerank"),
    menu("Open", [
      ["Topic file", chooseTopics],
      ["Marks from qrels", () => chooseFile("", openQrels)],
    ]),
    menu("Save", saving, h("label.field", {}, "Team", team)),
  );
}

function header() {
  const place = ids().indexOf(state.topic);
  const texts = topics();
  const options = ids().map(
    (topic) => new Option(`${topic} ${texts[topic]}`, topic, false, topic === state.topic),
  );
  const list = h(
    "select",
    { "aria-label": "Topic", "data-focus": "topic", onchange: () => open(list.value) },
    options,
  );
  const step = (name, label, by) =>
    iconButton(name, label, () => stepTopic(by), { disabled: !ids()[place + by], "data-focus": name });
  const chooser = h(
    "label",
    {},
    `Topic ${state.topic}`,
    h("span.faint", {}, `${place + 1} of ${ids().length}`),
    list,
  );
  return h(
    "div.panel",
    {},
    h("div.stepper", {}, step("left", "Previous topic (P)", -1), chooser, step("right", "Next topic (N)", 1)),
    h("p.verdict", { dir: "auto" }, texts[state.topic]),
    tools(),
  );
}

export function showTopic() {
  const isJudging = state.view === "judge";
  if (isJudging && !ids().includes(state.topic) && (state.topic || ids().length)) {
    return ids().length ? open(ids()[0], { replace: true }) : go({ topic: "" }, { replace: true });
  }
  if (state.topic && !hasQuery()) return go({ q: topics()[state.topic] }, { replace: true });
  const query = Object.fromEntries(QUERY_KEYS.map((key) => [key, state[key]]));
  // Only when this tab's query changes, or two tabs on one topic would overwrite each other for ever.
  const current = JSON.stringify([state.topic, query]);
  if (current !== remembered) {
    remembered = current;
    if (state.topic) saveWork(state.topic, { query });
  }
  const key = JSON.stringify([isJudging, state.topic, topics()]);
  if (key === shown) return;
  shown = key;
  const invitation =
    "A topic file has lines like `701 a man with a beard`. Mark each topic's shots, then save the marks as qrels or as a run.";
  refill(
    $("#topic"),
    isJudging &&
      (state.topic
        ? header()
        : blank(
            "good",
            "Judge topics",
            invitation,
            h("button.primary", { onclick: chooseTopics }, "Open a topic file"),
          )),
  );
}
