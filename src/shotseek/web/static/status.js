// Keep the library's status fresh, and say what is unfinished, offline or broken.

import { get } from "./api.js";
import { $, count, fill, notice } from "./dom.js";
import { changed, library } from "./state.js";

const POLL_MILLISECONDS = 4000;
let timer;

const unfinished = () => library.holds?.sources.filter((source) => source.unfinished) ?? [];

export const isIndexing = () => !!(library.holds?.pending || unfinished().length);

export async function watchStatus() {
  const before = JSON.stringify(library);
  Object.assign(
    library,
    await get("status").then(
      (status) => ({ ...status, error: "" }),
      (error) => ({ error: error.message }),
    ),
  );
  if (JSON.stringify(library) !== before) changed();
  clearTimeout(timer);
  const isSettled = library.holds?.shots && !library.error && !library.holds.offline && !isIndexing();
  if (!isSettled && !document.hidden) timer = setTimeout(watchStatus, POLL_MILLISECONDS);
}

export function showStatus() {
  const { holds, error } = library;
  if (!holds?.shots) return fill($("#notices"));
  const covered = unfinished().map(
    ({ name, videos, unfinished }) =>
      `${name} covers ${videos.toLocaleString("en")} of ${count(videos + unfinished, "video")}`,
  );
  const problems = Object.keys(holds.problems).length;
  fill(
    $("#notices"),
    error && notice(error, "error"),
    isIndexing() &&
      notice(
        `Indexing is not finished: ${covered.join(", ")}. You can search meanwhile. If it has stopped, run \`shotseek index\` again.`,
      ),
    holds.offline &&
      notice(
        `${count(holds.offline, "video")} ${holds.offline === 1 ? "is" : "are"} offline. Search still works. To play or cut, plug in the drive, or run \`shotseek index\` where the files are now.`,
      ),
    problems &&
      !location.search &&
      notice(`${count(problems, "file")} could not be read in full. \`shotseek status\` says why.`),
  );
}

addEventListener("focus", watchStatus);
document.addEventListener("visibilitychange", () => document.hidden || watchStatus());
