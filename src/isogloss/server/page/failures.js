// What can go wrong, in words that give the cause and the next step.

export class Failure extends Error {
  /** `remedy` is "retry" if the same request may work later, "token" if it needs one, or null. */
  constructor(message, remedy = "retry") {
    super(message);
    this.remedy = remedy;
  }
}

const TOO_MUCH = "Use a shorter recording, or the command “isogloss identify”, which has no limit.";

export const unreachable = () =>
  new Failure("The server cannot be reached. Check that it is running and that you are online, then try again.");

export const unanswered = () =>
  new Failure("The server has stopped answering. Check that it is running and that you are online, then try again.");

export const uploadCutOff = () =>
  new Failure(
    "The connection broke before the answer came. Try again. " +
      "If this file always fails, a proxy in front of the server may limit the size of uploads.",
  );

export const streamCutOff = () =>
  new Failure("The connection to the server was lost. Check that it is running and that you are online, then try again.");

// A browser does not let a page see why a WebSocket was refused.
export const streamRefused = () =>
  new Failure(
    "The server takes files, but took no live stream. If it has all the streams that it allows, try again in a moment. " +
      "If this always happens, a proxy in front of it must be set to pass WebSockets on.",
  );

export const tooLarge = (megabytes) =>
  new Failure(`This file is larger than the server's limit of ${megabytes} MB. ${TOO_MUCH}`, null);

export const tooMany = (most) =>
  new Failure(
    `The page holds at most ${most} recordings. Choose fewer or remove some, or give the folder to the command “isogloss identify”.`,
    null,
  );

export const unreadable = () =>
  new Failure("The browser cannot read this. If it is a folder, choose the files in it. If it has moved or changed, choose it again.", null);

export const noToken = () => new Failure("The server needs its token. Enter it above.", "token");

/** For a reply of the server's own, whose `detail` gives the cause. */
export function refused(status, detail) {
  switch (status) {
    case 401:
      return new Failure("The server does not accept this token. It may have changed: enter the current one.", "token");
    case 403:
      return new Failure(
        "The server took this page for another site's. A proxy in front of it must pass the Host header on, with its port.",
      );
    case 408:
      return new Failure(`${detail} Check your connection, then try again.`);
    case 413:
      return new Failure(`${detail} ${TOO_MUCH}`, null);
    case 422:
      return new Failure(`${detail} Choose a recording, such as a WAV, MP3 or M4A file.`, null);
    default:
      return new Failure(detail);
  }
}

/** For a reply that is not the server's JSON, such as a proxy's error page. */
export function foreignReply(status) {
  switch (status) {
    case 413:
      return new Failure(
        "This file is too large for a proxy in front of the server. Use a smaller one, or have the proxy's limit on uploads raised.",
      );
    case 500:
      return new Failure("The server failed (status 500). Try again. If it fails again, its log has the reason.");
    case 502:
    case 503:
      return new Failure("The server cannot be reached by the proxy in front of it. Check that it is running, then try again.");
    case 504:
      return new Failure(
        "A proxy in front of the server gave up waiting for the answer. Use a shorter recording, or have the proxy's timeout raised.",
      );
    default:
      return new Failure(
        `Something else answered in the server's place (status ${status}), such as a proxy or a sign-in page. Reload this page.`,
      );
  }
}

export const insecure = () =>
  new Failure("Browsers lend the microphone only to localhost or HTTPS. Open this page at an https:// address, or choose a file.");

export const microphoneLost = () =>
  new Failure("The microphone was unplugged or turned off. Connect it and try again.");

/** For an error of `getUserMedia`. */
export function noMicrophone(error) {
  switch (error.name) {
    case "NotAllowedError":
    case "SecurityError":
      return new Failure(
        "The microphone is blocked for this page. Allow it beside the browser's address bar, " +
          "or in the system's privacy settings, then try again.",
      );
    case "NotFoundError":
      return new Failure("No microphone was found. Connect one and try again, or choose a file.");
    default:
      return new Failure("The microphone would not start. Close any other program that uses it and try again, or choose a file.");
  }
}
