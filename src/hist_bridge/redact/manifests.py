"""The values of a Kubernetes Secret, whatever their names."""

from __future__ import annotations

from collections.abc import Iterator

from hist_bridge.redact.patterns import Lazy, Secret
from hist_bridge.redact.values import is_placeholder

# A tool that shows a file may put a number before each line.
_LINE = Lazy(r"(?m)^(?: *+\d++[\t→])?([ \t]*+)(.*[^\s,])?")
_NEXT_MANIFEST = Lazy(r"""---$|```|(?:- )?["']?apiVersion["']?:""")
_KIND = Lazy(r"""["']?kind["']?: ["']?(\w+)""")
_DATA = Lazy(r"""["']?(?:data|stringData)["']?:(?: \{)?""")
_VALUE = Lazy(r"""(?:["']?[\w.-]+["']?: +)?["']?([^\s"'|>#][^\s"']{3,}+)(?<!:)["']?(?: +#.*)?""")


def find(text: str) -> Iterator[Secret]:
    values: list[Secret] = []
    is_secret = False
    data_depth = None
    for line in _LINE.compiled.finditer(text):
        depth, content = len(line[1].expandtabs()), line[2] or ""
        if content and data_depth is not None and depth > data_depth:
            if (value := _VALUE.fullmatch(text, *line.span(2))) and not is_placeholder(value[1]):
                values.append(Secret(*value.span(1), "secret"))
        elif _NEXT_MANIFEST.match(content):
            yield from values if is_secret else ()
            values, is_secret, data_depth = [], False, None
        elif content:
            is_secret = is_secret or ((kind := _KIND.match(content)) is not None and kind[1].lower() == "secret")
            data_depth = depth if _DATA.fullmatch(content) else None
    yield from values if is_secret else ()
