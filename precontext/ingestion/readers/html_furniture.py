"""What a web page shows or holds besides its content."""

import re

from lxml import etree

Element = etree._Element

_NEVER_TEXT = {"title", "script", "style", "template", "svg", "iframe", "canvas", "select"}
_NEVER_TEXT |= {"annotation", "rt", "rp", "ix:header"}
_SITE_ROLES = {"navigation", "banner", "contentinfo", "search", "menu", "menubar", "toolbar"}
# Names that sites and their generators commonly give to what surrounds the content.
_SITE_NAME = re.compile(
    r"(?:(?:site|main|top|page|mw)[-_])?"
    r"(?:nav|navbar|navbox|navigation|breadcrumbs?|toc|editsection|jump|cite-backlink|catlinks)"
    r"|no-?print|printfooter|sr-only|skip-link|headerlink|cookie[-_]?(?:banner|consent|notice)",
    re.IGNORECASE,
)
_SITE_EDGES = {"header", "footer", "sidebar", "menu"}
_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
# Tabs and folded answers are hidden until they are clicked, but they are content.
_FOLDED = re.compile(r"tab|panel|collaps|accordion|answer|faq|until-found", re.IGNORECASE)


def without_furniture(root: Element) -> Element:
    """Empties the furniture in place. Nothing that holds most of the page's text counts as such."""
    for element in list(root.iter(*_NEVER_TEXT)):
        element.clear(keep_tail=True)  # type: ignore[call-arg]
    total = _length(root)
    mains = [e for e in root.iter(etree.Element) if e.tag == "main" or e.get("role") == "main"]
    content = {*mains, *root.iter("article", "h1")}
    holders = content | {above for element in content for above in element.iterancestors()}
    for element in list(root.iter(etree.Element)):
        if element not in holders and _is_furniture(element, bool(mains)):
            is_stated = element.tag in ("nav", "noscript") or element.get("role") in _SITE_ROLES
            length = _length(element)
            if length < total / 2 or (is_stated and length < total):
                element.clear(keep_tail=True)  # type: ignore[call-arg]
    return root


def _is_furniture(element: Element, has_main: bool) -> bool:
    if element.tag in ("nav", "noscript") or element.get("role") in _SITE_ROLES:
        return True
    if element.tag == "button":
        return element.get("aria-expanded") is None and element.getparent().tag[0] != "h"  # type: ignore[union-attr]
    if element.get("hidden") is not None or _HIDDEN.search(element.get("style") or ""):
        return not _FOLDED.search(" ".join(map(str, element.values())))
    names = (element.get("class") or "").split()
    # A section's id is often made from its heading, and "Navigation" can be a subject.
    if element.tag in ("div", "ul", "table") and "section" not in names:
        names.append(element.get("id") or "")
    if any(map(_SITE_NAME.fullmatch, names)):
        return True
    if element.tag in ("header", "footer", "aside") or _SITE_EDGES.intersection(names):
        above = element.iterancestors()
        if any(e.tag in ("main", "article", "section") or e.get("role") == "main" for e in above):
            return False
        is_linked = sum(map(_length, element.iter("a"))) > _length(element) / 2
        return has_main or is_linked or element.tag == "footer"
    # A mark that only leads to a note, such as [12].
    links = element.findall("a") if element.tag == "sup" else []
    return any(link.get("href", "").startswith("#cite") for link in links)


def _length(element: Element) -> int:
    return sum(len(text.strip()) for text in element.itertext())
