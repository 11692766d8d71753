"""The Celery example, with one setting changed for each report. `celery -A celery_app:NAME` picks one."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "service"))

from with_celery import app, submit


def __getattr__(name):
    if name == "acks_late_only":
        app.conf.task_reject_on_worker_lost = False
    elif name == "on_quorum_queues":
        app.conf.update(task_default_queue_type="quorum", worker_prefetch_multiplier=1)
    else:
        raise AttributeError(name)
    return app


def submit_unconfirmed(event):
    app.conf.broker_transport_options = {}
    submit(event)


def submit_to_quorum(event):
    app.conf.task_default_queue_type = "quorum"
    submit(event)
