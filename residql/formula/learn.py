"""Lets functions such as `scale` and `spline` learn from the data, once."""

from collections.abc import Callable, Iterable

from residql.engine.arrays import Floats
from residql.engine.fold import Fold, Summary
from residql.engine.moments import Moments
from residql.formula.evaluate import Evaluator
from residql.formula.function import TrainingData
from residql.formula.resolve import needs_of
from residql.syntax.expressions import Call, Expr, walk
from residql.tables.block import Block
from residql.tables.table import Table


def column_fold(expr: Expr, evaluator: Evaluator, rows: Table) -> Fold[Floats]:
    """The fold over an expression's values, less those that are absent."""

    def present(block: Block) -> Floats:
        values = evaluator.numbers(expr, block)
        return values.data[~values.absent]

    def fold(job: Callable[[Floats], Summary], merge: Callable[[Summary, Summary], Summary]) -> Summary:
        return rows.fold(lambda block: job(present(block)), merge, needs_of(expr))

    return fold


def learn(exprs: Iterable[Expr], evaluator: Evaluator, rows: Table) -> Evaluator:
    """An evaluator that has learned, innermost call first, all that these expressions need from these rows."""
    for call in dict.fromkeys(node for expr in exprs for node in walk(expr) if isinstance(node, Call)):
        function = evaluator.functions.get(call.function)
        if function and function.learn and call not in evaluator.learned:
            values = column_fold(call.arguments[0], evaluator, rows)
            moments = values(Moments.of, Moments.merge)
            if moments.extent.size:  # with no rows, the survey that follows says why
                evaluator = evaluator.knowing(call, function.learn(TrainingData(call, evaluator, values, moments)))
    return evaluator
