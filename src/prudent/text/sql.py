"""A normal form of SQL, made by rewrites that cannot change a query's rows.

No schema or dialect is known, so what depends on one stays as it is. Nothing is run.
"""

import logging
import re
from collections import Counter
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

import sqlglot
from sqlglot import exp

_DIALECTS = (None, "postgres", "mysql", "tsql", "bigquery")
_NODES_A_CHARACTER = 4  # the parser backtracks, on some nestings for exponentially long
_QUOTED = re.compile(r"""--[^\n]*+|/\*.*?(?:\*/|\Z)|'[^']*+'?|"[^"]*+"?|`([^`"]*+)`""", re.S)
_WORD = re.compile(r"[^\W\d]\w*+")
_SIMPLE_NAME = re.compile(r"[a-z_][a-z\d_]*")
_NULL_ORDER = re.compile(r"\bnulls\s++(?:first|last)\b", re.I)
_FILLERS = {"as", "asc", "inner", "outer"}
_MIRRORED = {exp.EQ: exp.EQ, exp.NEQ: exp.NEQ, exp.LT: exp.GT, exp.LTE: exp.GTE}
_MIRRORED |= {after: before for before, after in _MIRRORED.items()}
_HOLD_TESTS = (exp.Where, exp.Having, exp.Join, exp.Connector, exp.Paren)
_ATOMS = (exp.Column, exp.Literal, exp.Paren, exp.Subquery, exp.AggFunc)

_is_reading: ContextVar[bool] = ContextVar("is_reading", default=False)
logging.getLogger("sqlglot").addFilter(lambda record: not _is_reading.get())


@lru_cache(maxsize=512)
def sql_form(source: str) -> str:
    """Return the normal form of SQL, or "" if no common dialect can read it."""
    source = _QUOTED.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], source)
    token = _is_reading.set(True)
    try:
        return next(filter(None, (_form_in(dialect, source) for dialect in _DIALECTS)), "")
    finally:
        _is_reading.reset(token)


def _form_in(dialect: str | None, source: str) -> str:
    try:
        most = 200 + _NODES_A_CHARACTER * len(source)
        parsed = sqlglot.parse(source, read=dialect, max_nodes=most)
        trees = [tree for tree in parsed if tree and not isinstance(tree, exp.Semicolon)]
        if not all(map(_is_whole, trees)):
            return ""
        # sqlglot spells LENGTH and CHAR_LENGTH alike, say, though some databases tell them apart.
        respelt = _words(source) - _words(" ".join(tree.sql(dialect) for tree in trees)) - _FILLERS
        notes = sorted(respelt)
        if _NULL_ORDER.search(source):  # it drops the order that the dialect has anyway
            notes.append(" ".join(source[source.lower().find("order") :].rstrip("; \n").split()))
        form = "; ".join(_normalised(tree).sql(dialect, comments=False) for tree in trees)
    except Exception:  # on odd input sqlglot raises more than its own errors
        return ""
    return f"{form} /* {' '.join(notes)} */" if notes else form


def _words(source: str) -> set[str]:
    return set(_WORD.findall(_QUOTED.sub(" ", source).lower()))


def _is_whole(tree: Any) -> bool:
    is_statement = not isinstance(tree, exp.Condition | exp.Alias) or isinstance(tree, exp.Query)
    has_columns = all(select.expressions for select in tree.find_all(exp.Select))
    return is_statement and has_columns and not tree.find(exp.Command)


def _normalised(tree: Any) -> Any:
    for identifier in tree.find_all(exp.Identifier):
        if not _may_be_a_string(identifier):
            name = identifier.name.lower()
            identifier.set("this", name)
            identifier.set("quoted", not _SIMPLE_NAME.fullmatch(name))
    if isinstance(tree, exp.Select) and not tree.args.get("into"):
        _drop_column_aliases(tree)
    if isinstance(tree, exp.Query):
        _name_tables(tree)
    for ordered in tree.find_all(exp.Ordered):
        ordered.set("desc", ordered.args.get("desc") or None)
    for join in tree.find_all(exp.Join):
        if join.kind in ("INNER", "OUTER") and (join.side or join.kind == "INNER"):
            join.set("kind", None)
    if not tree.find(exp.Placeholder):  # each ? takes its value by its place
        for select in list(tree.find_all(exp.Select)):
            _order_joins(select)
        for node in reversed(list(tree.walk())):
            _order_terms(node)
    return tree


def _may_be_a_string(identifier: Any) -> bool:
    """Return whether a quoted name may be a string, as "France" is in SQLite and MySQL."""
    column = identifier.parent
    if not (identifier.quoted and isinstance(column, exp.Column)) or column.table:
        return False
    parent = column.parent
    if isinstance(parent, exp.Predicate):
        other = parent.args.get("expression")
        rivals = other.find_all(exp.Identifier) if isinstance(other, exp.Condition) else ()
        return column.arg_key != "this" or not all(rival.quoted for rival in rivals)
    places = (exp.Select, exp.Alias, exp.Group, exp.Ordered, exp.Distinct, exp.AggFunc)
    select = column.find_ancestor(exp.Select)
    has_table = select is not None and _sources(select)
    return not (has_table and isinstance(parent, places) and column.arg_key != "separator")


def _drop_column_aliases(select: Any) -> None:
    """Remove the aliases of columns, unless more than ORDER BY may refer to them."""
    aliases = [column for column in select.expressions if isinstance(column, exp.Alias)]
    by_name = {alias.alias: alias for alias in aliases}
    terms = [ordered.this for ordered in getattr(select.args.get("order"), "expressions", ())]
    is_used = any(
        column.name in by_name
        and column.find_ancestor(exp.Alias) is not by_name[column.name]
        and not (column.table or any(column is term for term in terms))
        for column in select.find_all(exp.Column)
    )
    meant = [(term, column) for term in terms if (column := _column_meant(term, select, by_name))]
    # Written out in ORDER BY, a number would be a position, and RANDOM() would be drawn anew.
    cannot_move = any(c.unnest().is_int or c.find(exp.Rand, exp.Anonymous) for _, c in meant)
    if is_used or cannot_move or len(by_name) < len(aliases):
        return
    for term, column in meant:
        term.replace(column.copy())
    for alias in aliases:
        alias.replace(alias.this)


def _column_meant(term: Any, select: Any, by_name: dict[str, Any]) -> Any:
    """Return the column that a term of ORDER BY names by its alias or its position."""
    columns = select.expressions
    if isinstance(term, exp.Column) and not term.table and term.name in by_name:
        return by_name[term.name].this
    if term.is_int and 0 < term.to_py() <= len(columns) and not any(c.is_star for c in columns):
        return columns[term.to_py() - 1].unalias()
    return None


def _sources(select: Any) -> list[Any]:
    clauses = [select.args.get("from_"), *(select.args.get("joins") or ())]
    return [clause.this for clause in clauses if clause] + (select.args.get("laterals") or [])


def _name_tables(tree: Any) -> None:
    """Call each table by its own name, numbered if it repeats. A lone table needs none."""
    selects = list(tree.find_all(exp.Select))
    scopes = {id(s): {one.alias_or_name: one for one in _sources(s)} for s in selects}
    sources = [source for select in selects for source in _sources(select)]
    columns = list(tree.find_all(exp.Column))
    aliases = {source.alias for source in sources if source.alias != source.name}
    is_plain = all(isinstance(one, exp.Table | exp.Subquery) for one in sources)
    names_a_row = any(not column.table and column.name in aliases for column in columns)
    if not is_plain or names_a_row or any(column.args.get("db") for column in columns):
        return
    if any(t.args.get("joins") or t.db in aliases - {""} for t in tree.find_all(exp.Table)):
        return
    seen: Counter[str] = Counter()
    names = {}
    for source in sources:
        seen[name := source.name if isinstance(source, exp.Table) else ""] += 1
        names[id(source)] = name if name and seen[name] == 1 else f"{name}#{seen[name]}"
    headings = {alias.alias for alias in tree.find_all(exp.Alias)}
    for column in (column for column in columns if column.table):
        select = home = column.find_ancestor(exp.Select)
        while select is not None and column.table not in scopes[id(select)]:
            select = select.find_ancestor(exp.Select)
        if select is None:
            column.set("table", exp.to_identifier(f"{column.table}?"))
        elif select is home and len(_sources(home)) == 1 and column.name not in headings:
            column.set("table", None)
        else:
            column.set("table", exp.to_identifier(names[id(scopes[id(select)][column.table])]))
    for source in sources:
        name, alias = names[id(source)], source.args.get("alias") or exp.TableAlias()
        alias.set("this", exp.to_identifier(name))
        source.set("alias", alias if name != source.name or alias.columns else None)


def _order_joins(select: Any) -> None:
    """Rewrite inner joins as one product and one filter, unless * shows the tables' order."""
    joins, tables = select.args.get("joins"), _sources(select)
    if not joins or any(isinstance(column, exp.Star) for column in select.expressions):
        return
    is_inner = all(
        {key for key, value in join.args.items() if value} <= {"this", "on"} for join in joins
    )
    if not is_inner or not all(isinstance(t, exp.Table) and t.name and not t.db for t in tables):
        return
    conditions = [join.args["on"] for join in joins if join.args.get("on")]
    first, *others = sorted(tables, key=lambda table: table.sql())
    select.args["from_"].set("this", first)
    select.set("joins", [exp.Join(this=table) for table in others])
    if conditions:
        select.where(*conditions, copy=False)


def _order_terms(node: Any) -> None:
    """Sort the operands of a node whose children are sorted already."""
    if isinstance(node, exp.Paren):
        is_condition = isinstance(node.parent, exp.Where | exp.Having | exp.Paren)
        if is_condition or isinstance(node.this, exp.Column | exp.Literal):
            node.replace(node.this)
    elif isinstance(node, exp.And | exp.Or) and type(node.parent) is not type(node):
        terms = sorted(_terms(node, type(node)), key=lambda term: term.sql(comments=False))
        join = exp.and_ if isinstance(node, exp.And) else exp.or_
        node.replace(join(*terms, copy=False))
    elif type(node) in _MIRRORED and isinstance(node.left, _ATOMS):
        is_test = isinstance(node.parent, _HOLD_TESTS)
        if is_test and isinstance(node.right, _ATOMS) and _place(node.right) < _place(node.left):
            node.replace(_MIRRORED[type(node)](this=node.right, expression=node.left))
    elif isinstance(node, exp.In) and all(isinstance(v, exp.Literal) for v in node.expressions):
        node.set("expressions", sorted(node.expressions, key=_place))


def _terms(node: Any, connector: Any) -> list[Any]:
    terms, waiting = [], [node]
    while waiting:
        term = waiting.pop()
        while isinstance(term, exp.Paren):
            term = term.this
        if isinstance(term, connector):
            waiting += [term.left, term.right]
        else:
            is_tight = isinstance(term, (exp.Predicate, exp.Not, exp.Connector, *_ATOMS))
            terms.append(term if is_tight else exp.Paren(this=term))
    return terms


def _place(operand: Any) -> tuple[bool, str]:
    return not isinstance(operand, exp.Column | exp.AggFunc), operand.sql(comments=False)
