"""A broker that the user runs. The workbench touches nothing on it but the queues of its own run."""

import os
import secrets
from contextlib import AbstractContextManager, nullcontext
from urllib.parse import unquote, urlsplit

from workbench.infra.brokers.base import Broker, BrokerError, Login, Place
from workbench.infra.passwords import has_torn_login


class ExternalBroker(Broker):
    @property
    def description(self) -> str:
        return f"the broker in ${self.choice.detail}"

    def place(self, queue_type: str) -> AbstractContextManager[Place]:
        name = self.choice.detail
        try:
            url = urlsplit(os.environ[name].strip())
            host, port, tls = url.hostname, url.port, url.scheme == "amqps"
        except KeyError:
            raise BrokerError(f"the environment variable {name} is not set") from None
        except ValueError:
            host = None
        # The value is never quoted, because it holds a password.
        if not host or url.scheme not in ("amqp", "amqps") or has_torn_login(url):
            raise BrokerError(
                f"{name} must hold a URL of the form amqp://USER:PASSWORD@HOST:PORT/VHOST,"
                " with the password percent-encoded"
            )
        login = Login(unquote(url.username or "guest"), unquote(url.password or "guest"))
        vhost, prefix = unquote(url.path[1:]) or "/", f"workbench-{secrets.token_hex(4)}"
        return nullcontext(Place(host, [port or (5671 if tls else 5672)], vhost, login, login, tls, prefix))
