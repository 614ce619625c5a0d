// One recording on the page: its name, how far it has got, its answers and its player.
import { answers } from "./answers.js";
import { isolated, make } from "./elements.js";
import { Player } from "./player.js";
import { Timeline } from "./timeline.js";

export class Card {
  #name;
  #removal = new AbortController();
  #player = new Player();
  #timelines = [];
  #status = make("div", { className: "line" });
  #results = make("div", {});

  /** "working", "answered" or "failed". */
  state = "working";
  /** The recording, once all of it is there. */
  file = null;
  /** Aborted when the card is removed. */
  signal = this.#removal.signal;

  constructor(name) {
    this.#name = name;
    const remove = make("button", { className: "quiet", ariaLabel: `Remove ${name}`, onclick: () => this.remove() }, "Remove");
    const header = make("header", { className: "line" }, make("h2", {}, isolated(name)), remove);
    this.element = make("article", { tabIndex: -1 }, header, this.#status, this.#results, this.#player.element);
    this.#player.onchange = () => this.#timelines.forEach((timeline) => timeline.update());
  }

  /** Draw results in place of any earlier ones. */
  show(results) {
    const elements = [];
    this.#timelines = [];
    for (const result of results) {
      elements.push(...answers(result));
      if (result.timeline?.length) {
        this.#timelines.push(new Timeline(result, this.#player));
        elements.push(this.#timelines.at(-1).element);
      }
    }
    this.#results.replaceChildren(...elements);
  }

  working(text) {
    this.#enter("working", make("p", { className: "faint" }, text));
  }

  answered() {
    this.#enter("answered");
    this.makePlayable();
  }

  /** Say what went wrong, with a button for `retry` if that could help. */
  failed(failure, retry) {
    const button = make("button", { onclick: retry }, "Try again");
    const message = make("p", { className: "fault", role: "alert" }, failure.message);
    this.#enter("failed", message, ...(failure.remedy === "retry" ? [button] : []));
  }

  makePlayable() {
    this.#player.load(this.file, this.#name);
  }

  remove() {
    const neighbour = this.element.nextElementSibling ?? this.element.previousElementSibling;
    if (this.element.contains(document.activeElement)) neighbour?.focus();
    this.#player.release();
    this.element.remove();
    this.#removal.abort();
  }

  #enter(state, ...status) {
    // The keyboard keeps its place when the button that it was on goes.
    if (this.#status.contains(document.activeElement)) this.element.focus();
    this.state = this.element.dataset.state = state;
    this.#status.replaceChildren(...status);
  }
}
