"""An equation of Office on one line, such as "(a+b)/(2)"."""

from harness.documents.office import Element, name_of

# What stands around each part of a structure. Run together, a fraction would read as a product.
_AROUND = {
    "num": ("(", ")/"),
    "den": ("(", ")"),
    "sup": ("^(", ")"),
    "sub": ("_(", ")"),
    "lim": ("_(", ")"),
    "deg": ("[", "]"),
    "fName": ("", " "),
    "mr": ("[", "]"),
}
_SIGNS = {"nary": "∫", "rad": "√", "acc": "\u0302", "bar": "¯"}


def equation(element: Element) -> str:
    kind = name_of(element)
    if kind == "t":
        return str(element.text or "")
    parts = [text for child in element if (text := equation(child))]
    if not parts:
        return ""
    if kind == "d":
        brackets = _setting(element, "begChr", "("), _setting(element, "endChr", ")")
        return _setting(element, "sepChr", "|").join(parts).join(brackets)
    if kind in _SIGNS:
        return f"{_setting(element, 'chr', _SIGNS[kind])}{''.join(parts[:-1])}({parts[-1]})"
    text = ("; " if kind in ("mr", "eqArr", "oMathPara") else "").join(parts)
    return text.join(_AROUND.get(kind, ("", "")))


def _setting(structure: Element, name: str, default: str) -> str:
    setting = structure.find(f"{{*}}{name_of(structure)}Pr/{{*}}{name}")
    return default if setting is None else "".join(setting.attrib.values())
