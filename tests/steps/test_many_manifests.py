"""With many manifests, a watcher says where to look. It must miss nothing that listing everything would find."""

import os
import random
import shutil
from contextlib import closing, suppress

import pytest

from harness.process.host import host
from harness.runtime.sandbox.tree import WatchedTree

SCENARIO = """
setup:
  - shell: |
      mkdir r; for i in 1 2 3 4 5 6 7 8 9; do
        mkdir -p o/$i/in; echo $i > o/$i/in/f; echo '{"dir": "o/'$i'"}' > r/$i.json
      done
steps:
  - each_manifest: r/*.json
    owns: $manifest.dir
    steps:
      - shell: rm $manifest; own=o/$(basename $manifest .json); echo done >> $own/in/f; if [ $own = o/5 ]; then HARM; fi
"""


@pytest.mark.parametrize(
    ("harm", "told"),
    [
        ("cp o/7/in/f x; mv x o/7/in/f", None),
        ("echo x >> o/2/in/f", "r/2.json: changed o/2/in/f"),
        ("ln o/7/in/f x; echo x >> x; rm x", "r/7.json: changed o/7/in/f"),
        ("mv o/7/in o/7/out", "r/7.json: removed o/7/in/f; added o/7/out/f"),
    ],
)
def test_a_turn_that_touches_another_is_found_among_many(harness, harm, told):
    outcome = harness.run(SCENARIO.replace("HARM", harm))
    if told:
        outcome.fails(f"recovering r/5.json touched what belongs to another, {told}")
    else:
        outcome.passes()


@pytest.mark.parametrize("seed", range(5))
def test_a_watched_tree_tells_of_every_change_and_of_no_bystander(tmp_path, seed):
    draw = random.Random(seed)
    (tmp_path / "bystander").write_text("still")

    def held():
        return {str(path): path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def somewhere():
        return tmp_path.joinpath(*draw.choices("ab", k=draw.randint(1, 3)))

    changes = [
        *[lambda: somewhere().write_text(str(draw.random()))] * 3,
        lambda: somewhere().mkdir(parents=True),
        lambda: somewhere().rename(somewhere()),
        lambda: os.link(somewhere(), somewhere()),
        lambda: somewhere().unlink(),
        lambda: shutil.rmtree(somewhere()),
    ]
    with closing(WatchedTree(str(tmp_path), host.file_watcher())) as tree:
        assert tree.touched(at_rest=True) == (before := held()).keys()
        for _ in range(60):
            for change in draw.choices(changes, k=6):
                with suppress(OSError):
                    change()
            touched, after = tree.touched(at_rest=True), held()
            assert {path for path, _ in before.items() ^ after.items()} <= touched
            assert str(tmp_path / "bystander") not in touched
            assert tree.files == after.keys()
            before = after
        assert tree.touched(at_rest=False) >= after.keys()
