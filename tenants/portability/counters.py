"""Room for imported rows in a table whose ids the database counts up for all cities together."""

from django.db import connection

from tenants.context import all_cities
from tenants.isolation import CityBoundModel


def make_room(model: type[CityBoundModel], low: int, high: int) -> int:
    """What to add to each imported id: nothing, unless another city's rows are in the way."""
    last = _count_up_to(model, high)
    with all_cities():
        if not model._base_manager.filter(pk__range=(low, high)).exists():
            return 0
    shift = last + 1 - low
    _count_up_to(model, high + shift)
    return shift


def _count_up_to(model: type[CityBoundModel], number: int) -> int:
    """Afterwards, new rows get higher ids than the result, which is at least `number`."""
    table, column = model._meta.db_table, model._meta.pk.column
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(
                "SELECT setval(counter, greatest(nextval(counter), %s)) FROM pg_get_serial_sequence(%s, %s) counter",
                [number, connection.ops.quote_name(table), column],
            )
            return int(cursor.fetchone()[0])
        # SQLite has one writer at a time, and raises its counter by itself.
        cursor.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = %s", [table])
        return max(int(cursor.fetchone()[0]), number)
