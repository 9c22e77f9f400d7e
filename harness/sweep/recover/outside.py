"""Notices a recovery that reads what the work wrote outside the sandbox.

A sweep cannot restore such files, so a recovery that reads one does not see what a real crash would have left.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from harness.errors import Unknown
from harness.process.host import host
from harness.wording import plural, some

_FONT_CACHE = ".*/cache/fontconfig/"
"""The font cache is exempt: every program with a window fills it on its first start, and none keeps data there."""


@contextmanager
def forbid_reading(written: Sequence[str], ignored: Sequence[str]) -> Iterator[None]:
    """Watch the written paths during the block, and raise UNKNOWN at its end if one was read."""
    paths = [path for path in written if not any(re.match(each, path, re.DOTALL) for each in [*ignored, _FONT_CACHE])]
    if not paths:
        yield
        return
    with closing(host.file_watcher()) as watcher:
        for path in paths:
            watcher.watch_reading(path)
        yield
        read = sorted({str(event.about) for event in watcher.read()})
        if read:
            raise Unknown(
                f"the recovery read {some(read)}, which the work wrote outside the sandbox or tried to; "
                "the sweep cannot simulate a crash for files there. "
                "Keep them under $data, $home or $tmp, or list them under the sweep's `ignore`"
            )
        if not watcher.is_complete:
            raise Unknown(
                f"the work wrote {plural(len(paths), 'file')} outside the sandbox, such as {paths[0]}, and the system "
                "could not watch whether the recovery reads them. Keep them under $data, $home or $tmp, "
                "list them under the sweep's `ignore`, or raise the limits in fs.inotify"
            )
