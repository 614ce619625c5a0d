// Labels and file names are users' text: they only ever go in as text nodes.
const $ = (id) => document.getElementById(id);
const STATUSES = {
  no_speech: "No speech",
  too_short: "Too little speech",
  unknown: "Unlike anything that the model knows",
  uncertain: "Uncertain",
};
let model, stop, request;

function make(tag, className, style, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  Object.assign(element.style, style);
  element.append(...children);
  return element;
}

function say(text, fault = false) {
  Object.assign($("message"), { textContent: text, className: fault ? "fault" : "" });
}

const clock = (seconds) => new Date(1000 * seconds).toISOString().slice(seconds < 3600 ? 14 : 11, 19);
const percent = (share) => `${100 * share}%`;
const colour = (label) => (label === null ? "#8b93a1" : `hsl(${210 + 137.5 * model.labels.indexOf(label)} 55% 40%)`);
const tokenBytes = () => [...new TextEncoder().encode($("token").value.trim())];

function show(result) {
  const side = result.channel === undefined ? "" : `Channel ${result.channel}: `;
  const { committed } = result;
  const sure = committed ? [" Sure enough of ", make("bdi", "", {}, committed.dialect), ` after ${committed.seconds} s.`] : [];
  const bars = Object.entries(result.probabilities ?? {}).flatMap(([label, chance]) => [
    make("bdi", "", {}, label),
    make("div", "bar", { width: percent(chance), background: colour(label) }),
    make("span", "", {}, chance > 0.995 ? ">99%" : `${Math.round(100 * chance)}%`),
  ]);
  const segments = (result.timeline ?? []).map(({ start, end, dialect }) => {
    const place = { left: percent(start / result.seconds), width: percent((end - start) / result.seconds) };
    const segment = make("div", "segment", { ...place, background: colour(dialect) }, dialect ?? "?");
    return Object.assign(segment, { title: `${clock(start)} to ${clock(end)}: ${dialect ?? "unknown"}` });
  });
  const others = (result.voices ?? []).slice(1).map((voice) =>
    make("p", "", {}, `Another voice, with ${voice.speech_seconds.toFixed(1)} s of speech: `, make("bdi", "", {}, voice.dialect ?? STATUSES[voice.status])),
  );
  const doubt = result.other >= 0.1 ? [make("p", "", {}, `The chance that it is none of these dialects: ${Math.round(100 * result.other)}%.`)] : [];
  const whose = others.length ? " by the voice that speaks most" : "";
  return make(
    "section", "", {},
    make("h2", "", {}, side, make("bdi", "", {}, result.dialect ?? STATUSES[result.status])),
    make("p", "faint", {}, `${result.speech_seconds.toFixed(1)} s of speech${whose}.`, ...sure),
    make("div", "bars", {}, ...bars),
    ...doubt,
    ...others,
    make("div", "timeline", {}, ...segments),
    make("div", "axis faint", {}, make("span", "", {}, clock(0)), make("span", "", {}, clock(result.seconds))),
  );
}

async function call(path, options = {}) {
  const token = String.fromCharCode(...tokenBytes());
  const reply = await fetch(path, { ...options, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  const body = await reply.json();
  if (!reply.ok) throw Object.assign(new Error(body.detail), { status: reply.status });
  return body;
}

// An earlier upload or stream must never draw over a later one.
function begin() {
  stop?.();
  request?.abort();
  request = new AbortController();
  $("results").replaceChildren();
  return request.signal;
}

async function upload(file) {
  const signal = begin();
  if (file.size > model.limits.max_megabytes * 1e6) return say(`The limit is ${model.limits.max_megabytes} MB.`, true);
  say(`Listening to ${file.name}…`);
  try {
    const results = await call("identify?timeline=true&channel=auto", { method: "POST", body: file, signal });
    $("results").replaceChildren(...results.map(show));
    say(file.name);
  } catch (error) {
    if (!signal.aborted) say(error.message, true);
  }
}

async function listen() {
  const signal = begin();
  if (!navigator.mediaDevices) throw new Error("Browsers lend the microphone only to localhost or HTTPS.");
  // The browser's processing would change the sound from what models are trained on.
  const audio = { channelCount: 1, echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const microphone = await navigator.mediaDevices.getUserMedia({ audio });
  const context = new AudioContext();
  await context.audioWorklet.addModule("capture.js");
  const address = new URL(`stream?timeline=true&sample_rate=${context.sampleRate}`, location.href.replace(/^http/, "ws"));
  const hexadecimal = tokenBytes().map((byte) => byte.toString(16).padStart(2, "0")).join("");
  const socket = new WebSocket(address, hexadecimal ? [`token.${hexadecimal}`] : []);
  const capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0 });
  const send = (data) => socket.readyState === WebSocket.OPEN && socket.send(data);
  const end = () => {
    if (context.state === "closed" || !capture.port.onmessage) return;
    capture.port.onmessage = null;
    microphone.getTracks().forEach((track) => track.stop());
    context.close();
    socket.readyState === WebSocket.CONNECTING ? socket.close() : send("end");
    if (stop !== end) return;
    stop = null;
    Object.assign($("microphone"), { textContent: "Use the microphone", className: "" });
  };
  capture.port.onmessage = (event) => send(event.data);
  if (signal.aborted) return end();
  stop = end;
  context.createMediaStreamSource(microphone).connect(capture);
  socket.onmessage = (event) => {
    const result = JSON.parse(event.data);
    if (signal.aborted) return;
    if (result.detail) return say(result.detail, true);
    $("results").replaceChildren(show(result));
    if (result.final) say("From the microphone");
  };
  socket.onerror = () => signal.aborted || say("The server took no stream. It may be busy.", true);
  socket.onclose = end;
  Object.assign($("microphone"), { textContent: "Stop", className: "live" });
  say("Listening…");
}

async function start() {
  try {
    model = await call("model");
    const names = model.labels.flatMap((label, i) => [i ? ", " : "", make("bdi", "", {}, label)]);
    $("about").replaceChildren("This model knows ", ...names, ".");
    say("");
  } catch (error) {
    say(error.status === 401 && !$("token").value ? "" : error.status === 401 ? "That is not the token." : error.message, true);
  }
  $("login").hidden = Boolean(model);
  $("controls").hidden = !model;
}

$("login").onsubmit = (event) => (event.preventDefault(), start());
$("file").onchange = ({ target }) => (target.files[0] && upload(target.files[0]), (target.value = ""));
$("microphone").onclick = () => (stop ? stop() : listen().catch((error) => say(error.message, true)));
document.ondragover = (event) => (event.preventDefault(), $("drop").classList.add("over"));
document.ondragleave = () => $("drop").classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  $("drop").classList.remove("over");
  if (model && event.dataTransfer.files[0]) upload(event.dataTransfer.files[0]);
};
start();
