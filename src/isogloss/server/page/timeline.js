// Who speaks which dialect when: a lane for each voice, and under it a button for each segment.
import { clock, isolated, make, patch, percent, voiceName } from "./elements.js";

const LISTED_AT_FIRST = 12; // segments; the rest unfold, so that the keyboard can pass them by

export class Timeline {
  #seconds;
  #player;
  #buttons;
  #playheads = [];

  constructor({ timeline, seconds }, player) {
    this.#seconds = seconds;
    this.#player = player;
    this.#buttons = new Map(timeline.map((segment) => [segment, this.#button(segment)]));

    const voices = [...Map.groupBy(timeline, (segment) => segment.speaker ?? "")];
    voices.sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }));
    const axis = make("div", { className: "axis faint" }, make("span", {}, clock(0)), make("span", {}, clock(seconds)));
    // The buttons say and do the same, so screen readers and the keyboard skip the picture.
    const picture = make(
      "div",
      { className: "lanes", ariaHidden: "true" },
      ...voices.flatMap(([speaker, segments]) => [make("span", { className: "name faint" }, voiceName(speaker)), this.#lane(segments)]),
      axis,
    );
    const list = (buttons) => make("div", { className: "segments", role: "group", ariaLabel: "Segments" }, ...buttons);
    const buttons = [...this.#buttons.values()];
    const rest = buttons.splice(LISTED_AT_FIRST);
    this.element = make("div", { className: "timeline" }, picture, list(buttons));
    if (rest.length) this.element.append(make("details", {}, make("summary", {}, `${rest.length} more`), list(rest)));
    this.update();
  }

  /** Follow the player. */
  update() {
    const { playable, segment: playing, seconds } = this.#player;
    this.element.classList.toggle("playable", playable);
    for (const [segment, button] of this.#buttons) {
      const pressed = String(segment === playing);
      if (button.ariaPressed !== pressed) button.ariaPressed = pressed;
      button.disabled = !playable;
    }
    for (const playhead of this.#playheads) {
      playhead.hidden = seconds === 0;
      playhead.style.left = percent(Math.min(1, seconds / this.#seconds));
    }
  }

  #lane(segments) {
    const spans = segments.map((segment) => {
      const span = patch("span", segment.dialect);
      span.style.left = percent(segment.start / this.#seconds);
      span.style.width = percent((segment.end - segment.start) / this.#seconds);
      span.title = this.#buttons.get(segment).textContent;
      span.onclick = () => this.#player.toggle(segment);
      return span;
    });
    const playhead = make("span", { className: "playhead" });
    this.#playheads.push(playhead);
    return make("div", { className: "lane" }, ...spans, playhead);
  }

  #button(segment) {
    const { start, end, dialect, speaker } = segment;
    const times = make("span", { className: "times" }, `${clock(start)} to ${clock(end)}`);
    const label = make("span", {}, speaker ? `${voiceName(speaker)}: ` : "", dialect === null ? "Unknown" : isolated(dialect));
    const onclick = () => this.#player.toggle(segment);
    return make("button", { className: "segment", onclick }, patch("icon", dialect), make("span", {}, times, " ", label));
  }
}
