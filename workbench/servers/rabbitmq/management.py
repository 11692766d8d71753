"""RabbitMQ's management API. Every call blocks. No error quotes the password."""

import base64
import http.client
import json
import os
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from workbench.infra.passwords import has_torn_login
from workbench.servers.rabbitmq.brokers.base import BrokerError, Login
from workbench.servers.rabbitmq.queue_types import NEWEST, Version
from workbench.servers.rabbitmq.tls import tls_context

_PAGE_SIZE = 500
_PORTS = {"amqp": 15672, "amqps": 15671}


class NotPermitted(BrokerError):
    """The login was refused, or may not see this."""


class NotFound(BrokerError):
    pass


def path_of(*parts: str) -> str:
    return "/".join(quote(part, safe="") for part in parts)


@dataclass(frozen=True)
class Management:
    host: str
    port: int | None
    login: Login
    tls: ssl.SSLContext | None = None
    prefix: str = ""
    timeout_s: float = 10

    @classmethod
    def from_environment(cls, name: str, address: str | None) -> tuple["Management", str]:
        """And the virtual host. The variable holds an AMQP URL, or the API's own with the login in it."""
        if name not in os.environ:
            raise BrokerError(f"the environment variable {name} is not set")
        try:
            url = urlsplit(os.environ[name].strip())
            api = urlsplit(address) if address else url
            port = _PORTS.get(api.scheme) or api.port
        except ValueError:
            api = urlsplit("")
        if not api.hostname or api.scheme not in ("http", "https", *_PORTS) or has_torn_login(url):
            raise BrokerError(
                f"{name} must hold amqp://USER:PASSWORD@HOST/VHOST or http://USER:PASSWORD@HOST:PORT,"
                " with the password percent-encoded"
            )
        login = Login(unquote(url.username or "guest"), unquote(url.password or "guest"))
        prefix = "" if api.scheme in _PORTS else api.path.rstrip("/").removesuffix("/api")
        vhost = unquote(url.path[1:]) if url.scheme in _PORTS else ""
        tls = tls_context(name, dict(parse_qsl(url.query))) if api.scheme.endswith("s") else None
        return cls(api.hostname, port, login, tls, prefix), vhost or "/"

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host

    def request(self, method: str, path: str, body: object = None) -> Any:
        login = base64.b64encode(f"{self.login.user}:{self.login.password}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        connection = (
            http.client.HTTPSConnection(self.host, self.port, timeout=self.timeout_s, context=self.tls)
            if self.tls
            else http.client.HTTPConnection(self.host, self.port, timeout=self.timeout_s)
        )
        try:
            connection.request(
                method, f"{self.prefix}/api/{path}", None if body is None else json.dumps(body), headers
            )
            response = connection.getresponse()
            answer = response.read()
            if response.status < 300:
                return json.loads(answer) if answer else None
        except (OSError, http.client.HTTPException, ValueError) as error:
            raise BrokerError(
                f"no management API answers at {self.address} ({type(error).__name__}: {error!s:.80});"
                " is the rabbitmq_management plugin on, at that port?"
            ) from None
        finally:
            connection.close()
        what = f"{method} /api/{path.partition('?')[0]}"
        if response.status in (401, 403):
            raise NotPermitted(
                f"the management API at {self.address} refused the login {self.login.user!r} for {what}"
            )
        error_kind = NotFound if response.status == 404 else BrokerError
        raise error_kind(
            f"{what} at {self.address} gave status {response.status}: {answer[:200].decode(errors='replace')}"
        )

    def pages(self, path: str, query: Mapping[str, str]) -> list[dict[str, Any]]:
        """A whole listing. Raises if it changed between pages, since an item could then be missing."""
        items: dict[str, dict[str, Any]] = {}
        page, last = 1, 1
        while page <= last:
            answer = self.request(
                "GET", f"{path}?{urlencode({**query, 'page': page, 'page_size': _PAGE_SIZE})}"
            )
            items |= {item["name"]: item for item in answer["items"]}
            page, last = page + 1, answer["page_count"]
        if len(items) != answer["filtered_count"]:
            raise BrokerError(f"the listing of {path} changed while it was being read")
        return list(items.values())

    def version(self) -> Version:
        """A build from source may give none, and is taken for the newest."""
        found = re.match(r"([1-9]\d*)\.(\d+)", str(self.request("GET", "overview").get("rabbitmq_version")))
        return (int(found[1]), int(found[2])) if found else NEWEST

    def sees_other_users(self) -> bool:
        """If not, the listings of connections and consumers leave theirs out, and do not say so."""
        tags = self.request("GET", "whoami")["tags"]
        return "monitoring" in tags or "administrator" in tags

    def overview(self, vhost: str) -> dict[str, Any]:
        """Raises unless this is RabbitMQ, and the login can see into the virtual host."""
        found = self.request("GET", "overview")
        if not isinstance(found, dict) or "rabbitmq_version" not in found:
            raise BrokerError(f"what answers at {self.address} is not RabbitMQ's management API")
        if vhost not in (known["name"] for known in self.request("GET", "vhosts?columns=name")):
            raise BrokerError(f"the broker has no virtual host {vhost!r} that {self.login.user!r} can see")
        return found
