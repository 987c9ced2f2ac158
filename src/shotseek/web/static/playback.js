// Play a video from any second: its own file where the browser can, and else spans that the server converts.

import { address, getBlob } from "./api.js";

const SPAN_SECONDS = 8;
const FETCH_AHEAD_SECONDS = 5;

export class Playback {
  #element;
  #say;
  #video = null;
  #origin = 0; // the time in the video at which the element's clock starts
  #wanted = null; // the time that is being loaded
  #next = null; // the span after the one that is playing
  #loading = new AbortController();
  #refused = new Set(); // videos whose own file this browser could not play

  /** `say` is given a line on what is happening, or nothing once the picture is there. */
  constructor(element, say) {
    [this.#element, this.#say] = [element, say];
    element.onerror = () => this.#refuse();
    // A browser that knows only the sound's codec plays that, with no error.
    element.onloadedmetadata = () => this.#video.info.width && !element.videoWidth && this.#refuse();
    element.onloadeddata = () => {
      this.#wanted = null;
      say("");
    };
    element.addEventListener(
      "timeupdate",
      () => this.#hasNext() && this.#spanEnd() - this.time < FETCH_AHEAD_SECONDS && this.#fetchNext(),
    );
    element.addEventListener(
      "ended",
      () => this.#hasNext() && this.#show(this.#spanEnd(), this.#fetchNext()),
    );
  }

  get time() {
    return this.#wanted ?? this.#origin + this.#element.currentTime;
  }

  start(video, time) {
    const element = this.#element;
    const isLoaded = video.video_id === this.#video?.video_id && element.readyState && this.#wanted === null;
    if (isLoaded && (this.#isDirect() || (time >= this.#origin && time < this.#spanEnd()))) {
      element.currentTime = time - this.#origin;
      return this.resume();
    }
    this.stop();
    [this.#video, this.#wanted] = [video, time];
    if (!this.#isDirect()) return this.#show(time, this.#fetch(time));
    element.src = address("file", { video: video.video_id });
    element.currentTime = time;
    this.resume();
  }

  /** A browser may refuse to play before the first click. The picture then waits at its time. */
  resume() {
    this.#element.play().catch(() => {});
  }

  stop() {
    this.#loading.abort();
    this.#loading = new AbortController();
    URL.revokeObjectURL(this.#element.src);
    this.#element.removeAttribute("src");
    this.#element.load();
    [this.#video, this.#next, this.#wanted, this.#origin] = [null, null, null, 0];
  }

  #isDirect = () => this.#video.media_type && !this.#refused.has(this.#video.video_id);

  #spanEnd = () => this.#origin + SPAN_SECONDS;

  #hasNext = () =>
    this.#video &&
    !this.#isDirect() &&
    this.#wanted === null &&
    this.#spanEnd() < this.#video.info.duration - 0.1;

  #fetchNext = () => (this.#next ??= this.#fetch(this.#spanEnd()));

  /** Resolves to a Blob or an Error, as nobody may be waiting for it yet. */
  #fetch(start) {
    const end = Math.min(start + SPAN_SECONDS, this.#video.info.duration);
    return getBlob("span", { video: this.#video.video_id, start, end }, this.#loading.signal).catch(
      (error) => error,
    );
  }

  async #show(start, fetched) {
    const { signal } = this.#loading;
    [this.#wanted, this.#next] = [start, null];
    this.#say("Converting this part for the browser…");
    const span = await fetched;
    if (signal.aborted) return;
    if (span instanceof Error) return this.#say(span.message);
    this.#say("");
    URL.revokeObjectURL(this.#element.src);
    this.#element.src = URL.createObjectURL(span);
    this.#origin = start;
    this.resume();
  }

  #refuse() {
    const [video, time] = [this.#video, this.time];
    if (!video) return;
    if (!this.#isDirect()) return this.#say("This browser cannot play H.264. Open the page in another.");
    this.#refused.add(video.video_id);
    this.stop();
    this.start(video, time);
  }
}
