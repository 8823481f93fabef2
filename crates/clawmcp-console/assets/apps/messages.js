// The types of all that a page and the console say to each other. It holds no code.
// They mirror `src/wire` of clawmcp-apps, and `src/apps/chat.rs`. Times are milliseconds since 1970.
export {};

/** @import { Block, Result } from "../blocks.js" */
/** @import { Schema } from "../schema-form.js" */

/**
 * What has no answer, by its `op`.
 * @typedef {object} Notices
 * @property {{mount: string, message: Rpc}} relay
 * @property {{mount: string, mode: Mode}} display
 * @property {{mount: string}} unmount
 * @property {{id: string, answer: Answer}} answer
 * @property {{conversation: string | null}} select
 * @property {{}} followApps
 * @property {{path: string | null}} followFiles
 */

/**
 * The parameters and the result of each request.
 * @typedef {{
 *   open: [{server: string, tool: string} & Opening, Summary],
 *   again: [{view: string}, Summary | {form: App}],
 *   mount: [{view: string, context: object, running?: RunningApp}, Mounted],
 *   refresh: [{mount: string}, null],
 *   preview: [{mount: string, target: unknown}, Result & {view?: unknown}],
 *   startServer: [{mount: string}, null],
 *   takeOver: [{view: string}, null],
 *   cancel: [{view: string}, null],
 *   close: [{view: string}, null],
 *   detach: [{updateId: string, index?: number}, null],
 *   send: [{conversation: string, text: string, run: string, updates: string[]}, {run: string | null}],
 *   "chat.conversations": [{search: string | null}, Conversation[]],
 *   "chat.new": [{}, string],
 *   "chat.transcript": [{conversation: string, rows: number}, Transcript],
 *   "chat.image": [{conversation: string, message: string, index: number}, {mimeType: string, data: string}],
 *   "chat.view": [{conversation: string, view: string}, null],
 *   "chat.decide": [{id: string, decision: Choice}, null],
 *   "chat.stop": [{conversation: string}, null],
 *   "chat.retry": [{}, null],
 * }} Requests
 */

/**
 * The first three are the link's own. After `restarted`, the console knows nothing of this page.
 * @typedef {{
 *   connected: undefined,
 *   disconnected: undefined,
 *   restarted: undefined,
 *   views: Summary[],
 *   apps: Apps,
 *   files: Folder,
 *   attachments: {conversation: string | null, selections: Selection[]},
 *   ask: {id: string, asker: Asker} & Question,
 *   settled: {id: string},
 *   openFile: {path: string},
 *   sent: {conversation: string},
 *   unsent: {reason: string},
 *   "chat.online": {},
 *   "chat.offline": {},
 *   "chat.changed": {},
 *   "chat.approval": {conversation: string, id: string, waits: boolean},
 *   "chat.answer": {conversation: string, run: string} & AnswerState,
 * } & MountEvents} Events
 */

/**
 * @typedef {object} MountEvents
 * @property {{mount: string, message: Rpc}} relay
 * @property {{mount: string, mode: Mode}} display
 * @property {{mount: string, level: string, text: string}} log
 * @property {{mount: string, view: Summary, trouble: Trouble | null}} status
 * @property {{mount: string}} ended
 */

/**
 * JSON-RPC of an App, which may put anything in any member.
 * @typedef {object} Rpc
 * @property {unknown} [id]
 * @property {unknown} [method]
 * @property {Record<string, unknown>} [params]
 * @property {{hostCapabilities?: Record<string, unknown>}} [result]
 * @property {{code: number, message: string, data?: Record<string, unknown>}} [error]
 */

/** @typedef {"inline" | "fullscreen" | "pip"} Mode */
/** @typedef {{arguments?: object, file?: string, thread?: boolean}} Opening */
/** @typedef {{mode: Mode, hasResult: boolean, watchesFile: boolean}} RunningApp */
/** @typedef {{kind: "off" | "failed", reason: string}} Trouble */

/**
 * @typedef {object} Summary
 * @property {string} id
 * @property {string} server
 * @property {string} tool
 * @property {string} title
 * @property {number | null} openedAt
 * @property {"running" | "finished" | "failed" | "stopped" | "readOnly"} state
 * @property {string | null} reason
 * @property {"console" | "hub" | "gateway"} opener
 */

/**
 * @typedef {object} Mounted
 * @property {string} mount
 * @property {Summary} view
 * @property {string} html
 * @property {string} sandboxUrl
 * @property {boolean | null} prefersBorder
 * @property {string[]} dropped
 * @property {number | null} replaysFrom
 */

/**
 * @typedef {object} App
 * @property {string} server
 * @property {string} tool
 * @property {string} title
 * @property {string | null} description
 * @property {Schema | null} inputSchema
 * @property {boolean} global
 * @property {boolean} thread
 * @property {string[]} extensions
 * @property {{title: string, tool: string, arguments: object} | null} quickAction
 */
/** @typedef {{apps: App[], failures: {server: string, reason: string}[], awaited: string[], problem: string | null}} Apps */
/** @typedef {{name: string, isFile: boolean, size: number}} FolderEntry */
/** @typedef {{path: string, entries: FolderEntry[], isCut: boolean, problem: string | null}} Folder */

/**
 * @typedef {object} Presentation How an App wants a block shown.
 * @property {unknown} [title]
 * @property {{audience?: unknown}} [annotations]
 * @property {{"openai/title"?: unknown, "openai/description"?: unknown, "openai/thumbnail"?: {src?: unknown}, "openai/group"?: {title?: unknown}}} [_meta]
 */
/** @typedef {{server: string, updateId: string, content: (Block & Presentation)[], structuredContent: object | null}} Selection */

/** @typedef {{server: string, view: string | null, title: string | null}} Asker */
/** @typedef {"allow-once" | "allow-always" | "deny"} Choice */
/** @typedef {boolean | Choice | {action: "accept", content: object} | {action: "decline" | "cancel"}} Answer */
/** @typedef {{name: string, size: number, base64: string}} Download */
/** @typedef {{message: string | null, schema: Schema | null}} Form */
/**
 * @typedef {{kind: "approval", details: {tool: string, title: string, arguments: unknown, choices: Choice[]}}
 *   | {kind: "form", details: Form}
 *   | {kind: "link", details: {url: string, message: string | null}}
 *   | {kind: "download", details: {files: Download[]}}
 *   | {kind: "file", details: {path: string}}
 *   | {kind: "message", details: {conversation: string, isNew: boolean, text: string, attachments: Block[]}}} Question
 */

/** @typedef {{key: string, title?: string | null, channel?: string | null, updatedAt?: number | null}} Conversation */
/** @typedef {string | [keyof HTMLElementTagNameMap, Record<string, string | number>, Markdown[]]} Markdown */
/** @typedef {{state: "writing", content: Markdown[]} | {state: "aside" | "failed", content: string} | {state: "ended"}} AnswerState */

/**
 * @typedef {object} Message
 * @property {"user" | "agent"} kind
 * @property {Markdown[]} content
 * @property {string | null} id
 * @property {string | null} run
 * @property {number | null} at
 * @property {string | null} sender
 * @property {boolean} isFromApp
 * @property {string[]} attachments
 * @property {string[]} images
 * @property {"queued" | "dropped" | "stopped" | null} mark
 */
/** @typedef {{kind: "tool", name: string, failure: string | null}} ToolEntry */
/** @typedef {{kind: "failure", run: string | null, reason: string}} FailureEntry */
/** @typedef {{kind: "view", id: string, view: string, own: string | null, server: string, tool: string}} ViewEntry */
/** @typedef {Message | ToolEntry | FailureEntry | ViewEntry} Entry */

/**
 * @typedef {object} Approval
 * @property {string} id
 * @property {string | null} command
 * @property {string | null} host
 * @property {string | null} title
 * @property {string | null} description
 * @property {Choice[]} decisions
 */

/**
 * @typedef {object} Transcript
 * @property {Entry[]} entries
 * @property {Approval[]} approvals
 * @property {{run: string, content: Markdown[]} | null} writing
 * @property {boolean} hasEarlier
 * @property {boolean} isRunning
 */
