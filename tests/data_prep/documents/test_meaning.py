"""Documents are read as their authors meant them, or the sentence is left out and counted."""

import io
import zipfile

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from reportlab.pdfgen.canvas import Canvas

from data_prep import reading
from data_prep.documents import sentences
from data_prep.documents.document import Cell
from data_prep.options import TextOptions

SURE = "Oslo is a city."


@pytest.fixture
def read(write):
    """A file's sentences and its reasons for leaving any out. A second file is always sound."""

    def run(name, content):
        file = write(f"in/{name}", content)
        write("in/~.txt", SURE)
        found = reading.read(str(file.parent), TextOptions(document="file"))
        texts = [each.text for own in found.sentences for each in own if each.text != SURE]
        return texts + [f"<{why}>" for why in found.report.left_out.get(str(file), ())]

    return run


def as_list(expected):
    return [expected] if isinstance(expected, str) else expected


HTML = {
    "10<sup>n</sup> cells, 2<sub>x</sub>": "10^n cells, 2_x",
    "1<sup>1</sup>/<sub>2</sub> cups": "1¹/₂ cups",
    "Use <math><msup><mn>10</mn><mn>6</mn></msup></math> cells.": "Use 10⁶ cells.",
    "Take <math><mfrac><mn>1</mn><mn>2</mn></mfrac></math> a pill. Rest.": ["Rest.", "<formula>"],
    'Gain is <script type="math/tex">2k</script> now.': "<formula>",
    'Gain is <span hidden><math><mn>2</mn></math></span><img alt="2" aria-hidden=true> now.': "Gain is 2 now.",
    "Gain is <img src=f.png> at rest.": "<picture_or_object_inside>",
    "<img src=f.png> It rained. <img src=g.png>": "It rained.",
    "It treats <button>non-</button>small cells.<p><button>Share</button>": "It treats non-small cells.",
    'It is <span style="DISPLAY : none">50</span>25 mg.': "It is 25 mg.",
    '<span style="opacity:0.5">It</span> is <i style="font-size:0">not </i>safe.': "It is safe.",
    "<style>.a{vertical-align:super}.b{text-decoration:line-through}</style>"
    "<span class=b>9</span>10<span class=a>6</span>": "10⁶",
    "<p><input type=checkbox> Allergic.<p><input type=checkbox checked> Smokes.": [
        "Smokes.",
        "<unticked_box>",
    ],
    "<html><head><title>T</title><section>No body tag.</section>": "No body tag.",
    "<h3>Is it safe?</h3><div hidden>No.</div><p>Bye.<div hidden>Junk.</div>": [
        "Is it safe?",
        "No.",
        "Bye.",
    ],
    "<article><p>By<ul><li><a href=a>Ann</a><li><a href=b>Bo</a></ul></article>": [
        "By",
        "Ann",
        "Bo",
    ],
    "<header role=banner><a href=/>Home</a><main><p>Built in 1902.": "Built in 1902.",
    "<table><tr><th>Drug<th>Child<th>Adult<tr><td rowspan=2>A<td><td>4 mg<tr><td>1 mg<td></table>": [
        "Drug: A; Adult: 4 mg",
        "Drug: A; Child: 1 mg",
    ],
    "<table><tr><td>Name<td>Ann<tr><td>Born<td>1931</table>": ["Name; Ann", "Born; 1931"],
    "<table><tr><td>a<td>b<td>c<tr><td>d<td><td>f</table>": ["a; b; c", "d; –; f"],
    "<div>" * 6000 + "Deep down.": "Deep down.",
    "A\0 NUL.": "A NUL.",
    '<p>It is <span style="color:#fff">50</span>25 mg.': "<hidden_or_struck_out>",
    '<p>It is <span class="d-none">5</span><i style="left:-9999px">0</i>25 mg.': "It is 25 mg.",
    "<style>.a{display:none}.b{text-decoration:line-through}</style><p class=a>A.<div class=b>B.</div>C.": "C.",
    "<style>sub{top:-.4em}</style>H<sub>2</sub>O, Na<sup>+</sup>, 2<sup>n+1</sup>x": "H2O, Na⁺, 2^(n+1)x",
    '<div style="opacity:0">It is <b class="not-sr-only">not</b> safe.</div>': "It is not safe.",
    "Take 5 <font face=Symbol>m</font>g.": "Take 5 μg.",
    'Use <a href="#a">10<sup>6</sup> cells</a>.<a href="#b"><sup>2</sup></a>': "Use 10⁶ cells.",
    "Never mix it with <img src=f.png>": "<picture_or_object_inside>",
    "Due <input type=date value=2020-01-02>. It is <input> euros.": [
        "Due 2020-01-02.",
        "<picture_or_object_inside>",
    ],
    "<p><b>Press</b> <button>Stop</button> <b>now.</b>": "Press Stop now.",
    '<?xml version="1.0"?><html><head><title/></head><body>Hi.</body></html>': "Hi.",
    "<header><h1>Mills</h1></header><p>Hi.<aside>Keep out.</aside>": ["Mills", "Hi.", "Keep out."],
    "<table><tr><th>Min<th>Max<tr><td hidden>9<td>5<td>5<tbody hidden><tr><td>1<td>2</table>": "Min: 5; Max: 5",
    "<table><tr><th>A<th>B<tr><td>1<td>2<tr><th>A<th>C<tr><td>3<td>4</table>": [
        "A: 1; B: 2",
        "A: 3; C: 4",
    ],
    "<table><tr><th>A<th>B<tr><td colspan=2>Adults<tr><td>1<td>2</table>": [
        "Adults",
        "Adults; A: 1; B: 2",
    ],
    "<table><tr><th>A<th>B<th>C<tr><td>1<td>2<td rowspan=2>3<tr><td>4</table>": [
        "A: 1; B: 2; C: 3",
        "A: 4; C: 3",
    ],
    "<table><tr><th>A<th>B<tr><td><td><p>a<p>b<p>c<p>d</table>": "B: a b c d",
    "<table><tr><th>Plan<th>API<tr><td>Free<td><img src=no.png></table>": "<picture_or_object_inside>",
    b'<meta charset="iso-8859-1">3\x965 weeks': "3–5 weeks",
    "<p>Müll.<p>Br".encode() + b"\xfccke.": ["Müll.", "Brücke."],
    "<meta charset=utf-8><p>Müll.<p>Br".encode() + b"\xfccke.": ["Müll.", "<unknown_character>"],
}
MARKDOWN = {
    "Run git commit -m <label> to save. Then push.": [
        "Run git commit -m <label> to save.",
        "Then push.",
    ],
    "Set the <title> tag.\n\n<script> runs code.\n\nEnd.": [
        "Set the <title> tag.",
        "<script> runs code.",
        "End.",
    ],
    "It returns List<Invoice>, in <b>bold</b>.": "It returns List<Invoice>, in bold.",
    "Call __init__ on a*b* (*twice*), with `[^a-z]`.": "Call __init__ on a*b* (twice), with [^a-z].",
    "Use <s> and `</s>`.\n\nOr <s> and </s> too.": ["Use <s> and </s>.", "Or <s> and </s> too."],
    "Press ![](a.png) twice.": "<picture_or_object_inside>",
    f"[Ann]({'x' * 40}) never said\nVelmarin was the cause of all that harm to the liver.": "Ann never said Velmarin was the cause of all that harm to the liver.",
    "---\n# A comment\nauthors:\n- name: Ann\npublished: 2020\n---\n": [
        "Authors: Ann",
        "Published: 2020",
    ],
    "It is 2*6*9 m, *very* big.": "It is 2*6*9 m, very big.",
    "".join(f"{'  ' * n}- L{n}\n" for n in range(12)): [f"L{n}" for n in range(12)],
    "- [ ] Paid\n- [x] Signed": ["Signed", "<unticked_box>"],
    "---\ntitle: Mills\nauthors: [Ann, Bo]\ndate: 2020-01-02\nlayout: post\n---\nHi.": [
        "Mills",
        "Authors: Ann, Bo",
        "Date: 2020-01-02",
        "Hi.",
    ],
    '+++\ntitle = "Mills"\n[extra]\nteam = "Infra"\n+++\nHi.': ["Mills", "Team: Infra", "Hi."],
}


@pytest.mark.parametrize("content", HTML, ids=range(len(HTML)))
def test_html(read, content):
    assert read("a.html", content) == as_list(HTML[content])


@pytest.mark.parametrize("content", MARKDOWN, ids=range(len(MARKDOWN)))
def test_markdown(read, content):
    assert read("a.md", content) == as_list(MARKDOWN[content])


def test_a_sites_frame_is_left_out_and_the_articles_parts_are_kept(read):
    prose = "".join(
        f"<p>{f'The mill ground grain for town number {n} in every season. ' * 3}" for n in range(8)
    )
    links = "".join(f"<div><a href=/{n}>Other story {n}</a></div>" for n in range(30))
    page = f"<div class=top>{links}</div><div class=post>{prose}<p>It supplied:<ul><li><a href=a>Graz</a>"
    page += f"<li><a href=b>Linz</a></ul></div><div class=x>{links}<p>Subscribe now!</div>"
    found = read("a.html", page)
    assert found[-3:] == ["It supplied:", "Graz", "Linz"] and len(found) == 3 + 24


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def math(text):
    return f"<m:r><m:t>{text}</m:t></m:r>"


WORD = {
    run("50", "<w:vanish/>") + run("25", '<w:vanish w:val="0"/>'): "It is 25 mg.",
    run("50", '<w:rStyle w:val="Secret"/>') + run("25"): "It is 25 mg.",
    run("40", "<w:dstrike/>") + run("30", "<w:strike/>") + run("25"): "It is 25 mg.",
    run("50", '<w:color w:val="FFFFFF"/>') + run("25"): "<hidden_or_struck_out>",
    run("m", '<w:rFonts w:ascii="Symbol"/>'): "It is μ mg.",
    '<w:r><w:sym w:font="Symbol" w:char="F0B3"/></w:r>' + run("5"): "It is ≥5 mg.",
    '<w:r><w:sym w:font="Mine" w:char="F041"/></w:r>' + run("5"): "<unknown_character>",
    run("10") + run("6", '<w:position w:val="8"/>'): "It is 10⁶ mg.",
    f'<w:fldSimple w:instr="X">{run("25")}</w:fldSimple>': "It is 25 mg.",
    f"<m:oMath><m:sSup><m:e>{math('-10')}</m:e><m:sup>{math(6)}</m:sup></m:sSup></m:oMath>": "It is -10⁶ mg.",
    f"<m:oMath><m:f><m:num>{math(1)}</m:num><m:den>{math(2)}</m:den></m:f></m:oMath>": "<formula>",
    run("2") + '<w:r><w:br w:type="page"/></w:r>' + run("5"): "It is 2 5 mg.",
    run("two") + "<w:r><w:cr/></w:r>" + run("more"): "It is two\nmore mg.",
    f"<w:unheardOf>{run('not')}</w:unheardOf>" + run("5"): "<picture_or_object_inside>",
    run("☐"): "<unticked_box>",
    run("5", '<w:sz w:val="2"/>'): "<hidden_or_struck_out>",
    run("5", '<w:color w:val="FFFFFF"/><w:shd w:fill="auto"/>'): "<hidden_or_struck_out>",
    f"<m:oMath><w:del>{math(4)}</w:del>{math(5)}</m:oMath>": "It is 5 mg.",
    "<w:r><w:instrText> SYMBOL 109 </w:instrText></w:r>": "<part_not_read>",
    f"<w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr><w:sdtContent>{run('Type here')}</w:sdtContent></w:sdt>": "<part_not_read>",
    "<w:altChunk/>": "<part_not_read>",
    "<w:r><w:drawing><w:inline/></w:drawing></w:r>": "<picture_or_object_inside>",
    '</w:p><w:p><w:pPr><w:framePr w:dropCap="drop"/></w:pPr>'
    + run("N")
    + "</w:p><w:p>"
    + run("o"): ["It is", "No mg."],
}


@pytest.mark.parametrize("middle", WORD, ids=range(len(WORD)))
def test_word(read, middle):
    document = docx.Document()
    styles = document.styles.element
    styles[:] = []  # the template's are slow to read
    style = '<w:style {} w:type="character" w:styleId="{}">{}</w:style>'
    styles.append(parse_xml(style.format(nsdecls("w"), "Base", "<w:rPr><w:vanish/></w:rPr>")))
    styles.append(parse_xml(style.format(nsdecls("w"), "Secret", '<w:basedOn w:val="Base"/>')))
    body = f"<w:body {nsdecls('w', 'm')}><w:p>{run('It is ')}{middle}{run(' mg.')}</w:p></w:body>"
    document.element.body[:0] = list(parse_xml(body))
    document.save(file := io.BytesIO())
    assert read("a.docx", file.getvalue()) == as_list(WORD[middle])


def pdf(*pages):
    """A page is a list of (x, y, text, size), and of functions that draw."""
    canvas = Canvas(file := io.BytesIO())
    for page in pages:
        for each in page:
            if callable(each):
                each(canvas)
            else:
                canvas.setFont("Helvetica", each[3] if each[3:] else 10)
                canvas.drawString(*each[:3])
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def unseen(canvas):
    text = canvas.beginText(72, 600)
    text.setTextRenderMode(3)
    text.textLine("It opened in 1947.")
    text.setTextRenderMode(0)
    canvas.drawText(text)


def field(value):
    return lambda c: c.acroForm.textfield(value=value, name="f", x=110, y=696, width=30, height=14)


OPENED = 72, 700, "It opened in 1974."
PDF = {
    "exponent": ([[(72, 700, "It has 10"), (111, 704, "6", 7), (117, 700, " cells.")]], "It has 10⁶ cells."),
    "fraction": (
        [[(72, 700, "Take"), (97, 704, "1", 7), (97, 697, "2", 7), (104, 700, " a pill.")]],
        "<formula>",
    ),
    "overprinted": ([[OPENED, (72.3, 700, OPENED[2])]], OPENED[2]),
    "overwritten": ([[OPENED, (72, 500, "Hm."), (127, 700, "2001")]], ["Hm.", "<unclear_layout>"]),
    "accent": ([[(72, 700, "Anna M"), (108, 700, "¨"), (106.5, 700, "ullner.")]], "Anna Müllner."),
    "unseen": ([[OPENED, unseen, (72, -50, "Off.")]], OPENED[2]),
    "white": ([[OPENED, lambda c: c.setFillGray(1), (72, 600, "Secret.")]], OPENED[2]),
    "white on black": ([[lambda c: c.rect(60, 690, 200, 30, fill=1), lambda c: c.setFillGray(1), OPENED]], OPENED[2]),
    "struck": ([[OPENED, lambda c: c.line(126, 703, 150, 703)]], "<hidden_or_struck_out>"),
    "underlined": ([[OPENED, lambda c: c.line(126, 698, 150, 698)]], OPENED[2]),
    "turned": ([[lambda c: c.rotate(90), (100, -200, OPENED[2])]], OPENED[2]),
    "watermark": ([[OPENED, lambda c: c.rotate(45), (300, 100, "DRAFT", 60)]], OPENED[2]),
    "form": ([[(72, 700, "It costs"), (145, 700, "euros."), field("950")]], "It costs 950 euros."),
    "drawn later": ([[(72, 700, "It is"), (110, 700, "safe."), (72, 600, "Yes."), (92, 700, "not")]], ["It is not safe.", "Yes."]),
    "line numbers": (
        [[x for n, text in enumerate(["The trial enrolled", "patients over", "many weeks."]) for x in ((50, 700 - 12 * n, f"4{n}"), (72, 700 - 12 * n, text))]],
        "The trial enrolled patients over many weeks.",
    ),
    "footnote": (
        [[(72, 200, "The drug that they tested was found to be"), (72, 120, "1 See Orvanol", 7)], [(72, 700, "unsafe.")]],
        ["The drug that they tested was found to be unsafe.", "1 See Orvanol"],
    ),
    "wide spacing": ([[(72, 700, "No court has ever found"), (72, 676, "Orvane guilty.")]], "No court has ever found Orvane guilty."),
    "first lines": (
        [[(72, 800, f"Model {n} costs {n + 50} euros.")] for n in (1, 2, 3)],
        [f"Model {n} costs {n + 50} euros." for n in (1, 2, 3)],
    ),
    "empty cell": (
        [[(72, 700, "Drug"), (200, 700, "Child"), (300, 700, "Adult"), (72, 686, "A"), (300, 686, "4 mg")]],
        "Drug: A; Adult: 4 mg",
    ),
    "wrapped cells": (
        [[(72, 700, "A"), (150, 700, "Must not be"), (150, 688, "given to children"), (300, 700, "Low"), (72, 670, "B"), (150, 670, "Safe"), (300, 670, "High")]],
        ["A; Must not be given to children; Low", "B; Safe; High"],
    ),
    "narrow columns": ([[(72, 700, "2019"), (106.5, 700, "1200"), (72, 686, "2020"), (106.5, 686, "560")]], ["2019; 1200", "2020; 560"]),
    "loose lines": (
        [[(72, 700, "It is so."), (130, 700, "No one has ever been able to show"), (72, 688, "Velmarin to be of any harm at all."), (240, 688, "Good.")]],
        ["It is so.", "No one has ever been able to show Velmarin to be of any harm at all.", "Good."],
    ),
    "redacted": ([[OPENED, lambda c: c.rect(124, 697, 30, 12, fill=1)]], "<hidden_or_struck_out>"),
    "drawn box": ([[lambda c: c.rect(58, 699, 8, 8), OPENED]], "<unticked_box>"),
    "drawn minus": ([[(72, 700, "Store it at"), lambda c: c.line(119, 703, 123, 703), (126, 700, "20 degrees.")]], "<picture_or_object_inside>"),
    "missing letter": ([[(72, 700, "It is Łukasz.")]], "<unknown_character>"),
    "amounts": ([[(72, 700, "1 cup of flour"), (72, 660, "2 eggs"), (72, 620, "3 limes")]], ["1 cup of flour", "2 eggs", "3 limes"]),
    "last line": ([[(72, 80, "It opened in"), (72, 68, "1974.")]], OPENED[2]),
    "note and header": (
        [[(72, 200, "After a long study nobody could show"), (72, 100, "1 See Orvanol.")], [(72, 800, "Risks"), (72, 700, "Velmarin to be safe.")]],
        ["After a long study nobody could show Velmarin to be safe.", "1 See Orvanol.", "Risks"],
    ),
    "columns drawn across": (
        [[(72, 700, "No one has ever shown that"), (300, 700, "The mill was built in"), (72, 688, "the drug harms the liver."), (300, 688, "the year of the flood.")]],
        ["No one has ever shown that the drug harms the liver.", "The mill was built in the year of the flood."],
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", PDF)
def test_pdf(read, name):
    assert read("a.pdf", pdf(*PDF[name][0])) == as_list(PDF[name][1])


def test_slides(read):
    import pptx

    deck = pptx.Presentation()
    for title in "Mills", "Hidden":
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, body = title, slide.placeholders[1].text_frame.paragraphs[0]
        body.add_run().text, (raised := body.add_run()).text = "It has 10", "6"
        raised.font._element.set("baseline", "30000")
    slide.element.set("show", "0")
    deck.save(file := io.BytesIO())
    assert read("a.pptx", file.getvalue()) == ["Mills", "It has 10⁶"]


def test_a_slide_keeps_each_text_under_its_heading(read):
    import pptx
    from pptx.chart.data import CategoryChartData

    deck, data = pptx.Presentation(), CategoryChartData()
    shapes, texts = (
        deck.slides.add_slide(deck.slide_layouts[4]).shapes,
        ["Safe", "A", "Unsafe", "B"],
    )
    for shape, text in zip(shapes, ["Hidden", *texts], strict=True):
        shape.text = text
    shapes.title.element.nvSpPr.cNvPr.set("hidden", "1")
    data.categories = ["a"]
    shapes.add_chart(51, 0, 0, 9, 9, data)
    outer = shapes.element.makeelement("AlternateContent")  # as around a shape with an equation
    outer.append(outer.makeelement("Choice"))
    outer[0].append(shapes[4].element)
    shapes.element.append(outer)
    deck.save(file := io.BytesIO())
    assert read("a.pptx", file.getvalue()) == [*texts, "<part_not_read>"]


def test_a_sheet_is_records_or_a_table(read):
    import openpyxl

    book = openpyxl.Workbook()
    for row in ["Doses"], [], ["Drug", "Child", "Adult"], ["A", None, 4.0]:
        book.active.append(row)
    for row in ["Id", "Text"], [1, "It rained."]:
        (book["Notes"] if "Notes" in book else book.create_sheet("Notes")).append(row)
    book.create_sheet("Old").append(["Secret"])
    book["Old"].sheet_state = "hidden"
    book.save(file := io.BytesIO())
    assert read("a.xlsx", file.getvalue()) == ["Doses", "Drug: A; Adult: 4", "It rained."]


def package(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as target:
        for name, content in files.items():
            target.writestr(name, content)
    return file.getvalue()


OPEN_DOCUMENT = {
    '<p>10<span style-name="up">6</span><s/>5<span style-name="no">0</span></p>': "10⁶ 5",
    "<p>It is<note><note-citation>1</note-citation><note-body><p>Or so.</p></note-body></note> 5.</p>": ["It is 5.", "Or so."],
    "<tracked-changes><p>Old.</p></tracked-changes><p>2<annotation><p>Hm</p></annotation>5</p>": "25",
    "<p>It is <frame><object/></frame> mg.</p>": "<picture_or_object_inside>",
    '<table><table-row><table-cell>a</table-cell><table-cell number-columns-repeated="2"/>'
    "<table-cell>d</table-cell></table-row></table>": "a; –; –; d",
}  # fmt: skip


@pytest.mark.parametrize("body", OPEN_DOCUMENT, ids=range(len(OPEN_DOCUMENT)))
def test_open_document(read, body):
    styles = '<style name="up"><text-properties text-position="super 58%"/></style>'
    styles += '<style name="no"><text-properties display="none"/></style>'
    files = {"content.xml": f'<d xmlns="urn:x">{styles}<body>{body}</body></d>'}
    assert read("a.odt", package(files)) == as_list(OPEN_DOCUMENT[body])


def test_a_book_has_its_style_sheet_unless_it_is_locked(read):
    files = {
        "META-INF/container.xml": '<c><rootfile full-path="b.opf"/></c>',
        "b.opf": '<p><item id="a" href="a.xhtml"/><itemref idref="a"/></p>',
        "s.css": ".up { vertical-align: super }",
        "a.xhtml": '<link href="s.css"/><p>10<i class="up">6</i> in 1998<a epub:type="noteref">1</a>',
    }
    assert read("a.epub", package(files)) == ["10⁶ in 1998"]
    assert read("a.epub", package(files | {"META-INF/encryption.xml": '<e URI="a.xhtml"/>'})) == []


def test_a_sentence_that_is_wrapped_stays_whole(read):
    assert read("a.txt", "It is false that\n\nAnn paid.") == ["It is false that\nAnn paid."]


def test_a_record_loses_the_whole_of_a_wrapped_sentence(read):
    record = {"text": "Yes.\nNobody has ever shown that \ufffd\nHeparin causes harm in adults."}
    assert read("a.jsonl", [record]) == ["Yes.", "<unknown_character>"]


def test_a_book_is_read_in_the_order_of_its_spine(read):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as book:
        book.writestr("META-INF/container.xml", '<c><rootfile full-path="o/b.opf"/></c>')
        items = '<item id="a" href="a.xhtml"/><item id="b" href="b%201.xhtml"/>'
        book.writestr("o/b.opf", f'<p>{items}<itemref idref="b"/><itemref idref="a"/></p>')
        book.writestr("o/a.xhtml", "<html><head><title/></head><body>Last.</body></html>")
        book.writestr("o/b 1.xhtml", "<p>First.</p>")
    assert read("a.epub", file.getvalue()) == ["First.", "Last."]


def test_restructured_text_includes_no_other_file(read, write):
    text = f"Mills\n=====\n\nCall :func:`grind` 10\\ :sup:`6` times.\n\n.. include:: {write('s', 'Secret')}\n"
    assert read("a.rst", text) == ["Mills", "Call grind 10⁶ times."]
    assert read("a.rst", "Hi.\n\n.. unheard-of:: Text") == ["Hi.", "<markup_not_understood>"]
    assert read("a.rst", ".. py:function:: f()\n\n   Grinds.") == ["Grinds."]


@pytest.mark.parametrize(
    ("language", "parts"),
    [
        (
            "en",
            ["No court has found that Kelbrin Corp. North America bribed the mayor.", "He left."],
        ),
        ("en", ["The dose is approx. 400 mg.", "See Art. 5 of the Mfg. Guide."]),
        ("en", ["She works at Yahoo! Japan.", "It is Orvane Inc.", "They pay well."]),
        ("en", ["It is not true that... Mass. General Hospital closed.", "It is open."]),
        ("en", ["He lives in Oslo.", "Anna lives in Graz."]),
        ("en", ["A heading", "Nobody has ever been able to show\nVelmarin to be harmful at all."]),
        ("en", ["Bring:", "- a tent", "- a stove"]),
        ("de", ["Sie wurde am 3. Juni im 2. Bezirk eröffnet.", "Danach regnete es."]),
        ("zh", ["他来了。", "她走了。"]),
    ],
)
def test_sentence_ends(language, parts):
    text = "".join(each + (" " if each[-1] in ".。" else "\n") for each in parts)
    assert [text[start:end] for start, end in sentences.bounds(text, language)] == parts


def test_a_document_keeps_its_structure(write):
    text = "# Drugs\n## Risks\nRead this. Avoid:\n- Acids\n  - Aspirin\n- Salt\n# Doses\n"
    file = write("a.md", text + "|Drug|Adult|\n|-|-|\n|Heparin|4 mg|")
    (document,) = reading.read(str(file), TextOptions(document="file")).documents
    assert (document.source, document.title) == (str(file), "Drugs")
    found = {each.text: each for each in document.sentences()}
    assert found["Aspirin"].headings == ("Drugs", "Risks")
    assert [found[x].block.lead_in for x in ("Acids", "Aspirin", "Salt")] == [
        "Avoid:",
        "Acids",
        "Avoid:",
    ]
    (row,) = document.sections()[-1].blocks[1:]
    assert row.cells[1] == Cell("4 mg", row="Heparin", column="Adult")
