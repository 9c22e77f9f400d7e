"""Reads and sets a file's owner and extended attributes. Symbolic links are followed only on request."""

import errno
import os
import sys

from harness.trace import Attributes, Traits

_US = (0, 0) if sys.platform == "win32" else (os.geteuid(), os.getegid())
_GIVEN_BY_THE_SYSTEM = ("security.selinux", "security.ima", "security.evm", "security.SMACK64")
"""The attributes that Linux's security modules set by themselves. They are not part of an app's data."""


def read(path: str, info: os.stat_result, *, follow: bool = False) -> Traits:
    owner = info.st_uid, info.st_gid
    return None if owner == _US else owner, _attributes(path, follow)


def _attributes(path: str, follow: bool) -> Attributes:
    try:
        names = os.listxattr(path, follow_symlinks=follow) if hasattr(os, "listxattr") else []
        wanted = sorted(name for name in names if name not in _GIVEN_BY_THE_SYSTEM)
        return tuple((name, os.getxattr(path, name, follow_symlinks=follow)) for name in wanted)
    except OSError as error:
        if error.errno in (errno.ENOTSUP, errno.EACCES):
            return ()
        raise


def apply(path: str, traits: Traits) -> None:
    """Give the file this owner and these attributes. This may change the file's mode, so set the mode afterwards."""
    info = os.lstat(path)
    if (present := read(path, info)) == traits:
        return
    owner, attributes = traits
    if owner != present[0]:
        os.chown(path, *(owner or _US), follow_symlinks=False)
    if not os.path.islink(path):
        os.chmod(path, 0o700)  # Setting an attribute needs permission to write.
    for name in dict(_attributes(path, False)).keys() - dict(attributes).keys():
        os.removexattr(path, name, follow_symlinks=False)
    if attributes and not hasattr(os, "setxattr"):
        raise OSError(errno.ENOTSUP, "only Linux has these attributes")
    for name, value in attributes:
        os.setxattr(path, name, value, follow_symlinks=False)
