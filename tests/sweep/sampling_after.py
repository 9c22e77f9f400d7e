"""Runs crash-harness, and after each sweep that fails works out what every smaller sample would have said.

For each seed it appends one line to the file that SAMPLES names, with the limits that would have passed.
"""

import json
import os
import random

from harness.cli import main
from harness.record.verdict import Verdict
from harness.sweep import exploring
from harness.sweep.recover import sampling

explain = exploring.explain


def limits_that_pass(trials):
    classes = {trial.state_class for trial in trials}
    for limit in range(len(classes), len(trials)):
        chosen = sampling.sample(trials, limit)
        if any(trial.verdict is Verdict.FAIL for trial in chosen):
            return  # A larger sample holds this one.
        if {trial.state_class for trial in chosen} == classes:
            yield limit


def explain_and_sample(recovered):
    listed, name = recovered.planned.listed, recovered.planned.workspace.context.evidence.result.name
    failing = {repr(trial.state_class) for trial in listed if trial.verdict is Verdict.FAIL}
    for seed in range(5 if failing else 0):
        trials = sampling.classify(listed, random.Random(seed), spares_housekeeping=True)
        line = {"name": name, "seed": seed, "passes": list(limits_that_pass(trials)), "classes": sorted(failing)}
        with open(os.environ["SAMPLES"], "a") as file:
            print(json.dumps(line), file=file)
    return explain(recovered)


exploring.explain = explain_and_sample
main()
