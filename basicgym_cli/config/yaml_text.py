"""YAML 1.2 to plain data, with the line of every key."""

import itertools
import math
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from basicgym_cli.core import limits
from basicgym_cli.core.errors import Key, UsageError
from basicgym_cli.core.params import MaybeThousands

_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = ("str", "int", "float", "bool", "null", "timestamp", "map", "seq")


class _Converter:
    def __init__(self, yaml: YAML, name: str) -> None:
        self._yaml, self._name = yaml, name
        self.lines: dict[Key, int] = {}
        self._sizes: dict[int, int] = {}

    def _refuse(self, node: Node, problem: str, key: Key = ()) -> UsageError:
        where = f"{'.'.join(map(str, key))}: " if key else ""
        return UsageError(f"{self._name}, line {node.start_mark.line + 1}: {where}{problem}")

    def size(self, node: Node, depth: int = 0) -> int:
        """The number of values once aliases are expanded, found without expanding them."""
        if depth > limits.CONFIG_DEPTH:
            raise self._refuse(
                node,
                f"nested deeper than the limit of {limits.CONFIG_DEPTH}, "
                "or an alias contains itself",
            )
        if isinstance(node, ScalarNode):
            return 1
        if id(node) not in self._sizes:
            parts = (
                [part for pair in node.value for part in pair]
                if isinstance(node, MappingNode)
                else node.value
            )
            self._sizes[id(node)] = 1 + sum(self.size(part, depth + 1) for part in parts)
        if self._sizes[id(node)] > limits.CONFIG_VALUES:
            raise self._refuse(
                node, f"aliases expand to more than the limit of {limits.CONFIG_VALUES:,} values"
            )
        return self._sizes[id(node)]

    def convert(self, node: Node, key: Key) -> Any:
        if str(node.tag).removeprefix(_TAG) not in _PLAIN_TAGS:
            raise self._refuse(node, f"the tag {node.tag} is not allowed", key)
        if isinstance(node, ScalarNode):
            return self._scalar(node, key)
        if isinstance(node, MappingNode):
            return self._mapping(node, key)
        self._refuse_decimal_commas(node, key)
        return [self.convert(item, (*key, i)) for i, item in enumerate(node.value)]

    def _refuse_decimal_commas(self, node: Any, key: Key) -> None:
        """[0,5, 1,5] is four numbers to YAML, but whoever spaces commas so means two."""
        items = node.value
        if node.flow_style and all(str(item.tag) == _TAG + "int" for item in items):
            gaps = [b.start_mark.index - a.end_mark.index for a, b in itertools.pairwise(items)]
            if 1 in gaps and max(gaps) > 1 and all(gap > 1 for gap in gaps[1::2]) and len(gaps) % 2:
                raise self._refuse(node, "these look like decimal commas; write 0.5, not 0,5", key)

    def _scalar(self, node: Node, key: Key) -> Any:
        if str(node.tag) in (_TAG + "timestamp", _TAG + "str"):
            return node.value
        try:
            value = self._yaml.constructor.construct_object(node)
        except ValueError, LookupError:
            raise self._refuse(node, f"cannot read {node.value[:40]!r}", key) from None
        if isinstance(value, float) and math.isnan(value):
            raise self._refuse(node, "NaN is not a usable number", key)
        return MaybeThousands(value) if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", node.value) else value

    def _mapping(self, node: Node, key: Key) -> dict[Any, Any]:
        own: dict[Any, Any] = {}
        merged: dict[Any, Any] = {}
        seen: dict[Any, int] = {}
        for name_node, value_node in node.value:
            if str(name_node.tag) == _TAG + "merge":
                sources = self.convert(value_node, key)
                for source in sources if isinstance(sources, list) else [sources]:
                    if not isinstance(source, dict):
                        raise self._refuse(name_node, "<< merges mappings only", key)
                    merged = source | merged
                continue
            if not isinstance(name_node, ScalarNode):
                raise self._refuse(name_node, "a key must be a plain word", key)
            name = self.convert(name_node, key)
            if name in own:
                raise self._refuse(
                    name_node, f"duplicate key; it is also on line {seen[name]}", (*key, name)
                )
            seen[name] = self.lines[(*key, name)] = name_node.start_mark.line + 1
            own[name] = self.convert(value_node, (*key, name))
        return merged | own


def parse_yaml(text: bytes | str, name: str) -> tuple[Any, dict[Key, int]]:
    """The data, and the line of each key. The parser itself decodes UTF-8 and UTF-16."""
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = 2 * limits.CONFIG_DEPTH
    try:
        node = yaml.compose(text)
        if node is None:
            return None, {}
        converter = _Converter(yaml, name)
        converter.size(node)
        return converter.convert(node, ()), converter.lines
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = ", ".join(filter(None, [error.context, error.problem]))
        if "\\t" in problem:
            problem = "found a tab; YAML is indented with spaces"
        elif type(error).__name__ == "MaxDepthExceededError":
            problem = f"nested deeper than the limit of {limits.CONFIG_DEPTH}"
        elif "${" in mark.buffer[max(mark.pointer - 1, 0) : mark.pointer + 1]:
            problem = 'inside {...} or [...], a variable needs quotes: "${env:NAME}"'
        elif "\xa0" in mark.buffer:
            problem += "; the text has a non-breaking space, which YAML does not take for a space"
        raise UsageError(f"{name}, line {mark.line + 1}: {problem}") from None
    except (YAMLError, AssertionError) as error:
        cause = str(error).partition("\n")[0]
        raise UsageError(f"{name} is not YAML text in UTF-8 or UTF-16: {cause}") from None
