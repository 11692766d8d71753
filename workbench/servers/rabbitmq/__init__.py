"""RabbitMQ. Nothing outside this folder knows AMQP."""
