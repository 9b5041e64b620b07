"""A file as people save it gives the clean file's result, or a message that names the cause."""

import gzip

import pytest

PLAIN = "site,x,n\nnorth,1.5,1200\nsüd,-2.5,3400\neast,,5000\n"
MEANS = {"x": (2, 1, -0.5), "n": (3, 0, 3200)}
GERMAN = "site;x;n\nnorth;1,5;1.200\nsüd;-2,5;3.400\neast;;5.000\n"
LONG = "k,x\n" + "a,2\n" * 3000


def means(outcome):
    return {row["column"]: (row["count"], row["missing"], row["mean"]) for row in outcome.rows}


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        GERMAN,
        "\ufeff" + PLAIN,
        PLAIN.rstrip(),
        "sep=;\n" + GERMAN,
        "Report, March\n\n".replace(",", "") + PLAIN,
        "Report,,\n,,\n" + PLAIN,
        "# made by a logger, at noon\n" + PLAIN,
        *(PLAIN.replace(",", other) for other in ("\t", ";", "|", " , ")),
        *(PLAIN.replace("\n", other) for other in ("\r\n", "\r", "\n\n", "\n,,\n", "\n  \n", ",\n")),
        *(PLAIN.replace(",,", f",{word},") for word in ("NA", "n/a", "NULL", "#N/A", " ", "-", "NaN", '""')),
        PLAIN.replace("1200", '"1,200"'),
        PLAIN.replace("1200", "$1200"),
        PLAIN.replace("1200", "1 200"),
        PLAIN.replace("1200", "+1.2E3"),
        PLAIN.replace("-", "\N{MINUS SIGN}"),
        PLAIN.replace("north", '"far\n""north"", 1"'),
    ],
)
def test_forms_of_one_table(run, content):
    assert means(run("describe", content)) == MEANS


@pytest.mark.parametrize(
    ("content", "cause", "remedy"),
    [
        (PLAIN.encode("cp1252"), "--encoding", ["--encoding", "cp1252"]),
        (PLAIN.encode("utf-16"), "--encoding", ["--encoding", "utf-16"]),
        (PLAIN.replace(",,", ",lost,"), "'lost' in data row 3", ["--na", "lost"]),
        ("Report, March, all sites, final\n" + GERMAN, "--skip", ["--skip", "1"]),
        ("Exported,today\n" + PLAIN, "Line 2 has 3 cell", ["--skip", "1"]),
        ("x;n\n1,500;1.200\n-2,500;3.400\n;5.000\n", "decimals or thousands", ["--decimal", ","]),
    ],
)
def test_a_message_leads_to_the_result(run, content, cause, remedy):
    assert cause in run("describe", content).error
    assert means(run("describe", content, *remedy)) == MEANS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b", "no rows"),
        ("a,b\nx,y\n", "No column holds numbers"),
        ("1,2\n3,4\n", "--header"),
        ("x\n1,5\n2,5\n", "--"),
        (PLAIN + "west,1\n", "Line 5 has 2 cell"),
        (PLAIN + "west,1,2,3\n", "Line 5 has 4 cell"),
        (PLAIN + PLAIN, "header is repeated"),
        (PLAIN + "Total,-1,9600\n", "total"),
        ('x,k\n1,"a\n2,b\n3,c\n', "--delimiter"),
        ("Mass, kg;Height\n1,5;170\n2,5;180\n", "may be ';'"),
        ("n,x\n1,5 kg\n2,6 kg\n", "'5 kg'"),
        ("k,x\na,5%\nb,6%\n", "'5%'"),
        ("k,x\na,$5\nb,€6\n", "'€6'"),
        ("k;x\na;1.5\nb;2,5\n", "decimal mark"),
        (b"PK\x03\x04\x14\x00\xff\xfe", "workbook"),
    ],
)
def test_refusals(run, content, cause):
    assert cause in run("describe", content).error


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("memory", ["1GB", "1KB"])
def test_late_surprises(run, memory):
    def describe(content):
        return run("describe", content, "--memory", memory)

    assert means(describe(LONG + "a,N/A\n")) == {"x": (3000, 1, 2)}
    assert describe(LONG + "a,2.5\n").rows[0]["raw_mean"] == pytest.approx(6002.5 / 3001)
    assert means(describe(LONG.replace("2", "") + "a,7\n")) == {"x": (1, 3000, 7)}
    assert "'oops' in data row 3,001" in describe(LONG + "a,oops\n").error
    assert "'oops' in data row 1," in describe(LONG.replace("2", "oops", 800)).error
    for end in ("", '3,"c"\n'):
        assert "line 3,002 has a quote" in describe("x,k\n" + "2,a\n" * 3000 + '1,"a\n2,b\n' + end).error
    assert "Line 3,002" in describe(LONG + "a,1,2\n").error
    assert "--encoding" in describe(LONG.encode() + b"\xe9,1\n").error
    words = describe("k,x\n" + "1,2\n" * 600 + "a,2\n" * 3000)
    assert means(words) == {"x": (3600, 0, 2)}
    assert "k (more words than numbers)" in words.err


def test_keys_and_codes_stay_text(run):
    content = "k,zip,x\n007,02139,1\n7,10001,2\nNA,10001,3\n,10001,4\n10,10001,5\n"
    outcome = run("describe", content, "--by", "k")
    assert [(row["k"], row["mean"]) for row in outcome.rows] == [
        ("007", 1),
        ("7", 2),
        ("10", 5),
        ("NA", 3),
        (None, 4),
    ]
    assert "zip (codes)" in outcome.err
    assert run("describe", content, "-c", "zip").rows[0]["count"] == 5


def test_one_column_and_no_header(run):
    assert means(run("describe", "x\n1\n\n3\n")) == {"x": (2, 1, 2)}
    assert means(run("describe", "x\n1,5\n2,5\n", "--delimiter", ";")) == {"x": (2, 0, 2)}
    assert means(run("describe", "\ufeff1\n3\n", "--header", "no")) == {"column1": (2, 0, 2)}
    assert list(means(run("describe", ",a,a,2024\n1,2,3,4\n", "--header", "yes"))) == [
        "column1",
        "a",
        "a_3",
        "2024",
    ]


@pytest.mark.parametrize("name", ["a*.csv", "a[b].csv", "it's a file.csv", "~", "s3:a.csv", "k=1.csv"])
def test_names_are_only_names(run, tmp_path, name):
    (tmp_path / "ab.csv").write_text("x\n100\n")
    column = "x\"); DROP, 'it'"
    content = 'count,"' + column.replace('"', '""') + '"\na,1\n'
    [row] = run("describe", content, "-c", column, "--by", "count", name=name).rows
    assert (row["count_key"], row["column"], row["mean"]) == ("a", column, 1)


def test_compressed(run):
    assert means(run("describe", gzip.compress(GERMAN.encode()), name="data.csv.gz")) == MEANS


@pytest.mark.parametrize("words", [("True", "False"), ("TRUE", " FALSE"), ("true", "false")])
@pytest.mark.usefixtures("small_batches")
def test_true_and_false_count_as_one_and_zero(run, words):
    content = "n,bought\n" + "1,NA\n" * 600 + "1,{}\n1,{}\n".format(*words) * 300 + f"1,{words[0]}\n" * 200
    assert means(run("describe", content))["bought"] == (800, 600, 0.625)
    assert run("clean", content).out.decode() == content
    for third in (content + "1,maybe\n", content.replace("NA", "maybe", 1), content + "1,7\n"):
        outcome = run("describe", third)
        assert list(means(outcome)) == ["n"]
        assert "Skipped, as not numeric: bought" in outcome.err
    assert "'maybe' in data row 1,401" in run("describe", content + "1,maybe\n", "-c", "bought").error


def test_a_clipped_truth_keeps_the_columns_spelling(run):
    cleaned = run("clean", "x\n" + "FALSE\n" * 39 + "TRUE\n", "--rule", "winsorize").out
    assert cleaned == b"x\n" + b"FALSE\n" * 40
