// The controls: the token, the files and the microphone.
import { Card } from "./card.js";
import { assignColours, isolated } from "./elements.js";
import * as failures from "./failures.js";
import { Microphone } from "./microphone.js";
import { pauseAll } from "./player.js";
import * as server from "./server.js";

const MOST_RECORDINGS = 200;

const byId = (id) => document.getElementById(id);
const cards = new Set();
const waitingForToken = new Set();
let uploads = Promise.resolve(); // the end of the queue; the server gives one file all its cores
let listening = null; // while the microphone is wanted, an AbortController that stops it

function say(text, className = "") {
  Object.assign(byId("message"), { textContent: text, className });
}

/** Say how far the recordings have got. */
function tally() {
  byId("clear").hidden = cards.size < 2;
  if (listening || !byId("login").hidden) return;
  const count = (state) => [...cards].filter((card) => card.state === state).length;
  const failed = count("failed") ? `, ${count("failed")} failed` : "";
  const end = count("working") ? "…" : ".";
  say(cards.size ? `${count("answered")} of ${cards.size} answered${failed}${end}` : "");
}

function addCards(names) {
  const added = names.map((name) => new Card(name));
  for (const card of added) {
    cards.add(card);
    card.signal.addEventListener("abort", () => {
      cards.delete(card);
      waitingForToken.delete(card);
      if (!cards.size) byId("file").focus(); // the button that had the focus has gone
      tally();
    });
  }
  byId("results").prepend(...added.map((card) => card.element));
  return added;
}

/** Tell of a failure: on its recording's card if it has one, and else under the controls. */
function report(failure, card) {
  card?.failed(failure, () => enqueue(card));
  if (failure.remedy === "token") {
    if (card) waitingForToken.add(card);
    askForToken(failure);
  } else if (!card) {
    say(failure.message, "fault");
  }
}

function askForToken(failure) {
  listening?.abort();
  byId("login").hidden = false;
  byId("controls").hidden = true;
  byId("token").focus();
  say(server.hasToken() ? failure.message : "", "fault");
}

/** Ask the server afresh: since the last time, it may have gone, or changed its model or token. */
async function describe() {
  const model = await server.describe();
  const names = model.labels.flatMap((label, place) => [place ? ", " : "", isolated(label)]);
  assignColours(model.labels);
  byId("about").replaceChildren("This model knows ", ...names, ".");
  return model;
}

async function connect() {
  byId("reconnect").hidden = true;
  try {
    await describe();
  } catch (failure) {
    report(failure);
    byId("reconnect").hidden = !byId("login").hidden;
    return;
  }
  const hadFocus = byId("login").contains(document.activeElement);
  byId("login").hidden = true;
  byId("controls").hidden = false;
  if (hadFocus) byId("file").focus();
  waitingForToken.forEach(enqueue);
  waitingForToken.clear();
  tally();
}

function takeFiles(files) {
  if (cards.size + files.length > MOST_RECORDINGS) return report(failures.tooMany(MOST_RECORDINGS));
  addCards(files.map((file) => file.name)).forEach((card, place) => {
    card.file = files[place];
    enqueue(card);
  });
}

function enqueue(card) {
  card.working("Waiting for its turn…");
  uploads = uploads.then(() => upload(card));
  tally();
}

async function upload(card) {
  const { file, signal } = card;
  if (signal.aborted) return;
  card.working("Identifying…");
  try {
    // To `fetch`, a file that cannot be read is the same as a broken connection.
    await file.slice(0, 1).arrayBuffer().catch(() => Promise.reject(failures.unreadable()));
    const { limits } = await describe();
    if (file.size > 1e6 * limits.max_megabytes) throw failures.tooLarge(limits.max_megabytes);
    card.show(await server.identify(file, signal));
    card.answered();
  } catch (failure) {
    if (signal.aborted) return;
    report(failure, card);
  }
  tally();
}

/** Listen until `stop` is aborted, the microphone goes, or the server does. */
async function listen(stop) {
  const microphone = new Microphone();
  const stopped = new Promise((resolve) => stop.signal.addEventListener("abort", resolve));
  stop.signal.addEventListener("abort", () => microphone.close());
  microphone.onlost = () => stop.abort();
  let stream;
  try {
    say("Starting the microphone…");
    await describe();
    if (stop.signal.aborted) return;
    await microphone.open();
    if (stop.signal.aborted) return;
    stream = new server.Stream(microphone.sampleRate);
    await Promise.race([stream.opened, stopped]);
    if (stop.signal.aborted) return;
    await record(microphone, stream, stop, stopped);
    if (microphone.lost) report(failures.microphoneLost());
  } catch (failure) {
    const cancelled = stop.signal.aborted;
    stop.abort();
    if (!cancelled) report(failure);
  } finally {
    stream?.close();
  }
}

/** Follow an open stream on a new card. If it breaks, the card can send what was heard as a file. */
async function record(microphone, stream, stop, stopped) {
  const [card] = addCards([`Microphone, ${new Date().toLocaleTimeString()}`]);
  card.signal.addEventListener("abort", () => stop.abort());
  card.working("The answer so far. Its segments can be played once you stop.");
  stream.onresult = (result) => card.show([result]);
  pauseAll();
  microphone.start((samples) => stream.send(samples));
  say("Listening…");

  await Promise.race([stopped, stream.finished.catch(() => {})]);
  stop.abort();
  if (card.signal.aborted) return;
  card.file = microphone.recording();
  card.makePlayable();
  card.working("Finishing…");
  stream.end();
  await stream.finished.then(() => card.answered(), (failure) => report(failure, card));
  tally();
}

function toggleMicrophone() {
  if (listening) return listening.abort();
  const button = byId("microphone");
  Object.assign(button, { textContent: "Stop", className: "live" });
  listening = new AbortController();
  listening.signal.addEventListener("abort", () => {
    listening = null;
    Object.assign(button, { textContent: "Use the microphone", className: "" });
    tally();
  });
  listen(listening);
}

byId("login").onsubmit = (event) => {
  event.preventDefault();
  server.useToken(byId("token").value);
  byId("token").value = "";
  connect();
};
byId("reconnect").onclick = connect;
byId("clear").onclick = () => cards.forEach((card) => card.remove());
byId("microphone").onclick = toggleMicrophone;
byId("file").onchange = ({ target }) => {
  takeFiles([...target.files]);
  target.value = ""; // so that the same file can be chosen again
};
document.ondragover = (event) => {
  event.preventDefault();
  byId("drop").classList.add("over");
};
document.ondragleave = () => byId("drop").classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  byId("drop").classList.remove("over");
  takeFiles([...event.dataTransfer.files]);
};
byId("unloaded").remove();
connect();
