"""A table as a web page."""

from residql.display.document import PaperTable
from residql.display.html import html_of, page


def file_of(table: PaperTable) -> bytes:
    return page(", ".join(map(str, table.header[0].cells)), html_of([table])).encode()
