import openpyxl
import pytest

import proxmap as pm


@pytest.fixture
def save(tmp_path):
    """Write text in which " / " is a line break, and return its path."""

    def write(text, name="data.csv", saved_as="utf-8"):
        path = tmp_path / name
        path.write_bytes((text.replace(" / ", "\n") + "\n").encode(saved_as))
        return path

    return write


@pytest.fixture
def read(save):
    return lambda text, **options: pm.read(save(text), **options)


@pytest.fixture
def workbook(tmp_path):
    """Write sheets, each a list of rows, and return the path."""

    def write(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write
