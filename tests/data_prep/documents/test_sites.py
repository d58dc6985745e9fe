"""Documentation as site generators, wikis and note apps have it."""

import pytest

from data_prep import reading
from data_prep.options import TextOptions

LEFT_OUT = "-"
MACRO = '<ac:structured-macro ac:name="{}">{}</ac:structured-macro>'
TITLE = '<ac:parameter ac:name="title">Late</ac:parameter>'


def said(tmp_path, name, content):
    """Returns each sentence after its headings and label, and a dash for each that is left out."""
    (tmp_path / "other.txt").write_text("Other.")
    (tmp_path / name).write_text(content)
    found = reading.read(str(tmp_path), TextOptions(document="file"))
    sentences = (x for own in found.sentences for x in own if x.block.kind != "heading")
    lines = [
        ": ".join([*x.headings, " ".join(x.text.split())]) for x in sentences if x.text != "Other."
    ]
    return lines + [LEFT_OUT for own in found.doubted.values() for _ in own]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            "a.md",
            '!!! warning "Old"\n\n    It is **slow**.\n\nIt runs.',
            ["Old: It is slow.", "It runs."],
        ),
        (
            "a.md",
            '=== "Mac"\n\n    Use 80.\n\n=== "Linux"\n\n    Use 81.',
            ["Mac: Use 80.", "Linux: Use 81."],
        ),
        ("a.md", ":::danger[Full]\nIt locks.\n:::\n\nIt runs.", ["Full: It locks.", "It runs."]),
        ("a.md", "```{note}\nIt locks.\n```", ["Note: It locks."]),
        ("a.md", "> [!note] It is on Friday.", ["It is on Friday."]),
        ("a.md", "Type %% here.\n\nOr %% there.", ["Type %% here.", "Or %% there."]),
        ("a.md", 'We may\nimport goods marked "paid"', ['We may import goods marked "paid"']),
        ("a.md", "Use {.png, .jpg} or [[ -f x ]] here.", ["Use {.png, .jpg} or [[ -f x ]] here."]),
        ("a.md", "{% if us %}It is 5. It is fixed. It is low.{% endif %}", [LEFT_OUT] * 4),
        (
            "a.md",
            '<Tab label="A">\nOne. </Tab>\n<Tab value="b">\nTwo.\n</Tab>',
            ["A: One.", "b: Two."],
        ),
        ("a.md", "It is ==high==. It is {--10--}{++20++} now.", ["It is high.", LEFT_OUT]),
        ("a.rst", "The :class:`~a.b.Mill` grinds.", ["The Mill grinds."]),
        (
            "a.html",
            "<i role=tab>A</i><i role=tab>B</i><div role=tabpanel><i role=tab>C</i>"
            "<div role=tabpanel>One.</div></div><div role=tabpanel>Two.</div>",
            ["A, C: One.", "B: Two."],
        ),
        ("a.md", "> [!tip] Cheap\n> Go by **bus**.", ["Cheap: Go by bus."]),
        ("a.md", "<aside>\nIt costs [5](x.md) **euros**.\n\n</aside>", ["It costs 5 euros."]),
        ("a.md", "See [[a/Mill|the mill]] in [[Oslo#Port]]. %%secret%%", ["See the mill in Oslo."]),
        ("a.md", 'See [the mill]({% page\n "/mill" %}).\n{: .note }', ["See the mill."]),
        ("a.md", "It is {{ site.version }} now. It runs.", ["It runs.", LEFT_OUT]),
        ("a.md", "{% comment %}\nIt is false.\n{% endcomment %}\nIt runs.", ["It runs."]),
        (
            "a.md",
            "{% if paid %}\nIt holds 5.\n{% else %}\nIt holds 1.\n{% endif %}",
            [LEFT_OUT] * 3,
        ),
        ("a.md", '{{% tab "Mac" %}}\nUse 80.\n{{% /tab %}}', ["Mac: Use 80."]),
        (
            "a.md",
            "Type `{{ name }}` or `[[a]]` in a List<Item>.",
            ["Type {{ name }} or [[a]] in a List<Item>."],
        ),
        (
            "a.md",
            "**Myths**\n\nIt is flat.\n\n# Facts\n\nIt is round.",
            ["Myths: It is flat.", "Facts: It is round."],
        ),
        ("a.md", "---\ncSpell: ignore xqv\nowner: Ann\n---\nIt runs.", ["Owner: Ann", "It runs."]),
        (
            "a.mdx",
            'import Tab from "./tab";\n\n'
            '<Tab label="Free">\n    It holds **5**.\n</Tab>\n\nIt is {props.v}.',
            ["Free: It holds 5.", LEFT_OUT],
        ),
        (
            "a.rst",
            ".. versionadded:: 2.1 It locks\n   at night.",
            ["Added in version 2.1: It locks at night."],
        ),
        ("a.rst", ".. py:class:: Mill(x)\n   :noindex:\n\n   It grinds.", ["Mill(x): It grinds."]),
        ("a.rst", "It needs |version| now. It runs.", ["It runs.", LEFT_OUT]),
        ("a.html", f"<p>It is {MACRO.format('status', TITLE)} now.</p>", ["It is Late now."]),
        ("a.html", f"<p>It is {MACRO.format('chart', TITLE)} now.</p>", [LEFT_OUT]),
        (
            "a.html",
            MACRO.format("info", f"{TITLE}<ac:rich-text-body><p>It locks.</p></ac:rich-text-body>"),
            ["Late: It locks."],
        ),
        (
            "a.html",
            '<p>It froze on <time datetime="2024-03-18" /> at noon.</p>',
            ["It froze on 2024-03-18 at noon."],
        ),
        (
            "a.html",
            "<ul><li role=tab>Free<li role=tab>Paid</ul><div role=tabpanel>It holds 5.</div>"
            "<div role=tabpanel hidden>It holds 9.</div>",
            ["Free: It holds 5.", "Paid: It holds 9."],
        ),
        (
            "a.html",
            '<p><i class="bi bi-check"></i> Mail</p><p><i class="bi bi-x"></i> Phone</p>',
            ["✓ Mail", LEFT_OUT],
        ),
        (
            "a.csv",
            "Name,Role\nAnn Berg,Head of the mill since May 1990",
            ["Name: Ann Berg; Role: Head of the mill since May 1990"],
        ),
    ],
)
def test_markup_is_read_or_its_sentence_is_left_out(tmp_path, name, content, expected):
    assert said(tmp_path, name, content) == expected
