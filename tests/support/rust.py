"""Reads Rust source just far enough to tell what each module uses, and which items have no doc comment."""

import re
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# A module or an item by its path from the crate's root, such as ("tables", "read").
Name = tuple[str, ...]
Sources = Mapping[Name, str]

NOT_CODE = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | \b[bc]?r(\#*)".*?"\1 | "(?:\\.|[^"\\])*" | '(?:\\[^\n][^'\n]*|[^'\\\n])'""",
    re.DOTALL | re.VERBOSE,
)
TOKEN = re.compile(r"\w+|::|\S")
PUBLIC_ITEM = re.compile(
    r"^[ \t]*pub(?:\([^)]*\))? (?:(?:const|async|unsafe) )*(?:fn|struct|enum|trait|type|const) (\w+)", re.MULTILINE
)
TEST_MODULE = re.compile(r"#\[cfg\(test\)\]\s*(?:pub(?:\([^)]*\))? )?mod (\w+)\s*([;{])")


def read(folder: Path) -> dict[Name, str]:
    """Each file's text by its module. The crate's root is `lib.rs`, and `main.rs` is another crate."""
    sources = {}
    for path in sorted(folder.rglob("*.rs")):
        parts = path.relative_to(folder).with_suffix("").parts
        if parts != ("main",):
            sources[parts[:-1] if parts[-1] == "mod" or parts == ("lib",) else parts] = path.read_text()
    return sources


def code(text: str) -> str:
    """The text with comments and literals blanked, and everything else where it was."""
    return NOT_CODE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)


def branches(tokens: list[str], at: int, stem: Name = ()) -> tuple[list[tuple[Name, str]], int]:
    """The paths of the tree that starts at `at`, each with the name that it binds, and where the tree ends."""
    if tokens[at] == "{":
        found = []
        while tokens[at] != "}" and tokens[at + 1] != "}":
            more, at = branches(tokens, at + 1, stem)
            found += more
        return found, tokens.index("}", at) + 1
    path = stem if stem and tokens[at] == "self" else (*stem, tokens[at])
    if tokens[at + 1] == "::" and tokens[at + 2] != "<":
        return branches(tokens, at + 2, path)
    return ([(path, tokens[at + 2])], at + 3) if tokens[at + 1] == "as" else ([(path, path[-1])], at + 1)


def absolute(path: Name, module: Name) -> Name:
    if path[0] == "crate":
        return path[1:]
    while path and path[0] in ("self", "super"):
        module, path = module[:-1] if path[0] == "super" else module, path[1:]
    return module + path


def paths(text: str, module: Name) -> Iterator[tuple[Name, str | None]]:
    """Every path into this crate, in a `use` or in an expression, with the name that a top-level `use` gives it."""
    tokens = [*TOKEN.findall(code(text)), ";", ";"]
    roots = {"crate", "super", "self", *re.findall(r"\bmod (\w+)", code(text))}
    # One entry for each open brace: an inline module's name, or None.
    scopes: list[str | None] = []
    at = 0
    while at < len(tokens) - 2:
        token = tokens[at]
        if token in roots and tokens[at + 1] == "::" and tokens[at - 1] != "::":
            binds = tokens[at - 1] == "use" and not scopes
            found, at = branches(tokens, at)
            for path, name in found:
                yield absolute(path, (*module, *filter(None, scopes))), name if binds else None
            continue
        if token == "{":
            scopes.append(tokens[at - 1] if tokens[at - 2] == "mod" else None)
        elif token == "}":
            scopes.pop()
        at += 1


def uses(text: str, module: Name) -> set[Name]:
    return {path for path, _ in paths(text, module)}


def without_tests(sources: Sources) -> dict[Name, str]:
    """Leaves out the modules under `#[cfg(test)]`, inline or in files of their own."""
    kept, files = {}, []
    for module, text in sources.items():
        while found := TEST_MODULE.search(blanked := code(text)):
            end, depth = found.end(), int(found[2] == "{")
            while depth:
                depth += {"{": 1, "}": -1}.get(blanked[end], 0)
                end += 1
            files.append((*module, found[1]))
            text = text[: found.start()] + text[end:]
        kept[module] = text
    return {module: text for module, text in kept.items() if not any(module[: len(f)] == f for f in files)}


def circles(sources: Sources) -> list[list[str]]:
    """One circle for each folder whose files or subfolders use each other in a ring, also through re-exports."""
    sources = without_tests(sources)
    found = {module: list(paths(text, module)) for module, text in sources.items()}
    aliases = {(*module, name): path for module in found for path, name in found[module] if name}

    def origin(path: Name) -> Name:
        for end in range(1, len(path) + 1):
            if path[:end] not in sources and aliases.get(path[:end], path[:end]) != path[:end]:
                return origin(aliases[path[:end]] + path[end:])
        return path

    folders: dict[Name, dict[str, set[str]]] = {}
    for module in found:
        for target in {origin(path) for path, _ in found[module]}:
            fork = next((n for n, (a, b) in enumerate(zip(module, target, strict=False)) if a != b), None)
            if fork is not None and target[: fork + 1] in sources:
                user, used = ("::".join(name[: fork + 1]) for name in (module, target))
                folders.setdefault(module[:fork], {}).setdefault(user, set()).add(used)
    rings = []
    for graph in folders.values():
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            rings.append(sorted(set(error.args[1])))
    return sorted(rings)


def undocumented(text: str) -> list[str]:
    """The public functions, types, traits and constants that have no `///` above them or their attributes."""
    # Attributes are blanked too, so that only blanks and comments lie between an item and the code before it.
    blanked = re.sub(r"#\[(?:[^\[\]]|\[[^\]]*\])*\]", lambda found: " " * len(found[0]), code(text))
    missing = []
    for item in PUBLIC_ITEM.finditer(code(text)):
        above = text[len(blanked[: item.start()].rstrip()) : item.start()]
        if not re.search(r"^\s*///\s*\S", above, re.MULTILINE):
            missing.append(item[1])
    return missing
