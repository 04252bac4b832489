"""The conductor's view of the file that it shares with the soak's clients; see ledger.h."""

import ctypes
import mmap

import wire

STATUSES = 32


class Ledger(ctypes.Structure):
    _fields_ = (
        ("broker_pid", ctypes.c_int64),
        ("is_ending", ctypes.c_int64),
        ("mishaps", ctypes.c_int64),
        ("checked_evals", ctypes.c_int64),
        ("sessions", ctypes.c_int64),
        ("split_loads", ctypes.c_int64),
        ("evals", ctypes.c_int64 * STATUSES),
        ("loads", ctypes.c_int64 * STATUSES),
    )

    @classmethod
    def create(cls, path):
        path.write_bytes(bytes(ctypes.sizeof(cls)))
        with path.open("r+b") as file:
            return cls.from_buffer(mmap.mmap(file.fileno(), 0))


def by_status(counts):
    return {wire.name_of("Code", code): count for code, count in enumerate(counts) if count}
