// The requests to the server. Addresses are relative, so that a proxy may put it under any path.
import * as failures from "./failures.js";

const PATIENCE_MS = 10_000; // for a request that the server answers at once, however busy it is
const HEARTBEAT_MS = 5_000;

let token = new Uint8Array();

export function useToken(text) {
  token = new TextEncoder().encode(text.trim());
}

export const hasToken = () => token.length > 0;

/** The reply's JSON. Throws a Failure for a refusal, and what `fetch` throws if no reply comes. */
async function request(path, options) {
  const headers = hasToken() ? { Authorization: `Bearer ${String.fromCharCode(...token)}` } : {};
  const reply = await fetch(path, { ...options, headers });
  const text = await reply.text();
  let body;
  try {
    body = JSON.parse(text);
  } catch {
    throw failures.foreignReply(reply.status);
  }
  if (reply.ok) return body;
  if (reply.status === 401 && !hasToken()) throw failures.noToken();
  throw typeof body?.detail === "string" ? failures.refused(reply.status, body.detail) : failures.foreignReply(reply.status);
}

/** The model's dialects and the server's limits. */
export async function describe() {
  try {
    return await request("model", { signal: AbortSignal.timeout(PATIENCE_MS), cache: "no-store" });
  } catch (error) {
    if (error instanceof failures.Failure) throw error;
    throw error.name === "TimeoutError" ? failures.unanswered() : failures.unreachable();
  }
}

/** Why a connection failed: a fault that a plain request shows too, or else `otherwise`. */
export const diagnose = (otherwise) => describe().then(() => otherwise, (failure) => failure);

/** A file's results: one, or one for each side of a call. */
export async function identify(file, signal) {
  try {
    return await request("identify?timeline=true&channel=auto", { method: "POST", body: file, signal });
  } catch (error) {
    if (error instanceof failures.Failure || signal.aborted) throw error;
    throw await diagnose(failures.uploadCutOff());
  }
}

/** Live audio out, and running results back. */
export class Stream {
  #socket;
  #heartbeat;
  #opened = Promise.withResolvers();
  #finished = Promise.withResolvers();

  /** Settles when the server takes the stream, or rejects with the reason why it does not. */
  opened = Promise.race([this.#opened.promise, this.#finished.promise]);
  /** Settles after the final result, or rejects with the reason why none will come. */
  finished = this.#finished.promise;
  onresult = () => {};

  constructor(sampleRate) {
    const address = new URL(`stream?timeline=true&sample_rate=${sampleRate}`, location.href.replace(/^http/, "ws"));
    const hexadecimal = Array.from(token, (byte) => byte.toString(16).padStart(2, "0")).join("");
    let accepted = false;
    let detail;
    this.#socket = new WebSocket(address, hasToken() ? [`token.${hexadecimal}`] : []);
    this.#socket.onopen = () => {
      accepted = true;
      this.#opened.resolve();
    };
    this.#socket.onmessage = (event) => {
      const message = JSON.parse(event.data);
      if (message.detail) {
        detail = message.detail; // its status follows, as the closing code
        return;
      }
      this.onresult(message);
      if (message.final) {
        this.close();
        this.#finished.resolve();
      }
    };
    this.#socket.onclose = async ({ code }) => {
      if (detail) this.#finished.reject(failures.refused(code - 4000, detail));
      else this.#finished.reject(accepted ? failures.streamCutOff() : await diagnose(failures.streamRefused()));
    };
    this.#watch(false);
  }

  /** Send 16-bit samples. */
  send(samples) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(samples);
  }

  /** Ask for the final result. */
  end() {
    this.send("end");
  }

  close() {
    clearTimeout(this.#heartbeat);
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
  }

  // A server that freezes or drops off the network closes nothing, and a healthy one may send
  // nothing for minutes. So it is asked, and given up when it misses twice in a row.
  #watch(missedLast) {
    this.#heartbeat = setTimeout(async () => {
      const failure = await diagnose(null);
      if (failure && missedLast) this.#finished.reject(failure);
      else if (this.#socket.readyState <= WebSocket.OPEN) this.#watch(failure !== null);
    }, HEARTBEAT_MS);
  }
}
