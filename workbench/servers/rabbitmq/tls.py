"""TLS to a broker, as its URL asks for it."""

import ssl
from collections.abc import Mapping

from workbench.servers.rabbitmq.brokers.base import BrokerError


def tls_context(variable: str, query: Mapping[str, str]) -> ssl.SSLContext:
    """The parameters are RabbitMQ's own, and aio-pika's `cafile` and `capath`."""
    files = "cacertfile"
    try:
        context = ssl.create_default_context(
            cafile=query.get("cacertfile") or query.get("cafile"), capath=query.get("capath")
        )
        files = "certfile and keyfile"
        if "certfile" in query:
            # With no password at all, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(query["certfile"], query.get("keyfile"), query.get("password", ""))
    except OSError as error:
        raise BrokerError(f"{variable}: cannot use its {files}: {error.strerror or error}") from None
    # Python 3.13 made this stricter than the clients that the broker's certificate was made for.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if query.get("verify") == "verify_none":
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
