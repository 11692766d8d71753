"""Reading and writing whole HTTP messages."""

import asyncio
from collections.abc import Mapping
from http import HTTPStatus

import h11

_KEPT_BYTES = 1 << 20


async def receive(
    connection: h11.Connection, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> tuple[h11.Request | h11.Response, bytes]:
    """Raises OSError if the other side hangs up first, or does not speak HTTP."""
    head, body = None, bytearray()
    try:
        while not isinstance(event := connection.next_event(), h11.EndOfMessage | h11.ConnectionClosed):
            if event is h11.NEED_DATA:
                if connection.they_are_waiting_for_100_continue:
                    writer.write(connection.send(h11.InformationalResponse(status_code=100, headers=[])))
                connection.receive_data(await reader.read(65_536))
            elif isinstance(event, h11.Data):
                body += event.data[: _KEPT_BYTES - len(body)]
            elif isinstance(event, h11.Request | h11.Response):
                head = event
    except h11.ProtocolError as error:
        raise ConnectionError(str(error)) from None
    if not head:
        raise ConnectionError("it hung up")
    return head, bytes(body)


def response(
    status: int,
    body: bytes,
    headers: Mapping[str, str],
    connection: h11.Connection | None = None,
    is_of_head: bool = False,
) -> bytes:
    connection, has_a_body = connection or h11.Connection(h11.SERVER), status not in (204, 304)
    usual = {"content-type": "application/json", "content-length": str(len(body))} if has_a_body else {}
    fields = usual | {name.lower(): value for name, value in headers.items()}
    reason = next((one.phrase for one in HTTPStatus if one == status), "")
    data = connection.send(h11.Response(status_code=status, headers=list(fields.items()), reason=reason))
    if has_a_body and not is_of_head:
        data += connection.send(h11.Data(data=body))
    return data + connection.send(h11.EndOfMessage())
