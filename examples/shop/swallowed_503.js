// A broken notifier: it takes any answer for a success.
const { main, post } = require("./notifier");

main(async (receipt) => (await post(receipt)).arrayBuffer());
