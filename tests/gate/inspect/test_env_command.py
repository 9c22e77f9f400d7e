"""Tests the reader of `env` commands against the real env."""

import os
import shlex
import subprocess

import pytest
from builds import put

from harness.gate.inspect.env_command import look_through_env
from harness.gate.inspect.files import BuildFile
from harness.gate.inspect.programs import interpreter_of


@pytest.mark.parametrize(
    "line",
    [
        "A=b {folder}/app -u C=d",
        "-u WAYLAND_DISPLAY {folder}/app one",
        "-iu X -uY --unset Z --unset=W -- A=b {folder}/app",
        "-C {folder} ./app -C /",
        "--chdir={folder} --ignore-signal - A=b ./app",
        "-S '-u X A=b {folder}/app \"one two\"' three",
    ],
)
def test_the_reader_agrees_with_env(tmp_path, line):
    put(tmp_path / "app", '#!/bin/sh\nprintf "%s\\n" "A=$A" "$(realpath "$0")" "$@"\n', 0o755)
    words = ["/usr/bin/env", *shlex.split(line.format(folder=tmp_path))]
    told = subprocess.run(words, capture_output=True, text=True, env={}, check=True).stdout.splitlines()
    (program, *arguments), variables, *_ = look_through_env(words, shlex.split)
    assert [*(variables or ["A="]), os.path.realpath(program), *arguments] == told


@pytest.mark.parametrize("options", ["", "-S ", "-S", "-S -u NODE_OPTIONS A=b "])
def test_a_script_names_its_interpreter_after_the_options_of_env(tmp_path, options):
    script = put(tmp_path / "script", f"#!/usr/bin/env {options}sh\n", 0o755)
    assert subprocess.run([script]).returncode == 0
    assert interpreter_of(BuildFile.on_disk(str(script))).endswith("/sh")
