"""Faults of RabbitMQ, of its topology, and of what is published to it."""
