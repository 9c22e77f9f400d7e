"""Reads facts about processes from /proc."""

import os

# The positions of values in `stat_fields`. Each is the field's number in proc(5), minus 3.
STATE, PARENT, GROUP, THREADS, START_TIME, EXIT_CODE = 0, 1, 2, 17, 19, 49
OWN_TIMES, CHILDREN_TIMES = slice(11, 13), slice(13, 15)
DEAD = (b"Z", b"X")


def read(path: str) -> bytes:
    """Return the content of a file in /proc, or nothing if its process has ended."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except (FileNotFoundError, ProcessLookupError):
        return b""


def stat(folder: str) -> tuple[bytes, list[bytes]]:
    """Return the program's name and the later fields of a `stat` file. Both are empty if the process has ended."""
    head, _, rest = read(f"{folder}/stat").rpartition(b")")
    return head.partition(b"(")[2], rest.split()


def stat_fields(folder: str) -> list[bytes]:
    return stat(folder)[1]


def threads(pid: int) -> list[str]:
    """Return the folder in /proc of each of the process's threads."""
    try:
        return [f"/proc/{pid}/task/{thread}" for thread in os.listdir(f"/proc/{pid}/task")]
    except (FileNotFoundError, ProcessLookupError):
        return []


def thread_states(pid: int) -> list[tuple[int, bytes]]:
    found = ((folder, stat_fields(folder)) for folder in threads(pid))
    return [(int(folder.rpartition("/")[2]), fields[STATE]) for folder, fields in found if fields]


def children(pid: int) -> list[int]:
    return [int(child) for thread in threads(pid) for child in read(f"{thread}/children").split()]


def process_of(thread: int) -> int:
    """Return the pid of the thread's process, or the thread's own id if the thread has ended."""
    words = read(f"/proc/{thread}/status").partition(b"\nTgid:")[2].split(None, 1)
    return int(words[0]) if words else thread


def is_pending(pid: int, number: int) -> bool:
    """Return whether this signal was sent to the process, and none of its threads has taken it yet."""
    words = read(f"/proc/{pid}/status").partition(b"\nShdPnd:")[2].split(None, 1)
    return bool(words and int(words[0], 16) >> (number - 1) & 1)


def program_name(pid: int) -> str:
    return os.fsdecode(read(f"/proc/{pid}/comm").strip())


def command_line(pid: int) -> str:
    return os.fsdecode(read(f"/proc/{pid}/cmdline").replace(b"\0", b" ").strip())


def _mapped_files(pid: int) -> list[tuple[bytes, int, str]]:
    """Return the permissions, the inode and the path of each mapping of a file."""
    rows = (line.split(None, 5) for line in read(f"/proc/{pid}/maps").splitlines())
    return [(row[1], int(row[4]), os.fsdecode(row[5])) for row in rows if len(row) == 6 and row[5].startswith(b"/")]


def mapped_code(pid: int) -> set[str]:
    return {path.removesuffix(" (deleted)") for rights, _, path in _mapped_files(pid) if b"x" in rights}


def shared_memory(pid: int, name: str) -> dict[int, bool]:
    return {inode: b"w" in rights for rights, inode, path in _mapped_files(pid) if path.startswith(f"/memfd:{name}")}


def mapped_for_writing(pid: int) -> set[str]:
    return {path for rights, _, path in _mapped_files(pid) if b"w" in rights and b"s" in rights}


def is_hidden(thread: int) -> bool:
    """Return whether the process hides its open files from us, as a non-dumpable process does from all but root."""
    try:
        os.readlink(f"/proc/{thread}/cwd")
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def living_thread(pid: int) -> int:
    """Return the id of a living thread of the process. /proc shows no open files for a first thread that has ended."""
    if stat_fields(f"/proc/{pid}")[:1] != [b"Z"]:
        return pid
    return next((thread for thread, state in thread_states(pid) if state not in DEAD), pid)


def open_for_writing(pid: int) -> list[tuple[str, int]]:
    """Return the path and flags of each writable descriptor, or nothing if the process hides its descriptors."""
    found = []
    try:
        numbers = os.listdir(f"/proc/{pid}/fd")
    except OSError:
        return []
    for number in numbers:
        try:
            if os.lstat(link := f"/proc/{pid}/fd/{number}").st_mode & 0o200:
                flags = int(read(f"/proc/{pid}/fdinfo/{number}").split()[3], 8)
                found.append((os.readlink(link), flags))
        except (OSError, IndexError):
            continue  # The descriptor was closed meanwhile.
    return found


def children_of_all() -> dict[int, list[int]]:
    """Map the pid of every parent to its children. This is for kernels that have no `children` file in /proc."""
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        if fields := stat_fields(f"/proc/{name}"):
            children.setdefault(int(fields[PARENT]), []).append(int(name))
    return children


def is_alive(fields: list[bytes]) -> bool:
    """Return whether `stat_fields` describe a living process. Its first thread can be a zombie while others run."""
    return bool(fields) and (fields[STATE] not in DEAD or int(fields[THREADS]) > 1)
