"""A Word file's styles and list numbers, which its paragraphs refer to."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache

from harness.documents.office import Element, Part, related, xml_of

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
TWIPS_PER_INCH = 1440
_ALIGNMENTS = {"center": "centred", "both": "justified", "right": "right-aligned", "end": "right-aligned"}
_ROMAN = {"M": 1000, "CM": 900, "D": 500, "CD": 400, "C": 100, "XC": 90, "L": 50, "XL": 40}
_ROMAN |= {"X": 10, "IX": 9, "V": 5, "IV": 4, "I": 1}
_UNITS = {"pt": 20, "in": TWIPS_PER_INCH, "cm": 567, "mm": 56.7}


@lru_cache(maxsize=4096)  # every paragraph asks the same of its styles
def value(element: Element | None, path: str, attribute: str = "val") -> str | None:
    """An attribute of the element at `path`, such as "pPr/jc". It is "" if only the element is there."""
    for tag in path.split("/"):  # several times as fast as `find`
        element = None if element is None else next(element.iterchildren(W + tag), None)
    return None if element is None else str(element.get(W + attribute, ""))


def is_on(setting: str | None) -> bool:
    return setting not in (None, "0", "false", "off", "none")


def number(text: str | None) -> float:
    """A measure in twips, or a count. It is 0 if it is missing or malformed, which Word forgives too."""
    match = re.fullmatch(r"(-?\d+(?:\.\d+)?)([a-z]*)", text or "")
    return float(match[1]) * _UNITS.get(match[2], 1) if match else 0


class Styles:
    def __init__(self, document: Part) -> None:
        self._styles: dict[str | None, Element] = {}  # the default style of paragraphs is under None too
        self._defaults: list[Element] = []
        self._theme_fonts: dict[str, str] = {}
        for root in map(xml_of, related(document, "styles")):
            self._defaults = root.findall(f"{W}docDefaults/*")
            for style in root.iterfind(W + "style"):
                self._styles[style.get(W + "styleId")] = style
                if style.get(W + "type") == "paragraph" and is_on(style.get(W + "default")):
                    self._styles[None] = style
        for theme in map(xml_of, related(document, "theme")):
            for role in ("major", "minor"):
                for font in theme.iterfind(f".//{{*}}{role}Font/{{*}}latin"):
                    self._theme_fonts[role] = font.get("typeface")
        self._lineage = cache(self._find_lineage)

    def _find_lineage(self, identifier: str | None) -> list[Element]:
        lineage: list[Element] = []
        while (style := self._styles.get(identifier)) is not None and style not in lineage:
            lineage.append(style)
            identifier = value(style, "basedOn") or ""
        return lineage

    def name(self, paragraph: Element) -> str:
        identifier = value(paragraph, "pPr/pStyle")
        name = value(self._styles.get(identifier), "name") or identifier or "Normal"
        return name[0].upper() + name[1:]

    def sources(self, paragraph: Element) -> list[Element]:
        """What a paragraph takes its formatting from, nearest first."""
        return [paragraph, *self._lineage(value(paragraph, "pPr/pStyle")), *self._defaults]

    def run_sources(self, run: Element) -> list[Element]:
        return [run, *self._lineage(value(run, "rPr/rStyle") or "")]

    def heading_level(self, paragraph: Element) -> int:
        """1 for a top heading, and 0 for body text."""
        if named := re.fullmatch(r"Heading ?([1-9])", self.name(paragraph)):
            return int(named[1])
        level = nearest(self.sources(paragraph), "pPr/outlineLvl")
        return int(level) + 1 if level and level in "012345678" else 0

    def look(self, paragraph: Element) -> dict[str, str]:
        """A paragraph's formatting in words, by aspect. Where its runs differ, all their values are given."""
        sources = self.sources(paragraph)
        found: dict[str, dict[str, None]] = defaultdict(dict)
        for run in paragraph.iter(W + "r"):
            if (run.findtext(W + "t") or "").strip() and next(run.iterancestors(W + "p")) is paragraph:
                for aspect, words in self._run_look([*self.run_sources(run), *sources[1:]]):
                    found[aspect][words] = None
        if not found:
            return {}
        line, rule = (nearest(sources, "pPr/spacing", name) for name in ("line", "lineRule"))
        spacing = (
            f"{number(line) / 20:g} pt" if rule in ("exact", "atLeast") else f"{number(line) / 240 or 1:.3g}"
        )
        indent = number(nearest(sources, "pPr/ind", "firstLine")) / TWIPS_PER_INCH
        return {aspect: " and ".join(words) for aspect, words in found.items()} | {
            "weight": "bold" if is_on(nearest(sources[1:], "rPr/b")) else "",
            "slant": "italic" if is_on(nearest(sources[1:], "rPr/i")) else "",
            "alignment": _ALIGNMENTS.get(nearest(sources, "pPr/jc") or "", "left-aligned"),
            "spacing": f"line spacing {spacing}",
            "indent": f"first line indented {indent:.2g} in" if indent else "",
            "shading": shading(nearest(sources, "pPr/shd", "fill")),
        }

    def _run_look(self, sources: list[Element]) -> Iterator[tuple[str, str]]:
        fonts = (
            self._theme_fonts.get((value(source, "rPr/rFonts", "asciiTheme") or "")[:5])
            or value(source, "rPr/rFonts", "ascii")
            for source in sources
        )
        size, colour = number(nearest(sources, "rPr/sz")), nearest(sources, "rPr/color")
        yield "font", next(filter(None, fonts), "default font")
        yield "size", f"{size / 2:g} pt" if size else "default size"
        yield "colour", "black" if colour in (None, "", "auto", "000000") else f"#{colour}".upper()


def shading(fill: str | None) -> str:
    return "" if fill in (None, "", "auto", "FFFFFF", "ffffff") else f"fill #{str(fill).upper()}"


def nearest(sources: list[Element], path: str, attribute: str = "val") -> str | None:
    """The setting of the first source that has one. An attribute other than `val` is inherited by itself."""
    for source in sources:
        found = value(source, path, attribute)
        if found or (found is not None and attribute == "val"):
            return found
    return None


class Lists:
    """The labels of list items, which Word counts as it goes and does not store."""

    def __init__(self, document: Part) -> None:
        self._levels: dict[str, dict[int, Element]] = {}  # by the list's id, then by depth
        self._counts: dict[str, dict[int, int]] = {}  # lists of one definition count on from each other
        self._restarts: dict[tuple[str, int], int] = {}
        for root in map(xml_of, related(document, "numbering")):
            definitions = {each.get(W + "abstractNumId"): each for each in root.iterfind(W + "abstractNum")}
            shared: dict[str | None, dict[int, int]] = defaultdict(dict)
            for each in root.iterfind(W + "num"):
                identifier, definition = each.get(W + "numId"), value(each, "abstractNumId")
                levels = [*definitions.get(definition, each).iter(W + "lvl"), *each.iter(W + "lvl")]
                self._levels[identifier] = {int(number(level.get(W + "ilvl"))): level for level in levels}
                self._counts[identifier] = shared[definition]
                for override in each.iterfind(W + "lvlOverride"):
                    if start := value(override, "startOverride"):
                        self._restarts[identifier, int(number(override.get(W + "ilvl")))] = int(number(start))

    def next_label(self, sources: list[Element]) -> str:
        """The indented label of the paragraph with these sources, such as "  2.1 ", or "" outside a list."""
        identifier = nearest(sources, "pPr/numPr/numId") or "0"
        depth = min(int(number(nearest(sources, "pPr/numPr/ilvl"))), 8)
        if (level := self._levels.get(identifier, {}).get(depth)) is None:
            return "" if identifier == "0" else "  " * depth + "- "
        levels, counts = self._levels[identifier], self._counts[identifier]

        def start(depth: int) -> int:
            return int(number(value(levels.get(depth), "start") or "1"))

        following = counts[depth] + 1 if depth in counts else start(depth)
        counts[depth] = self._restarts.pop((identifier, depth), following)
        for deeper in [each for each in counts if each > depth]:
            del counts[deeper]

        def numeral(match: re.Match[str]) -> str:
            at = int(match[1]) - 1
            form = "decimal" if is_on(value(level, "isLgl")) else value(levels.get(at), "numFmt")
            return _numeral(counts.get(at, start(at)), form or "")

        pattern = "-" if value(level, "numFmt") == "bullet" else value(level, "lvlText") or ""
        label = re.sub(r"%([1-9])", numeral, pattern)
        return "  " * depth + label + " " if label else ""


def _numeral(count: int, form: str) -> str:
    text = "" if form == "none" else f"{count:02}" if form == "decimalZero" else str(count)
    if form.endswith("Letter") and 0 < count < 4000:
        text = chr(ord("A") + (count - 1) % 26) * ((count + 25) // 26)
    elif form.endswith("Roman") and 0 < count < 4000:
        text = ""
        for letters, worth in _ROMAN.items():
            times, count = divmod(count, worth)
            text += letters * times
    return text.lower() if form.startswith("lower") else text
