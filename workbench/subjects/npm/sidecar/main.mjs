// The workbench's sidecar. It exchanges lines of JSON over one socket, so what the packages print does no harm.
import { register } from "node:module";
import { Socket } from "node:net";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { withoutBigInts } from "./events.mjs";

const [role, descriptor, fallback] = process.argv.slice(2);
const socket = new Socket({ fd: Number(descriptor) });

function say(message) {
  let line;
  try {
    line = JSON.stringify(message);
  } catch {
    // Only a changed payload holds a BigInt, and a replacer would slow every other line.
    line = JSON.stringify(message, withoutBigInts);
  }
  socket.write(line + "\n");
}

function die(error) {
  const causes = [];
  for (let cause = error; cause != null && causes.length < 5; cause = cause.cause) causes.push(cause);
  const text = causes.map((cause) => (cause instanceof Error ? `${cause.name}: ${cause.message}` : String(cause)));
  const stack = causes.map((cause) => cause.stack ?? "").join("\n");
  socket.end(JSON.stringify({ error: text.join(", from "), stack, refused: error?.refused === true }) + "\n", () =>
    process.exit(1),
  );
}

process.on("uncaughtException", die);
process.on("unhandledRejection", die);
socket.on("close", () => process.exit(0));

const folder = (path) => pathToFileURL(`${path}/`).href;
register("./resolve.mjs", import.meta.url, {
  data: { own: new URL("./", import.meta.url).href, project: folder(process.cwd()), fallback: folder(fallback) },
});
const { serve } = await import(`./${role}.mjs`);
await serve(createInterface({ input: socket, crlfDelay: Infinity }), say).catch(die);
