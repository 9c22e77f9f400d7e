import random
import re
import shlex

import pytest

from harness.syntax import readers
from harness.syntax.nodes import Mistakes, Place, Scalar, Source
from harness.syntax.variables import MappingWithText, Variables

AWKWARD = [*"ab $'\"\\*?[]{}().|&;<>^+#\n", "$data", "${x}", "$$", "数据"]


def read(reader, text, **values):
    return reader.read(Scalar(text, Place(Source("test"))), Variables(values, lambda name: len(name)))


def awkward_texts(seed):
    rng = random.Random(seed)
    return ["".join(rng.choices(AWKWARD, k=rng.randint(1, 8))) for _ in range(1500)]


def test_the_forms_of_a_name():
    manifest = MappingWithText("/m.json", {"id": "a", "size": {"ms": 3000}, "done": False})
    text = "$x ${x}y $$x $manifest $manifest.id.json ${manifest.size.ms}ms $manifest.done $x.bak $1 $"
    assert read(readers.TEXT, text, x="v", manifest=manifest) == "v vy $x /m.json a.json 3000ms false v.bak $1 $"


def test_a_value_stays_one_word_and_is_substituted_once():
    for value in awkward_texts(1):
        assert read(readers.COMMAND, "echo $x '-$x-'", x=value) == ["echo", value, f"-{value}-"]


def test_a_value_stays_text_in_a_regex():
    for value in awkward_texts(2):
        pattern = read(readers.REGEX, "^<$x>$", x=value)
        assert pattern.search(f"<{value}>")
        assert not pattern.search(f"<{value}a>")


def test_a_value_stays_text_in_a_glob(tmp_path):
    names = {name for name in awkward_texts(3)[:80] if name.strip(".")}
    for name in names:
        (tmp_path / name).touch()
    for name in names:
        glob = read(readers.GLOB, "$x", x=name)
        assert glob.find(tmp_path) == [tmp_path / name]
        assert [other for other in names if glob.covering(tmp_path).match(str(tmp_path / other))] == [name]


def test_a_regex_keeps_what_names_no_variable():
    assert read(readers.REGEX, r"a$|\$x $nope $$5", x="v").pattern == r"a$|\$x $nope \$5"


def test_a_group_may_be_named_as_in_javascript():
    assert read(readers.REGEX, r"(?<=a)(?<id>\d)(?<!2)\(?<x").search("a1<x")["id"] == "1"


def test_an_unknown_name_is_an_error_with_a_suggestion():
    with pytest.raises(Mistakes, match=re.escape("did you mean $count?")):
        read(readers.TEXT, "$cuont", count="1")


def test_scripts_get_an_environment():
    variables = Variables({"manifest": MappingWithText("/m", {"id": "a b", "n": {"k": 1}})}, lambda name: len(name))
    env = variables.environment("echo $port_web")
    assert env == {"manifest": "/m", "manifest_id": "a b", "manifest_n_k": "1", "port": "4", "port_web": "8"}


def test_any_template_gives_a_value_or_a_mistake():
    for text in awkward_texts(4):
        for reader in (readers.TEXT, readers.REGEX, readers.GLOB, readers.COMMAND, readers.DURATIONS, readers.STATUS):
            try:
                value = read(reader, text, x="1", data="/d")
            except Mistakes as mistakes:
                assert mistakes.found[0].message
            else:
                assert reader is not readers.COMMAND or len(value) == len(shlex.split(text))
