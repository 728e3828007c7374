import re
import runpy
from types import SimpleNamespace

from cases import ROOT

script = SimpleNamespace(**runpy.run_path(str(ROOT / "docs" / "make_reference.py")))


def test_the_pages_are_up_to_date():
    saved = {page.name: page.read_text("utf-8") for page in script.FOLDER.glob("*.md")}
    pages = script.pages()
    stale = [name for name in saved | pages if saved.get(name) != pages.get(name)]
    assert not stale, "Run `python docs/make_reference.py`."


def test_every_public_name_has_a_docstring():
    missing = []
    for _, path, thing in script.entries():
        # Python gives a named tuple or a dataclass its signature for a docstring.
        if callable(thing) and re.match(r"$|\w+\(", script.docstring(thing)):
            missing.append(path)
        for name, owner in script.members(thing).items():
            if not script.docstring(getattr(owner, name)):
                missing.append(f"{path}.{name}")
    assert missing == []


def test_every_link_leads_to_one_heading():
    pages = script.pages()
    anchors = {
        name: re.findall("^#+ (.*)", text.replace(".", "").lower(), re.MULTILINE)
        for name, text in pages.items()
    }
    for name, text in pages.items():
        for page, anchor in re.findall(r"\]\(([\w.]*)#(\w+)\)", text):
            assert anchors[page or name].count(anchor) == 1, (name, anchor)
