"""Changes the owner of a sandbox that root created, so that the account named in `app.user` can use it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from harness.errors import Misuse
from harness.process.users import User
from harness.runtime.sandbox.folders import Sandbox
from harness.syntax.globs import walk


def lend(sandbox: Sandbox, user: User) -> None:
    """Make the user the owner of the sandbox's folders.

    Root still owns the parent of those folders, so the user cannot replace them with symlinks.
    """
    try:
        for folder in (sandbox.root, sandbox.scratch):
            os.chown(folder, -1, user.gid)
            folder.chmod(0o710)
        # Change the folders inside the home folder only while root still owns it. Once the user owns it, a path through
        # it may be a symlink to anywhere.
        is_roots = os.path.lexists(sandbox.home) and sandbox.home.lstat().st_uid == 0
        in_home = list(filter(sandbox.holds, sandbox.usual_home_folders)) if is_roots else []
        for folder in (*in_home, sandbox.data, sandbox.home, sandbox.tmp, sandbox.runtime):
            if os.path.lexists(folder) and folder.lstat().st_uid == 0:
                os.lchown(folder, user.uid, user.gid)
    except OSError as error:
        raise Misuse(f"app.user: cannot give the sandbox to {user.name}: {error.strerror}") from None


@contextmanager
def making_for(user: User, sandbox: Sandbox) -> Iterator[None]:
    """When the `with` block ends, give the user each file that root created in the sandbox during the block."""
    before = {(found.path, found.inode()) for found in walk(str(sandbox.root))}
    yield
    for found in walk(str(sandbox.root)):
        if (found.path, found.inode()) not in before:
            info = found.stat(follow_symlinks=False)
            if info.st_uid == 0 and (info.st_nlink == 1 or found.is_dir(follow_symlinks=False)):
                os.lchown(found.path, user.uid, user.gid)
