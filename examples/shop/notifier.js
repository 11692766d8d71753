// Tells a webhook of each charge, at least once.
const { setTimeout: sleep } = require("node:timers/promises");
const amqp = require("amqplib");

const PAUSE_MS = 500;
const REMEMBERED = 10_000;
const PARKING = { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders.parked" };
// This only spares the webhook some repeats. It knows the rest by their Idempotency-Key.
const notified = new Set();

function post(receipt) {
  return fetch(process.env.WEBHOOK_URL, {
    method: "POST",
    headers: { "content-type": "application/json", "idempotency-key": encodeURIComponent(receipt.order) },
    body: JSON.stringify(receipt),
    signal: AbortSignal.timeout(3_000),
  });
}

async function postOrThrow(receipt) {
  const response = await post(receipt);
  await response.arrayBuffer();
  if (response.ok) return;
  const isFinal = response.status < 500 && ![408, 429].includes(response.status);
  const waitMs = 1_000 * Number(response.headers.get("retry-after"));
  throw Object.assign(new Error(`status ${response.status}`), { isFinal, waitMs });
}

async function notifyOnce(receipt) {
  if (notified.has(receipt.order)) return;
  await postOrThrow(receipt);
  notified.add(receipt.order);
  if (notified.size > REMEMBERED) notified.delete(notified.values().next().value);
}

function receiptIn(message) {
  try {
    const receipt = JSON.parse(message.content);
    return typeof receipt.order === "string" ? receipt : null;
  } catch {
    return null;
  }
}

async function handle(channel, message, notify) {
  const receipt = receiptIn(message);
  if (!receipt) return channel.reject(message, false);
  try {
    await notify(receipt);
  } catch (error) {
    console.error(`could not notify of ${receipt.order}: ${error.message}`);
    await sleep(error.waitMs || PAUSE_MS);
    return channel.reject(message, !error.isFinal);
  }
  channel.ack(message);
}

// It ends only by throwing, when the channel is of no more use.
async function consume(connection, notify) {
  let lose;
  const lost = new Promise((_, reject) => (lose = reject));
  connection.on("error", lose).on("close", () => lose(new Error("the connection closed")));
  const start = async () => {
    const channel = await connection.createChannel();
    channel.on("error", lose);
    await channel.assertQueue("orders.parked");
    await channel.assertQueue("orders.charged", { arguments: PARKING });
    await channel.prefetch(10);
    await channel.consume("orders.charged", (message) =>
      message ? handle(channel, message, notify).catch(lose) : lose(new Error("the consumer was cancelled")),
    );
  };
  await Promise.all([start(), lost]);
}

async function main(notify = notifyOnce) {
  // Any work may be broken off, since whatever is not yet acknowledged is done again.
  process.on("SIGTERM", () => process.exit(0));
  const url = new URL(process.env.AMQP_URL);
  url.searchParams.set("heartbeat", "5");
  for (;;) {
    let connection;
    try {
      connection = await amqp.connect(url.href, { noDelay: true, timeout: 5_000 });
      await consume(connection, notify);
    } catch (error) {
      console.error(`starting again with the broker: ${error.message}`);
    }
    connection?.close().catch(() => {});
    await sleep(PAUSE_MS);
  }
}

module.exports = { main, post, postOrThrow };
if (require.main === module) main();
