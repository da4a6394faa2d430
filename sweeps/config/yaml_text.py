"""Reading and writing YAML as people type it.

Unlike in stock PyYAML, 1e-3 is a number, 010 is ten, a date is text, and a repeated key is an
error.
"""

import math
import re
from collections.abc import Hashable
from typing import Any

import yaml

from rbm_core.errors import InputError

_INT, _FLOAT = "tag:yaml.org,2002:int", "tag:yaml.org,2002:float"
_BOOL, _TEXT = "tag:yaml.org,2002:bool", "tag:yaml.org,2002:str"
_REPLACED = (_INT, _FLOAT, "tag:yaml.org,2002:timestamp", "tag:yaml.org,2002:value")


MAX_BYTES, MAX_DEPTH, MAX_NODES = 1 << 20, 20, 100_000


class _Loader(yaml.SafeLoader):
    """A safe loader that limits a document's depth and size.

    An alias counts as all the nodes that it stands for, since a few can stand for billions.
    """

    def __init__(self, text: str | bytes, origin: str) -> None:
        super().__init__(text)
        self._origin, self._depth, self._nodes = origin, 0, 0
        self._sizes: dict[int, tuple[int, int]] = {}  # nodes and depth, by a node's id

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        is_alias, before = self.check_event(yaml.AliasEvent), self._nodes
        self._depth += 1
        self._check(self._depth)
        node = super().compose_node(parent, index)
        self._depth -= 1
        if is_alias:
            # A node with no size yet is still open: it contains itself, and so is endlessly deep.
            nodes, depth = self._sizes.get(id(node), (0, MAX_DEPTH + 1))
            self._nodes += nodes
        else:
            self._nodes += 1
            depth = 1 + max((self._sizes[id(each)][1] for each in _children(node)), default=0)
            self._sizes[id(node)] = self._nodes - before, depth
        self._check(self._depth + depth)
        return node

    def construct_document(self, node: yaml.Node) -> Any:
        """Keep `name` and all under `tags` as text, even if they look like 1.10 or no."""
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            if key.value not in ("name", "tags"):
                continue
            for each in [value] if key.value == "name" else _children(value):
                if each.tag in (_INT, _FLOAT, _BOOL):
                    each.tag = _TEXT
        return super().construct_document(node)

    def _check(self, depth: int) -> None:
        if depth > MAX_DEPTH or self._nodes > MAX_NODES:
            raise InputError(
                f"{self._origin}, line {self.line + 1}: a config may be {MAX_DEPTH} levels deep, "
                f"and have {MAX_NODES:,} values, with its aliases written out. Make it smaller."
            )

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _children(node: yaml.Node | None) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [each for pair in node.value for each in pair]
    return list(node.value) if isinstance(node, yaml.SequenceNode) else []


class _Dumper(yaml.SafeDumper):
    """Quotes any text that either this loader or a stock one would take for a number."""


# Drop PyYAML's patterns for numbers, dates and `=`, and then add ours for numbers.
_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if tag not in _REPLACED]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
for _tag, _pattern in (
    (_INT, r"[-+]?\d+(_\d+)*$"),
    (_FLOAT, r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|\.(inf|Inf|INF))$"),
):
    for _kind in (_Loader, _Dumper):
        _kind.add_implicit_resolver(_tag, re.compile(_pattern), list("-+.0123456789"))
_Loader.add_constructor(_INT, lambda _, node: int(node.value))


def parse_yaml(text: str | bytes, origin: str) -> Any:
    """Parse YAML, or raise an `InputError` that starts with `origin`: a file or a key."""
    if len(text) > MAX_BYTES:
        raise InputError(
            f"{origin} is larger than the {MAX_BYTES:,} bytes that a config may have. "
            "Name columns as FIRST..LAST, and keep data in a file of its own."
        )
    try:
        return _Loader(text, origin).get_single_data()
    except InputError:
        raise
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = f"{origin}{line}: {error.problem}"
    except (yaml.YAMLError, ValueError, KeyError, RecursionError) as error:
        problem = f"{origin}: {str(error).splitlines()[0]}"
    raise InputError(
        f"{problem}. Correct the YAML: save it as UTF-8, indent with spaces, give each key once, "
        "and quote text that has punctuation."
    )


def flow_yaml(value: Any) -> str:
    """Write a value as YAML on one line, such as `{low: 1, high: 2}`."""
    text = yaml.dump(
        [value],
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=True,
        width=math.inf,
    )
    return str(text).strip()[1:-1]


def dump_yaml(document: Any) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
