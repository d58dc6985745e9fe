"""Headings and template names that differ between language editions. Dumps do not list them.

The English names apply to every edition, since pages and templates are often copied from English.
"""

import functools
from typing import NamedTuple


class Edition(NamedTuple):
    """Each field is a comma-separated list of names in lower case."""

    back_matter: str = ""  # Headings of the sections that are not running text.
    disambiguation: str = ""  # Templates that mark such a page.
    silent: str = ""  # Templates that add no words to a sentence, such as footnotes.
    doubts: str = ""  # Requests for a source that show the words in doubt: {{refnec|words}}.
    categories: str = ""  # Aliases of the category namespace.
    namespaces: str = ""  # Aliases of the other namespaces, except the file namespace.


_ENGLISH = Edition(
    back_matter="see also, notes, footnotes, endnotes, notes and references, references, "
    "references and notes, citations, sources, bibliography, further reading, external link, "
    "external links, works cited, explanatory notes, general references, general sources",
    disambiguation="dab, disamb, hndis, geodis, numberdis, mathdab",
)
_EDITIONS = {
    "ca": Edition(
        "vegeu també, referències, enllaços externs, bibliografia",
        "desambiguació, desambiguacurta",
        silent="citació necessària, cal citació",
    ),
    "cs": Edition(
        "odkazy, reference, poznámky, literatura, externí odkazy, související články",
        "rozcestník",
        silent="doplňte zdroj",
    ),
    "de": Edition(
        "siehe auch, literatur, weblinks, einzelnachweise, anmerkungen, quellen, belege, fußnoten",
        "begriffsklärung",
        silent="anker, fn, hauptartikel, siehe auch, zukunft",
        namespaces="benutzerin, bd, wd",
    ),
    "el": Edition(
        "δείτε επίσης, παραπομπές, σημειώσεις, πηγές, βιβλιογραφία, εξωτερικοί σύνδεσμοι",
        "αποσαφήνιση, αποσαφ",
        silent="εκκρεμεί παραπομπή, πηγή",
    ),
    "es": Edition(
        "véase también, referencias, notas, bibliografía, enlaces externos, fuentes",
        "desambiguación, desambig, des",
        silent="harvnp, ap, vt",
        doubts="cita requerida, cr",
    ),
    "fi": Edition(
        "katso myös, lähteet, viitteet, kirjallisuutta, aiheesta muualla", "täsmennyssivu"
    ),
    "fr": Edition(
        "voir aussi, notes et références, références, bibliographie, liens externes, lien externe, "
        "articles connexes, annexes",
        "homonymie, patronymie, toponymie",
        silent=",, vide, ancre, article détaillé, quand, qui, où, lesquels, combien",
        doubts="refnec, référence nécessaire, refsou, référence souhaitée, pas clair",
    ),
    "it": Edition(
        "note, bibliografia, voci correlate, altri progetti, collegamenti esterni",
        "disambigua",
        silent="vedi anche",
        doubts="senza fonte, citazione necessaria, sf, chiarire",
    ),
    "ja": Edition(
        "脚注, 注釈, 出典, 参考文献, 関連項目, 外部リンク",
        "aimai, 曖昧さ回避, 人名の曖昧さ回避",
        silent="要出典, いつ, 誰, 要検証",
        doubts="要出典範囲",
        categories="カテゴリ",
        namespaces="ノート, トーク, 利用者, テンプレート, ヘルプ, ポータル, プロジェクト",
    ),
    "ltg": Edition(
        "nūruodis, nūruodis i olūti, olūti, literatura, teiklavītys, verīs taipoš",
        "zeimeibu škiršona",
    ),
    "lv": Edition(
        "skatīt arī, atsauces, piezīmes, literatūra, ārējās saites", "nozīmju atdalīšana"
    ),
    "nl": Edition(
        "zie ook, externe link, externe links, bronnen, referenties, noten, literatuur",
        "dp, dpintro",
    ),
    "pl": Edition(
        "zobacz też, przypisy, uwagi, bibliografia, linki zewnętrzne",
        "ujednoznacznienie",
        silent="odn, u, fakt",
    ),
    "pt": Edition(
        "ver também, referências, notas, bibliografia, ligações externas",
        "desambiguação",
        silent="carece de fontes, nota de rodapé, harvref",
    ),
    "ru": Edition(
        "см. также, примечания, литература, ссылки, источники, комментарии",
        "неоднозначность, многозначность, однофамильцы",
        silent="нет аи, нет источника, уточнить, переход, якорь",
        doubts="нет аи 2",
        categories="категория, к",
        namespaces="вп, ш, у, участница",
    ),
    "sv": Edition(
        "se även, referenser, källor, noter, externa länkar, vidare läsning", "förgrening, gren"
    ),
    "tr": Edition("ayrıca bakınız, kaynakça, notlar, dış bağlantılar", "anlam ayrımı"),
    "uk": Edition(
        "див. також, примітки, література, посилання, джерела",
        "неоднозначність",
        silent="джерело, уточнити",
        categories="категорія, категория",
        namespaces="вп",
    ),
    "zh": Edition(
        "参见, 參見, 注释, 註釋, 参考文献, 參考文獻, 参考资料, 參考資料, 外部链接, 外部連結",
        "消歧义, 消歧義",
        silent="来源请求, 來源請求, noteta",
        categories="分类, 分類, cat",
        namespaces="维基百科, 維基百科, 模板, 帮助, 幫助, 用户, 用戶, 主题, 主題",
    ),
}


@functools.cache
def names(language: str, kind: str) -> frozenset[str]:
    """Returns the language's and the English names in the `Edition` field called `kind`."""
    lists = (getattr(edition, kind) for edition in (_ENGLISH, _EDITIONS.get(language, _ENGLISH)))
    return frozenset(name for each in lists for name in each.split(", ") if name)
