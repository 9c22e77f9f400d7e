"""real_disks.py SEEDS OPERATIONS FS...: cuts the power of real file systems during seeded random work, and fails if
one of them leaves a state that the model does not allow. It needs root."""

import os
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from test_model import Disk, plain

from harness import trace
from harness.process.host import host
from harness.sweep.disk.blocks import FileStore
from harness.sweep.disk.cuts import Cutter
from harness.sweep.model.allowed import losses_in


def perform(operation, data, folder, old_name, draw):
    path = folder / operation.path
    if operation.kind == trace.CREATE:
        path.mkdir() if operation.mode & 0o040000 else path.touch()
    elif operation.kind == trace.RENAME:
        path.rename(folder / operation.other)
    elif operation.kind == trace.LINK:
        path.hardlink_to(folder / old_name)
    elif operation.kind == trace.REMOVE:
        path.unlink()
    elif operation.kind == trace.TRUNCATE:
        os.truncate(path, operation.number)
    else:
        descriptor = os.open(path, os.O_WRONLY if operation.kind == trace.WRITE else os.O_RDONLY)
        if operation.kind == trace.SYNC:
            draw.choice([os.fsync, os.fdatasync])(descriptor)
        else:
            os.pwrite(descriptor, data[operation.data_at :][: operation.length], operation.number)
            if draw.random() < 0.3:  # starts writing some pages back, as the kernel may at any time
                page = draw.randrange(operation.number, operation.number + operation.length) // 4096 * 4096
                os.posix_fadvise(descriptor, page, 4096, os.POSIX_FADV_DONTNEED)
        os.close(descriptor)


def cut_power(kind, seed, length, scratch, store, tally):
    draw, work, real = random.Random(seed), Disk(store), host.scratch_disk(kind, scratch)
    cutter, cuts = Cutter(real, store), {}
    with real.fresh() as folder:
        for point in range(1, length + 1):
            names = {work.inode(path): path for path in work.flat(work.now, work.now)}
            work.churn(draw)
            operation = work.operations[-1]
            perform(operation, work.data, folder, names.get(operation.inode), draw)
            if draw.random() < 0.25 * (seed % 2):
                real.commit()
            cut = cutter.cut()
            cuts.setdefault(cut.key, (cut, []))[1].append(point)
    history = work.history()
    for cut, points in cuts.values():
        image = cutter.files_in(cut, history.start.paths)
        tally["disks"] += 1
        for point in points:
            losses = losses_in(image, history.model(point), store)
            tally.update(states=1, lost_names=bool(losses and losses.names), lost_data=bool(losses and losses.contents))
            if not losses:
                tally["not_allowed"] += 1
                sizes = {path: data if data is None else len(data) for path, data in plain(image, store).items()}
                print(f"{kind}, seed {seed}: not allowed: {sizes} after:", *work.operations[:point], sep="\n  ")
                return


def main(seeds, length, kinds):
    is_sound = True
    for kind in kinds:
        tally = Counter()
        for seed in range(seeds):
            with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as blocks:
                cut_power(kind, seed, length, Path(scratch), FileStore(blocks.fileno()), tally)
        print(kind, dict(tally), flush=True)
        is_sound &= not tally["not_allowed"] and tally["lost_names"] > 0 and tally["lost_data"] > 0
    return 0 if is_sound else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))
