"""Just enough JSON5 to read a config back."""

import json
import re

TOKEN = re.compile(r"""\s+|//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[][{}:,]|[\w$.+-]+)|(.)""", re.S)
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": "", "\r\n": ""}


def json5(text):
    """Reads JSON5 by rewriting it to JSON, token by token."""

    def unescape(m):
        s = m.group(1)
        return chr(int(s[1:], 16)) if s[0] in "ux" and len(s) > 1 else ESCAPES.get(s, s)

    tokens = []
    for token, stray in TOKEN.findall(text.lstrip("\ufeff")):
        if stray:
            raise ValueError(f"unexpected {stray!r}")
        tokens += [token] if token else []
    out = []
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        if token[0] in "\"'":
            token = json.dumps(re.sub(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|\r\n|.)", unescape, token[1:-1], flags=re.S))
        elif token == "," and following in ("}", "]"):
            continue
        elif following == ":":
            token = json.dumps(token)
        elif token[0] in "+-.0123456789":
            token = json.dumps(
                int(token, 16) if "x" in token.lower() else int(token) if token.lstrip("+-").isdigit() else float(token)
            )
        out.append(token)
    return json.loads(" ".join(out))
