"""A transactional outbox: the workbench commits rows, relays publish them, and consumers apply them."""
