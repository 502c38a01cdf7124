"""Refuses a response column that holds several quantities, as the `value` of ReBench or the `Score` of JMH may."""

import re
from collections.abc import Collection

from factorbench.analysis.tables.spelling import folded, name_key
from factorbench.analysis.tables.table_reader import Table
from factorbench.errors import FactorbenchError
from factorbench.text import some

# Elsewhere a unit is the board or the plot that was measured.
_UNIT = re.compile(
    r"[nuµμm]?s(ecs?|econds?)?|(nano|micro|milli)seconds?|min(utes?)?|h(ours?)?|[kmgt]i?b(its?|ytes?)?|bits?|bytes?"
    r"|[kmg]?(bps|pps|hz)|[mk]?(w|j|wh)|%|percent|ops|count|cycles|.+/.+"
)
_SAYS_WHAT_IS_MEASURED = r"criteri(on|a)|(metric|measure|quantity|statistic|aggregate|variable|event|counter)(name)?"
_ANY_QUANTITY = r"(metric|counter)?(value|score|result|measurement|reading|mean|median|y)s?"


def refuse_mixed_quantities(table: Table, response: int, taken: Collection[int]) -> None:
    name = name_key(table.columns[response])
    for column in (column for column in range(len(table.columns)) if column not in taken):
        key = name_key(table.columns[column])
        # `unit` and `time_unit` describe `real_time`, and `memory_unit` does not.
        match = re.fullmatch(r"(.*)units?|uom", key)
        is_unit = match is not None and (match[1] or "") in name
        if not (is_unit or (re.fullmatch(_SAYS_WHAT_IS_MEASURED, key) and re.fullmatch(_ANY_QUANTITY, name))):
            continue
        kinds = {folded(cell): cell for cell in table.cells(column) if cell}
        telling = any(map(_UNIT.fullmatch, kinds)) if is_unit else not all(map(str.isdecimal, kinds))
        if len(kinds) > 1 and telling:
            raise FactorbenchError(
                f"{table.path}: column {table.columns[response]!r} mixes quantities: {table.columns[column]!r} holds "
                f"{some(map(repr, kinds.values()), 6)}. Keep the rows of one, or convert them to one unit."
            )
