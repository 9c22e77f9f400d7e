"""An immutable sparse array whose versions share their unchanged parts.

Thousands of versions take little memory. The time to compare two versions depends on how much they differ, not on their
size.
"""

from collections.abc import Iterator
from typing import Any, Generic, TypeVar

T = TypeVar("T")
_BITS = 4
"""The number of bits of an index that each level of the tree uses, which gives 16 slots to a node."""
_MASK = (1 << _BITS) - 1
_EMPTY: tuple[Any, ...] = (None,) * (1 << _BITS)


class Trie(Generic[T]):
    __slots__ = ("_root", "_shift")

    def __init__(self, root: tuple[Any, ...] = _EMPTY, shift: int = 0) -> None:
        self._root, self._shift = root, shift

    def get(self, index: int) -> T | None:
        if index >> self._shift > _MASK:
            return None
        node: Any = self._root
        for shift in range(self._shift, -1, -_BITS):
            node = (node or _EMPTY)[index >> shift & _MASK]
        value: T | None = node
        return value

    def set(self, index: int, value: T | None) -> "Trie[T]":
        """Return a new array with this value at the index. A value of None removes the item."""
        shift = max(self._shift, max(index.bit_length() - 1, 0) // _BITS * _BITS)
        return Trie(_set(self._raised(shift), shift, index, value), shift)

    def _raised(self, shift: int) -> tuple[Any, ...]:
        """Return the root with levels added above it, until the top level uses the index bits from `shift` up."""
        root = self._root
        for _ in range(self._shift, shift, _BITS):
            root = (root, *_EMPTY[1:])
        return root

    def differences(self, other: "Trie[T]") -> Iterator[tuple[int, T | None, T | None]]:
        """Yield each index at which the two arrays differ, in order, with this array's value and the other's."""
        shift = max(self._shift, other._shift)
        return _differences(self._raised(shift), other._raised(shift), shift, 0)

    def items(self, start: int = 0) -> Iterator[tuple[int, T]]:
        return _items(self._root, self._shift, 0, start)


def _set(node: tuple[Any, ...] | None, shift: int, index: int, value: object) -> tuple[Any, ...]:
    slots, at = list(node or _EMPTY), index >> shift & _MASK
    slots[at] = _set(slots[at], shift - _BITS, index, value) if shift else value
    return tuple(slots)


def _differences(ours: Any, theirs: Any, shift: int, base: int) -> Iterator[tuple[int, Any, Any]]:
    for at, (one, other) in enumerate(zip(ours or _EMPTY, theirs or _EMPTY, strict=True)):
        if one is other:
            continue
        if shift:
            yield from _differences(one, other, shift - _BITS, base + (at << shift))
        elif one != other:
            yield base + at, one, other


def _items(node: Any, shift: int, base: int, start: int) -> Iterator[tuple[int, Any]]:
    for at, slot in enumerate(node):
        if slot is not None and base + (at + 1 << shift) > start:
            if shift:
                yield from _items(slot, shift - _BITS, base + (at << shift), start)
            else:
                yield base + at, slot
