// A broken notifier: it marks an order before it has told the webhook, and so skips the second try.
const { main, postOrThrow } = require("./notifier");

const notified = new Set();

main(async (receipt) => {
  if (notified.has(receipt.order)) return;
  notified.add(receipt.order);
  await postOrThrow(receipt);
});
