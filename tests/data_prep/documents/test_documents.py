"""Documents of every kind. Word and PDF files are written by other libraries than read them."""

import csv
import gzip
import io
import json
import os
import random
import shutil
import threading
from collections import Counter
from pathlib import Path

import docx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

import kgplm_jax
from data_prep import reading
from data_prep.common import lines, paths
from data_prep.common.errors import UserError
from data_prep.corpus import Corpus
from data_prep.corpus.text_source import TextSource
from data_prep.documents import collection, names
from data_prep.documents.formats import html
from data_prep.options import TextOptions

FORMAT_1 = Path(__file__).parents[2] / "format_1"
FIRST, SECOND = "Zoë Berg was born in Oslo, in 1931.", "She studied heparin & its uses."
BOTH = [FIRST, SECOND]
ROWS = [{"id": "A-1", "abstract": FIRST}, {"id": "A-2", "abstract": SECOND}]
PAGE = """<!DOCTYPE html><html><head><title>Site</title><style>p {color: red}</style></head>
<body class="sidebar"><header>Welcome</header><nav>Home</nav><script>track("x")</script>
<ul><li><a href="/a">About us</a><li><a href="/b">Contact</a></ul><!-- a comment -->
<div id="cookie-banner">We use cookies.</div><p>Zo&euml; <b>Berg</b> was
   born in <a href="/oslo">Oslo</a>, in 1931.<sup><a href="#n1">[1]</a></sup>
<p>She studied hep<i>arin</i> &amp; its uses.<p hidden>Unseen<footer>© 2020</footer></html>"""
MARKDOWN = """---\nlayout: post\n---\n**Zoë Berg** was born in [Oslo](http://oslo.example), in 1931.

![A photo](a.png)\n\n<script>track()</script>\n\n> She studied `heparin` & its *uses*.\n"""


def word_file(paragraphs, table=()):
    document, file = docx.Document(), io.BytesIO()
    document.sections[0].header.paragraphs[0].text = "Confidential"
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    if table:
        rows = document.add_table(len(table), len(table[0])).rows
        for row, texts in zip(rows, table, strict=True):
            for cell, text in zip(row.cells, texts, strict=True):
                cell.text = text
    document.save(file)
    return file.getvalue()


def pdf_file(*pages, password=None, chapters=()):
    """A page is a list of paragraphs, or None for a scan. Each has a header and a number."""
    canvas = Canvas(file := io.BytesIO(), encrypt=password)
    for number, paragraphs in enumerate(pages, 1):
        if len(pages) > 1:
            canvas.drawString(72, 810, f"Annual report, sheet {number}")
        if chapters:
            canvas.drawString(400, 790, chapters[number - 1])
        canvas.drawString(300, 30, f"- {number} -")
        if paragraphs is None:
            canvas.drawInlineImage(Image.new("L", (8, 8)), 72, 72, 400, 600)
        else:
            text = canvas.beginText(72, 720)
            text.textLines("\n\n\n".join(paragraphs))
            canvas.drawText(text)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def table_file(rows, delimiter=","):
    writer = csv.DictWriter(file := io.StringIO(), rows[0], delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def parquet_file(rows):
    pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


PROSE = {
    "a.txt": f"{FIRST}\n\n{SECOND}",
    "a.md": MARKDOWN,
    "a.HTML": PAGE,
    "no-ending": PAGE,
    "a.html.gz": gzip.compress(PAGE.encode()),
    "a.htm": f'<meta charset="windows-1252">{FIRST}<br>\n<br>{SECOND}'.encode("cp1252"),
    "bare.html": f"<div class=menu><p>{FIRST}<p>{SECOND}</div>",
    "a.docx": word_file(BOTH),
    "a.pdf": pdf_file([FIRST.replace(" in O", "\nin O")], [SECOND.replace("hepa", "hepa-\n")]),
}
RECORDS = {
    "a.csv": table_file(ROWS),
    "titled.csv": "\ufeffMy export;\n;\n" + table_file(ROWS, ";") + ";\n",
    "one.csv": "My export\n" + table_file([{"Text": each} for each in BOTH]),
    "a.tsv": table_file(ROWS, "\t"),
    "a.jsonl": ROWS,
    "lines.json": ROWS,
    "list.json": json.dumps(ROWS, indent=2),
    "list.jsonl": json.dumps(ROWS),
    "strings.json": json.dumps(BOTH),
    "wrapped.json": json.dumps({"version": "1", "data": ROWS}),
    "columns.json": json.dumps({"id": [1, 2], "note": BOTH}),
    "pandas.json": json.dumps({"id": {"0": 1, "1": 2}, "note": dict(enumerate(BOTH))}),
    "a.parquet": parquet_file(ROWS),
}


@pytest.fixture
def read(prepare):
    def run(path, **options):
        return [text for _, text, _ in prepare(TextSource([path], TextOptions(**options)))[0]]

    return run


@pytest.fixture
def marks(prepare, write):
    """The text and source of each span in some records."""

    def run(records, names=None, **options):
        names = names and str(write("names.txt", "\n".join(names)))
        source = TextSource([write("a.jsonl", records)], TextOptions(names, **options))
        return [
            (text[start:end], kind)
            for _, text, steps in prepare(source)[0]
            for start, end, *_, kind in [*steps.values()][-1]
        ]

    return run


@pytest.mark.parametrize("name", PROSE | RECORDS)
def test_every_kind_of_file_gives_the_same_text(read, write, name):
    file = write(name, (PROSE | RECORDS)[name])
    assert read(file) == BOTH
    assert read(file, document="file") == (BOTH if name in RECORDS else ["\n".join(BOTH)])


def test_lists_and_tables_have_a_line_for_each_item(read, write):
    rows = [["Drug", "Use"], ["Heparin", "Clots"]]
    expected = ["Drug; Use\nHeparin; Clots"]
    assert read(write("a.docx", word_file([], rows))) == expected
    assert read(write("a.md", "|Drug|Use|\n|-|-|\n|Heparin|Clots|")) == [
        "Drug: Heparin; Use: Clots"
    ]
    assert read(write("b.md", "# Drugs\n- One\n- Two\nwrapped")) == ["Drugs", "One\nTwo\nwrapped"]


def test_markup_makes_no_false_fact(read, write):
    text = "10<sup>-3</sup>, 2<sup>1.5</sup>, 4<sup>th</sup>, H<sub>2</sub>O, 11<sub>2</sub>"
    assert read(write("a.html", text)) == ["10⁻³, 2^1.5, 4th, H2O, 11₂"]
    text = "Born in ~~Rome~~ Oslo in 1931[^1].\n\n[^1]: Parish book."
    assert read(write("a.md", text)) == ["Born in Oslo in 1931.", "Parish book."]


def test_an_article_keeps_its_own_header(read, write):
    page = f"<header>Site</header><article><header><h1>Zoë</h1></header><p>{FIRST}</article>"
    assert read(write("a.html", page)) == ["Zoë", FIRST]


def test_a_pdf_keeps_compounds_and_sentences_across_pages(read, write):
    pages = ["A drug-induced rash is rare.", "It was drug-\ninduced, and"], ["soon went away."]
    expected = ["A drug-induced rash is rare.", "It was drug-induced, and soon went away."]
    assert read(write("a.pdf", pdf_file(*pages))) == expected


def test_a_pdf_loses_the_header_of_each_chapter(read, write):
    chapters = ["Youth", "Work", "Travel", "Old age", "Legacy"] * 2
    assert read(write("a.pdf", pdf_file(*[[FIRST]] * 10, chapters=chapters))) == [FIRST] * 10


def test_the_parts_of_a_long_file_stay_in_one_split(prepare, write, monkeypatch):
    monkeypatch.setattr(collection, "DOCUMENT_CHARACTERS", 40)
    files = [write(f"{n}.txt", "\n\n".join([n, *BOTH] * 3)) for n in "ab"]
    articles, _ = prepare(TextSource(files, TextOptions(document="file")))
    assert [len({each[0] for each in articles[n : n + 3]}) for n in (0, 3, 2)] == [1, 1, 2]


def test_the_text_column(read, write, tmp_path):
    file = write("in/a.csv", table_file([{"Question": FIRST, "answer": SECOND}]))
    with pytest.raises(UserError, match=r"a\.csv.*`Question`, `answer`.*--text-column"):
        read(file)
    write("in/b.jsonl", [{"text": "Other."}])
    assert read(tmp_path / "in", text_column="question") == [FIRST, "Other."]
    with pytest.raises(UserError, match="no file has a column `txet`"):
        read(tmp_path / "in/b.jsonl", text_column="txet")
    assert read(write("c.jsonl", [{"title": "Zoë", "url": "x" * 99, "told": FIRST}])) == [FIRST]


def test_what_is_not_read_is_counted_and_named(build, write, report, tmp_path, capsys):
    for name, content in {
        "a.md": FIRST,
        os.fsdecode(b"caf\xe9.parquet"): parquet_file(ROWS),
        os.fsdecode(b"caf\xe9.png"): "",
        "empty.txt": "",
        "locked.docx": b"\xd0\xcf\x11\xe0",
        "locked.pdf": pdf_file(BOTH, password="secret"),
        "part.pdf": pdf_file(BOTH, None),
        "scan.pdf": pdf_file(None, None),
        "sizes.csv": "id,size\n7,3",
        "~$open.docx": "",
    }.items():
        write(f"in/{name}", content)
    names = write("in/names.csv", "name,aliases\nOSLO,Christiania\nMadrid,\n,Rome")
    flags = "--names", names, "--ignore-case", "--document=file", "--overwrite"
    for _ in range(2):  # The first corpus is not read as documents.
        found = report(build("text", tmp_path / "in", *flags, out=tmp_path / "in/out"))
    assert found["files"] == {"Markdown": 1, "Parquet": 1, "PDF": 1}
    assert (found["articles"], found["spans"]) == (4, {"name": 3})
    assert found["text_columns"] == {"abstract": 1}
    assert found["names"] == {
        "listed": 3,
        "found": 1,
        "never_found": ["Madrid", "Christiania"],
        "skipped": {"no_name": 1},
    }
    reasons = {os.path.basename(each["file"]): each["reason"] for each in found["skipped_files"]}
    assert reasons == {
        "caf\\xe9.png": "a kind of file that is not read",
        "empty.txt": "empty",
        "locked.docx": "encrypted, or in Office's old format",
        "locked.pdf": "encrypted",
        "part.pdf": "scanned in part: 1 of 2 pages have no text",
        "scan.pdf": "scanned, or without text",
        "sizes.csv": "no column of text among `id`, `size`",
        "~$open.docx": "a temporary file of Office",
    }
    printed = capsys.readouterr()
    assert all(name in printed.err for name in reasons)
    assert "never found: `Madrid`, `Christiania`" in printed.out


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", pdf_file(BOTH)[:400], "as PDF"),
        ("a.docx", word_file(BOTH)[:400], "as Word"),
        ("a.parquet", parquet_file(ROWS)[:400], "as Parquet"),
        ("a.html.gz", gzip.compress(PAGE.encode())[:200], "cut short"),
        ("a.json", '[{"text": "A"},', "write one object a line"),
        ("a.csv", f"1,{SECOND}\n2,{SECOND}", "has no header"),
        ("a.csv", f"Ilse,Born in Graz\nDario,{SECOND}", "has no header"),
        ("a.pdf", bytes(901), "over 900 bytes"),
        ("a.html.gz", gzip.compress(bytes(901)), "over 900 bytes"),
        ("a.md", "a" * 901, "over 900 bytes"),
        ("a.md.gz", gzip.compress(b"a" * 901), "over 900 characters"),
        ("a.csv.gz", gzip.compress(b"text\n" * 200), "over 900 characters"),
        ("a.docx", word_file(BOTH), "over 900 bytes"),
    ],
    ids=range(13),
)
def test_an_unreadable_file_stops_the_build(read, write, monkeypatch, name, content, message):
    monkeypatch.setattr(html, "MAX_BYTES", 900)
    monkeypatch.setattr(collection, "MAX_BYTES", dict.fromkeys(["PDF", "Markdown"], 900))
    monkeypatch.setattr(lines, "MAX_FILE_CHARACTERS", 900)
    write("in/good.txt", FIRST)
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read(write(f"in/{name}", content).parent)


@pytest.mark.parametrize("seed", range(12))
def test_every_row_is_used_or_counted(prepare, write, seed):
    rng = random.Random(seed)
    pieces = ["Oslo", "text", ",", ";", '"', "\n", " ", "é", "|", "1"]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(5))) for _ in range(60)]
    rows = [{"id": str(number), "text": text} for number, text in enumerate(texts)]
    for name, content in {
        "a.csv": "A title\n" + table_file(rows, rng.choice(",;|")),
        "a.tsv": table_file(rows, "\t"),
        "a.jsonl": rows,
        "a.json": json.dumps(rows),
        "a.parquet": parquet_file(rows),
    }.items():
        articles, skipped = prepare(TextSource([write(name, content)], TextOptions()))
        # An article without text is counted as `no_text`.
        assert [text.strip() for _, text, _ in articles] == [text.strip() for text in texts]
        assert skipped.total() == (name == "a.csv")


@pytest.mark.parametrize("seed", range(12))
def test_every_row_of_names_is_used_or_counted(write, seed):
    rng = random.Random(seed)
    pieces = ["Oslo", "Name", "title", ",", ";", '"', " ", "é", "|", "1"]
    listed = ["".join(rng.choices(pieces, k=rng.randrange(4))) for _ in range(40)]
    rows = [{"name": name, "id": f"Q{number}"} for number, name in enumerate(listed)]
    for name, content in {
        "a.csv": "A title\n" + table_file(rows, rng.choice(",;|")),
        "a.tsv": table_file(rows, "\t"),
        "a.jsonl": rows,
        "a.json": json.dumps(rows),
    }.items():
        skipped = Counter()
        used = [entry.names for entry in names.entries(write(name, content), skipped)]
        assert used == [(each.strip(),) for each in listed if each.strip()]
        assert len(used) + skipped.total() == len(rows) + (name == "a.csv")


def test_lists_corpora_and_runs_are_not_documents(write, tmp_path):
    def found(*patterns, exclude=()):
        source = collection.Collection(patterns, TextOptions(), exclude)
        skipped = source.report()["skipped_files"]
        return source.files, [os.path.basename(each["file"]) for each in skipped]

    folder, file, listed = tmp_path / "in", write("in/a.txt", FIRST), write("in/n.txt", "Oslo")
    shutil.copytree(FORMAT_1 / "corpus", folder / "corpus")
    shutil.copytree(FORMAT_1 / "corpus", folder / "run/corpus")
    shutil.copy(FORMAT_1 / "qa/config.json", folder / "run")
    for patterns in [folder], folder.iterdir(), [f"{folder}/*"]:
        assert found(*patterns, exclude=[listed]) == ([file], ["corpus", "run"])
    assert found(folder, exclude=[listed, tmp_path, folder, folder / "run"]) == ([file], ["corpus"])
    inside = write("in/run/texts/b.txt", SECOND)
    assert found(f"{folder}/**/*.txt", exclude=[listed])[0] == [file]
    assert found(file, inside.parent, exclude=[folder / "run"]) == ([file, inside], [])
    with pytest.raises(UserError, match="holds no documents"):
        found(inside.parent, exclude=[inside])


def test_a_pipe_is_read_whole_or_refused(read, tmp_path, monkeypatch):
    def piped():
        text = "\n\n".join(f"Paragraph number {number}." for number in range(1000))
        threading.Thread(target=pipe.write_text, args=[text], daemon=True).start()
        return pipe

    os.mkfifo(pipe := tmp_path / "pipe")
    assert len(read(piped())) == 1000
    with pytest.raises(UserError, match="is a pipe"):
        lines.start(pipe)
    with pytest.raises(UserError, match="another device"):
        read(os.devnull)
    monkeypatch.setattr(paths, "MAX_PIPE_BYTES", 100)
    with pytest.raises(UserError, match="pipe that gives over 100 bytes"):
        read(piped())


def test_other_readers_name_the_files_that_they_leave_out(write, capsys):
    write("in/b.png", "")
    file = write("in/a.csv", "")
    assert paths.expand(file.parent, [".csv"]) == [file]
    assert "left out 1 with other endings: `b.png`" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("start", "end", "cause"),
    [(12, 20, "count UTF-16 units"), (16, 24, "count bytes"), (10, 17, "include the end")],
)
def test_a_span_must_hold_its_own_text(marks, start, end, cause):
    def record(start, end):
        span = {"start": start, "end": end, "text": "Ana Berg"}
        return [{"text": "🎉🎉 We met Ana Berg in Oslo.", "spans": [span]}]

    assert marks(record(10, 18)) == [("Ana Berg", "given")]
    with pytest.raises(UserError, match=f"line 1.*not its own text 'Ana Berg'.*{cause}"):
        marks(record(start, end))


def test_utf16_offsets_are_noticed_without_the_span_s_text(marks):
    def record(start, end):
        return [{"text": "🎉🎉 We met Ana Berg in Oslo.", "spans": [{"start": start, "end": end}]}]

    assert marks(record(10, 18)) + marks(record(22, 24)) == [("Ana Berg", "given"), ("Os", "given")]
    for offsets in (12, 20), (24, 28):
        with pytest.raises(UserError, match=r"line 1.*count UTF-16 units"):
            marks(record(*offsets))


def test_a_span_s_label_is_its_type(prepare, write):
    row = {"text": "In Oslo", "spans": [{"start": 3, "end": 7, "label": "CITY"}]}
    files = write("a.jsonl", [row]), write("a.parquet", parquet_file([row]))
    table = write("a.csv", table_file([{"Text": "In Oslo", "Spans": json.dumps(row["spans"])}]))
    articles, _ = prepare(TextSource([*files, table], TextOptions()))
    assert [steps["given"] for *_, steps in articles] == [[(3, 7, "Oslo", ["CITY"], "given")]] * 3


@pytest.mark.parametrize("ignore_case", [False, True])
@pytest.mark.parametrize("names", [["Zoë Berg", "O'Neil-Moe"], ["Zoe\u0308 Berg", "O’Neil–Moe"]])
def test_accents_and_punctuation_match_in_every_form(marks, names, ignore_case):
    forms = ["Zoë Berg", "Zoe\u0308 Berg", "O'Neil-Moe", "O’Neil\u2011Moe"]
    found = marks([{"text": " met ".join([*forms, "Zoe Berg"])}], names, ignore_case=ignore_case)
    assert [text for text, _ in found] == forms


def test_ignoring_case(marks):
    text = [{"text": "İ saw Straße, HEPARIN, Οδός and heparin. Who says no? WHO says NO."}]
    names = ["heparin", "straße", "ΟΔΌΣ", "who", "NO"]
    found = [name for name, _ in marks(text, names, ignore_case=True)]
    assert found == ["Straße", "HEPARIN", "Οδός", "heparin", "WHO", "NO"]
    assert [name for name, _ in marks(text, names)] == ["heparin", "NO"]


def test_lower_cased_names_find_real_mentions(prepare, write, real_data):
    content = gzip.decompress((real_data / "bc5cdr/dev.pubtator.txt.gz").read_bytes()).decode()
    abstracts = [each.splitlines() for each in content.strip().split("\n\n")]
    texts = [" ".join(line.split("|", 2)[2] for line in each[:2]) for each in abstracts]
    cells = ((n, line.split("\t")) for n, each in enumerate(abstracts) for line in each[2:])
    mentions = {(n, int(c[1]), int(c[2])): c[3].lower() for n, c in cells if c[1].isdigit()}
    options = TextOptions(str(write("n.txt", "\n".join(mentions.values()))), ignore_case=True)
    articles, _ = prepare(TextSource([write("a.jsonl", texts)], options))
    found = {(n, *span[:2]) for n, (*_, steps) in enumerate(articles) for span in steps["names"]}
    print(len(found & mentions.keys()), "of", len(mentions))
    assert len(found & mentions.keys()) >= 0.95 * len(mentions)


def test_automatic_spans_give_way_to_others(marks):
    text = {"text": "We met Orla Venmark in Oslo in 1931."}
    given = text | {"spans": [{"start": 7, "end": 11}]}
    automatic = [("Orla Venmark", "auto"), ("Oslo", "auto"), ("1931", "auto")]
    expected = [("Orla", "given"), ("Oslo", "name"), ("1931", "auto")]
    assert marks([given], ["Oslo"], auto_spans=True) == expected
    assert marks([text], auto_spans=True) == marks([text], ["Madrid"], auto_spans=True) == automatic
    assert marks([text], ["Oslo"]) == [("Oslo", "name")]
    assert marks([given]) == [("Orla", "given")]


def test_no_spans_is_a_warning_with_the_cure(build, write, report, capsys):
    file = write("a.txt", FIRST)
    build("text", file, "--names", write("n.txt", "oslo"))
    assert "no spans; check the spelling of the names, or add --ig" in capsys.readouterr().err
    assert report(build("text", file, "--auto-spans"))["spans"] == {"auto": 3}


def test_lists_from_python(build, write, tmp_path, pieces):
    def spans(text, names):
        out = kgplm_jax.build_corpus(text, tmp_path / "out", names=names, overwrite=True)
        return [(s.entity, s.types) for piece in pieces(Corpus(out)) for s in piece.spans]

    assert spans(BOTH, ["heparin", "Oslo, in"]) == [("Oslo, in", ()), ("heparin", ())]
    assert spans(iter(ROWS), {"heparin": "drug"}) == [("heparin", ("drug",))]
    assert spans([str(write("a.md", FIRST))], write("n.txt", "Oslo")) == [("Oslo", ())]
    assert spans([str(write("in/a.md", FIRST).parent)], ["Oslo"]) == [("Oslo", ())]
    for text, message in ([], "empty"), ([FIRST, None], r"text\[1\] is None"), (["no.txt"], "such"):
        with pytest.raises(UserError, match=message):
            spans(text, None)


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.json", {"a": FIRST, "b": "Short", "n": 3}, [FIRST, "Short"]),
        ("a.json", {"intro": FIRST, "body": SECOND, "author": "Ann Berg"}, [FIRST, SECOND]),
        ("a.md", ">5 mg is too much.\n\n> 5 mg is safe.", [">5 mg is too much.\n5 mg is safe."]),
    ],
)
def test_no_text_and_no_sign_is_lost(tmp_path, name, content, texts):
    (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    found = reading.read(str(tmp_path), TextOptions(document="file"))
    assert [each.text for each in found.documents] == texts
