// Hosts a JavaScript adapter that follows the npm harness's contract.
import { fromWorkbench, load, refusal, toWorkbench } from "./events.mjs";

// Sends that may be under way at once. Beyond that the workbench waits, and its clock stretches.
const WINDOW = 200;
const PATIENCE_MS = 1000;

// Each line is a list of [number, verb, argument]. Each is answered when it settles, among the adapter's callbacks.
export async function serve(lines, say) {
  let adapter, notes = [], flying = 0, roomMade = null;
  const disconnected = new Set();

  function note(...what) {
    if (!notes.length) setImmediate(() => (say({ notes }), (notes = [])));
    notes.push(what);
  }

  const verbs = {
    async start({ module, options }) {
      const loaded = await load(module);
      const create = loaded.createHarnessAdapter ?? loaded.default;
      if (typeof create !== "function") throw refusal(`${module} must export createHarnessAdapter() or a default factory`);
      adapter = await create({ ...options, log: console.log });
      for (const name of ["start", "stop", "send", "onEvent", ...(options.isDisconnected ? ["setNodeConnectivity"] : [])]) {
        if (typeof adapter?.[name] !== "function") throw refusal(`the adapter of ${module} has no ${name}()`);
      }
      adapter.onEvent((event) => note("event", toWorkbench(event)));
      adapter.onPeerState?.((state) => note("peer", [String(state.peerId), state.status === "connected"]));
      adapter.onError?.((error) => note("error", String(error.detail ?? error)));
      await adapter.start();
    },
    async send(given) {
      // A send that waits for its node to return takes up no room.
      const weight = disconnected.has(given.node_id) ? 0 : 1;
      flying += weight;
      try {
        await adapter.send(fromWorkbench(given));
      } finally {
        flying -= weight;
        roomMade?.();
      }
    },
    connect([nodeId, isConnected]) {
      isConnected ? disconnected.delete(nodeId) : disconnected.add(nodeId);
      return adapter.setNodeConnectivity(nodeId, isConnected ? "connected" : "disconnected");
    },
    stop: () => adapter?.stop(),
  };

  for await (const line of lines) {
    for (const [number, verb, argument] of JSON.parse(line)) {
      if (verb === "send" && flying >= WINDOW) {
        await new Promise((resolve) => ((roomMade = resolve), setTimeout(resolve, PATIENCE_MS).unref()));
      }
      const settled = (async () => verbs[verb](argument))().then(() => note("done", number));
      // Only a send may fail. Any other error ends the sidecar, and with it the run.
      if (verb === "send") settled.catch((error) => note("failed", [number, String(error?.code), String(error)]));
    }
  }
}
