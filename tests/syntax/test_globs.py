import fnmatch
import random

import pytest

from harness.syntax.globs import Glob, walk


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def found(folder, pattern):
    return [str(path.relative_to(folder)) for path in Glob(pattern).find(folder)]


def test_dotfiles_are_included_and_names_sorted(tmp_path):
    make(tmp_path, "b.json", ".a.json", "d/c.json")
    assert found(tmp_path, "*.json") == [".a.json", "b.json"]
    assert found(tmp_path, "**/*.json") == [".a.json", "b.json", "d/c.json"]


def test_two_stars_follow_no_link(tmp_path):
    make(tmp_path, "d/f")
    (tmp_path / "d" / "loop").symlink_to(tmp_path)
    assert found(tmp_path, "**/f") == ["d/f"]


def test_matching_a_listing_agrees_with_searching_the_disk(tmp_path):
    rng = random.Random(1)
    for _ in range(60):
        make(tmp_path, "/".join([*rng.choices(["a", "ab", ".b"], k=rng.randint(0, 3)), rng.choice(["x.a", "y", "]"])]))
    files = [entry.path for entry in walk(str(tmp_path)) if entry.is_file()]
    for _ in range(400):
        parts = rng.choices(["a", "*", "**", "a*", "?", "[ab]*", "[!a]", "*.a", "y", "[]]", "["], k=rng.randint(1, 4))
        glob = Glob("/".join(parts))
        named = [str(path) for path in glob.find(tmp_path)]
        below = {file for file in files if any(file == path or file.startswith(path + "/") for path in named)}
        assert set(filter(glob.covering(tmp_path).match, files)) == below, glob


@pytest.mark.parametrize("name", ["a\\b", "a[1]", "a*", "{a,b}", "!a", "-a", "~a", "a|b", "@(a)", "a\nb", "a\n"])
def test_a_name_that_looks_like_a_pattern_can_be_matched_exactly(tmp_path, name):
    make(tmp_path, f"{name}/f", "a/f", "ab/f", "a1/f")
    glob = Glob.exactly(name)
    assert glob.find(tmp_path) == [tmp_path / name]
    assert found(tmp_path, f"{glob.pattern}/?") == [f"{name}/f"]
    covered = [entry.path for entry in walk(str(tmp_path)) if glob.covering(tmp_path).match(entry.path)]
    assert sorted(covered) == [str(tmp_path / name), str(tmp_path / name / "f")]


@pytest.mark.parametrize(
    "pattern", ["[^a]*", "[^]", "[!^]", "[[:alpha:]]", "[:a]", "[\\a]", "{a,b}*", "@(a)*", "*.txt"]
)
def test_a_pattern_reaches_the_same_names_as_in_fnmatch(tmp_path, pattern):
    names = ["a", "a]", "b", "^", ":", "\\", "{a,b}", "@(a)", "c.txt", "c.txt\n"]
    make(tmp_path, *names)
    wanted = sorted(fnmatch.filter(names, pattern))
    assert found(tmp_path, pattern) == wanted
    assert [name for name in sorted(names) if Glob(pattern).covering(tmp_path).match(f"{tmp_path}/{name}")] == wanted


def test_a_folder_that_cannot_be_read_is_an_error_and_not_an_empty_folder(tmp_path, monkeypatch):
    def refuse(folder):
        raise PermissionError(folder)

    monkeypatch.setattr("os.scandir", refuse)
    with pytest.raises(PermissionError):
        found(tmp_path, "*.json")
