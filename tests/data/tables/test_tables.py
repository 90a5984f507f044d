import datetime as dt
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from tailwright.data.columns import name_rows, parse_readings, parse_times, unreadable_message
from tailwright.data.tables import api, grid
from tailwright.data.tables.api import read_table
from tailwright.errors import DataError

HEADER = "site,read,od\n"
BODY = "Café,1,0.125\nCafé,2,1234.5\nSø,1,\nSø,2,-0.5\n"
CLEAN = HEADER + BODY
EXPECTED = pd.DataFrame(
    {"site": ["Café", "Café", "Sø", "Sø"], "read": [1, 2, 1, 2], "od": [0.125, 1234.5, np.nan, -0.5]}
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


@pytest.fixture(scope="module")
def read(folder):
    def read(content, **options):
        path = folder / "reads.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "reads.xlsx")
    return folder / "reads.xlsx"


SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",\n", ",NA\n").replace(",", "   "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u202f234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "minus sign": CLEAN.replace("-", "−"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cr": CLEAN.replace("\n", "\r"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "no last line end": CLEAN.rstrip(),
    "sep line": "sep=;\n" + EUROPEAN,
    "empty rows": "\n,,\n" + CLEAN.replace("\n", "\n\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "padded": CLEAN.replace(",", " , ").replace("Sø", '"Sø"'),
    **{f"missing as {word}": CLEAN.replace(",\n", f",{word}\n") for word in ["NA", "#N/A", "nan", "-", "?"]},
}
SKIPPED = {
    "title": ("Trial 3, second run\n" + CLEAN, "line 1 ", "second run"),
    "padded title": ("Trial 3,,\n,,\n" + CLEAN, "line 1 ", "Trial 3"),
    "full-width title": ("Trial,by Ann,in March\n\n" + CLEAN, "line 1 ", "by Ann"),
    "title with commas": ("Trial 3, second run\n" + EUROPEAN, "line 1 ", "second run"),
    "settings": ("Operator,Ann\nWavelength,600\n" * 5 + CLEAN, "lines 1, 2", "Wavelength"),
    "comment": (CLEAN.replace("Sø,1", "# lid off, twice, sorry\nSø,1"), "line 4 ", "lid off"),
    "units": (HEADER + ",h,AU\n" + BODY, "line 2 ", "AU"),
    "no units": (HEADER + ",-,-\n" + BODY, "line 2 ", "-, -"),
    "bracketed units": (HEADER + "[-],[h],[OD]\n" + BODY, "line 2 ", "[OD]"),
    "repeated header": (CLEAN.replace("Sø,1", "\ufeff" + HEADER + "Sø,1"), "line 4 ", "site"),
    "footer": (CLEAN + "\nExported by the reader\nEnd,,\n", "lines 7 and 8", "Exported"),
    "total": (CLEAN + "Total,6,1234.125\n", "line 6 ", "Total"),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_the_way_a_file_is_saved_changes_nothing(read, content):
    frame = read(content)
    assert_frame_equal(frame, EXPECTED, check_index_type=True)
    assert frame.attrs["notes"] == []


@pytest.mark.parametrize(("content", "where", "text"), SKIPPED.values(), ids=SKIPPED)
def test_lines_that_are_not_data_are_skipped_with_a_note(read, content, where, text):
    frame = read(content)
    assert_frame_equal(frame, EXPECTED)
    (note,) = frame.attrs["notes"]
    assert where in note
    assert text in note


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("od\n0,5\n1,25\n", {"od": [0.5, 1.25]}),
        ("total cover\n1\n2\n", {"total cover": [1, 2]}),
        ("By,Ann\nWavelength,600\nt,y\n0,1\n1,2\n2,3\n", {"t": [0, 1, 2], "y": [1, 2, 3]}),
        ("a,b\nx,y\nz,w\n", {"a": ["x", "z"], "b": ["y", "w"]}),
        ("t,1,2\n0,5,6\n1,7,8\n", {"t": [0, 1], "1": [5, 7], "2": [6, 8]}),
        ("well,0,1,2\nA1,5,4,3\n", {"well": ["A1"], "0": [5], "1": [4], "2": [3]}),
        (",a,b\n0,5,6\n1,7,8\n", {"column 1": [0, 1], "a": [5, 7], "b": [6, 8]}),
        ("# t od\n0 0.5\n1 0.75\n", {"t": [0, 1], "od": [0.5, 0.75]}),
        ("tube,od\n#1,5\n#2,6\n", {"tube": ["#1", "#2"], "od": [5, 6]}),
        ("w,od\nA1,oops\nA1,2\nA1,3\n", {"w": ["A1"] * 3, "od": ["oops", "2", "3"]}),
        ("w,od\nA1,1\nA2,2\nA3,\n", {"w": ["A1", "A2", "A3"], "od": [1, 2, np.nan]}),
        ("t,od,why\n1,2\n2,3,lid\n3,4\n", {"t": [1, 2, 3], "od": [2, 3, 4], "why": [None, "lid", None]}),
        ("t,ok\n1,TRUE\n2,false\n", {"t": [1, 2], "ok": [True, False]}),
        ("t;od\n0,5;1,234\n1,5;2,345\n", {"t": [0.5, 1.5], "od": [1.234, 2.345]}),
        ("t;od\n1;<0,05\n2;1,5\n3;ND\n4;NA\n", {"t": [1, 2, 3, 4], "od": ["<0.05", "1.5", "ND", None]}),
        ("t,cfu\n1,1E5\n2,2E6\n", {"t": [1, 2], "cfu": [1e5, 2e6]}),
    ],
)
def test_tables_of_other_shapes(read, content, expected):
    assert_frame_equal(read(content), pd.DataFrame(expected))


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("tray", ["007", "12"]),
        ("tray", ["NA", "EU"]),
        ("tray", ["1.1", "1.10"]),
        ("tray", ["None", "Nisin"]),
        ("tray", ["12345678901234567890", "12345678901234567891"]),
        ("plate", ["NA"]),
        ("plate", ["1", "2", "NA"]),
        ("plate", ["1.10", "1.2"]),
        ("Sample ID", ["1E5", "2E3"]),
    ],
)
def test_labels_survive(read, name, labels):
    frame = read(f"{name},od\n" + "".join(f"{label},0.5\n" for label in labels * 2))
    assert frame[name].tolist() == labels * 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "reads.csv is empty"),
        (",,\n \n", "only empty cells"),
        (bytes(range(256)) * 4, "not a table of text"),
        (b"PK\x03\x04 cut short", "cannot be opened as a workbook"),
        (HEADER, "no rows of data"),
        (BODY, "no column names.*header=False"),
        ("t,od,od\n1,2,3\n", "2 columns are called 'od'"),
        (CLEAN.replace("0.125", "0,125"), "more cells than the header's 3 on line 2"),
        (CLEAN.replace("2,1234", "1234"), "fewer cells than the header's 3 on line 3"),
        (CLEAN.replace("Sø,1", '"Sø,1'), "quotation mark on line 4"),
        (CLEAN + "\nsite,day,pH\nSø,1,7\n", "Another table.*line 7"),
        ("Trial,by Ann,in March\n" + CLEAN, "header=1 or header=2"),
        ("t;n\n1;1.234\n2;15\n", "'1.234' at line 2.*could be 1.234 or 1234.*decimal="),
        ("t\tn\n1\t15\n2\t1,234\n", "'1,234' at line 3.*could be 1234 or 1.234"),
    ],
)
def test_what_cannot_be_known_is_refused_with_its_cause(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_an_error_holds_its_file_lines_and_option(read, folder):
    with pytest.raises(DataError) as caught:
        read("t\tn\n1\t15\n2\t1,234\n")
    place, option = caught.value.place, caught.value.option
    assert (place.file, place.rows, option.flag) == ("reads.csv", (3,), '--decimal "."')
    with pytest.raises(DataError) as caught:
        read_table(workbook(folder, Data=[["Trial 3"], [], ["t", "t"], [1, 2]]))
    assert (caught.value.place.file, caught.value.place.rows) == ("reads.xlsx", (3,))


def test_options_settle_what_is_ambiguous(read):
    assert read("t;n\n1;1.234\n", decimal=",")["n"].tolist() == [1234]
    assert read("t;n\n1;1.234\n", decimal=".")["n"].tolist() == [1.234]
    assert_frame_equal(read("Trial,by Ann,in March\n" + CLEAN, header=2), EXPECTED)
    assert_frame_equal(read(CLEAN.replace(",", "~"), separator="~"), EXPECTED)
    assert read(BODY, header=False)["column 2"].tolist() == [1, 2, 1, 2]
    assert read("t,dose\n1,1E5\n2,0.50\n", text="Dose")["dose"].tolist() == ["1E5", "0.50"]
    dates = "t,od\n01/02/2023,1\n02/02/2023,2\n"
    assert parse_times(read(dates, dayfirst=True), "t").values.tolist() == [0, 24]
    assert parse_times(read(dates, dayfirst=False), "t").values.tolist() == [0, 31 * 24]


def test_a_missing_file_and_a_folder_are_named(folder):
    with pytest.raises(DataError, match=r"no file .*absent\.csv"):
        read_table(folder / "absent.csv")
    with pytest.raises(DataError, match="is a folder"):
        read_table(folder)


def test_files_past_the_limits_are_refused(read, monkeypatch):
    monkeypatch.setattr(grid, "MOST_CELLS", 10)
    with pytest.raises(DataError, match="limit is 10 cells"):
        read(CLEAN)
    monkeypatch.setattr(api, "MOST_TEXT_MEGABYTES", 1)
    with pytest.raises(DataError, match="limit for a text file is 1 MB"):
        read(CLEAN * 20_000)


def test_rows_keep_their_file_lines_through_filtering_and_sorting(read):
    frame = read('Title\n\nwhy,od\n"two\nlines",3\n\nc,1\nb,oops\nd,2\n')
    shuffled = frame[frame["why"] != "c"].sort_values("why")
    assert name_rows(shuffled, [0, 1, 2]) == "lines 4, 8 and 9 of reads.csv"
    assert "'oops' at line 8 of reads.csv" in unreadable_message(shuffled, "od", [0])
    assert name_rows(shuffled.reset_index(drop=True), [0]) == "row 0"


def test_attrs_stay_small_however_scattered_the_rows(read):
    frame = read("t,od\n" + "".join(f"{row},0.5\n\n" for row in range(20_000)))
    assert name_rows(frame, [19_999]) == "line 40000 of reads.csv"
    assert len(json.dumps(frame.attrs)) < 2000


def test_a_workbook_gives_the_same_table_and_names_its_rows(folder):
    rows = [[None, *(None if pd.isna(cell) else cell for cell in row)] for row in EXPECTED.to_numpy()]
    frame = read_table(workbook(folder, Empty=[], Data=[["Trial 3"], [], [None, *EXPECTED], *rows]))
    assert_frame_equal(frame, EXPECTED)
    assert name_rows(frame, [0]) == "row 4 of reads.xlsx (sheet 'Data')"


def test_several_sheets_need_a_choice(folder):
    path = workbook(folder, One=[["x"], [1]], Two=[["x"], [2]])
    with pytest.raises(DataError, match=r"'One' and 'Two'.*sheet='One'"):
        read_table(path)
    with pytest.raises(DataError, match="no sheet 'Three'"):
        read_table(path, sheet="Three")
    assert [read_table(path, sheet=sheet)["x"][0] for sheet in ("two", 0)] == [2, 1]


def test_workbook_cells_of_mixed_types(folder):
    times = [dt.time(23, 30), dt.datetime(1900, 1, 1, 0, 30), dt.timedelta(hours=50)]
    rows = zip(["007", None, None], times, [1.234, "0,5", "OVRFLW"], strict=True)
    path = workbook(folder, Data=[["tray", "t", "od"], *rows])
    book = openpyxl.load_workbook(path)
    book.active.merge_cells("A2:A4")
    book.save(path)
    frame = read_table(path)
    assert frame["tray"].tolist() == ["007"] * 3
    assert_array_equal(parse_times(frame, "t").values, [23.5, 24.5, 50])
    assert_array_equal(parse_readings(frame, "od", saturation=4).values, [1.234, 0.5, 4])


@given(
    rows=st.lists(
        st.tuples(
            st.sampled_from(["A1", "NA", "a, b", "c;d", 'say "e"', "two words"]),
            st.integers(-(10**9), 10**9),
            st.floats(-1e20, 1e20),
        ),
        max_size=6,
    ),
    style=st.sampled_from([(",", "."), (",", ","), (";", ","), (";", "."), ("\t", ","), ("|", ".")]),
)
def test_what_pandas_writes_is_read_back_exactly(read, rows, style):
    frame = pd.DataFrame([*rows, ("B2", 1, 0.25)], columns=["tray", "n", "od"])
    written = frame.to_csv(index=False, sep=style[0], decimal=style[1])
    assert_frame_equal(read(written), frame, check_exact=True)


@given(st.lists(st.lists(st.sampled_from(["", "a", "b c", "1", "0,5", "#", '"', "NA", "h"]), max_size=4)))
def test_any_text_gives_a_table_or_a_message_that_names_the_file(read, rows):
    try:
        frame = read("\n".join(";".join(row) for row in rows))
    except DataError as error:
        assert "reads.csv" in str(error)
    else:
        assert 0 < len(frame) < len(rows)
        assert frame.columns.is_unique


@pytest.mark.parametrize("name", ["ecoplate_miki", "ecoplate_roger", "amiga_pm1"])
def test_public_files_read_as_pandas_reads_them(shared_data, name):
    path = shared_data / "growth" / f"tidy_{name}.csv"
    assert_frame_equal(read_table(path), pd.read_csv(path))
