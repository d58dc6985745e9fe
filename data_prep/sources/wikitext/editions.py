"""Headings and template names that differ between language editions. Dumps do not list them.

The English names apply to every edition, since pages and templates are often copied from English.
"""

import functools
from typing import NamedTuple


class Edition(NamedTuple):
    """Each field is a comma-separated list of names in lower case."""

    back_matter: str = ""  # Headings of the sections that are not running text.
    disambiguation: str = ""  # Templates that mark such a page.
    measure: str = ""  # Templates like {{convert|12|km|mi}}.
    words: str = ""  # Templates that show all their arguments: {{date|14|juillet|1789}}.
    first: str = ""  # Templates that show their first argument.
    second: str = ""  # Templates like {{lang|fr|gare}}.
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
        words="unitat",
    ),
    "cs": Edition(
        "odkazy, reference, poznámky, literatura, externí odkazy, související články",
        "rozcestník",
        second="cizojazyčně, vjazyce2",
    ),
    "de": Edition(
        "siehe auch, literatur, weblinks, einzelnachweise, anmerkungen, quellen, belege, fußnoten",
        "begriffsklärung",
        first="zitat, kapitälchen, polytonisch, ens, frs, las, its, ess, rus, els, grcs, nls, pls",
        namespaces="benutzerin, bd, wd",
    ),
    "el": Edition(
        "δείτε επίσης, παραπομπές, σημειώσεις, πηγές, βιβλιογραφία, εξωτερικοί σύνδεσμοι",
        "αποσαφήνιση, αποσαφ",
        first="πολυτονικό",
    ),
    "es": Edition(
        "véase también, referencias, notas, bibliografía, enlaces externos, fuentes",
        "desambiguación, desambig, des",
        measure="convertir",
        words="unidad, fecha",
        first="esd, versalita, cita",
    ),
    "fi": Edition(
        "katso myös, lähteet, viitteet, kirjallisuutta, aiheesta muualla", "täsmennyssivu"
    ),
    "fr": Edition(
        "voir aussi, notes et références, références, bibliographie, liens externes, lien externe, "
        "articles connexes, annexes",
        "homonymie, patronymie, toponymie",
        measure="conversion",
        words="unité, nombre, nb, date, date-, date de naissance, date de décès, date sport",
        first="citation, petites capitales, pc, abréviation, abréviation discrète, lien",
        second="langue",
    ),
    "it": Edition(
        "note, bibliografia, voci correlate, altri progetti, collegamenti esterni",
        "disambigua",
        measure="converti",
        words="m",
        first="citazione, maiuscoletto, tutto attaccato",
    ),
    "ja": Edition(
        "脚注, 注釈, 出典, 参考文献, 関連項目, 外部リンク",
        "aimai, 曖昧さ回避, 人名の曖昧さ回避",
        first="仮リンク, 読み仮名, ruby, en",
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
        first="link-interwiki",
        second="j",
    ),
    "pt": Edition(
        "ver também, referências, notas, bibliografia, ligações externas",
        "desambiguação",
        measure="converter",
        first="fmtn, citação",
    ),
    "ru": Edition(
        "см. также, примечания, литература, ссылки, источники, комментарии",
        "неоднозначность, многозначность, однофамильцы",
        words="число, num",
        first="нп1, нп2, нп3, нп4, нп5, не переведено, iw, comment",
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
        first="нп, iw",
        categories="категорія, категория",
        namespaces="вп",
    ),
    "zh": Edition(
        "参见, 參見, 注释, 註釋, 参考文献, 參考文獻, 参考资料, 參考資料, 外部链接, 外部連結",
        "消歧义, 消歧義",
        first="le, link-en, link-ja",
        categories="分类, 分類, cat",
        namespaces="维基百科, 維基百科, 模板, 帮助, 幫助, 用户, 用戶, 主题, 主題",
    ),
}


@functools.cache
def names(language: str, kind: str) -> frozenset[str]:
    """Returns the language's and the English names in the `Edition` field called `kind`."""
    lists = (getattr(edition, kind) for edition in (_ENGLISH, _EDITIONS.get(language, _ENGLISH)))
    return frozenset(name for each in lists for name in each.split(", ") if name)
