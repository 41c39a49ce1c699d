"""What Word and PowerPoint files share: a ZIP of XML parts, with charts and diagrams in it."""

import io
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from lxml import etree

from precontext.ingestion.readers.blocks import Block, item, table, tidy
from precontext.schemas.errors import InvalidInput, PrecontextError
from precontext.schemas.formats import Format

Element = etree._Element

# A thousand pages of Word are about 6 MB of XML, and parsed XML takes ten times its size.
MAX_XML_BYTES = 100_000_000
MAX_PARTS = 50_000

_OTHER_KINDS = {
    "word/": "a Word document. Rename it to .docx",
    "ppt/": "a PowerPoint presentation. Rename it to .pptx",
    "xl/": "an Excel workbook. Rename it to .xlsx, and use add_dataset",
    "mimetype": "an OpenDocument or EPUB file. Save it as .docx, .pptx or PDF",
}


class Package:
    """Parts are unpacked only when they are asked for, so pictures and videos cost nothing."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._entries = {entry.filename.lower(): entry for entry in archive.infolist()}
        self._links: dict[str, dict[str, tuple[str, str]]] = {}
        self._unpacked_bytes = 0

    def part(self, name: str) -> Element:
        entry = self._entries[name.lower()]
        self._unpacked_bytes += entry.file_size
        if self._unpacked_bytes > MAX_XML_BYTES:
            raise InvalidInput(
                f"The file unpacks to more than {MAX_XML_BYTES:,} bytes of XML. Split it."
            )
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        with self._archive.open(entry) as stream:
            # Reading no more than the stated size also stops an entry that understates it.
            root = etree.fromstring(stream.read(entry.file_size), parser)
        # Newer features come with a copy for older programs, which would double their text.
        for fallback in list(root.iter("{*}Fallback")):
            fallback.clear()
        return root

    def links(self, name: str) -> dict[str, tuple[str, str]]:
        """The kind and the name of each part that this one refers to, by the reference's id."""
        if name not in self._links:
            folder, base = posixpath.split(name)
            listing = posixpath.join(folder, "_rels", f"{base}.rels")
            self._links[name] = {
                link.get("Id", ""): (
                    link.get("Type", "").rpartition("/")[2],
                    posixpath.normpath(posixpath.join(folder, link.get("Target", ""))).lstrip("/"),
                )
                for link in (self.part(listing) if listing.lower() in self._entries else ())
            }
        return self._links[name]

    def linked_name(self, name: str, kind: str) -> str | None:
        targets = (target for found, target in self.links(name).values() if found == kind)
        return next((target for target in targets if target.lower() in self._entries), None)

    def linked(self, name: str, kind: str) -> Element:
        """An empty element if there is no such part."""
        target = self.linked_name(name, kind)
        return self.part(target) if target else etree.Element("absent")

    def title(self) -> str | None:
        return self.linked("", "core-properties").findtext("{*}title")

    def graphic(self, name: str, graphic: Element) -> list[Block]:
        """The text of a chart or a SmartArt diagram in part `name`."""
        blocks = []
        for reference in graphic.iterchildren("{*}chart", "{*}relIds"):
            link = attribute(reference, "id") or attribute(reference, "dm") or ""
            kind, target = self.links(name).get(link, ("", ""))
            if kind == "chart":
                blocks += _chart(self.part(target))
            elif kind == "diagramData":
                blocks += [item("-", drawn_text(p), 0) for p in self.part(target).iter("{*}p")]
        return blocks


@contextmanager
def opened(data: bytes, format: Format, folder: str) -> Iterator[tuple[Package, str]]:
    """The package and the name of its main part. Damage found within becomes InvalidInput."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = archive.namelist()
            if len(names) > MAX_PARTS:
                raise InvalidInput(f"The file has more than {MAX_PARTS:,} parts. Split it.")
            if any(entry.flag_bits & 1 for entry in archive.infolist()):
                raise InvalidInput("The file is encrypted. Save a copy without a password.")
            package = Package(archive)
            main = package.linked_name("", "officeDocument")
            if main is None or not main.lower().startswith(folder):
                raise InvalidInput(
                    f"The file is labelled {format}, but it is {_kind(names, folder)}."
                )
            yield package, main
    except PrecontextError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        etree.XMLSyntaxError,
        EOFError,
        KeyError,
        NotImplementedError,
        ValueError,
    ) as error:
        raise InvalidInput(
            f"The {format} file is damaged ({error}). Open it, and save it again."
        ) from None


def local_name(element: Element) -> str:
    """Namespaces differ between the strict and the usual form of a file; local names don't."""
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element | None, name: str) -> str | None:
    """An attribute in any namespace, but not in none: a slide has both `id` and `r:id`."""
    if element is None:
        return None
    return next((str(v) for k, v in element.items() if str(k).endswith("}" + name)), None)


def drawn_text(element: Element) -> str:
    """The text in a shape, a cell or a chart."""
    text = ""
    for node in element.iter("{*}t", "{*}br", "{*}p"):
        text += _drawn_run(node, text[-1:]) if local_name(node) == "t" else "\n"
    return tidy(text)


def _drawn_run(node: Element, before: str) -> str:
    text, look = node.text or "", next(node.itersiblings("{*}rPr", preceding=True), None)
    if look is None or not text.strip():
        return text
    if look.get("strike", "noStrike") != "noStrike":
        return f"~~{text}~~"
    # Ten to the sixth must not read as 106.
    is_raised = not look.get("baseline", "0").startswith(("0", "-"))
    return f"^{text}" if is_raised and before.isdigit() and text.lstrip("-−").isdigit() else text


def _kind(names: list[str], expected: str) -> str:
    for start, kind in _OTHER_KINDS.items():
        if any(name.startswith(start) for name in names):
            return "damaged. Open it, and save it again" if start == expected else kind
    return "a ZIP archive. Unpack it, and add the files"


def _chart(chart: Element) -> list[Block]:
    titles = [drawn_text(title) for title in chart.iter("{*}title")]
    names: list[str] = []
    rows: dict[tuple[str, str], dict[int, str]] = {}
    for column, series in enumerate(chart.iter("{*}ser")):
        names.append(series.findtext("{*}tx//{*}v") or "")
        labels = _points(series, "cat") or _points(series, "xVal")
        for at, value in (_points(series, "val") or _points(series, "yVal")).items():
            rows.setdefault((at, labels.get(at, "")), {})[column] = value
    body = [
        [label, *(values.get(column, "") for column in range(len(names)))]
        for (_, label), values in rows.items()
    ]
    caption = " / ".join(filter(None, titles))
    return [Block(caption and f"Chart: {caption}"), table([["", *names], *body])]


def _points(series: Element, role: str) -> dict[str, str]:
    points: dict[str, str] = {}
    for point in series.iterfind(f"{{*}}{role}//{{*}}pt"):
        # Categories in several levels list the finest first.
        at = point.get("idx", "")
        points[at] = f"{point.findtext('{*}v') or ''} {points.get(at, '')}".strip()
    return points
