"""A Celery task, and the function that submits it."""

import os
import time

from celery import Celery

app = Celery(broker=os.environ["WORKBENCH_AMQP_URL"])
app.conf.update(
    task_default_queue=os.environ["WORKBENCH_INPUT_QUEUE"],
    task_acks_late=True,
    task_reject_on_worker_lost=True,
    broker_transport_options={"confirm_publish": True},
)


@app.task(bind=True, name="charge")
def charge(task, event):
    time.sleep(0.25)  # The work.
    with app.producer_or_acquire() as producer:
        output = {"charged": event["payload"]["amount"]}
        producer.publish(
            output, routing_key=os.environ["WORKBENCH_OUTPUT_QUEUE"], message_id=task.request.id, retry=True
        )


def submit(event):
    charge.apply_async([event], task_id=event["id"])
