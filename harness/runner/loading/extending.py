"""Implements `extends`, by which a scenario takes top-level keys from another file.

The files are merged into one tree before anything is validated. Each node keeps its own `Source`, so a mistake or a
failure names the file that holds it, and `$here` is that file's folder.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from harness.errors import Misuse
from harness.runner.loading.document import read_document
from harness.syntax.nodes import Collector, Items, Mistakes, Node, Pairs, Scalar, describe, mistake
from harness.syntax.readers import PATH
from harness.syntax.variables import Variables, names_in


def read_scenario(path: Path, collector: Collector) -> Node:
    """Parse a scenario file, and merge into it the files that it extends."""
    return merged(read_document(path, collector), path, collector)


def merged(root: Node, path: Path, collector: Collector) -> Node:
    """Return the parsed file at `path` with the keys that it inherits, and without its `extends`."""
    chain = [path]
    while isinstance(root, Pairs) and (named := root.get("extends")):
        file = _file_named(named, chain[-1])
        if any(os.path.realpath(file) == os.path.realpath(each) for each in chain):
            raise mistake(named, f"these files extend each other in a circle: {' → '.join(map(str, [*chain, file]))}")
        chain.append(file)
        try:
            base = read_document(file, collector, is_extended=True)
        except Mistakes:
            raise
        except Misuse as unreadable:
            raise mistake(named, unreadable.message, "the path starts at the folder of this file") from None
        if not isinstance(base, Pairs):
            raise mistake(base, f"a file that is extended is a mapping, not {describe(base)}")
        _refuse_hidden_variables(base, root)
        root = _on_top_of(base, root)
    return root


def is_only_extended(file: Path, others: Iterable[Path]) -> bool:
    """Return whether the file is only a base for other scenarios: it has no steps, and one of `others` extends it."""
    with suppress(Misuse):
        root = read_scenario(file, Collector())
        if isinstance(root, Pairs) and not root.get("steps"):
            return any(_extends(other, file) for other in others)
    return False


def _extends(file: Path, base: Path) -> bool:
    with suppress(Misuse, OSError):
        root = read_document(file, Collector())
        if isinstance(root, Pairs) and (named := root.get("extends")):
            return _file_named(named, file).samefile(base)
    return False


def _file_named(named: Node, holder: Path) -> Path:
    """Return the path that the value of `extends` names. `holder` is the file that contains this `extends`."""
    if isinstance(named, Items):
        raise mistake(named, "`extends` takes one file", "let that file extend the next")
    if isinstance(named, Scalar) and set(names_in(named.text)) - {"here", "env"}:
        raise mistake(named, "`extends` can use only $here and $env.NAME, because it is read before `vars`")
    file = holder.parent / PATH.read(named, Variables({"here": str(holder.absolute().parent)}))
    # Remove `..` so that messages always give the file the same name. Keep `..` after a symlink, where removing it
    # would lead to another file.
    tidy = Path(os.path.normpath(file))
    return tidy if os.path.realpath(tidy) == os.path.realpath(file) else file


def _refuse_hidden_variables(base: Pairs, own: Pairs) -> None:
    """Refuse a variable of `own` that every row of an inherited matrix overrides, as its value would never be used."""
    matrix, variables = base.get("matrix"), own.get("vars")
    if not matrix or own.get("matrix") or not isinstance(variables, Pairs):
        return
    for name, _ in variables.pairs:
        if all(isinstance(row, Pairs) and row.get(name.text) for row in _as_list(matrix)):
            message = f"this value would be ignored, because the matrix at {matrix.place} sets ${name.text}"
            raise mistake(name, message, "give this file a `matrix` of its own, which replaces that one")


def _on_top_of(base: Pairs, own: Pairs) -> Pairs:
    """Merge two files' keys, with `own` overriding `base`. The result's `extends`, if any, is that of `base`.

    `name` is not inherited, because it tells scenarios apart. `vars` are merged by name, and the lists of `secrets` are
    joined, because the inherited keys still depend on the inherited variables and secrets.
    """
    pairs = {key.text: (key, value) for key, value in base.pairs if key.text != "name"}
    for key, value in own.pairs:
        inherited = base.get(key.text)
        if key.text == "vars" and isinstance(inherited, Pairs):
            value = _merged_variables(inherited, value)
        elif key.text == "secrets" and inherited:
            value = Items([*_as_list(inherited), *_as_list(value)], value.place)
        if key.text != "extends":
            pairs[key.text] = key, value
    # The loader ignores this key. It records that the base file was extended, even if nothing is inherited from that
    # file. A saved crash state can then tell that the scenario's own text is not enough for a replay.
    trace = Scalar("x-extended", base.place), Scalar("", base.place)
    return Pairs([*pairs.values(), trace], own.place, own.flow)


def _merged_variables(inherited: Pairs, own: Node) -> Node:
    if isinstance(own, Pairs):
        return Pairs([*(pair for pair in inherited.pairs if not own.get(pair[0].text)), *own.pairs], own.place)
    return inherited if isinstance(own, Scalar) and own.is_blank else own


def _as_list(node: Node) -> list[Node]:
    return node.items if isinstance(node, Items) else [node]
