// The answer to a question, with citations that play.

import { latest, post } from "./api.js";
import { $, clock, fill, h, notice } from "./dom.js";
import { scoped } from "./query.js";
import { library, play, state } from "./state.js";
import { thumbnail } from "./thumbnail.js";

const section = $("#answer");

function citation({ shot_id: shot, video_id: video, time, text }) {
  const where = h("span.name", {}, h("bdi", {}, video), h("span.faint", {}, clock(time)));
  const words = text && h("span.said", { dir: "auto" }, text);
  return h(
    "li",
    {},
    h(
      "button.citation",
      { onclick: () => play(shot, time) },
      h("span.picture", {}, thumbnail(shot, time)),
      h("span", {}, where, words),
    ),
  );
}

const ask = latest(
  async (request, signal) => {
    if (!request) return fill(section);
    fill(section, h("div.panel", { "aria-busy": "true" }, h("p.faint", {}, "Looking for the answer…")));
    const { result, warnings } = await post("ask", request, signal);
    const { answer, confidence, evidence } = result;
    const verdict =
      answer === null
        ? [
            h("p.verdict", {}, "No answer"),
            h("p.faint", {}, "Nothing in the library bears on this. The nearest shots are below."),
          ]
        : [
            h("p.verdict", { dir: "auto" }, answer),
            h("p.faint", {}, `Confidence ${Math.round(100 * confidence)}%. Play the evidence to check it.`),
          ];
    fill(
      section,
      h("div.panel", {}, verdict, evidence.length && h("ol", {}, evidence.map(citation))),
      warnings.map((text) => notice(text)),
    );
  },
  (error) => fill(section, notice(error.message, "error")),
);

export function showAnswer() {
  const isQuestion = state.view === "" && /[?？؟]$/.test(state.q) && library.holds?.shots;
  ask(isQuestion ? { question: state.q, within: scoped().within } : null);
}
