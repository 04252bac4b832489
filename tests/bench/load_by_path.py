"""Times loads of a 1 GB model by its path and by its id. Exits 1 if the path costs too much."""

import statistics
import struct
import sys
import time

import aneb
import numpy as np
from programs import tensor, text
from rig import rig

ROWS, COLUMNS = 1 << 17, 1 << 12
ROUNDS = 15


def save_table(folder):
    """An embedding table of 1 GiB, written in pieces."""
    kind = tensor((ROWS, COLUMNS))
    blob = 'BLOBFILE(path = string("@model_path/w.bin"), offset = uint64(64))'
    statements = [
        f"{kind} w = const()[val = {kind}({blob})]",
        f"{tensor((1, COLUMNS))} y = gather(x = w, indices = x, axis = int32(0))",
    ]
    folder.mkdir()
    (folder / "model.mil").write_text(text(f"{tensor((1,), 'int32')} x", statements, "y"))
    with (folder / "w.bin").open("wb") as file:
        file.write(struct.pack("<II56xIIQQ40x", 1, 2, 0xDEADBEEF, 1, 2 * ROWS * COLUMNS, 128))
        for piece in range(128):
            file.write(np.full((ROWS // 128, COLUMNS), piece, np.float16).tobytes())
    return folder


def timed_load(daemon, model):
    """Each load has a session of its own, so that nothing is remembered in a client."""
    with aneb.connect(socket=daemon.socket, start=False) as client:
        start = time.perf_counter()
        loaded = client.load(model, "cpu")
        seconds = time.perf_counter() - start
        assert (loaded(x=[ROWS - 1])["y"] == 127).all()
        return seconds, loaded.id


def main():
    with rig("cpu") as bench:
        path = save_table(bench.daemon.home / "table")
        cold, program_id = timed_load(bench.daemon, path)
        rounds = [
            [timed_load(bench.daemon, model)[0] for model in (path, program_id)]
            for _ in range(ROUNDS)
        ]
    by_path, by_id = map(statistics.median, zip(*rounds))
    most = 1.2 * by_id + 0.005
    print(
        f"1 GiB model: cold {cold:.2f} s, second load by path {rounds[0][0] * 1e3:.1f} ms; medians "
        f"by path {by_path * 1e3:.1f} ms, by id {by_id * 1e3:.1f} ms; at most {most * 1e3:.1f} ms"
    )
    # One sample is too noisy for the target, but it does show whether the file was read again.
    return by_path > most or rounds[0][0] > cold / 10


if __name__ == "__main__":
    sys.exit(main())
