import csv
import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesmix as bm
from bayesmix.data.table import DataWarning
from bayesmix.io import delimited
from bayesmix.io.files import read_cells

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "a,b,kind\n1.5,1200,u\n-0.25,35,v\n3.125,7,u\n4.0,8,v\n"
FRAME = pd.DataFrame({"a": [1.5, -0.25, 3.125, 4], "b": [1200, 35, 7, 8], "kind": list("uvuv")})
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return bm.read_table(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.strip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", "\n,,\n  \n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("u\n", "u,\n").replace("v\n", "v,\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ";"),
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        CLEAN.replace("1200", '"1,200"'),
        CLEAN.replace("1200", "1 200"),
        CLEAN.replace(",u", " mm,u").replace(",v", " mm,v"),
        CLEAN.replace(",u", "%,u").replace(",v", "%,v"),
        "Survey of 2024\n" + CLEAN,
        "Survey,,\nExported,2024-01-01,\n,,\n" + CLEAN,
        "# one, two, three, four\n\n" + CLEAN,
        GERMAN,
        "sep=;\n" + GERMAN,
        GERMAN.replace(";", "\t"),
        GERMAN.replace("1200", "1.200"),
    ],
)
def test_variants_read_as_the_clean_file(read, content):
    pd.testing.assert_frame_equal(read(content), FRAME)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        (CLEAN.replace("35", "tall"), "line 3 has 'tall' in column 'b'"),
        (CLEAN.replace("1.5", "tall"), "line 2 has 'tall' in column 'a'"),
        (CLEAN.replace("35", "35%"), "line 3 has '35%'"),
        (CLEAN.replace("kind\n", "kind\nmm,g,\n"), "line 2 has 'mm'"),
        ("size\ntall\n1\n2\n3\n", "line 2 has 'tall'"),
        (CLEAN.replace("35,", ""), "Line 3 has 2 cells where the table has 3"),
        (CLEAN.replace("35", "3,5"), "Line 3 has 4 cells where the table has 3"),
        (CLEAN + "Source: us\n", "Line 6 has 1 cells"),
        (CLEAN + "8.375,1250,Total\n", "Line 6 is a 'Total' row"),
        (CLEAN.replace("35", '"35'), "quote"),
        (CLEAN.replace("35", '"3,5"'), "mixes decimal marks.*line 3 has '3,5'"),
        (CLEAN.replace("b", "a"), "Duplicate.*'a'"),
        ('a,b\n"1,234",5\n7,6\n', "line 2 has '1,234'.*decimal="),
        ("a;b\n7;6\n1.234;5\n", "line 3 has '1.234'.*decimal="),
        ("name,2019,2020\nu,0.5,0.7\nv,0.1,0.3\n", "Line 1.*header=0"),
        ("400.5,401,403,407,410\n5,4,3,2,1\n1,4,3,2,1\n", "Line 1.*header=0"),
        (CLEAN.replace("u", "ü").encode("cp1252"), "encoding"),
        (CLEAN.encode("utf-16"), "encoding"),
        (CLEAN.encode("utf-16-le"), "encoding"),
        (("1," * 50_000 + "1\n") * 3, "50,001 columns"),
    ],
    ids=lambda value: repr(value[:25]),
)
def test_doubtful_files_get_a_message(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_options_settle_the_doubts(read):
    assert read("a;b\n1,234;5\n", decimal=",")["a"].tolist() == [1.234]
    assert read("a;b\n1,234;5\n", decimal=".")["a"].tolist() == [1234]
    assert list(read("title\n2019,2020\n0.5,0.7\n", header=1)) == ["2019", "2020"]
    assert read("1:2\n3:4\n", sep=":", header=None).to_numpy().tolist() == [[1, 2], [3, 4]]
    assert read(CLEAN.encode("utf-16"), encoding="utf-16").equals(FRAME)
    assert read(CLEAN.replace("35", "9+"), text=["b"])["b"][1] == "9+"
    assert read(CLEAN.replace("35", "9+"), columns=["kind", "a"]).equals(FRAME[["kind", "a"]])


@pytest.mark.parametrize("content", [CLEAN, GERMAN])
def test_a_file_without_a_header_loses_no_row(read, content):
    frame = read(content.partition("\n")[2])
    pd.testing.assert_frame_equal(frame, FRAME.set_axis(["x0", "x1", "x2"], axis=1))


@pytest.mark.parametrize("word", ["", "NA", "n/a", "NULL", "#N/A", " nan ", "?", "-", "."])
def test_spellings_of_missing(read, word):
    np.testing.assert_array_equal(read(CLEAN.replace("1200", word))["b"], [np.nan, 35, 7, 8])


def test_long_codes_keep_every_digit(read):
    assert read("id,a\n1234567890123456789,1.5\n")["id"].tolist() == [1234567890123456789]


def test_text_stays_text(read):
    frame = read("pain,place\nnone,=1+1\nmild,-\n")
    assert frame.to_numpy().tolist() == [["none", "=1+1"], ["mild", "-"]]


def test_numbered_columns_from_pandas_are_a_header(read):
    blobs = np.random.default_rng(0).normal(size=(300, 2))
    np.testing.assert_array_equal(read(pd.DataFrame(blobs).to_csv())[["0", "1"]], blobs)


def test_row_names_from_r(read):
    frame = read('"a" "b"\n"1" 0.5 7.5\n"2" 0.1 2.5\n')
    assert frame.to_dict("list") == {"Unnamed: 0": [1, 2], "a": [0.5, 0.1], "b": [7.5, 2.5]}


@pytest.mark.parametrize(
    "content", ["a\n0.5\n1.25\n\n", "a\n0,5\n1,25\n", "Sizes of things\na\n0.5\n1.25\n"]
)
def test_one_column(read, content):
    assert read(content).to_dict("list") == {"a": [0.5, 1.25]}


@pytest.mark.parametrize("content", ["a,b\n1,5\n,\n3,4\n\n", "a\n1\n\n3\n\n", 'a\n1\n""\n3\n'])
def test_a_row_of_empty_cells_is_a_missing_observation(read, content):
    with pytest.warns(DataWarning, match="missing: 3"):
        np.testing.assert_array_equal(read(content)["a"], [1, np.nan, 3])


def test_unused_rows_below_a_table_are_dropped(read):
    assert len(read("a,b\n1,5\n3,4\n,\n,\n")) == 2


def test_cells_as_written_line_up_with_the_table(tmp_path):
    (tmp_path / "t.csv").write_text("code;a\n007;1,5\n\n;\n1234567890123456789;2\n;\n")
    cells = read_cells(tmp_path / "t.csv")
    with pytest.warns(DataWarning):
        table = cells.convert(columns=["a"])
    np.testing.assert_array_equal(table, [[1.5], [np.nan], [2]])
    assert cells.written()["code"].to_pylist() == ["007", "", "1234567890123456789"]


def test_gzip_and_parquet(read):
    assert read(gzip.compress(CLEAN.encode()), "t.csv.gz").equals(FRAME)
    assert read(FRAME.to_parquet(), "t.parquet").equals(FRAME)


def test_workbooks(read, tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame(["Read me"]).to_excel(book, sheet_name="notes", header=False, index=False)
        FRAME.to_excel(book, sheet_name="data", startrow=2, startcol=1, index=False)
        book.sheets["data"]["A1"] = "A title"
    pd.testing.assert_frame_equal(bm.read_table(path), FRAME)
    with pd.ExcelWriter(path, mode="a") as book:
        FRAME[2:3].to_excel(book, sheet_name="more", index=False)
    assert bm.read_table(path, sheet="more")["a"].tolist() == [3.125]
    for sheet in (None, "other"):
        with pytest.raises(ValueError, match="'data', 'more'"):
            bm.read_table(path, sheet=sheet)
    with pytest.raises(ValueError, match="not an xlsx"):
        read(CLEAN, "t.xlsx")


@pytest.fixture
def read_book(tmp_path):
    """FRAME in a workbook, with cells set, ranges merged and its XML edited as given."""

    def read_book(cells=(), merged=(), xml=(), above=(), **options):
        book = openpyxl.Workbook()
        for row in [*above, list(FRAME), *FRAME.to_numpy().tolist()]:
            book.active.append(row)
        for address, value in dict(cells).items():
            book.active[address] = value
        for span in merged:
            book.active.merge_cells(span)
        book.save(tmp_path / "plain.xlsx")
        with (
            zipfile.ZipFile(tmp_path / "plain.xlsx") as plain,
            zipfile.ZipFile(tmp_path / "t.xlsx", "w") as edited,
        ):
            for name in plain.namelist():
                text = plain.read(name).decode().replace("<v />", "<v/>")
                for old, new in dict(xml).items():
                    text = text.replace(old, new)
                edited.writestr(name, text)
        return bm.read_table(tmp_path / "t.xlsx", **options)

    return read_book


def test_a_merged_value_is_in_each_of_its_cells(read_book):
    frame = read_book(merged=["C2:C4", "B4:B5", "A3:B3"])
    assert frame.to_dict("list") == {
        "a": [1.5, -0.25, 3.125, 4],
        "b": [1200, -0.25, 7, 7],
        "kind": list("uuuv"),
    }


@pytest.mark.parametrize(
    ("above", "merged"),
    [
        (["Survey"], ["A1:C1"]),
        (["Size", None, "kind"], ["A1:B1", "C1:C2"]),
        (list(FRAME), ["A1:A2", "B1:B2", "C1:C2"]),
    ],
)
def test_merged_titles_and_names(read_book, above, merged):
    pd.testing.assert_frame_equal(read_book(above=[above], merged=merged), FRAME)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"B3": "=A3*2"}, "'b'. Cell B3 holds a formula without its value"),
        ({f"B{row}": "=1+1" for row in range(2, 6)}, "Cell B2 holds a formula"),
        ({"D1": "d", "D5": "=A5"}, "Cell D5 holds a formula"),
        ({"B1": "=A1"}, "Cell B1 holds a formula"),
        ({"B3": "#DIV/0!"}, "Cell B3 holds #DIV/0!"),
        ({"A2": "#NUM!"}, "Cell A2 holds #NUM!"),
        ({"C5": "#REF!"}, "Cell C5 holds #REF!"),
    ],
)
def test_a_cell_with_no_value_is_named(read_book, cells, message):
    with pytest.raises(ValueError, match=message):
        read_book(cells)


def test_a_raised_digit_in_a_workbook_is_a_footnote_mark(read_book):
    runs = '<r><t>12.5</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>1</t></r>'
    with pytest.raises(ValueError, match=r"line 3 has '12\.5\^1'"):
        read_book({"A3": "marked"}, xml={"<t>marked</t>": runs})


def test_formulas_give_their_saved_values(read_book):
    assert read_book({"B3": "=5*7"}, xml={"<v/>": "<v>35</v>"}).equals(FRAME)
    empty_text = {'<c r="B3"': '<c r="B3" t="str"'}
    assert read_book({"B3": '=""'}, xml=empty_text)["b"].isna().sum() == 1
    zero = {"<v/>": "<v>0</v>"}
    assert read_book({"B3": "=1-1"}, xml=zero | {'fullCalcOnLoad="1"': ""})["b"][1] == 0
    with pytest.raises(ValueError, match="Cell B3 holds a formula"):
        read_book({"B3": "=5*7"}, xml=zero)  # As XlsxWriter saves it.


def test_faults_outside_the_wanted_cells_do_no_harm(read_book):
    assert read_book({"B3": "#DIV/0!"}, columns=["a"]).equals(FRAME[["a"]])
    assert read_book(above=[["=TODAY()"]]).equals(FRAME)
    assert read_book({"B3": "#N/A"})["b"].isna().tolist() == [False, True, False, False]


@pytest.mark.parametrize("sep", ",\t;")
@pytest.mark.parametrize("closing", ['5" pipe', 'pipe 5"', '"short', "none"])
@pytest.mark.parametrize("gap", [1, 3, 20_000])
@pytest.mark.parametrize("place", range(3))
def test_lone_quotes_never_swallow_rows(read, sep, closing, gap, place):
    rows = [["0.5", "7"] for _ in range(gap + 4)]
    for row, note in zip(rows, ["u", '"tall', *["v"] * (gap - 1), closing, "u", "v"], strict=True):
        row.insert(place, note)
    with pytest.raises(ValueError, match="Line 3 has a quote"):
        read("\n".join(map(sep.join, [list("abc"), *rows])))


def test_quotes_inside_cells_and_remarks_of_several_lines(read):
    frame = read('a,note\n1,5" pipe\n2,"wet,\nlate, cold"\n3,6" pipe\n')
    assert frame["note"].tolist() == ['5" pipe', "wet,\nlate, cold", '6" pipe']
    with pytest.raises(ValueError, match="line 6 has 'x'"):
        read('a,note\n1,u\n2,"wet\nlate"\n3,v\nx,w\n4,u\n')


@pytest.mark.parametrize("cell", ["12.5¹", "¹12.5", "10²", "12₁", "12①", "1ᵉ5", "1½", "12.5*"])
@pytest.mark.parametrize("content", [CLEAN, GERMAN])
def test_a_footnote_mark_is_never_a_digit(read, content, cell):
    with pytest.raises(ValueError, match="line 3 has"):
        read(content.replace("35", cell if content is CLEAN else cell.replace(".", ",")))


def test_full_width_digits_are_digits(read):
    assert read(CLEAN.replace("35", "\uff13\uff15")).equals(FRAME)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 2**32),
    shape=st.tuples(st.integers(3, 150), st.integers(1, 5)),
    marks=st.sampled_from([",.", ";,", ";.", "\t.", "\t,"]),
    missing=st.sampled_from([0, 0.3]),
)
def test_saved_numbers_come_back_exactly(tmp_path_factory, seed, shape, marks, missing):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=shape) * 10.0 ** rng.integers(-9, 9, shape[1])
    x[:-1][rng.random(shape)[:-1] < missing] = np.nan
    frame, path = pd.DataFrame(x).add_prefix("v"), tmp_path_factory.getbasetemp() / "saved.csv"
    frame.to_csv(path, sep=marks[0], decimal=marks[1], index=False, na_rep="NA")
    pd.testing.assert_frame_equal(bm.read_table(path), frame, check_exact=True)


def test_a_short_word_after_a_tab_is_a_cell_and_no_unit(tmp_path):
    path = tmp_path / "table.tsv"
    path.write_text("x\tgroup\n1.5\tab\n2.5\tab\n3.5\tab\n")
    assert bm.read_table(path).to_dict("list") == {"x": [1.5, 2.5, 3.5], "group": ["ab"] * 3}
    path.write_text('x\tgroup\n1\t"tall\n2\t5" pipe\n4\tc\n')
    with pytest.raises(ValueError, match="Line 2 has a quote"):
        bm.read_table(path)


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    rows=st.lists(st.lists(st.text('1é ,;"', max_size=3), max_size=3), max_size=5),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    batch_size=st.sampled_from([1, 12, 1000]),
)
def test_cells_are_cut_out_as_they_were_saved(tmp_path_factory, rows, quoting, batch_size):
    rows, path = [[*"abcd", "two\nlines"], *rows], tmp_path_factory.getbasetemp() / "cut.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, quoting=quoting).writerows(rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_CHARACTERS_AT_ONCE", batch_size)
        grid, widths, _ = delimited.read_grid(path, "utf-8", ",")
    found = [grid.row(at)[:width] for at, width in enumerate(widths)]
    assert found == [[cell.strip() for cell in row] for row in rows]
    assert grid.lines.tolist() == [1, *range(3, len(rows) + 2)]


def test_a_mark_is_proved_by_any_row_and_groups_thousands_in_any_column(read):
    frame = read("a;b;c\n" + "1,234;1.500;.\n" * 5 + "1,5;7;2\n")
    assert frame.iloc[0, :2].tolist() == [1.234, 1500]
    np.testing.assert_array_equal(frame["c"], [np.nan] * 5 + [2])
