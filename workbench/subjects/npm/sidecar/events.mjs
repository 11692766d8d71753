// Between the workbench's events and those of the causal-order packages.
import { inspect } from "node:util";

// The packages take time zero to mean "never", so a run begins at a date.
export const EPOCH_MS = 1_700_000_000_000;

export function fromWorkbench(given) {
  const event = {
    id: given.id,
    nodeId: given.node_id,
    sequence: BigInt(given.sequence),
    clock: { physicalTimeMs: BigInt(given.clock[0] + EPOCH_MS), logicalCounter: given.clock[1], nodeId: given.node_id },
    payload: given.payload,
  };
  if (given.parent_id !== null) event.parentEventId = given.parent_id;
  if (given.dependency_ids.length) event.dependencyEventIds = given.dependency_ids;
  return event;
}

const isText = (value) => typeof value === "string";

function isWellFormed({ nodeId, sequence, clock, parentEventId, dependencyEventIds, payload }) {
  return (
    isText(nodeId) &&
    typeof sequence === "bigint" &&
    typeof clock?.physicalTimeMs === "bigint" &&
    Number.isInteger(clock.logicalCounter) &&
    clock.nodeId === nodeId &&
    isText(parentEventId ?? "") &&
    Array.isArray(dependencyEventIds ?? []) &&
    (dependencyEventIds ?? []).every(isText) &&
    typeof payload === "object" &&
    payload !== null &&
    !Array.isArray(payload)
  );
}

// The keys are in the workbench's order, so that an intact event has the same bytes.
export function toWorkbench(event) {
  if (!isWellFormed(event ?? {})) {
    // Mending it would hide the fault. It goes on under its id, as a changed copy.
    const malformed = inspect(event, { breakLength: Infinity });
    const rest = { sequence: 0, clock: [0, 0], parent_id: null, dependency_ids: [], payload: { malformed } };
    return { id: String(event?.id), node_id: String(event?.nodeId), ...rest };
  }
  return {
    id: String(event.id),
    node_id: event.nodeId,
    sequence: Number(event.sequence),
    clock: [Number(event.clock.physicalTimeMs) - EPOCH_MS, event.clock.logicalCounter],
    parent_id: event.parentEventId ?? null,
    dependency_ids: event.dependencyEventIds ?? [],
    payload: event.payload,
  };
}

export const withoutBigInts = (_key, value) => (typeof value === "bigint" ? value.toString() : value);

// An error in what the user gave, which is refused before any load.
export const refusal = (message) => Object.assign(new Error(message), { refused: true });

export async function load(specifier) {
  try {
    return await import(specifier);
  } catch (error) {
    throw refusal(`importing ${specifier} raised ${error.name}: ${error.message}`);
  }
}
