"""The reader behind `test_architecture.py` sees every way to spell an import, and nothing else."""

import pytest
from support.rust import circles, read, undocumented, uses


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("use crate::tables::Lake;", {"tables::Lake"}),
        ("use crate::{tables, output::Mongo};", {"tables", "output::Mongo"}),
        ("use crate::{\n    a::{self, b::{C, D as E}},\n    f::*,\n};", {"a", "a::b::C", "a::b::D", "f::*"}),
        ("use {crate::a, std::fmt, crate::b};", {"a", "b"}),
        ("use super::Plan;", {"compute::sync::Plan"}),
        ("pub use super::super::super::tables::Lake;", {"tables::Lake"}),
        (
            "use super::{super::{super::output, coverage}, Plan};",
            {"output", "compute::coverage", "compute::sync::Plan"},
        ),
        ("fn f() { crate::output::print::<u8>(super::super::N as u8) }", {"output::print", "compute::N"}),
        ("mod tests { use super::super::A; } use super::B;", {"compute::sync::A", "compute::sync::B"}),
        ("mod child; use child::A; use self::child::B;", {f"compute::sync::guards::child::{n}" for n in "AB"}),
        ("macro_rules! m { () => { $crate::tables::open() } }", {"tables::open"}),
        ("fn f<'a>(x: &'a str) { g('\"', '\\'', '{'); crate::a::b(\"//\") }", {"a::b"}),
        ("use std::{fmt, io}; pub(crate) fn f() {} pub(super) struct S;", set()),
        ('// crate::a\n/* crate::b */ const S: [&str; 2] = ["\\" crate::c", r#"" crate::d"#];', set()),
    ],
)
def test_paths_are_resolved_from_the_crates_root(text, expected):
    assert {"::".join(path) for path in uses(text, ("compute", "sync", "guards"))} == expected


def test_files_are_named_by_their_modules(tmp_path):
    (tmp_path / "tables").mkdir()
    for name in ("main.rs", "lib.rs", "error.rs", "tables/mod.rs", "tables/aws.rs"):
        (tmp_path / name).write_text(name)
    assert read(tmp_path) == {
        (): "lib.rs",
        ("error",): "error.rs",
        ("tables",): "tables/mod.rs",
        ("tables", "aws"): "tables/aws.rs",
    }


def folder(parent="", **files):
    return {("f",): f"mod a; mod b; {parent}"} | {("f", *name.split("_")): text for name, text in files.items()}


@pytest.mark.parametrize(
    ("sources", "expected"),
    [
        pytest.param(folder(a="use super::b::B;", b="use crate::f::a::A;"), "ab", id="two files"),
        pytest.param(folder(a="use super::b;", b="use super::c;", c="use super::a;"), "abc", id="three files"),
        pytest.param(folder("pub use a::A as Z;", a="use super::b::B;", b="use super::Z;"), "ab", id="a re-export"),
        pytest.param(folder(a="", a_x="use super::super::b;", b="use super::a;"), "ab", id="a subfolder"),
        pytest.param(folder("use a::A; use b::B;", a="use super::{P, b};", b="use super::P;"), "", id="the parent"),
        pytest.param(folder(a="use super::b;", b="#[cfg(test)] mod t { use crate::f::a; }"), "", id="inline tests"),
        pytest.param(folder("#[cfg(test)] mod c;", a="use super::c;", c="use super::a;"), "", id="a file of tests"),
    ],
)
def test_circles_are_between_siblings(sources, expected):
    assert circles(sources) == ([[f"f::{name}" for name in expected]] if expected else [])


def test_a_doc_comment_belongs_to_the_next_item_only():
    text = """
        /// Documented.
        #[derive(Debug)]
        #[serde(
            rename = "]",
        )]
        pub struct Documented;
        pub enum Bare {}
        // A plain comment.
        pub(crate) async fn commented() {}
        impl Documented {
            /// Documented.
            pub const fn new() {}
            pub const LIMIT: u8 = 1;
            fn private() {}
        }
    """
    assert undocumented(text) == ["Bare", "commented", "LIMIT"]
