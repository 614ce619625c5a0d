// The microphone as blocks of 16-bit samples, which stay in the browser so that they can be played.
import * as failures from "./failures.js";
import { diagnose } from "./server.js";

const CONSTRAINTS = {
  // Asking for one channel does not make a browser mix them. So both are taken, and mixed here.
  channelCount: { ideal: 2 },
  // The browser's processing would change the sound from what models are trained on.
  echoCancellation: false,
  noiseSuppression: false,
  autoGainControl: false,
};
const MIX_TO_MONO = { channelCount: 1, channelCountMode: "explicit", channelInterpretation: "speakers" };

export class Microphone {
  #input;
  #context;
  #capture;
  #blocks = [];
  #closed = false;
  /** Whether the device went away while it was open. */
  lost = false;
  onlost = () => {};

  /** Ask for the microphone. Call `close` whatever comes of it, even while this is waiting. */
  async open() {
    if (!navigator.mediaDevices) throw failures.insecure();
    this.#input = await navigator.mediaDevices.getUserMedia({ audio: CONSTRAINTS }).catch((error) => {
      throw failures.noMicrophone(error);
    });
    if (this.#closed) return this.close();
    this.#input.getAudioTracks()[0].onended = () => {
      this.lost = true;
      this.onlost();
    };
    this.#context = new AudioContext();
    await this.#context.audioWorklet.addModule("capture.js").catch(async () => {
      throw await diagnose(failures.streamCutOff());
    });
  }

  get sampleRate() {
    return this.#context.sampleRate;
  }

  /** From now on, give each block of mono samples to `take`. */
  start(take) {
    this.#capture = new AudioWorkletNode(this.#context, "capture", { numberOfOutputs: 0, ...MIX_TO_MONO });
    this.#capture.port.onmessage = ({ data }) => {
      this.#blocks.push(new Blob([data])); // unlike arrays, hours of these need not fit in memory
      take(data);
    };
    this.#context.createMediaStreamSource(this.#input).connect(this.#capture);
  }

  close() {
    this.#closed = true;
    if (this.#capture) this.#capture.port.onmessage = null;
    for (const track of this.#input?.getTracks() ?? []) track.stop();
    this.#context?.close().catch(() => {}); // it rejects only if it was closed before
  }

  /** All that was heard, as a WAV file. */
  recording() {
    const samples = new Blob(this.#blocks);
    const uint32 = (...values) => new Uint32Array(values);
    const uint16 = (...values) => new Uint16Array(values);
    const [pcm, channels, bytesPerSample] = [1, 1, 2];
    const format = [uint16(pcm, channels), uint32(this.sampleRate, bytesPerSample * this.sampleRate), uint16(bytesPerSample, 16)];
    const body = new Blob(["WAVE", "fmt ", uint32(16), ...format, "data", uint32(samples.size), samples]);
    return new Blob(["RIFF", uint32(body.size), body], { type: "audio/wav" });
  }
}
