// The installed packages, through their public exports, in the shape that a --pipeline provider has.
import { load, refusal } from "./events.mjs";

export async function loadProvider({ provider, monitorModule, monitorConfig }) {
  if (provider) {
    const module = await load(provider);
    const found = module.harnessPipeline ?? module.default;
    for (const name of ["createDedupeAdapter", "orderEvents", ...(monitorConfig ? ["createMonitorAdapter"] : [])]) {
      if (typeof found?.[name] !== "function") throw refusal(`${provider} must export a provider with ${name}()`);
    }
    return found;
  }
  const [{ DedupeGateway }, { orderEventStream }] = await Promise.all(["@causal-order/dedupe", "causal-order"].map(load));
  return {
    createDedupeAdapter: ({ config, nowProvider }) => new DedupeGateway({ ...config, nowProvider }),
    orderEvents: orderEventStream,
    async createMonitorAdapter({ deliverToDedupe, deliverToOrder, nowProvider }) {
      const { TransportMonitorAdapter } = await load(monitorModule);
      if (!TransportMonitorAdapter) throw refusal(`${monitorModule} must export TransportMonitorAdapter`);
      const monitor = new TransportMonitorAdapter(
        { deliverToDedupe, deliverToOrder },
        {
          now: nowProvider,
          reservoir: { databasePath: monitorConfig.databasePath, capacity: { maxPendingRows: monitorConfig.capacity } },
          replay: { retryBackoffMs: BigInt(monitorConfig.retryAfterMs) },
        },
      );
      const passedOn = ["ingest", "observeHeartbeat", "reconcileRecovery", "getOperatorSnapshot", "close"];
      return {
        ...Object.fromEntries(passedOn.map((name) => [name, monitor[name]?.bind(monitor)])),
        updateComponentHealth: (component, state) => monitor.updateComponentHealth(component, { state }),
        getCapacitySnapshot: () => monitor.capacity?.getSnapshot(),
        getLifecycleSnapshot: () => monitor.lifecycle?.getSnapshot(),
        flushLifecycle: () => monitor.lifecycle?.flush(),
      };
    },
  };
}
