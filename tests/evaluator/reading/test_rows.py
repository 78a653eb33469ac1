import csv
import gzip
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluator.reading import text
from evaluator.reading.json_rows import text_of
from evaluator.reading.names import folded
from evaluator.reading.rows import read_rows
from evaluator.reading.text import BadRows, Limits, Text

LIMITS = Limits(file_bytes=2**21, row_characters=2**19)
CLEAN = 'id,text,size\n007,"Café, ""ja""",1234.5\n8,"two\nlines",-3\n'
ROWS = [
    {"id": "007", "text": 'Café, "ja"', "size": "1234.5"},
    {"id": "8", "text": "two\nlines", "size": "-3"},
]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
SEMICOLONS = 'id;text;size\n007;"Café, ""ja""";1.234,5\n8;"two\nlines";-3\n'
quick = settings(derandomize=True, deadline=None, max_examples=100, database=None)


def read(data, name="rows.csv", **options):
    file = io.BytesIO(data if isinstance(data, bytes) else data.encode())
    rows = read_rows(
        Text(file, LIMITS), name, required=["id"], may_hold_numbers=lambda columns: columns[1:], **options
    )
    return [{folded(key): text_of(value) for key, value in row.items()} for _, row in rows]


SAVED = {
    "clean.csv": CLEAN,
    "excel.csv": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac.csv": CLEAN.replace("\n", "\r"),
    "powershell.csv": ("#TYPE System.Object\n" + CLEAN).encode("utf-16"),
    "semicolons.csv": SEMICOLONS,
    "sep line.csv": "sep=;\n" + SEMICOLONS,
    "tabs.tsv": SEMICOLONS.replace(";", "\t"),
    "title.csv": "Test set,,\nExported on 1 March, 2024\n\n" + CLEAN,
    "blank rows.csv": CLEAN.replace("\n8", "\n\n,,\n8") + ",,\n",
    "header spelling.csv": CLEAN.replace("id,text,size", " ID ,Text,SIZE"),
    "spaced.csv": 'id, text, size\n007, "Café, ""ja""", 1234.5\n8, "two\nlines", -3\n',
    "pandas index.csv": "," + CLEAN.replace("\n007", "\n0,007").replace("\n8", "\n1,8"),
    "joined.csv": CLEAN.replace("\n8", "\nid,text,size\n8"),
    "zipped.csv.gz": gzip.compress(CLEAN.encode()),
    "clean.jsonl": LINES,
    "windows.jsonl": (LINES + "\n").replace("\n", "\r\n").encode("utf-16"),
    "array.json": json.dumps(ROWS, indent=2),
    "zipped.JSON.gz": gzip.compress(json.dumps(ROWS).encode()),
}


@pytest.mark.parametrize("chunk_bytes", [5, text.CHUNK_BYTES])
@pytest.mark.parametrize("name", SAVED)
def test_reads_like_the_clean_file(name, chunk_bytes, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", chunk_bytes)
    assert read(SAVED[name], name) == ROWS


BROKEN = {
    "ansi.csv": (CLEAN.encode("cp1252"), 2, "not utf-8"),
    "comma.csv": ("id,size\na,1\nb,3,5\n", 3, "2 columns, and this row 3"),
    "short.csv": (CLEAN + "9,x\n", 5, "3 columns, and this row 2"),
    "open quote.csv": ('id,text\na,"one\nb,two\n', 2, "double quote"),
    "twice.csv": ("id,size,size\n", 1, "2 columns are named 'size'"),
    "sorted header.csv": ("a,1\nid,size\nb,2\n", 1, "a title or a row"),
    "no column.csv": ("ids,size\n", 1, "Did you mean 'ids'?"),
    "comma or thousands.csv": ("id;size\na;7\nb;1,234\n", 3, "'1,234' could be thousands"),
    "point or thousands.csv": ("id;size\na;25.000\n", 2, "'25.000' could be thousands"),
    "empty.csv": ("\n", None, "empty"),
    "workbook.csv": (b"PK\x03\x04...", None, "Excel workbook"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-12], None, "cut short"),
    "bomb.jsonl.gz": (gzip.compress(b" " * 2**22), None, "limit of 2 MiB"),
    "long.csv": ('id,text\na,"' + "x\n" * 2**19, 2, "longer than the limit"),
    "long.jsonl": ('\n{"id": "' + "x" * 2**20, 2, "longer than the limit"),
    "deep.jsonl": ('{"id": ' + "[" * 64 + "]" * 64 + "}", 1, "nests deeper"),
    "deeper.jsonl": ('{"id": ' + "[" * 10**5, 1, "nests deeper"),
    "key twice.jsonl": (LINES + '{"id": 1, "id": 2}', 3, "'id' occurs twice"),
    "python.jsonl": (LINES + "{'id': 1}\n", 3, "not JSON"),
    "list.jsonl": ("[1, 2]", 1, "as a JSON object"),
    "cut.json": (json.dumps(ROWS)[:-1], 1, "never closed"),
    "surrogate.jsonl": ('{"id": "\\ud83d"}', 1, "half of a character"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_what_cannot_be_read_for_certain_is_refused_by_line(name):
    data, line, message = BROKEN[name]
    with pytest.raises(BadRows) as error:
        read(data, name)
    assert (error.value.line, message in str(error.value)) == (line, True), error.value


def test_json_numbers_keep_their_text():
    rows = read('{"id": 9007199254740993, "a": 1e999, "b": [1.10, {"c": -0}], "d": NaN}', "rows.jsonl")
    assert rows == [{"id": "9007199254740993", "a": "1e999", "b": '[1.10,{"c":-0}]', "d": ""}]


@pytest.mark.parametrize(("decimal", "size"), [(",", "1.234"), (".", "1,234")])
def test_a_declared_decimal_mark_settles_the_doubt(decimal, size):
    assert read("id;size\na;1,234\n", decimal=decimal)[0]["size"] == size


def test_commas_change_only_in_columns_of_numbers_and_with_a_warning():
    warnings = []
    rows = read("id;tags;size\n1,5;1,2;1,234\n2;1,2,3;0,5\n", warn=warnings.append)
    assert rows[0] == {"id": "1,5", "tags": "1,2", "size": "1.234"}
    assert warnings == ["rows.csv: commas in 'size' were read as decimal points."]


def test_a_field_may_be_longer_than_the_csv_modules_default():
    assert len(read("id,text\na," + "x" * 400_000)[0]["text"]) == 400_000


@quick
@given(st.lists(st.text('ab ,;|\t"\n\\é\u2028'), max_size=5), st.sampled_from(",;\t"))
def test_reads_back_whatever_the_csv_module_writes(cells, delimiter):
    rows = [{"id": str(number), "text": cell} for number, cell in enumerate(cells)]
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([("id", "text"), *(row.values() for row in rows)])
    assert read(file.getvalue()) == rows


@quick
@given(st.sampled_from(sorted(SAVED)), st.integers(0, 150), st.binary(max_size=3))
def test_a_damaged_file_gives_rows_or_a_message(name, at, junk):
    data = SAVED[name] if isinstance(SAVED[name], bytes) else SAVED[name].encode()
    try:
        assert len(read(data[:at] + junk + data[at + 1 :], name)) <= 3
    except BadRows as error:
        assert error.within(name).isprintable()
