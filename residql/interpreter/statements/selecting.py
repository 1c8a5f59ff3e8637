"""`compare` and `validate`."""

from residql.display.views.selecting import comparison_view, validation_view
from residql.errors import ResidqlError
from residql.interpreter.result import Result
from residql.interpreter.workspace import Context
from residql.model.model import Model
from residql.predict.new_table import ready
from residql.select import validate as validating
from residql.select.splits import DEFAULT_FOLDS, MOST_FOLDS
from residql.syntax.expressions import Name
from residql.syntax.printer import quoted_name, text_of
from residql.syntax.statements import NamesStatement, Statement
from residql.words import listing, unknown


def compare(context: Context, statement: NamesStatement) -> Result:
    from residql.select import compare as comparing

    options = context.options
    folds = options.whole("folds", DEFAULT_FOLDS, 2, MOST_FOLDS) if "folds" in options.given else None
    current, chosen = context.model(), {name.name: context.model(name) for name in statement.names}
    if not chosen:
        obstacles = {name: comparing.obstacle(model, current) for name, model in context.workspace.models.items()}
        chosen = {name: context.workspace.models[name] for name, error in obstacles.items() if not error}
        if apart := {name: error for name, error in obstacles.items() if error}:
            if len(chosen) == 1:
                raise list(apart.values())[-1]
            context.notes.append(f"Left out {listing(apart)}, whose table or response is not that of {current.name}.")
    if len(chosen) == 1:
        chosen.setdefault(current.name, current)
    if len(chosen) == 1:
        raise ResidqlError("`compare` needs two models or more", "`refit` makes another; `validate` scores this one")
    found = comparing.compare(list(chosen.values()), folds, options.seed)
    return Result("compare", found, lambda: comparison_view(found), found.notes, "rows")


def validate(context: Context, statement: Statement) -> Result:
    model = context.model()
    found = _validation(context, model)
    context.keep_validation(model, found)
    return Result("validate", found, lambda: validation_view(found), found.notes)


def _validation(context: Context, model: Model) -> validating.Validation:
    clauses, options = context.statement.clauses, context.options
    ways = [f"`{word}`" for word in ("on", "using", "by", "vs") if getattr(clauses, word)]
    if len(ways) > 1:
        raise ResidqlError(f"{listing(ways)} are different ways to validate", "keep one of them")
    if clauses.where and not clauses.on:
        hint = f"write `validate on {quoted_name(model.table.name)} where {text_of(clauses.where)}`"
        raise ResidqlError("`where` picks the rows of a table to score, so it needs `on`", hint, clauses.where.span)
    for method in clauses.using:
        if not (isinstance(method, Name) and method.name.lower() == "loo"):
            raise unknown("method", text_of(method), ["loo"], method.span, " of validation")
    if clauses.by_percent:
        raise ResidqlError("`by` names a column of groups here", "`with folds = 5` holds out 20% at a time")
    given = options.given.get("folds")
    if given and (clauses.on or clauses.using):
        raise ResidqlError(f"`folds` has no meaning with {ways[0]}", "leave out one or the other", given.span)
    if clauses.on or clauses.using or clauses.vs:
        options.refuse("seed", f"with {ways[0]}, where nothing is random")
    folds, seed, level = (
        options.whole("folds", DEFAULT_FOLDS, 1 if clauses.vs else 2, MOST_FOLDS),
        options.seed,
        options.level,
    )
    if clauses.on:
        table = context.selected(context.table(), ready(model, context.table(), response=True))
        return validating.on_table(model, table, level, text_of(clauses.where) if clauses.where else None)
    if clauses.using:
        return validating.without_each_row(model, level)
    if clauses.by:
        return validating.by_group(model, clauses.by, folds if given else None, seed, level)
    if clauses.vs:
        return validating.forward(model, clauses.vs, folds, level)
    return validating.in_folds(model, folds if given else None, seed, level)
