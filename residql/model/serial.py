"""What a model takes from its table's clock."""

from residql.model.model import Model


def follows_clock(model: Model) -> bool:
    """Whether another clock would have given another fit."""
    reads = (model.needs, *(own.needs for own in model.filters))
    return any(model.table.stored(needs).timed for needs in reads)
