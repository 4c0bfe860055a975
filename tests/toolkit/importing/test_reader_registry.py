"""Which reader gets a file that several of them recognise."""

import gazeload
import made_up_exports as made
from gazeload import ExportFile
from gazeload.importing.readers.reader_registry import READERS, reader_for, registered_readers
from made_up_exports import saved


def reader_names():
    return [file_reader.name for file_reader in registered_readers()]


def test_the_order_of_our_readers_does_not_depend_on_the_order_of_imports():
    expected = reader_names()
    entries = list(READERS.items())
    READERS.clear()
    READERS.update(reversed(entries))
    assert reader_names() == expected
    assert expected[-1] == "table"


def test_an_eyelink_message_may_quote_the_header_of_another_format():
    path = saved("p.asc", made.asc() + "MSG 5 columns: ,CURRENT_FIX_START, <itrace_core>\n")
    file = ExportFile(path)
    assert READERS["dataviewer"].recognises(file)
    assert READERS["itrace"].recognises(file)
    assert reader_for(file).name == "eyelink"


def test_the_users_latest_reader_is_asked_first():
    for name in ("first", "second"):
        gazeload.reader(name, recognises=bool)(lambda file: [])
    assert reader_names()[:3] == ["second", "first", "eyelink"]
