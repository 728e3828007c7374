"""Writes docs/reference from the docstrings: `python docs/make_reference.py`."""

import functools
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras

import kerakit as kk

FOLDER = Path(__file__).parent / "reference"
# A name that two modules export goes on the first of their pages.
PAGES = {
    "worlds": ("Worlds", [kk.worlds]),
    "models": ("Models", []),
    "toolkit": ("Searches, distributions and functions", [kk]),
    "callbacks": ("Callbacks", [kk.callbacks]),
    "layers": ("Layers", [kk.layers]),
    "losses": ("Losses and metrics", [kk.losses, kk.metrics]),
    "plots": ("Plots", [kk.plots]),
    "decoding": ("Decoding", [kk.decoding]),
}
NOTICE = (
    "<!-- docs/make_reference.py writes this page. Edit the docstrings instead. -->"
)
LISTS = ("Args", "Attributes", "Call arguments", "Raises")


@functools.cache
def entries() -> list[tuple[str, str, Any]]:
    """Returns the page, the full name and the object of everything that is public."""
    found: dict[int, tuple[str, str, Any]] = {}
    for page, (_, modules) in PAGES.items():
        for module in modules:
            for name in module.__all__:
                thing = getattr(module, name)
                is_model = inspect.isclass(thing) and issubclass(thing, keras.Model)
                path = f"{module.__name__}.{name}".replace("kerakit", "kk")
                if not inspect.ismodule(thing):
                    entry = ("models" if is_model else page, path, thing)
                    found.setdefault(id(thing), entry)
    return list(found.values())


def is_ours(cls: type) -> bool:
    return cls.__module__.startswith("kerakit.")


def members(cls: Any) -> dict[str, type]:
    """Returns each public method and property, with the class that describes it."""
    bases = cls.__mro__ if inspect.isclass(cls) else ()
    kinds = property | functools.cached_property | classmethod | staticmethod
    found = {}
    for name in dict.fromkeys(name for base in bases for name in vars(base)):
        owners = [base for base in bases if name in vars(base)]
        member = vars(owners[0])[name]
        if name[0] == "_" or not (
            inspect.isfunction(member) or isinstance(member, kinds)
        ):
            continue
        described = [b for b in owners if is_ours(b) and docstring(getattr(b, name))]
        # Overriding `get_config` or `on_epoch_end` needs no words, and gets no entry.
        if described or all(map(is_ours, owners)):
            found[name] = (described or owners)[0]
    return found


def docstring(thing: Any) -> str:
    return inspect.cleandoc(thing.__doc__ or "")


def prose(text: str) -> str:
    """Escapes what Markdown would take for emphasis, HTML or mathematics."""
    parts = re.split(r"(`[^`]*`)", text)
    parts[::2] = [re.sub(r"([*<$~])", r"\\\1", part) for part in parts[::2]]
    return "".join(parts)


def markdown(text: str) -> Iterator[str]:
    """Yields the blocks of a docstring in Keras's style."""
    for block in re.split(r"\n\n(?=\S)", text):
        title, _, body = block.partition(":\n")
        body = textwrap.dedent(body)
        if block.startswith(">>>"):
            yield f"```pycon\n{block}\n```"
        elif title in LISTS:
            yield f"**{title.replace('Args', 'Arguments')}**"
            items = (" ".join(item.split()) for item in re.split(r"\n(?=\S)", body))
            yield prose(
                "\n".join(re.sub("(.+?): ", r"- `\1`: ", i, count=1) for i in items)
            )
        elif title == "Returns":
            yield "**Returns**"
            yield prose(body)
        else:
            yield "**Example**" if block == "Example:" else prose(block)


def parameters(thing: Any) -> list[str]:
    if inspect.isclass(thing) and not issubclass(thing, tuple):
        owner = next(base for base in thing.__mro__ if "__init__" in vars(base))
        if not is_ours(owner):
            return [] if owner is object else ["**kwargs"]
        thing = thing.__init__  # Keras hides the arguments behind `__new__`.
    parts: list[str] = []
    for name, parameter in inspect.signature(thing).parameters.items():
        after_star = any(part.startswith("*") for part in parts)
        if parameter.kind is parameter.KEYWORD_ONLY and not after_star:
            parts.append("*")
        text = str(parameter.replace(annotation=parameter.empty)).replace("'", '"')
        if inspect.isroutine(parameter.default):
            text = f"{name}={parameter.default.__name__}"
        if name != "self":
            parts.append(f"{name}=..." if "\n" in text or " at 0x" in text else text)
    return parts


def signature(name: str, thing: Any) -> str:
    """Returns a call with every argument and its default, in a code block."""
    parts = parameters(thing)
    call = f"{name}({', '.join(parts)})"
    if len(call) > 88:
        call = f"{name}(\n" + "".join(f"    {part},\n" for part in parts) + ")"
    return f"```python\n{call}\n```"


def link(text: str, heading: str, page: str = "") -> str:
    return f"[`{text}`]({page and page + '.md'}#{heading.replace('.', '').lower()})"


def page_of(cls: type) -> str:
    """Returns the page of a public class, or else that of its first public heir."""
    heirs = [e for e in entries() if cls in getattr(e[2], "__mro__", ())]
    return min(heirs, key=lambda entry: entry[2] is not cls)[0]


def describe_member(owner: type, name: str) -> Iterator[str]:
    member = getattr(owner, name)
    yield f"### {owner.__name__}.{name}"
    yield signature(name, member) if callable(member) else "*A property.*"
    yield from markdown(docstring(member))


def describe(path: str, thing: Any) -> Iterator[str]:
    yield f"## {path.rpartition('.')[2]}"
    if not callable(thing):
        yield f"```python\n{path} = {thing!r}\n```".replace("'", '"')
        return
    yield signature(path, thing)
    yield from markdown(docstring(thing))
    links = [
        link(name, f"{owner.__name__}.{name}", page_of(owner))
        for name, owner in sorted(members(thing).items())
    ]
    if links:
        yield f"**Methods and properties:** {', '.join(links)}"
    for name, owner in members(thing).items():
        if owner is thing:
            yield from describe_member(owner, name)


def describe_shared(page: str) -> Iterator[str]:
    """Yields the members of the bases that are not public themselves."""
    public = [thing for _, _, thing in entries()]
    shared: dict[tuple[type, str], list[str]] = {}
    for thing in public:
        for name, owner in members(thing).items():
            if owner not in public and page_of(owner) == page:
                shared.setdefault((owner, name), []).append(thing.__name__)
    if shared:
        yield "## Shared methods"
    for (owner, name), heirs in sorted(shared.items(), key=lambda item: item[0][1]):
        heading, *blocks = describe_member(owner, name)
        is_common = len(heirs) == [entry[0] for entry in entries()].count(page)
        users = ", ".join(link(heir, heir) for heir in heirs)
        yield from [
            heading,
            f"Of {f'all the {page}' if is_common else users}.",
            *blocks,
        ]


def contents(page: str) -> str:
    """Returns a table of the page's names, and of its modules' on other pages."""
    modules = [module for module in PAGES[page][1] if module is not kk]
    exported = [getattr(m, name) for m in modules for name in m.__all__]
    lines = ["| name | what it is |", "|---|---|"]
    for where, path, thing in entries():
        name = path.rpartition(".")[2]
        if where == page or any(thing is other for other in exported):
            about = docstring(thing) if callable(thing) else "A constant."
            about = prose(about.partition("\n")[0]).replace("|", r"\|")
            lines.append(f"| {link(path, name, where)} | {about} |")
    return "\n".join(lines)


def pages() -> dict[str, str]:
    """Returns the text of each file, by its name."""
    index = [
        "# API reference",
        "Names are given as after `import kerakit as kk`; the examples leave out the "
        "prefix. Methods that are just as in Keras are not listed.",
    ]
    written = {"README.md": index}
    for page in sorted(PAGES, key=lambda page: page == "worlds"):
        title = PAGES[page][0]
        index += [f"## [{title}]({page}.md)", contents(page)]
        blocks = [f"# {title}", "[All of the reference](README.md)", contents(page)]
        for where, path, thing in entries():
            if where == page:
                blocks += describe(path, thing)
        written[f"{page}.md"] = [*blocks, *describe_shared(page)]
    return {name: "\n\n".join([NOTICE, *text]) + "\n" for name, text in written.items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file_name, page_text in pages().items():
        (FOLDER / file_name).write_text(page_text, encoding="utf-8", newline="\n")
