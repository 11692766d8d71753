// Drives monitor, dedupe and order on the workbench's clock, and reports each event that crosses between them.
import { EPOCH_MS, fromWorkbench, toWorkbench, withoutBigInts } from "./events.mjs";
import { loadProvider } from "./provider.mjs";

// The steps of a trace. stages.py has the same numbers.
const [END, TO_DEDUPE, BYPASS, FROM_DEDUPE, EGRESS] = [0, 1, 2, 3, 4];
const COMPONENTS = { transport: "transport", dedupe: "dedupe", order: "causal-order" };
const HEARTBEAT_EVERY_MS = 5000n;
// What else the harness gives a provider.
const MONITOR_DEFAULTS = {
  enabled: true,
  scenarioId: null,
  rollingBufferWindowMs: 4n * 3_600_000n,
  fullOutageMaxWindowMs: 6n * 3_600_000n,
  pruneIntervalMs: 60_000n,
};

class Unavailable extends Error {}

// The input of the order stream. `push` resolves once the stream has dealt with the event and asks for the next.
class Feed {
  #waiting = [];
  #asking = null;
  #asked = null;

  push(result) {
    const asking = this.#asking;
    this.#asking = null;
    asking ? asking(result) : this.#waiting.push(result);
    return new Promise((resolve) => (this.#asked = resolve));
  }

  next() {
    if (this.#waiting.length) return Promise.resolve(this.#waiting.shift());
    this.#asked?.();
    return new Promise((resolve) => (this.#asking = resolve));
  }

  // For a stream that has stopped reading. What is pushed from now on is lost, and the checks will say so.
  abandon() {
    this.#asked?.();
    this.push = async () => {};
  }

  [Symbol.asyncIterator]() {
    return this;
  }
}

class Stack {
  steps = [];
  ids = [];
  outputs = [];
  now = BigInt(EPOCH_MS);
  #down = new Set();
  #beatAt = 0n;
  #failsReplay = false;
  #feed = new Feed();
  #counts = { dedupe_reasons: {}, dedupe_identity_sources: {}, order_anomalies: {} };

  async start(settings) {
    const provider = await loadProvider(settings);
    const nowProvider = () => this.now;
    this.batch = settings.monitorConfig?.replayBatchSize;
    this.dedupe = provider.createDedupeAdapter({ config: settings.dedupeConfig, nowProvider });
    const options = { ...settings.orderOptions, maxLateArrivalMs: BigInt(settings.orderOptions.maxLateArrivalMs) };
    this.ordering = this.#collect(provider.orderEvents(this.#feed, options));
    if (!settings.monitorConfig) return;
    const monitorConfig = { ...MONITOR_DEFAULTS, moduleSpecifier: settings.monitorModule, ...settings.monitorConfig };
    this.monitor = await provider.createMonitorAdapter({
      runtimeConfig: { nodeIds: settings.nodeIds, dedupeConfig: settings.dedupeConfig, monitorConfig },
      nowProvider,
      deliverToDedupe: (event, context) => {
        this.#note(TO_DEDUPE, event);
        const fails = this.#failsReplay && context?.replay !== false;
        if (this.#down.has("dedupe") || this.#down.has("order") || fails) throw new Unavailable("dedupe is unavailable");
        return this.#filter(event);
      },
      deliverToOrder: (event) => {
        this.#note(BYPASS, event);
        if (this.#down.has("order")) throw new Unavailable("ordering is unavailable");
        return this.#feed.push({ value: event, done: false });
      },
    });
  }

  async arrive(given) {
    const event = fromWorkbench(given);
    event.ingestedAt = this.now;
    if (!this.monitor) return this.#filter(event);
    await this.#beatIfDue();
    try {
      // A monitor that gives no promise has one turn of the event loop to route the event.
      await (this.monitor.ingest(event) ?? new Promise(setImmediate));
    } catch (error) {
      // The event is neither passed on nor kept, and the checks will miss it.
      const isRefusal = error instanceof Unavailable || error?.cause instanceof Unavailable || /Refused/.test(error?.name);
      if (!isRefusal) throw error;
    }
  }

  async health([stage, isUp]) {
    isUp ? this.#down.delete(stage) : this.#down.add(stage);
    // Between the heartbeats that confirm a recovery and the first replay, the monitor lets live traffic past its
    // buffer. So those heartbeats are left to `replay`.
    if (isUp && stage !== "transport") this.#beatAt = this.now;
    await this.monitor?.updateComponentHealth(COMPONENTS[stage], isUp ? "online" : "offline");
  }

  // The monitor wants two rounds of heartbeats before a replay, and two after it before live traffic flows again.
  // Each heartbeat makes it count its whole buffer, so they are sent only when it is waiting for them.
  async replay([fails, isLast]) {
    this.#failsReplay = fails;
    await this.#beatIfDue();
    const before = this.steps.length;
    await this.monitor.reconcileRecovery?.(this.batch);
    if (this.steps.length === before) {
      await this.#beat(2);
      await this.monitor.reconcileRecovery?.(this.batch);
    }
    if (isLast) await this.#beat(2);
    this.#failsReplay = false;
  }

  async close(stage) {
    const { monitor, dedupe } = this;
    let found;
    if (stage === "monitor") {
      found = {
        monitor_lifecycle_flush: await monitor.flushLifecycle?.(),
        monitor_operator: monitor.getOperatorSnapshot?.(),
        monitor_capacity: monitor.getCapacitySnapshot?.(),
        monitor_lifecycle: monitor.getLifecycleSnapshot?.(),
      };
      await monitor.close?.();
    } else if (stage === "dedupe") {
      found = { dedupe_stats: dedupe.getStats?.() };
      dedupe.destroy?.();
    } else {
      this.#feed.push({ done: true });
      await this.ordering;
      found = this.#counts;
    }
    const present = Object.entries(found).filter(([, value]) => value != null);
    this.snapshots = Object.fromEntries(present.map(([name, value]) => [name, JSON.stringify(value, withoutBigInts)]));
  }

  async #beatIfDue() {
    if (this.now - this.#beatAt >= HEARTBEAT_EVERY_MS) await this.#beat(1);
  }

  async #beat(rounds) {
    this.#beatAt = this.now;
    for (let round = 0; round < rounds; round++) {
      for (const [stage, component] of Object.entries(COMPONENTS)) {
        if (!this.#down.has(stage)) await this.monitor.observeHeartbeat(component, this.now);
      }
    }
  }

  #filter(event) {
    const result = this.dedupe.filterWithResult?.(event) ?? { accepted: Boolean(this.dedupe.filter(event)) };
    this.#count("dedupe_reasons", result.reason);
    this.#count("dedupe_identity_sources", result.identitySource);
    if (!result.accepted) return undefined;
    this.#note(FROM_DEDUPE, event);
    return this.#feed.push({ value: event, done: false });
  }

  async #collect(batches) {
    try {
      for await (const batch of batches) {
        for (const ordered of batch.events) {
          const output = toWorkbench(ordered.event ?? ordered);
          this.#note(EGRESS, output);
          this.outputs.push(output);
        }
        for (const anomaly of batch.anomalies ?? []) this.#count("order_anomalies", anomaly.type);
      }
    } catch (error) {
      this.failure = error;
    }
    this.#feed.abandon();
  }

  #note(step, event) {
    this.steps.push(step);
    this.ids.push(String(event.id));
  }

  #count(table, key = "unknown") {
    this.#counts[table][key] = (this.#counts[table][key] ?? 0) + 1;
  }
}

// Each line is a list of [time, verb, argument]. Its answer has the steps of each, with END after them.
export async function serve(lines, say) {
  const stack = new Stack();
  for await (const line of lines) {
    try {
      for (const [atMs, verb, argument] of JSON.parse(line)) {
        stack.now = BigInt(Math.floor(atMs) + EPOCH_MS);
        await stack[verb](argument);
        if (stack.failure) throw stack.failure;
        stack.steps.push(END);
      }
    } finally {
      // Also before an error is reported, so that the evidence reaches up to it.
      say({ steps: stack.steps, ids: stack.ids, outputs: stack.outputs, snapshots: stack.snapshots });
      Object.assign(stack, { steps: [], ids: [], outputs: [], snapshots: undefined });
    }
  }
}
