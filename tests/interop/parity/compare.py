"""Compares what a command did with what was recorded. The rules are at the top of parity.py."""

import json
import re

WORDING = {"message", "title", "detail", "remediation", "approvalHint", "generatedAt"}
CLOCKS = {"ts", "expiresAt"}
OPEN_LISTS = {"issues", "findings"}
MISSING = object()


def is_number(value):
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def differences(want, got, at):
    if got is MISSING:
        return [f"{at}: missing, expected {json.dumps(want)[:200]}"]
    if isinstance(want, dict) and isinstance(got, dict):
        return [d for k in want for d in differences(want[k], got.get(k, MISSING), f"{at}/{k}")]
    if isinstance(want, list) and isinstance(got, list):
        if at.rsplit("/", 1)[-1] in OPEN_LISTS:
            return open_list_differences(want, list(got), at)
        if len(want) == len(got):
            return [d for i, w in enumerate(want) for d in differences(w, got[i], f"{at}/{i}")]
    if at.endswith("/launch") and isinstance(got, str) and str(want).startswith("http"):
        got = re.sub(r"^(streamable-http|sse) ", "", got)
    if want == "<text>":
        same = isinstance(got, str) and got.strip()
    elif want == "<number>":
        same = is_number(got)
    else:
        same = want == got and is_number(want) == is_number(got)
    return [] if same else [f"{at}: expected {json.dumps(want)[:300]}, got {json.dumps(got)[:300]}"]


def open_list_differences(want, got, at):
    if not want:
        return [
            f"{at}: unexpected {json.dumps(g)[:200]}"
            for g in got
            if not isinstance(g, dict) or g.get("level", g.get("severity")) != "info"
        ]
    problems = []
    for entry in want:
        match = next((i for i, g in enumerate(got) if not differences(entry, g, "")), None)
        if match is None:
            problems.append(f"{at}: no (further) entry like {json.dumps(entry)}")
        else:
            del got[match]
    return problems


def lookup(value, path):
    for part in path.split("/"):
        if isinstance(value, list) and part.isdigit() and int(part) < len(value):
            value = value[int(part)]
        elif isinstance(value, dict) and part in value:
            value = value[part]
        else:
            return MISSING
    return value


def removed_paths(before, after, at):
    if not isinstance(before, dict):
        return []
    if after is MISSING and at not in ("mcp", "mcp/servers", "mcp/apps"):
        return [at]
    after = after if isinstance(after, dict) else {}
    return [
        p
        for k, v in before.items()
        for p in (
            [f"{at}/{k}"]
            if k not in after and not isinstance(v, dict)
            else removed_paths(v, after.get(k, MISSING), f"{at}/{k}")
        )
    ]


def without_wording(value):
    if isinstance(value, list):
        return [without_wording(v) for v in value]
    if isinstance(value, dict):
        return {
            k: "<text>"
            if k in WORDING and isinstance(v, str)
            else "<number>"
            if k in CLOCKS and is_number(v)
            else without_wording(v)
            for k, v in value.items()
        }
    return value
