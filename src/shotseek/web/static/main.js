// Start the page: each part draws itself from the state, in this order, whenever that changes.

import { showAnswer } from "./answer.js";
import { showBasket } from "./basket.js";
import { $ } from "./dom.js";
import { showTopic } from "./judging.js";
import "./keys.js";
import { showMarks } from "./marks.js";
import { showPlayer } from "./player.js";
import { showQuery } from "./query.js";
import { showResults } from "./results.js";
import { go, NO_PLAYER, NO_QUERY, onChange, state } from "./state.js";
import { showStatus, watchStatus } from "./status.js";

const tabs = document.querySelectorAll("nav [data-view]");
const leftAt = {}; // the state in which each view was last seen

function showView() {
  leftAt[state.view] = { ...state, ...NO_PLAYER };
  document.title = [state.q, "shotseek"].filter(Boolean).join(" · ");
  for (const tab of tabs) tab.ariaCurrent = tab.dataset.view === state.view ? "page" : null;
}

for (const tab of tabs) {
  const { view } = tab.dataset;
  tab.onclick = () =>
    go((view !== state.view && leftAt[view]) || { view, topic: "", ...NO_QUERY, ...NO_PLAYER });
}

[
  showView,
  showStatus,
  showTopic,
  showQuery,
  showMarks,
  showAnswer,
  showResults,
  showBasket,
  showPlayer,
].forEach(onChange);
await watchStatus();
if (!location.search && matchMedia("(hover: hover)").matches) $("#query input").focus();
