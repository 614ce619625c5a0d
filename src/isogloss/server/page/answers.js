// A result in words and bars: its notes, and an answer for each voice.
import { isolated, make, patch, percent, voiceName } from "./elements.js";

// For each status without a dialect: a heading, and what may lie behind it.
const STATUSES = {
  no_speech: ["No speech", "It heard only silence, noise or music. Check that the voice is on the recording, and loud enough."],
  too_short: ["Too little speech", "A few sentences give a good answer."],
  unknown: [
    "Unlike anything that the model knows",
    "It may be another language, a dialect that the model was not trained on, music or song, or a very poor recording. " +
      "Try several clear sentences in the model's language.",
  ],
  uncertain: ["Uncertain", "No dialect is likely enough. More speech may settle it."],
};
const FEWEST_BARS = 4;
const LEAST_FOR_A_BAR = 0.01;
const LEAST_OTHER_TO_TELL = 0.1;

const paragraph = (className, ...children) => make("p", { className }, ...children);

function rounded(probability) {
  if (probability >= 0.995) return ">99%";
  return probability < 0.005 ? "<1%" : `${Math.round(100 * probability)}%`;
}

/** The elements for a result, apart from its timeline. Notes come first, as they qualify the rest. */
export function answers(result) {
  const side = result.channel === undefined ? [] : [`Channel ${result.channel}`];
  const voices = result.voices ?? [result];
  const uncalibrated = result.notes?.some((note) => note.includes("uncalibrated"));
  const sections = voices.map((voice, place) => {
    const who = result.voices ? [...side, voiceName(voice.speaker)] : side;
    const [heading, advice] = voice.dialect === null ? STATUSES[voice.status] : [isolated(voice.dialect)];
    const section = make("section", { className: "answer" }, make("h3", {}, who.length ? `${who.join(", ")}: ` : "", heading));
    if (voice.speech_seconds) {
      section.append(paragraph("faint", `From ${voice.speech_seconds.toFixed(1)} s of speech, in ${result.seconds.toFixed(1)} s of audio.`));
    }
    if (advice) section.append(paragraph("advice", advice));
    if (place === 0 && result.committed) section.append(commitment(result));
    // Probabilities hold only given that the dialect is one of the model's, which `unknown` denies.
    if (!voice.probabilities || voice.status === "unknown") return section;
    if (uncalibrated) section.append(paragraph("faint", "These figures only rank the dialects. They are not the chances of being right."));
    section.append(...bars(voice));
    return section;
  });
  return [...notes(result, side), ...sections];
}

function notes(result, side) {
  if (!result.notes?.length) return [];
  const items = result.notes.map((note) => {
    const text = [...side, note].join(": ");
    return make("li", {}, text[0].toUpperCase() + text.slice(1).replace(/\.?$/, "."));
  });
  return [make("ul", { className: "notes notice" }, ...items)];
}

function bars({ probabilities, other }) {
  // JavaScript puts keys that look like numbers first, whatever order they came in.
  const ranked = Object.entries(probabilities).sort(([, a], [, b]) => b - a);
  const shown = ranked.filter(([, probability], place) => place < FEWEST_BARS || probability >= LEAST_FOR_A_BAR);
  const cells = shown.flatMap(([dialect, probability]) => {
    const bar = patch("bar", dialect);
    bar.style.width = percent(probability);
    return [isolated(dialect), bar, make("span", { className: "figure" }, rounded(probability))];
  });
  const elements = [make("div", { className: "bars" }, ...cells)];
  if (shown.length < ranked.length) elements.push(paragraph("faint", "Every other dialect has under 1%."));
  if (other >= LEAST_OTHER_TO_TELL) {
    elements.push(paragraph("notice", `The chance that it is none of these dialects: ${rounded(other)}. The bars assume that it is one.`));
  }
  return elements;
}

/** What a stream committed to. That is never taken back, so the heading may have left it behind. */
function commitment({ committed, dialect, voices }) {
  const when = `${committed.seconds} s`;
  let story;
  if (committed.reason !== "deadline") story = [`After ${when} it was sure enough of `, isolated(committed.dialect), "."];
  else if (committed.dialect === null) story = [`At the deadline of ${when} it had no answer.`];
  else story = [`At the deadline of ${when} it was not sure, and settled for `, isolated(committed.dialect), "."];

  if (committed.dialect === dialect && !committed.overturned) return paragraph("commitment faint", ...story);
  if (committed.overturned) story.push(" Later audio overturned that.", voices ? " It may have been about another voice." : "");
  else if (committed.dialect !== null) story.push(" That is not the answer now.");
  return paragraph("commitment notice", ...story, " Go by the heading, which rests on all the audio.");
}
