"""Record batches that the Kafka clients would fail on, at every try.

Brokers accept a header whose name is not UTF-8, and both clients raise on it, before any record of
its batch is returned. Dateline reads no producer's headers.
"""

from typing import Any

from kafka.record import memory_records
from kafka.record.default_records import DefaultRecordBatch


class _AnyBytes(bytearray):
    def __getitem__(self, index: Any) -> Any:
        part = super().__getitem__(index)
        return _AnyBytes(part) if isinstance(index, slice) else part

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class LenientBatch(DefaultRecordBatch):
    _buffer: bytearray

    def _read_msg(self) -> Any:
        try:
            return super()._read_msg()
        except UnicodeDecodeError:
            self._buffer = _AnyBytes(self._buffer)
            return super()._read_msg()


memory_records.DefaultRecordBatch = LenientBatch
