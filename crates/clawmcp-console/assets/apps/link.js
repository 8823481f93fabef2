// The page's one socket to the Apps host. It reconnects by itself.

const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;
const MAX_RETRY_MS = 10_000;
const RENEW_MS = 60_000;

export class Link {
  /** @type {WebSocket | undefined} */
  #socket;
  /** @type {Map<number, {resolve: (result: any) => void, reject: (error: Error) => void}>} */
  #waiting = new Map();
  #events = new EventTarget();
  #nextId = 1;

  /**
   * Besides the host's events, there are "connected" and "disconnected".
   * @param {() => WebSocket} open
   */
  constructor(open) {
    this.#connect(open, 250);
    setInterval(() => document.hidden || this.tell("renew", {}), RENEW_MS);
  }

  /**
   * @param {string} event
   * @param {(params: any) => void} listener
   * @param {AbortSignal} [signal]
   */
  on(event, listener, signal) {
    this.#events.addEventListener(event, (heard) => listener(/** @type {CustomEvent} */ (heard).detail), { signal });
  }

  /**
   * @param {string} op
   * @param {object} params
   * @returns {Promise<any>}
   */
  request(op, params = {}) {
    const id = this.#nextId++;
    return new Promise((resolve, reject) => {
      const problem = this.#send({ id, op, params });
      if (problem) reject(new Error(problem));
      else this.#waiting.set(id, { resolve, reject });
    });
  }

  /**
   * Sends what has no answer, and gives the reason if it could not.
   * @param {string} op
   * @param {object} params
   */
  tell(op, params) {
    return this.#send({ op, params });
  }

  /** @param {object} message */
  #send(message) {
    if (this.#socket?.readyState !== WebSocket.OPEN) return "The console does not answer.";
    let text;
    try {
      text = JSON.stringify(message);
    } catch {
      return "The message is not JSON.";
    }
    const isTooLarge = text.length * 3 > MAX_MESSAGE_BYTES && new Blob([text]).size > MAX_MESSAGE_BYTES;
    if (isTooLarge) return "The message is larger than the limit of 16 MiB.";
    if (this.#socket.bufferedAmount > 4 * MAX_MESSAGE_BYTES) return "Too much is waiting to be sent.";
    this.#socket.send(text);
    return undefined;
  }

  /**
   * @param {() => WebSocket} open
   * @param {number} retryMs
   */
  #connect(open, retryMs) {
    const socket = (this.#socket = open());
    socket.onopen = () => {
      retryMs = 250;
      this.#emit("connected");
    };
    socket.onmessage = ({ data }) => {
      const { id, result, error, event, params } = JSON.parse(data);
      if (event) return this.#emit(event, params);
      if (error) this.#waiting.get(id)?.reject(new Error(error.message));
      else this.#waiting.get(id)?.resolve(result);
      this.#waiting.delete(id);
    };
    socket.onclose = () => {
      for (const { reject } of this.#waiting.values()) reject(new Error("The connection to the console was lost."));
      this.#waiting.clear();
      this.#emit("disconnected");
      setTimeout(() => this.#connect(open, Math.min(retryMs * 2, MAX_RETRY_MS)), retryMs);
    };
  }

  /**
   * @param {string} event
   * @param {unknown} [detail]
   */
  #emit(event, detail) {
    this.#events.dispatchEvent(new CustomEvent(event, { detail }));
  }
}
