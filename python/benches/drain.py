"""A client that sends one query and throws the reply away. It shares no code with the package."""

import socket

REVISION = b"\xac\xa6\x03"
"""54060 as a varint: an early revision, whose packets are short."""


def _text(*texts: str) -> bytes:
    assert all(len(text) < 128 for text in texts)
    return b"".join(bytes([len(text)]) + text.encode() for text in texts)


def drain(port: int, sql: str, size: int) -> None:
    """Returns once `size` bytes have come."""
    client = _text("drain") + b"\1\0" + REVISION
    info = b"\1" + _text("", "", "0.0.0.0:0") + b"\1" + _text("", "") + client + _text("")
    no_tables = b"\2\0\1\0\2\xff\xff\xff\xff\0\0\0"
    buffer = bytearray(1 << 20)
    with socket.create_connection(("127.0.0.1", port)) as server:
        server.sendall(b"\0" + client + _text("default", "default", ""))
        server.recv_into(buffer)
        server.sendall(b"\1" + _text("") + info + _text("") + b"\2\0" + _text(sql) + no_tables)
        while size > 0:
            size -= (received := server.recv_into(buffer))
            assert received, "the server hung up"
