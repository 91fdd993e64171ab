//! An export as an output. Its formats have no mark of ours, so it is told by what it is not.

use super::OutputKind;
use crate::schema::starts_database;
use std::ffi::OsStr;
use std::path::Path;

pub const EXPORT: OutputKind = OutputKind { option: "-o", objection, is_blank: |_| false };

/// Of the text files that people write to make or study a program.
const SOURCE_EXTENSIONS: &str = "c h cc cp cpp cxx c++ hh hpp hxx h++ inc inl ipp tcc def i s sx asm rs go zig d f f90 \
    f95 adb ads m mm cl cu swift java kt cs ml hs nim pas js ts py pl rb lua sh bash tcl gdb sbatch ld lds dts dtsi sql \
    yaml yml toml mk cmake ninja bzl md rst";
const SOURCE_NAMES: &str = "Makefile GNUmakefile CMakeLists.txt meson.build Kbuild Kconfig Dockerfile";

fn objection(path: &Path, head: &[u8]) -> Option<&'static str> {
    let is_binary = head.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
    let is_among = |name: Option<&OsStr>, list: &str| {
        name.is_some_and(|name| list.split(' ').any(|listed| name.eq_ignore_ascii_case(listed)))
    };
    let is_source = is_among(path.extension(), SOURCE_EXTENSIONS) || is_among(path.file_name(), SOURCE_NAMES);
    match () {
        () if starts_database(head) => Some("a pmusim database"),
        () if head.starts_with(b"\x7fELF") || head.starts_with(b"#!") => Some("a program"),
        () if is_binary => (!is_perfetto_trace(head)).then_some("not an export"),
        () => is_source.then_some("a source file"),
    }
}

/// A trace is a series of packets, each the byte 10, a length and that many bytes.
fn is_perfetto_trace(mut head: &[u8]) -> bool {
    let mut packets = 0;
    while let [10, rest @ ..] = head {
        head = rest;
        let Some(rest) = prost::decode_length_delimiter(&mut head).ok().and_then(|length| head.get(length..)) else {
            return packets > 0;
        };
        (head, packets) = (rest, packets + 1);
    }
    head.is_empty()
}
