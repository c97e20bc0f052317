"""Evaluates the part of Starlark that files of rules use, on plain values and within limits."""

import ast
import operator
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from threatmodel.policy.languages.codex.starlark_syntax import (
    NotFollowed,
    StarlarkError,
    check_names,
    parse,
)

MAX_WORK = 400_000
"""Each step counts, and so does each item or piece of text that a step handles."""

Scope = ChainMap[str, Any]

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, within: item in within,
    ast.NotIn: lambda item, within: item not in within,
}
_METHODS: dict[type, tuple[str, ...]] = {
    str: ("split", "strip", "lstrip", "rstrip", "lower", "upper", "startswith", "endswith"),
    list: ("append", "extend"),
    dict: ("items", "keys", "values", "get"),
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "len": len,
    "list": list,
    "tuple": tuple,
    "dict": dict,
    "sorted": sorted,
    "enumerate": lambda items: list(enumerate(items)),
    "zip": lambda *lists: list(zip(*lists, strict=False)),
}
_OTHER_BUILT_INS = (
    *("abs", "all", "any", "bool", "chr", "dir", "fail", "float", "getattr", "hasattr", "hash"),
    *("int", "max", "min", "ord", "range", "repr", "reversed", "str", "type"),
)


class _Leave(Exception):
    """A `return`, `break` or `continue` on its way out."""

    def __init__(self, node: ast.stmt, value: Any = None) -> None:
        self.node, self.value = node, value


class Interpreter:
    """`functions` are the host's. They can read `line`, which is where they were called."""

    def __init__(self, functions: Mapping[str, Callable[..., None]]) -> None:
        self.line = 1
        self._globals: Scope = ChainMap({}, {**_FUNCTIONS, **functions})
        self._work = 0
        self._depth = 0

    def run(self, text: str) -> None:
        """Raises `StarlarkError`, or its subclass `NotFollowed`."""
        tree = parse(text)
        check_names(tree, {*self._globals, *_OTHER_BUILT_INS})
        try:
            self._block(tree.body, self._globals)
        except StarlarkError as error:
            error.line = error.line or self.line
            raise
        except RecursionError:
            raise NotFollowed("it nests too deeply", self.line) from None
        except _Leave as leave:
            raise StarlarkError("There is nothing here to leave.", leave.node.lineno) from None
        except (TypeError, ValueError, LookupError) as error:
            raise StarlarkError(f"This cannot be evaluated: {error}.", self.line) from None

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > MAX_WORK:
            raise NotFollowed(f"it takes more than {MAX_WORK:,} steps")

    def _weighed(self, value: Any) -> Any:
        """Pays for all that a value holds, before anything copies or compares it."""
        self._spend(1 + (len(value) // 16 if isinstance(value, str) else 0))
        if isinstance(value, list | tuple | dict):
            for item in value.items() if isinstance(value, dict) else value:
                self._weighed(item)
        return value

    def _block(self, body: list[ast.stmt], scope: Scope) -> None:
        for node in body:
            self._spend(1)
            self.line = self.line if self._depth else node.lineno
            match node:
                case ast.Expr(value):
                    self._value(value, scope)
                case ast.Assign([target], value):
                    self._bind(target, self._value(value, scope), scope)
                case ast.AugAssign(ast.Name(name) as target, ast.Add(), value):
                    old, more = self._value(target, scope), self._operand(value, scope)
                    scope[name] = self._weighed(old)
                    scope[name] += more
                case ast.If(test, then, otherwise):
                    self._block(then if self._value(test, scope) else otherwise, scope)
                case ast.For(orelse=[]):
                    self._loop(node, scope)
                case ast.FunctionDef(name, decorator_list=[]):
                    scope[name] = self._function(node, scope)
                case ast.Return(result):
                    raise _Leave(node, result and self._value(result, scope))
                case ast.Break() | ast.Continue():
                    raise _Leave(node)
                case ast.Pass():
                    pass
                case _:
                    raise _not_followed(node)

    def _loop(self, node: ast.For, scope: Scope) -> None:
        for item in self._items(node.iter, scope):
            self._bind(node.target, item, scope)
            try:
                self._block(node.body, scope)
            except _Leave as leave:
                if isinstance(leave.node, ast.Return):
                    raise
                if isinstance(leave.node, ast.Break):
                    return

    def _items(self, node: ast.expr, scope: Scope) -> list[Any]:
        if isinstance(value := self._operand(node, scope), str):
            raise StarlarkError("Starlark cannot loop over a string.")
        return list(value)

    def _bind(self, target: ast.expr, value: Any, scope: Scope) -> None:
        match target:
            case ast.Name(name):
                scope[name] = value
            case ast.Tuple(targets) | ast.List(targets):
                for each, item in zip(targets, value, strict=True):
                    self._bind(each, item, scope)
            case _:
                raise _not_followed(target)

    def _function(self, node: ast.FunctionDef, scope: Scope) -> Callable[..., Any]:
        spec = node.args
        if spec.posonlyargs:
            raise _not_followed(node)
        names = [each.arg for each in spec.args]
        given = [self._value(each, scope) for each in spec.defaults]
        defaults = dict(zip(reversed(names), reversed(given), strict=False))
        only_named = dict(
            zip((each.arg for each in spec.kwonlyargs), spec.kw_defaults, strict=True)
        )
        defaults |= {name: self._value(each, scope) for name, each in only_named.items() if each}

        def call(*ordered: Any, **named: Any) -> Any:
            local = defaults | dict(zip(names, ordered, strict=False))
            by_name = (*names[len(ordered) :], *only_named)
            local |= {name: named.pop(name) for name in by_name if name in named}
            fitting = len(local) == len(names) + len(only_named)
            for rest, left in ((spec.vararg, ordered[len(names) :]), (spec.kwarg, named)):
                fitting &= bool(rest or not left)
                local |= {rest.arg: left} if rest else {}
            if not fitting:
                raise StarlarkError(f"These arguments do not fit {node.name}().")
            self._depth += 1
            try:
                self._block(node.body, scope.new_child(local))
            except _Leave as leave:
                return leave.value
            finally:
                self._depth -= 1
            return None

        return call

    def _operand(self, node: ast.expr, scope: Scope) -> Any:
        return self._weighed(self._value(node, scope))

    def _value(self, node: ast.expr, scope: Scope) -> Any:
        self._spend(1)
        match node:
            case ast.Constant(str() | int() | None as constant):
                return constant
            case ast.Name(name) if name in scope:
                return scope[name]
            case ast.Name(name) if name not in _OTHER_BUILT_INS:
                raise StarlarkError(f"The name '{name}' is used before it is set.", node.lineno)
            case ast.List(items) | ast.Tuple(items):
                values = [self._value(item, scope) for item in items]
                return values if isinstance(node, ast.List) else tuple(values)
            case ast.Dict(keys, items) if None not in keys:
                pairs = zip(filter(None, keys), items, strict=True)
                return {self._operand(k, scope): self._value(v, scope) for k, v in pairs}
            case ast.ListComp(item, clauses):
                return [self._value(item, each) for each in self._scopes(clauses, scope)]
            case ast.JoinedStr(pieces):
                return self._filled("{}" * len(pieces), *(self._value(p, scope) for p in pieces))
            case ast.FormattedValue(ast.Name() as variable, -1, None):
                return self._value(variable, scope)
        return self._computed(node, scope)

    def _computed(self, node: ast.expr, scope: Scope) -> Any:
        match node:
            case ast.Subscript(whole, ast.Slice(lower, upper, step)):
                ends = (each and self._value(each, scope) for each in (lower, upper, step))
                return self._operand(whole, scope)[slice(*ends)]
            case ast.Subscript(whole, key):
                return self._operand(whole, scope)[self._operand(key, scope)]
            case ast.IfExp(test, then, otherwise):
                return self._value(then if self._value(test, scope) else otherwise, scope)
            case ast.BoolOp(op, items):
                for item in items:
                    if bool(value := self._value(item, scope)) == isinstance(op, ast.Or):
                        break
                return value
            case ast.BinOp(left, ast.Mod(), right):
                form, filling = self._operand(left, scope), self._value(right, scope)
                if not isinstance(form, str) or re.search("[{}]|%(?![sd])", form):
                    raise _not_followed(node)
                form = re.sub("%[sd]", "{}", form)
                return self._filled(form, *(filling if isinstance(filling, tuple) else [filling]))
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return self._apply(node, sign, [left, right], scope)
            case ast.UnaryOp(sign, operand):
                return self._apply(node, sign, [operand], scope)
            case ast.Call():
                return self._call(node, scope)
        raise _not_followed(node)

    def _apply(self, node: ast.expr, sign: ast.AST, operands: list[ast.expr], scope: Scope) -> Any:
        if type(sign) not in _OPERATORS:
            raise _not_followed(node)
        return _OPERATORS[type(sign)](*(self._operand(each, scope) for each in operands))

    def _scopes(self, clauses: list[ast.comprehension], scope: Scope) -> Iterator[Scope]:
        if not clauses:
            yield scope
            return
        for item in self._items(clauses[0].iter, scope):
            inner = scope.new_child()
            self._bind(clauses[0].target, item, inner)
            if all(self._value(test, inner) for test in clauses[0].ifs):
                yield from self._scopes(clauses[1:], inner)

    def _call(self, node: ast.Call, scope: Scope) -> Any:
        if isinstance(node.func, ast.Attribute):
            function = self._method(node.func, self._value(node.func.value, scope))
        else:
            function = self._value(node.func, scope)
        ordered: list[Any] = []
        for each in node.args:
            starred = isinstance(each, ast.Starred) and each.value
            ordered += self._items(starred, scope) if starred else [self._operand(each, scope)]
        named: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self._operand(keyword.value, scope)
            if keyword.arg in named:
                raise StarlarkError(f"'{keyword.arg}' is given twice.", keyword.lineno)
            named |= {keyword.arg: value} if keyword.arg else value
        self.line = self.line if self._depth else node.lineno
        return function(*ordered, **named)

    def _method(self, node: ast.Attribute, owner: Any) -> Callable[..., Any]:
        def call(*ordered: Any) -> Any:
            if isinstance(owner, str) and node.attr == "format":
                return self._filled(owner, *ordered)
            if isinstance(owner, str) and node.attr == "join":
                self._spend(len(owner) * sum(map(len, ordered)))
            elif node.attr not in _METHODS.get(type(owner), ()):
                raise _not_followed(node)
            result = getattr(self._weighed(owner), node.attr)(*ordered)
            return list(result) if isinstance(owner, dict) and node.attr != "get" else result

        def with_names(*ordered: Any, **named: Any) -> Any:
            if named:
                raise _not_followed(node)
            return call(*ordered)

        return with_names

    def _filled(self, form: str, *values: Any) -> str:
        """Only `{}` is filled: other fields would reach into Python's objects."""
        plain = all(isinstance(value, str | int) for value in values)
        if not plain or re.search("[{}]", form.replace("{}", "")):
            raise NotFollowed("it formats a text in a way that is not modelled")
        return str(self._weighed(form).format(*self._weighed(values)))


def _not_followed(node: ast.expr | ast.stmt) -> NotFollowed:
    return NotFollowed("it uses a part of Starlark that is not modelled", node.lineno)
