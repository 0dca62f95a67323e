// The shapes of what src/pages/ sends. Times are in seconds unless their names say otherwise.

/** @typedef {Record<string, unknown>} Config */
/** @typedef {{address: string, isLeader: boolean, version: string, uptimeSecs: number}} Nimbus */
/**
 * @typedef {{id: string, host: string, port: number, platform: string, slots: number[], workers: number,
 *   freeSlots: number, downSinceUnixMs: number, formerWorkers: {topology: string, port: number, fate: string}[],
 *   isDrained: boolean, cpuPercent: number, cpuPercentRequested: number, memoryMb: number,
 *   memoryMbRequested: number, version: string, uptimeSecs: number}} Supervisor
 */
/**
 * @typedef {{supervisorId: string, host: string, port: number, executors: number, pid: number, phase: string,
 *   restarts: number, uptimeSecs: number, cpuPercent: number, memoryMb: number}} Worker
 */
/** @typedef {Pick<Worker, "supervisorId" | "host" | "port">} Slot */
/**
 * @typedef {{id: string, name: string, status: string, owner: string, uptimeSecs: number, tasks: number,
 *   executors: number, workers: Worker[], health: Problem[]}} Summary
 */
/**
 * @typedef {{kind: string, severity: "error" | "warning", component: string, address: string, sinceUnixMs: number,
 *   cause: string, remedy: string}} Problem
 */
/**
 * @typedef {{unixMs: number, kind: string, topologyId: string, topologyName: string | null, text: string,
 *   repeats: number, lastUnixMs: number}} TimelineEvent
 */
/**
 * @typedef {{id: string, name: string, owner: string, outcome: string, endedUnixMs: number, uptimeSeconds: number,
 *   components: {id: string, emitted: number, executed: number, acked: number, failed: number}[],
 *   health: Problem[]}} Ending
 */
/** @typedef {{events: TimelineEvent[], ended: Ending[]}} Timeline */
/** @typedef {{component: string, text: string}} Bottleneck */
/** @typedef {{bottleneck: Bottleneck, spanSecs: number, total: Stats, checkpointed: boolean}} Pulse */
/**
 * @typedef {{nimbuses: Nimbus[], supervisors: Supervisor[], topologies: (Summary & {pulse: Pulse | null})[],
 *   health: Problem[], config: Config}} Cluster
 */

/** @typedef {{component: string, stream: string, grouping: string | Record<string, string[]>}} Input */
/**
 * @typedef {{id: string, kind: "spout" | "bolt", parallelism: number, config: Config, inputs: Input[],
 *   streams: {id: string, fields: string[]}[]}} Component
 */
/**
 * @typedef {{component: string, task: number, unixMs: number, isBadRecord: boolean, message: string,
 *   inputSource: string, inputValues: string, worker: Slot}} Fault
 */
/** @typedef {{logger: string, level: string, timeoutMs: number}} LogLevel */
/**
 * @typedef {{summary: Summary, config: Config, components: Component[], errors: Fault[], logLevels: LogLevel[],
 *   bottleneck: Bottleneck, present: Metrics}} Topology
 */

/** @typedef {{mean: number | null, p50: number | null, p90: number | null, p99: number | null}} Spread */
/**
 * @typedef {{emitted: number, transferred: number, executed: number, acked: number, failed: number,
 *   timedOut: number, lost: number, complete: number | null, execute: number | null, process: number | null,
 *   busy: number, blocked: number, isMeasured: boolean, latency: Spread}} Stats
 */
/**
 * @typedef {{component: string, stream: string, executed: number, acked: number, failed: number,
 *   execute: number | null, process: number | null}} InputStats
 */
/**
 * @typedef {{stream: string, emitted: number, transferred: number, acked: number, failed: number,
 *   complete: number | null}} OutputStats
 */
/** @typedef {Partial<Spread> & {name: string, kind: string, value: number | null}} OwnMetric */
/** @typedef {Stats & {inputs: InputStats[], outputs: OutputStats[], own: OwnMetric[]}} Detail */
/** @typedef {Detail & {id: string, capacity: number, skew: number, executors: number, tasks: number}} Measured */
/**
 * @typedef {{latest: number | null, ageMs: number, durationMs: number, writtenBytes: number, storedBytes: number,
 *   isIdle: boolean, pendingMs: number | null, rollbacks: number, lastRollbackCause: string | null}} Checkpoints
 */
/**
 * @typedef {{stateKeys: number | null, stateBytes: number | null, eventTime: "waiting" | "running" | "ended" | null,
 *   watermarkMs: number | null, watermarkLagMs: number | null}} Kept
 */
/** @typedef {{checkpointed: boolean, checkpoints: Checkpoints | null, components: Record<string, Kept>}} State */
/** @typedef {{spanSecs: number, components: Measured[], state: State}} Metrics */
/**
 * @typedef {Stats & Kept & {component: string, firstTask: number, lastTask: number, state: string, call: string,
 *   stateMs: number, worker: number, uptimeSecs: number}} Executor
 */
/**
 * Counts are per second.
 * @typedef {{unixMs: number, emitted: number, executed: number, acked: number, failed: number, busy: number,
 *   blocked: number, p50: number | null, p99: number | null}} Point
 */
/**
 * `subject` and `windows` are of the executor, component or topology that was asked for.
 * @typedef {Metrics & {executors: Executor[], points: Point[], subject: Detail,
 *   windows: (Stats & {window: number})[]}} Figures
 */
/** @typedef {{unixMs: number, task: number, stream: string, fields: string[], values: string[]}} Tapped */

/**
 * What a page gives the frame. `load` fetches what the address asks for, and gives the function that draws it.
 * @typedef {{load: () => Promise<() => import("./dom.js").Child>, close?: () => void}} Page
 */

export {};
