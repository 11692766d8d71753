"""A broker that the user runs. The workbench touches nothing on it but the queues of its own run."""

import os
from contextlib import AbstractContextManager, nullcontext
from urllib.parse import parse_qsl, unquote, urlsplit

from workbench.infra.passwords import has_torn_login
from workbench.servers.rabbitmq.brokers.base import Broker, BrokerError, Login, VirtualHost
from workbench.servers.rabbitmq.tls import tls_context


class ExternalBroker(Broker):
    @property
    def description(self) -> str:
        return f"the broker in ${self.choice.detail}"

    def virtual_host(self, default_queue_type: str) -> AbstractContextManager[VirtualHost]:
        name = self.choice.detail
        try:
            url = urlsplit(os.environ[name].strip())
            host, port = url.hostname, url.port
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
        query = dict(parse_qsl(url.query))
        if query.get("auth_mechanism", "plain").lower() not in ("plain", "amqplain"):
            raise BrokerError(
                f"{name}: only a login with a password can be used, so leave out auth_mechanism"
            )
        login = Login(unquote(url.username or "guest"), unquote(url.password or "guest"))
        tls = tls_context(name, query) if url.scheme == "amqps" else None
        server_name = query.get("server_name_indication") if tls else None
        ports, vhost = [port or (5671 if tls else 5672)], unquote(url.path[1:]) or "/"
        return nullcontext(VirtualHost(host, ports, vhost, login, login, tls, server_name))
