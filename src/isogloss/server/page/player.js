// Plays a recording from the browser's own copy: all of it, or one segment.
import { make } from "./elements.js";

const UNPLAYABLE = "This browser cannot play the file, though the answer holds. To hear its segments, convert it to WAV or FLAC.";
const SEEK_TOLERANCE = 0.1; // seconds

export function pauseAll(except = null) {
  for (const audio of document.querySelectorAll("audio")) {
    if (audio !== except) audio.pause();
  }
}

export class Player {
  #audio;
  #frame;
  /** The segment that is playing, if one is. */
  segment = null;
  element = make("div", { className: "player" });
  /** Called whenever the time, the segment or `playable` may have changed. */
  onchange = () => {};

  get playable() {
    return Boolean(this.#audio) && !this.#audio.error;
  }

  get seconds() {
    return this.#audio?.currentTime ?? 0;
  }

  load(file, name) {
    if (this.#audio) return;
    // With its own type, an HTML file's address could be opened as a page of this site.
    const src = URL.createObjectURL(file.slice(0, file.size, "application/octet-stream"));
    const audio = make("audio", { src, controls: true, preload: "metadata", ariaLabel: name });
    audio.onplay = () => {
      pauseAll(audio);
      this.#follow();
    };
    // Frames are finer than these events, but a hidden tab gets none.
    audio.ontimeupdate = audio.onseeking = audio.onpause = () => this.#follow();
    audio.onerror = () => {
      this.segment = null;
      this.element.replaceChildren(make("p", { className: "notice" }, UNPLAYABLE));
      this.onchange();
    };
    this.#audio = audio;
    this.element.replaceChildren(audio);
    this.onchange();
  }

  /** Play a segment from its start to its end, or stop it if it is playing. */
  toggle(segment) {
    if (!this.playable) return;
    if (this.segment === segment) return this.#audio.pause();
    this.segment = segment;
    this.#audio.currentTime = segment.start;
    this.#audio.play().catch(() => {}); // either a pause came first, or `onerror` tells
  }

  release() {
    if (!this.#audio) return;
    this.#audio.pause();
    URL.revokeObjectURL(this.#audio.src);
  }

  #follow() {
    const audio = this.#audio;
    if (this.segment) {
      const outside = this.seconds < this.segment.start - SEEK_TOLERANCE || this.seconds >= this.segment.end;
      // Whoever drags the slider out of the segment wants to go on listening there.
      if (outside && !audio.seeking) audio.pause();
      if (outside || audio.paused) this.segment = null;
    }
    cancelAnimationFrame(this.#frame);
    if (!audio.paused) this.#frame = requestAnimationFrame(() => this.#follow());
    this.onchange();
  }
}
