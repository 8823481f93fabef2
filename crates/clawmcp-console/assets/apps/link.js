// The page's one link to the Apps host. It outlasts its sockets: after a break, each side sends again
// what the other has not acknowledged.
/** @import { Events, Notices, Requests } from "./messages.js" */

const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;
const MAX_UNCONFIRMED_CHARS = 4 * MAX_MESSAGE_BYTES;
const FIRST_RETRY_MS = 250;
const MAX_RETRY_MS = 5000;
const FIRST_SILENCE_MS = 15_000;
/** The code for closing a socket that seems dead. */
const WILL_RETURN = 4000;
const UNCERTAIN = -32001;

/** A request that may or may not have been carried out. */
export class Uncertain extends Error {}

export class Link {
  #open;
  /** @type {WebSocket | undefined} */
  #socket;
  #isLive = false;
  /** The console's id of this page. */
  #page = "";
  #received = 0;
  #confirmed = 0;
  /** @type {string[]} */
  #unconfirmed = [];
  #unconfirmedChars = 0;
  /** @type {Map<number, PromiseWithResolvers<unknown>>} */
  #waiting = new Map();
  #events = new EventTarget();
  #nextId = 1;
  #retryMs = FIRST_RETRY_MS;
  #retry = 0;
  #silenceMs = FIRST_SILENCE_MS;
  #silence = 0;

  /** @param {(query: string) => WebSocket} open */
  constructor(open) {
    this.#open = open;
    this.#connect();
    // A hidden tab's timers are slow.
    document.addEventListener("visibilitychange", () => this.#retry && this.#connect());
  }

  /**
   * @template {keyof Events} Name
   * @param {Name} event
   * @param {(params: Events[Name]) => unknown} listener
   * @param {AbortSignal} [signal]
   */
  on(event, listener, signal) {
    this.#events.addEventListener(event, (heard) => listener(/** @type {CustomEvent} */ (heard).detail), { signal });
  }

  /**
   * @template {keyof Requests} Op
   * @param {Op} op
   * @param {Requests[Op][0]} params
   * @returns {Promise<Requests[Op][1]>}
   */
  request(op, params) {
    const id = this.#nextId++;
    const problem = this.#send({ id, op, params });
    if (problem) return Promise.reject(new Error(problem));
    const answer = Promise.withResolvers();
    this.#waiting.set(id, answer);
    return answer.promise;
  }

  /**
   * Sends what has no answer, and gives the reason if it could not.
   * @template {keyof Notices} Op
   * @param {Op} op
   * @param {Notices[Op]} params
   */
  tell(op, params) {
    return this.#send({ op, params });
  }

  /** Stops for good. */
  close() {
    this.#hangUp(1000);
    this.#forget();
  }

  /** @param {object} message */
  #send(message) {
    let text;
    try {
      text = JSON.stringify(message);
    } catch {
      return "The message is not JSON.";
    }
    const isTooLarge = text.length * 3 > MAX_MESSAGE_BYTES && new Blob([text]).size > MAX_MESSAGE_BYTES;
    if (isTooLarge) return "The message is larger than the limit of 16 MiB.";
    if (this.#unconfirmedChars > MAX_UNCONFIRMED_CHARS) return "Too much is waiting to be sent.";
    this.#unconfirmed.push(text);
    this.#unconfirmedChars += text.length;
    if (this.#isLive) this.#socket?.send(text);
    this.#awaitAck();
    return undefined;
  }

  #connect() {
    this.#hangUp(WILL_RETURN);
    this.#socket = this.#open(`?page=${this.#page}&seen=${this.#received}`);
    this.#socket.onmessage = ({ data }) => this.#receive(data);
    this.#socket.onclose = () => this.#lose();
    this.#awaitAck();
  }

  /** @param {number} code */
  #hangUp(code) {
    for (const timer of [this.#retry, this.#silence]) clearTimeout(timer);
    this.#retry = this.#silence = 0;
    this.#isLive = false;
    if (this.#socket) Object.assign(this.#socket, { onmessage: null, onclose: null }).close(code);
    this.#socket = undefined;
  }

  #lose() {
    this.#hangUp(WILL_RETURN);
    this.#retry = setTimeout(() => this.#connect(), this.#retryMs);
    this.#retryMs = Math.min(this.#retryMs * 2, MAX_RETRY_MS);
    this.#emit("disconnected");
  }

  /** A socket can die without a word. The wait grows, since a slow link looks the same. */
  #awaitAck() {
    if (this.#silence || !this.#socket || (this.#isLive && this.#unconfirmed.length === 0)) return;
    this.#silence = setTimeout(() => {
      if (this.#isLive) this.#silenceMs *= 2;
      this.#lose();
    }, this.#silenceMs);
  }

  /** @param {string} text */
  #receive(text) {
    clearTimeout(this.#silence);
    this.#silence = 0;
    /** @type {{ack?: number, page?: string, event?: keyof Events, params?: unknown, id: number, result?: unknown, error?: {code: number, message: string}}} */
    const { ack, page, event, params, id, result, error } = JSON.parse(text);
    if (ack !== undefined) {
      if (page) this.#begin(page, ack);
      else this.#confirm(ack);
      return this.#awaitAck();
    }
    this.#socket?.send(JSON.stringify({ ack: ++this.#received }));
    this.#awaitAck();
    if (event) return this.#emit(event, params);
    if (error) this.#waiting.get(id)?.reject(new (error.code === UNCERTAIN ? Uncertain : Error)(error.message));
    else this.#waiting.get(id)?.resolve(result);
    this.#waiting.delete(id);
  }

  /**
   * @param {string} page
   * @param {number} ack
   */
  #begin(page, ack) {
    const hasRestarted = this.#page !== "" && page !== this.#page;
    if (hasRestarted) this.#forget();
    this.#page = page;
    this.#confirm(ack);
    for (const text of this.#unconfirmed) this.#socket?.send(text);
    this.#isLive = true;
    this.#retryMs = FIRST_RETRY_MS;
    if (hasRestarted) this.#emit("restarted");
    this.#emit("connected");
  }

  /** @param {number} count */
  #confirm(count) {
    for (const text of this.#unconfirmed.splice(0, count - this.#confirmed)) this.#unconfirmedChars -= text.length;
    this.#confirmed = count;
  }

  #forget() {
    this.#received = this.#confirmed = this.#unconfirmedChars = 0;
    this.#unconfirmed = [];
    for (const { reject } of this.#waiting.values()) reject(new Uncertain("The connection to the console was lost."));
    this.#waiting.clear();
  }

  /**
   * @param {keyof Events} event
   * @param {unknown} [detail]
   */
  #emit(event, detail) {
    this.#events.dispatchEvent(new CustomEvent(event, { detail }));
  }
}
