"""Workers and shards must find what trying every state in turn finds."""

import json
import random

import pytest

from harness.process.host import host

SAVES = [
    "echo new > {0}",
    "echo ne > {0}; NOISE; echo w >> {0}",
    "rm {0}; NOISE; echo new > {0}.new; mv {0}.new {0}",
    "echo new > {0}.new; mv {0}.new {0}",
    "echo new > {0}.new; sync {0}.new; mv {0}.new {0}",
]
CHECKS = ["{old_or_new: 'keep/?'}", "{command: [sh, -c, 'for f in a b c; do grep -q . keep/$$f || exit 1; done']}"]


def scenario(seed):
    draw = random.Random(seed)
    saves = [draw.choice(SAVES[:3]), *draw.sample(SAVES, 2)]
    draw.shuffle(saves)
    work = "; NOISE; ".join(save.format(f"keep/{name}") for save, name in zip(saves, "abc", strict=True))
    work = f"NOISE; {work}; NOISE".replace("NOISE", f"for i in $(seq {draw.randint(2, 4)}); do echo $i >> log; done")
    return f"""
        setup: [{{shell: mkdir keep; echo old | tee keep/a keep/b keep/c log}}]
        steps: [{{shell: "{work}"}}, crash, {{sleep: 10ms}}, {{expect: {CHECKS[seed % 2]}}}]
        sweep: {{faults: [kill, power]}}
    """


def gist(result):
    swept = result["sweep"]
    titles = [(each["title"], each["fault"]) for each in swept["findings"]]
    states = sorted((*state[:4], titles[state[4]] if state[4] is not None else ()) for state in swept["tried"])
    counts = sorted((*title, each["states"]) for title, each in zip(titles, swept["findings"], strict=True))
    return result["verdict"], swept["states"], swept["failed"], len(result["failures"]), counts, states


def merged(harness, count, *arguments, seeds=()):
    for index in range(1, count + 1):
        seed = ["--seed", seeds[index - 1]] if seeds else []
        harness("sweep", "--shard", f"{index}/{count}", "--out", "shards", *seed, *arguments)
    return harness("report", "shards", "--out", "reports")


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(6))
def test_workers_and_shards_change_no_finding(harness, seed):
    harness.write("scenario.yaml", scenario(seed))

    def swept(*arguments):
        return harness("sweep", "scenario.yaml", "--seed", seed, *arguments).fails().scenario

    in_turn = swept("--jobs", "1", "--no-skip")
    by_default, side_by_side = swept("--jobs", "3"), swept("--jobs", "3", "--no-skip", "--budget", "1h")
    assert side_by_side["sweep"]["workers"] == (3 if host.can_have_private_mounts(harness.folder) else 1)
    assert gist(by_default) == gist(side_by_side) == gist(in_turn)
    assert gist(merged(harness, 3, "scenario.yaml", seeds=[seed] * 3).fails().scenario) == gist(in_turn)


SOUND = """
steps:
  - shell: for i in $(seq COUNT); do echo $i >> list; done; echo saved 1
  - crash
  - expect: {acked: '^saved (\\d+)', listed_by: cat list}
sweep: true
"""


def test_shards_add_up_to_one_pass_though_only_the_last_has_an_acknowledgement(harness):
    harness.write("scenario.yaml", SOUND.replace("COUNT", "7"))
    part = harness("run", "scenario.yaml", "--shard", "1/2").passes("Not tried: the other shards' states")
    assert part.scenario["sweep"]["states"] < 9
    harness("report", part.run_folder, "--out", "alone").ends(3, "no states came from shard 2/2")
    whole = merged(harness, 2, "scenario.yaml").passes("in 1 of 9 states")
    assert "other shards" not in whole.stdout


def test_shards_add_up_though_counts_and_names_differ_in_each_run(harness):
    work = "$(ls $here/shards | wc -l)0); do t=$(mktemp -p . sXXXXXXXX); echo > $t; mv $t kept; done; for i in $(seq 3"
    harness.write("scenario.yaml", SOUND.replace("COUNT", work))
    swept = merged(harness, 3, "scenario.yaml").passes("those runs differed").scenario["sweep"]
    assert swept["classes_tried"] == swept["classes"] > 0


def test_shards_do_not_add_up_if_a_class_was_only_in_the_run_of_a_shard_that_left_it(harness):
    extras = "; ".join(f"echo > x.{letter * 2}" for letter in "abcdefgh")
    work = f"3); do mkdir $here/first && {{ {extras}; }}; done; for i in $(seq 3"
    harness.write("scenario.yaml", SOUND.replace("COUNT", work))
    merged(harness, 2, "scenario.yaml", "--allow-write", ".").is_unknown("so some were tried by none")


IN_TURN = """
setup:
  - shell: echo old > a; echo old > b
steps:
  - shell: mkdir $here/first && set b a || set a b; for f in "$@"; do echo new > $f; done
  - crash
  - expect: {file: a, size: 1..}
sweep: true
"""


def test_shards_that_took_the_files_in_another_order_find_the_bug(harness):
    harness.write("scenario.yaml", IN_TURN)
    merged(harness, 2, "scenario.yaml", "--allow-write", ".").fails("a has 0 bytes")


@pytest.mark.parametrize("orders", ["set a d || set d a", "set d a || set a d"])
def test_a_bad_state_between_two_files_is_no_pass_whichever_shard_it_belongs_to(harness, orders):
    scenario = f"""
        setup: [shell: touch a d]
        steps:
          - shell: mkdir $here/first && {orders}; for f in "$@"; do echo new >> $f; done; mkdir end
          - crash
          - expect: {{command: cmp a d}}
    """
    harness.write("scenario.yaml", scenario)
    assert merged(harness, 2, "scenario.yaml", "--allow-write", ".").code in (1, 3)


def test_a_command_is_split_too_and_its_finding_can_be_replayed(harness):
    for name in "abcd":
        harness.write(f"project/{name}", "old\n")
    arguments = "--from", "project", "--", "sh", "-c", "for f in *; do echo new > $f; done"
    whole = harness("sweep", *arguments).fails().scenario
    joined = merged(harness, 2, *arguments).fails().scenario
    assert gist(joined) == gist(whole)
    harness("replay", joined["sweep"]["findings"][0]["case"]).ends(1)


def test_with_a_file_for_each_shard_or_with_xfail_a_sweep_stays_whole(harness):
    def listed(*arguments):
        return [each["file"] for each in json.loads(harness("run", "--list", "--json", *arguments).stdout)["scenarios"]]

    for name, more in {"a": "", "b": "", "c": "xfail: lost"}.items():
        harness.write(f"{name}.yaml", SOUND + more)
    assert listed("a.yaml", "b.yaml", "--shard", "2/2") == ["b.yaml"]
    assert listed("a.yaml", "c.yaml", "--shard", "2/3") == ["a.yaml"]
