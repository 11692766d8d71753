"""Small wrong edits of a SQL text, found from its tokens."""

import re
from decimal import Decimal

_TOKEN = re.compile(r"--.*|'(?:[^']|'')*'|\d+\.\d+|\w+|<>|<=|>=|->>|<<|>>|::|\|\||\S")
_SWAPS = {
    "<": ["<=", ">"],
    "<=": ["<", ">="],
    ">": [">=", "<"],
    ">=": [">", "<="],
    "=": ["<>"],
    "<>": ["="],
    "+": ["-"],
    "/": ["*"],
    "true": ["false"],
    "false": ["true"],
    "not": [""],
    "desc": [""],
    "left": [""],
    "full": ["left", "right"],
}
_CALLS = [
    ("min", "max"),
    ("least", "greatest"),
    ("bool_or", "bool_and"),
    ("lag", "lead"),
    ("arg_min", "arg_max"),
]
_CALLS = dict(_CALLS) | {second: first for first, second in _CALLS}
_CONDITION_STARTS = {"where", "when", "on", "having", "qualify"}
_ENDS = {",", ";", "select", "from", "then", "else", "as", "group", "order", "window", "union", "limit"}
_ENDS |= _CONDITION_STARTS | {"join", "left", "full", "asof", "cross", "anti", "semi"}


def edits(text):
    """Each is a start, an end and what replaces the text between them."""
    found = list(_Tokens(text, 0, len(text)).edits())
    for header in re.finditer(r"^-- applies: (.+)", text, re.M):
        found += [(*header.span(1), "true"), *_Tokens(text, *header.span(1)).edits()]
    return sorted({(start, end, new) for start, end, new in found if text[start:end] != new})


class _Tokens:
    def __init__(self, text, start, end):
        matches = [match for match in _TOKEN.finditer(text, start, end) if not match[0].startswith("--")]
        self.spans = [match.span() for match in matches]
        self.words = [match[0] for match in matches]
        # These belong to their operators, and end no condition.
        for index, word in enumerate(self.words):
            if word == "between" and self.words[index - 1] == "rows":
                self.words[index] = self.words[self.reach(index, +1, {"and"}) + 1] = "of-a-frame"
            elif word == "between":
                self.words[self.reach(index, +1, {"and"}) + 1] = "and-of-between"
            elif word == "from" and self.words[index - 1] == "distinct":
                self.words[index] = "from-of-distinct"

    def reach(self, index, step, stops):
        """The last token, from here in that direction, before a stop or the edge of the brackets."""
        depth = 0
        while 0 <= index + step < len(self.words):
            word = self.words[index + step]
            depth += step * ((word in ("(", "[", "case")) - (word in (")", "]", "end")))
            if depth < 0 or (depth == 0 and word in stops):
                break
            index += step
        return index

    def edits(self):
        for index in range(len(self.words)):
            for first, last, new in (*self._replacements(index), *self._omissions(index)):
                yield self.spans[first][0], self.spans[last][1], new

    def _replacements(self, index):
        before, word, after = ["", *self.words, ""][index : index + 3]
        news = list(_SWAPS.get(word, []))
        if word in _CALLS and after == "(":
            news = [_CALLS[word]]
        elif word[0].isdigit():
            step = Decimal(1).scaleb(Decimal(word).as_tuple().exponent)
            news = [str(Decimal(word) + step), f"({Decimal(word) - step})"]
        elif word == "between":
            news = ["between 0.001 +", "between -1e15 +"]
        elif word == "and-of-between":
            news = ["and -0.001 +", "and 1e15 +"]
        elif word in ("and", "or"):
            news = ["or" if word == "and" else "and"]
        elif word == "is" and after != "not":
            news = ["is not"]
        elif word == "join" and before not in ("left", "full"):
            news = ["left join"]
        elif word == "-":
            news = ["+"]
        elif word == "*" and before not in ("(", "select", ",", "."):
            news = ["/"]
        elif (before, word) == ("(", "distinct"):
            news = [""]
        return [(index, index, new) for new in news]

    def _omissions(self, index):
        word = self.words[index]
        if word in ("and", "or"):
            stops = _ENDS | {word, "or"}
            yield self.reach(index, -1, stops), index, ""
            yield index, self.reach(index, +1, stops), ""
        elif word in _CONDITION_STARTS:
            yield index + 1, self.reach(index, +1, _ENDS), "false" if word == "when" else "true"
        elif word == "partition":
            yield index, self.reach(index, +1, {"order"}), ""
        elif word == "coalesce":
            first_argument = self.reach(index + 1, +1, {","})
            yield first_argument + 1, self.reach(index + 1, +1, ()), ""
        elif word == "in" and self.words[index + 2].startswith("'"):
            for item in range(index + 2, self.reach(index + 1, +1, ()) + 1, 2):
                other = item + 2 if item == index + 2 else item - 2
                yield item, item, self.words[other]
