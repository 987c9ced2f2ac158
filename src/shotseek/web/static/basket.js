// The basket: hits in the order of an edit, and their export.

import { download } from "./api.js";
import { picture } from "./card.js";
import { $, blank, clock, count, h, iconButton, menu, nameOf, refill, toast } from "./dom.js";
import { save, saved, state } from "./state.js";

const FORMATS = {
  clips: "Clips (ZIP)",
  csv: "Table (CSV)",
  sheet: "Contact sheet (PDF)",
  otio: "OpenTimelineIO",
  edl: "EDL",
  xml: "Final Cut XML",
};
let emptied = []; // for undoing
let shown;

export const basket = () => saved("basket", []);

export const isSame = (a, b) => a.shot_id === b.shot_id && a.start === b.start && a.end === b.end;

export function addToBasket(hits) {
  const held = basket();
  const added = hits.filter((hit) => !held.some((item) => isSame(item, hit)));
  if (save("basket", [...held, ...added])) toast(`${count(added.length, "hit")} added to the basket.`);
}

export function toggleBasket(hit) {
  const others = basket().filter((item) => !isSame(item, hit));
  save("basket", others.length < basket().length ? others : [...others, hit]);
}

export const exporter = (hits) =>
  menu(
    "Export",
    Object.entries(FORMATS).map(([format, label]) => [label, () => download("export", { format, hits })]),
  );

function row(hit, place, held) {
  const move = (by) => save("basket", held.toSpliced(place, 1).toSpliced(place + by, 0, hit));
  const button = (name, label, onclick, disabled) =>
    iconButton(name, label, onclick, { disabled, "data-focus": `${name} ${hit.shot_id} ${hit.start}` });
  const span =
    hit.end > hit.start &&
    `${clock(hit.start, 1)} – ${clock(hit.end, 1)} · ${(hit.end - hit.start).toFixed(1)} s`;
  return h(
    "li",
    {},
    picture(hit),
    h(
      "div",
      {},
      h("p.name", { title: hit.path }, h("bdi", {}, nameOf(hit))),
      h("p.faint", {}, span),
      hit.text && h("p.said", { dir: "auto" }, hit.text),
    ),
    button("up", "Move up", () => move(-1), place === 0),
    button("down", "Move down", () => move(1), place === held.length - 1),
    button("close", "Remove", () => toggleBasket(hit)),
  );
}

function contents(held) {
  if (!held.length) {
    const undo = emptied.length && h("button", { onclick: () => save("basket", emptied) }, "Undo emptying");
    return blank(
      "basket",
      "The basket is empty",
      "Add hits from any search with their basket button, or with A. Then export them as clips, a table or a timeline.",
      undo,
    );
  }
  const seconds = held.reduce((sum, hit) => sum + (hit.end - hit.start), 0);
  const empty = () => {
    emptied = held;
    save("basket", []);
  };
  const tools = h("div.tools", {}, h("button", { onclick: empty }, "Empty"), exporter(held));
  return [
    h("div.bar", {}, h("h2", {}, count(held.length, "clip")), h("span.faint", {}, clock(seconds, 1)), tools),
    h("ol.rows", {}, held.map(row)),
  ];
}

export function showBasket() {
  const held = basket();
  $("#basket-count").textContent = held.length || "";
  const key = JSON.stringify(state.view === "basket" && held);
  if (key !== shown) refill($("#basket"), state.view === "basket" && contents(held));
  shown = key;
}
