// The participants' view: step through topics, and take the marks away as qrels or as a run.

import { download, upload } from "./api.js";
import { $, blank, chooseFile, count, h, iconButton, menu, refill, toast } from "./dom.js";
import { saveWork, topics, workOn } from "./marks.js";
import { described, scoped } from "./query.js";
import { showResults } from "./results.js";
import { go, hasQuery, NO_PLAYER, NO_QUERY, save, saved, state } from "./state.js";

const QUERY_KEYS = ["q", "image", "like", "not", "then", "in"];
let shown;

const ids = () => saved("topic order", []);

const queryOf = (topic) => ({ ...NO_QUERY, q: topics()[topic], in: state.in, ...workOn(topic).query });

const open = (topic, options) => go({ view: "judge", topic, ...queryOf(topic), ...NO_PLAYER }, options);

export function stepTopic(by) {
  const next = state.topic && ids()[ids().indexOf(state.topic) + by];
  if (next) open(next);
}

async function openTopics(file) {
  const listed = await upload("topics", file);
  go({ topic: "", view: "" }, { replace: true });
  save("topics", Object.fromEntries(listed.map(({ topic, text }) => [topic, text])));
  save(
    "topic order",
    listed.map(({ topic }) => topic),
  );
  open(listed[0].topic, { replace: true });
}

/** Marks in the file join those that are here, and replace them where they differ. */
async function openQrels(file) {
  const judged = await upload("marks", file);
  const known = judged.filter(({ topic }) => ids().includes(topic));
  for (const { topic, good, bad } of known) {
    const [before, named] = [workOn(topic), new Set([...good, ...bad])];
    const kept = (shots) => shots.filter((shot) => !named.has(shot));
    saveWork(topic, { good: [...kept(before.good), ...good], bad: [...kept(before.bad), ...bad] });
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
  if (state.topic && JSON.stringify(query) !== JSON.stringify(workOn(state.topic).query))
    saveWork(state.topic, { query });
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
