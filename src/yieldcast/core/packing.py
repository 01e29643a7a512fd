"""Arrays, tables and plain values as bytes and back, with no pickle.

The layout is one zstd frame behind its 8-byte length. Inside are the length of a JSON header, the
header, and the buffers that the header points to: raw arrays, and tables as Arrow streams.
"""

import datetime as dt
import json
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

_LENGTH_BYTES = 8
_TAG = "__packed__"


def pack(value: object) -> bytes:
    """Encode nested dicts and lists of JSON values, dates, bytes, arrays and tables."""
    buffers = bytearray()

    def place(kind: str, data: bytes, **facts: object) -> dict[str, object]:
        buffers.extend(data)
        return {_TAG: kind, "at": [len(buffers) - len(data), len(buffers)], **facts}

    def encode(item: object) -> object:
        match item:
            case np.ndarray() if not item.dtype.hasobject:
                return place("array", item.tobytes(), dtype=item.dtype.str, shape=item.shape)
            case pd.DataFrame():
                return place("table", _table_bytes(item))
            case bytes():
                return place("bytes", item)
            case dt.date():
                return {_TAG: "date", "day": item.toordinal()}
            case np.generic():
                return item.item()
        raise TypeError(f"cannot pack a {type(item).__name__}")

    header = json.dumps(value, default=encode).encode()
    body = _length(header) + header + buffers
    return _length(body) + pa.Codec("zstd", 1).compress(body, asbytes=True)


def unpack(data: bytes) -> Any:
    """Decode what `pack` made. Tuples come back as lists."""
    size = int.from_bytes(data[:_LENGTH_BYTES], "little")
    body = memoryview(pa.Codec("zstd").decompress(data[_LENGTH_BYTES:], size)).cast("B")
    header_end = _LENGTH_BYTES + int.from_bytes(body[:_LENGTH_BYTES], "little")
    buffers = body[header_end:]

    def decode(item: dict[str, Any]) -> object:
        match item.get(_TAG):
            case "array":
                flat = np.frombuffer(buffers[slice(*item["at"])], item["dtype"])
                return flat.reshape(item["shape"]).copy()
            case "table":
                stream = pa.ipc.open_stream(bytes(buffers[slice(*item["at"])]))
                return stream.read_pandas(use_threads=False)
            case "bytes":
                return bytes(buffers[slice(*item["at"])])
            case "date":
                return dt.date.fromordinal(item["day"])
        return item

    return json.loads(bytes(body[_LENGTH_BYTES:header_end]), object_hook=decode)


def _length(data: bytes | bytearray) -> bytes:
    return len(data).to_bytes(_LENGTH_BYTES, "little")


def _table_bytes(frame: pd.DataFrame) -> bytes:
    table, sink = pa.Table.from_pandas(frame, nthreads=1), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()
