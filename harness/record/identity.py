"""Gives each failure an id that is the same in the next run.

A failure has one or more parts, such as "items were lost" and "items were listed twice". Each part has an id of its
own, so that a new part is noticed even when it is reported together with a known one. Users keep ids in their
scenarios, so a change to how they are computed needs a row in the changelog's upgrade table.

An id changes if a finding gains or loses a file, a failing check or a way of failing. A baseline compares the parts, so
it still accepts a finding that has only lost some. If a sweep tries just a sample of its states, chance decides which
of the files that the work made are hit. The numbers in the names of those files are then left out of the id.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

_ID_BYTES = 4
"""An id has eight hexadecimal digits. It only has to tell apart the findings of one scenario."""
GENERATED = re.compile(r"(?=[a-f-]*\d)[0-9a-f][0-9a-f-]{7,}")
"""Matches a hash, a UUID, a date or a timestamp."""
_NUMBERS = re.compile(GENERATED.pattern + r"|\d+(?:[.,]\d+)*(?:[µm]?s\b)?")
"""Matches those, and any number or duration."""
SHORT_NUMBER = re.compile(r"(?<!\d)\d{1,2}(?!\d)")
"""Matches a number that is too short to be a pid, a port or a time, such as the one in `page2.json`."""


class Part(Struct, frozen=True):
    """One of the separate things that a failure reports."""

    id: str
    message: str
    is_cause: bool = False
    """Whether this part names the cause of a sweep's finding in one file, rather than a check that failed."""
    step: str = ""
    """The digest of the step or check that failed, as in the keys of `ScenarioResult.judged`."""
    file: str = ""
    """The damaged file, if the check names one. A sweep tells its findings apart by this and by `way`."""
    way: str = ""
    """What is wrong, with `#` in place of any number."""


def digest(*facts: object) -> str:
    return hashlib.blake2s(ascii(facts).encode(), digest_size=_ID_BYTES).hexdigest()


def without_numbers(text: str) -> str:
    """Return the text with `#` in place of the numbers and hashes, which may differ from run to run."""
    return _NUMBERS.sub("#", text)


def spelled(number: int) -> str:
    """Return the number with a letter in place of each digit. An id ignores long numbers, but it keeps letters."""
    return str(number).translate(str.maketrans("0123456789", "ghijklmnop"))


def stable_names(names: Iterable[str]) -> dict[str, str]:
    """Map each name to the form that it has in an id: unchanged if its numbers are short, and otherwise without any.

    Names that would become the same are numbered, so that one more of them makes a new part.
    """
    found, counts = {}, Counter[str]()
    for name in dict.fromkeys(names):
        bare = name if without_numbers(name) == SHORT_NUMBER.sub("#", name) else without_numbers(name)
        found[name] = numbered(bare, counts[bare])
        counts[bare] += 1
    return found


def numbered(name: str, earlier: int) -> str:
    """Return the name made unique by a count. `earlier` is how many things have had this name before."""
    return f"{name}\0{earlier}" if earlier else name


def id_of(parts: Iterable[Part]) -> str:
    """Return the id of a failure that has these parts, in any order. With no parts there is no id."""
    ids = sorted({part.id for part in parts})
    return digest(*ids) if ids else ""
