"""Prints a session in the format of the agent pi, whose answers hold this many lines in all.

Usage: history.py LINES
"""

import json
import os
import sys

LINES_IN_AN_ANSWER = 100
WHEN = "2025-01-01T00:00:00.000Z"
KINDS = dict.fromkeys(["input", "output", "cacheRead", "cacheWrite"], 0)
USAGE = {**KINDS, "totalTokens": 0, "cost": {**KINDS, "total": 0}}
ANSWER = {"role": "assistant", "api": "openai-completions", "provider": "mock", "model": "mock", "stopReason": "stop"}


def messages(lines):
    for first in range(1, lines + 1, LINES_IN_AN_ANSWER):
        text = "\n".join(f"line {number} of the history" for number in range(first, first + LINES_IN_AN_ANSWER))
        yield {"role": "user", "content": "Go on."}
        yield {**ANSWER, "content": [{"type": "text", "text": text}], "usage": USAGE}


print(json.dumps({"type": "session", "version": 3, "id": "long", "timestamp": WHEN, "cwd": os.getcwd()}))
parent = None
for number, message in enumerate(messages(int(sys.argv[1]))):
    entry = {"type": "message", "id": f"{number:08x}", "parentId": parent, "timestamp": WHEN}
    print(json.dumps({**entry, "message": {**message, "timestamp": 0}}))
    parent = entry["id"]
