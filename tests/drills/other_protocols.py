"""Just enough of AMQP 1.0, MQTT and STOMP to be a client. Each function gives a socket that has logged in."""

import socket
import struct

_NULL, _TRUE, _FALSE = b"\x40", b"\x41", b"\x42"
_OPEN, _BEGIN, _ATTACH, _FLOW, _TRANSFER = range(0x10, 0x15)
_SOURCE, _TARGET, _SASL_INIT, _SASL_OUTCOME, _DATA = 0x28, 0x29, 0x41, 0x44, 0x75


def _exchange(client, sent, awaited):
    client.sendall(sent)
    received = b""
    while awaited not in received:
        more = client.recv(4096)
        assert more, f"the broker hung up after {received!r}"
        received += more
    return client


def _connect(vhost, port):
    return socket.create_connection((vhost.host, port), timeout=60)


def _sized(code, text):
    return bytes([code, len(text.encode())]) + text.encode()


def _uint(number):
    return struct.pack(">BI", 0x70, number)


def _descriptor(code):
    return bytes([0, 0x53, code])


def _composite(code, *fields):
    body = b"".join(fields)
    return _descriptor(code) + struct.pack(">BII", 0xD0, len(body) + 4, len(fields)) + body


def _frame(body, is_sasl=False):
    return struct.pack(">IBBH", len(body) + 8, 2, is_sasl, 0) + body


def amqp_1(vhost):
    client, login = _connect(vhost, vhost.ports[0]), vhost.service
    plain = _composite(_SASL_INIT, _sized(0xA3, "PLAIN"), _sized(0xA0, f"\0{login.user}\0{login.password}"))
    _exchange(client, b"AMQP\3\1\0\0" + _frame(plain, is_sasl=True), _descriptor(_SASL_OUTCOME))
    opening = _composite(_OPEN, _sized(0xA1, "test"), _sized(0xA1, f"vhost:{vhost.name}"))
    return _exchange(client, b"AMQP\0\1\0\0" + _frame(opening), _descriptor(_OPEN))


def pass_through_amqp_1(client, queue):
    """Sends one message to the queue, and takes it out again."""
    address, zero, window, settled = _sized(0xA1, f"/queues/{queue}"), _uint(0), _uint(9), b"\x50\1"
    ends = (settled, _NULL, _composite(_SOURCE, address), _composite(_TARGET, address))
    _exchange(client, _frame(_composite(_BEGIN, _NULL, zero, window, window)), _descriptor(_BEGIN))
    sender = _composite(_ATTACH, _sized(0xA1, "in"), zero, _FALSE, *ends, _NULL, _NULL, zero)
    _exchange(client, _frame(sender), _descriptor(_FLOW))
    bodies = [
        _composite(_ATTACH, _sized(0xA1, "out"), _uint(1), _TRUE, *ends),
        _composite(_FLOW, zero, window, zero, window, _uint(1), zero, window),
        _composite(_TRANSFER, zero, zero, _sized(0xA0, "1"), zero, _TRUE)
        + _descriptor(_DATA)
        + _sized(0xA0, "unseen"),
    ]
    _exchange(client, b"".join(map(_frame, bodies)), b"unseen")


def mqtt(vhost, port):
    def text(value):
        return struct.pack(">H", len(value)) + value.encode()

    login = text(f"{vhost.name}:{vhost.service.user}") + text(vhost.service.password)
    body = text("MQTT") + b"\4\xc2\0\0" + text("test") + login
    return _exchange(_connect(vhost, port), bytes([0x10, len(body)]) + body, b"\x20\2\0\0")


def stomp(vhost, port, queue):
    """It has passed one message through the queue, and still consumes."""
    login, where = vhost.service, f"destination:/amq/queue/{queue}"
    frames = (
        f"CONNECT\naccept-version:1.2\nhost:{vhost.name}\nlogin:{login.user}\npasscode:{login.password}\n\n\0"
        f"SUBSCRIBE\nid:1\n{where}\n\n\0SEND\n{where}\n\ncounted\0"
    )
    return _exchange(_connect(vhost, port), frames.encode(), b"counted")
