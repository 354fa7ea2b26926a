"""Each kind of document gives passages that know their title and headings."""

import zipfile

import pytest

from bulkheads import BulkheadsError
from knowledge_base.formats import read_markdown
from knowledge_base.passages import split

MDX = """\
---
title: "Fees: an overview"
---
import Tabs from '@theme/Tabs';
export const meta = {
  draft: false
}

{/* ask legal */}
<Tabs values={[{label: 'a', value: 'b'}]}>
  <Tab value="eu">
    ## Europe {#eu}
    Three euros.
  </Tab>
</Tabs>
"""
DOCUMENTS = {
    "components.mdx": (MDX, [("Fees: an overview > Europe", "Three euros.")]),
    "toml.md": ('+++\ntitle = "Fees"\n+++\n# Cards\nNone.', [("Fees > Cards", "None.")]),
    "repeated.md": ("---\ntitle: Fees # draft\n---\n# Fees\nNone.", [("Fees", "None.")]),
    "not-yaml.md": ("---\ntitle: Fees: cards\n---\nNone.", [("Fees: cards", "None.")]),
    "tags.md": ("<h1>Fees</h1>\n<!-- x -->{{< tip >}}No<br>fee.{% end %}", [("Fees", "No fee.")]),
    "notes.mdx": (
        ":::tip[Hint]\nPay.\n:::\n## Fees [#fees]\n<details><summary>Why?</summary>So.</details>",
        [("notes", "Hint\nPay."), ("notes > Fees", "Why? So.")],
    ),
    "code.md": ("    # one\n\n    two\n\nRun it.", [("code", "    # one\n\n    two\n\nRun it.")]),
    "placeholder.md": (
        "<name>\n## Fees\nNone.",
        [("placeholder", "<name>"), ("placeholder > Fees", "None.")],
    ),
    "struck.md": ("<del>$50</del> $30 a m<sup>2</sup>", [("struck", "~~$50~~ $30 a m^2")]),
    "terms.md": ("<dt>Returns</dt><dd>30 days</dd>", [("terms", "Returns 30 days")]),
    "comment.md": ("[//]: # (never refund)\n\nAsk.", [("comment", "Ask.")]),
    "alert.md": ('{% include alert.html message="Keep it." %}', [("alert", "Keep it.")]),
    "ticket.md": ("# Ticket [#1234]\nOpen.", [("Ticket [#1234]", "Open.")]),
    "ruled.md": (
        "---\n\nNote: hot.\n\n---\n\nDry.",
        [("ruled", "---\n\nNote: hot.\n\n---\n\nDry.")],
    ),
    "lower.md": ("## Fees\n### Cards\nNone.", [("Fees > Cards", "None.")]),
    "siblings.md": (
        "# Fees\n## Cards\n### Visa\nOne.\n## Cash\nTwo.",
        [("Fees > Cards > Visa", "One."), ("Fees > Cash", "Two.")],
    ),
    "faq.md": ("# Fees\nOne.\n# Hours\nTwo.", [("faq > Fees", "One."), ("faq > Hours", "Two.")]),
    "index.md": ("None.", [("help", "None.")]),
    "h1.html": ("<title>A | Shop</title><h1>A</h1><h2>B</h2>None.", [("A > B", "None.")]),
    "permalink.html": (
        '<h1>A<a href="#a">¶</a></h1><h2><a href="#b">B</a></h2>C',
        [("A > B", "C")],
    ),
    "hash.html": (
        "<h1>A</h1><p># of cards</p><pre># code</pre>",
        [("A", "\\# of cards\n\n```\n# code\n```")],
    ),
    "title.html": ("<title>Fees</title><h2>Cards</h2>None.", [("Fees > Cards", "None.")]),
}


def passages(path):
    return [(each.place, each.text) for each in split(f"help/{path.name}", read_markdown(path))]


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_passage_has_its_title_and_headings_and_no_markup(tmp_path, name):
    text, expected = DOCUMENTS[name]
    (tmp_path / name).write_text(text)
    assert passages(tmp_path / name) == expected


TEXT_AND_CODE = [
    "If a < b, mail <help@example.com> your <order id> in `<b>`.",
    'Add this:\n\n    <script src="w.js"></script>\n\n\tstart() <!-- once -->',
    "export default settings from the menu.\n\nimport orders from 'Old shop'",
    "Use {{name}} or {{ order.total | money }} in your template.",
    "Put <script> between <head> and </head>, then copy <source>.\n\n```\n</source></script>\n```",
    "1. Paste:\n\n   ~~~\n   {% if a %}<b>x</b>{: .c}\n\n\n   :::\n   ~~~\n\n>     <i>y</i>",
    "````\n```\n<!-- x -->\n```\n{{< y >}}\n````",
    "A stray ` here.\n\nType ``a ` <b>c</b>``, `<i>\n</i>` or \\<br>.",
    "<script> tags go last:\n\n    <script>go()</script>\n\n<pre> ends with `</pre>`.",
    "See ticket [#123]\n\nSet {x=1}\n\n::: is a divider",
    "It returns {:ok, 1} or {x=1} for {a, b}.\n\n!!! Sale ends today",
]


@pytest.mark.parametrize("front_matter", ["", "---\nlayout: help\n---\n"])
@pytest.mark.parametrize("text", TEXT_AND_CODE)
def test_text_that_looks_like_markup_and_all_code_are_kept(tmp_path, front_matter, text):
    (tmp_path / "a.md").write_text(front_matter + text)
    assert read_markdown(tmp_path / "a.md") == text


def test_liquid_in_a_sentence_is_markup_only_below_front_matter(tmp_path):
    text = "Write {% if paid %}thanks{% endif %}{{ site.name }}."
    (tmp_path / "plain.md").write_text(text)
    (tmp_path / "jekyll.md").write_text(f"---\n---\n{text}")
    assert read_markdown(tmp_path / "plain.md") == text
    assert read_markdown(tmp_path / "jekyll.md") == "Write thanks."


SITES = {
    "jekyll links": (
        '[Pay]({{site.baseurl}}/pay){:target="_blank"} or [ask]({% link ask.md %}).\n{: .note }',
        "[Pay](/pay) or [ask](ask.md).",
    ),
    "jekyll variables": (
        "* TOC\n{:toc}\n\n{% capture steps %}\nPay.\n{% endcapture %}\n{{ steps | markdownify }}",
        "Pay.",
    ),
    "jekyll blocks": (
        '{% comment %}\nOld.\n\n# Draft\n{% endcomment %}\n{% include tip.html\n  content="Pay." %}'
        "\n{% raw %}{{ page.a }}{% endraw %}\n{% highlight html %}\n<b>x</b>\n{% endhighlight %}",
        "Pay.\n{{ page.a }}\n\n```\n<b>x</b>\n```",
    ),
    "indented html": (
        '<div class="a">\n    <p>Pay.</p>\n\n    <p>Wait.</p>\n</div>\n\n    <p>Code.</p>',
        "Pay.\n\nWait.\n\n    <p>Code.</p>",
    ),
    "hugo": (
        '{{% alert title="Note" %}}\nSee [fees]({{< ref "fees" >}}).\n    {{% /alert %}}\n'
        '{{< figure\n  src="a.png" >}}',
        "Note\nSee [fees](fees).",
    ),
    "mkdocs": (
        '[TOC]\n\n## Fees { #fees }\n\n??? tip "Cards"\n\n    === "Visa"\n'
        "        :material-check: [Pay](pay.md){ .md-button }\n\n            <b>Code.</b>\n\nEnd.",
        "## Fees\n\nCards\n\nVisa\n\n [Pay](pay.md)\n\n    <b>Code.</b>\n\nEnd.",
    ),
    "docusaurus": (
        "import Tabs from '@theme/Tabs';\n\nexport const A = () => {\n\n  return 1;\n};\n\n"
        '<Tabs a={{b: () => 1}}>\n    <Tab label="Web">\n    ```\n    <A />\n\n    ```\n'
        "    </Tab>\n</Tabs>\n\n:::tip Hint\nPay.\n:::",
        "Web\n```\n<A />\n\n```\n\nHint\nPay.",
    ),
}


@pytest.mark.parametrize("site", SITES)
def test_a_site_generators_markup_is_left_out(tmp_path, site):
    source, shown = SITES[site]
    (tmp_path / "a.md").write_text(source)
    assert read_markdown(tmp_path / "a.md") == shown


def save_docx(path, body):
    def part(root, content):
        space = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
        return f'<w:{root} xmlns:w="{space}">{content}</w:{root}>'

    styles = (
        f'<w:style w:type="paragraph" w:styleId="{id_}"><w:name w:val="{name}"/></w:style>'
        for id_, name in {"T": "Title", "H1": "heading 1", "H2": "heading 2"}.items()
    )
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("word/document.xml", part("document", f"<w:body>{body}</w:body>"))
        file.writestr("word/styles.xml", part("styles", "".join(styles)))


def paragraph(text, style="Normal"):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>'


def test_a_word_document_keeps_its_title_headings_and_tables(tmp_path):
    headings = paragraph("Café card", "T") + paragraph("Fees", "H1") + paragraph("Abroad", "H2")
    cells = "".join(f"<w:tc>{paragraph(each)}</w:tc>" for each in ("Cash", "$3"))
    save_docx(path := tmp_path / "a.docx", f"{headings}<w:tbl><w:tr>{cells}</w:tr></w:tbl>")
    ((place, text),) = passages(path)
    assert (place, text) == ("Café card > Fees > Abroad", "| Cash | $3 |\n| --- | --- |")

    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(BulkheadsError, match=r"a\.docx cannot be read as a Word document"):
        read_markdown(path)
