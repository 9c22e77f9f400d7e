"""traced.py FOLDER CMD...: traces a command there, puts back what a kill leaves at each point, and prints as JSON
the operations, and each state's fingerprint with the lines that had been printed."""

import json
import os
import sys
import time
from contextlib import closing
from pathlib import Path

from churn import fingerprint

from harness.process.child import Child, Command, Sink, await_news
from harness.process.messages import TraceOrders
from harness.runtime.journal.file import Journal
from harness.sweep.disk.blocks import FileStore
from harness.sweep.disk.restoring import Restorer, listing, read_image
from harness.sweep.model.filesystem import Model
from harness.sweep.record.reading import read_trace
from harness.trace import PID


def main(folder, argv):
    root, data = folder / "root", folder / "root" / "data"
    data.mkdir(parents=True, exist_ok=True)
    store, journal = FileStore(os.open(folder / "blocks", os.O_RDWR | os.O_CREAT)), Journal(folder / "journal")
    start, inodes = read_image(root, store), {info.st_ino: path for path, info in listing(root)}
    with (folder / "trace").open("w+b") as file:
        recording = TraceOrders(file.name, str(root), str(journal.path), None)
        command = Command(argv, data, os.environ, terminal=(80, 24), traced=True, recording=recording)
        with closing(Child(command, Sink(journal.path, 1, 1 << 30))) as child:
            deadline = time.monotonic() + 120
            while not child.gone and time.monotonic() < deadline:
                await_news([child], 1, output=False)
        found, real = read_trace(file, 0), fingerprint(data)
        frames = list(journal.frames(0, journal.now()))
        model, stage, states = Model(start, inodes, store, found.read), Restorer(root, store), []
        for index, operation in enumerate([*found.operations, None]):
            stage.put(model.live.image)
            seen = operation.seen if operation else journal.now()
            printed = b"".join(frame.data for frame in frames if frame.end <= seen).decode().splitlines()
            states.append({"fingerprint": fingerprint(data), "lines": len(printed)})
            if operation:
                model.apply(index, operation)
    found.remarks.pop(PID, None)
    operations = list(map(str, found.operations))
    summary = {"user": os.geteuid(), "status": child.status, "real": real, "remarks": found.remarks}
    json.dump({**summary, "operations": operations, "states": states, "printed": printed}, sys.stdout)


main(Path(sys.argv[1]).resolve(), sys.argv[2:])
