// What every part of the page draws with. Labels, notes and file names are users' text, so they
// only ever go in as text nodes.

const BLUE = 255; // degrees of hue
const GOLDEN_ANGLE = 137.5; // degrees; it keeps any number of hues apart
const hues = new Map();

/** A new element, with the given properties and children. */
export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** A user's text, which may run from right to left without disturbing its sentence. */
export const isolated = (text) => make("bdi", {}, text);

export const percent = (share) => `${100 * share}%`;

/** A time as 1:05.3, or from an hour on as 1:01:05.3. */
export function clock(seconds) {
  const time = new Date(100 * Math.round(10 * seconds)).toISOString().slice(11, 21);
  return time.replace(/^(00:)?0?/, "");
}

/** Give a hue to each dialect that has none yet. */
export function assignColours(dialects) {
  for (const dialect of dialects) {
    if (!hues.has(dialect)) hues.set(dialect, BLUE + GOLDEN_ANGLE * hues.size);
  }
}

/** A patch in the colour that a dialect has throughout the page, or grey for null. */
export function patch(className, dialect) {
  const element = make("span", { className: `patch ${className}` });
  if (dialect === null) {
    element.classList.add("grey");
  } else {
    element.style.setProperty("--hue", hues.get(dialect));
  }
  return element;
}

/** "Voice 2" for the server's "voice2". */
export const voiceName = (speaker) => speaker.replace(/^voice(\d+)$/, "Voice $1");
