//! Pages of the manual that come from the code.

use crate::repository;

/// Checks that a page ends with `generated`, after its own introduction. With `UPDATE_DOCS=1`, makes it so.
#[track_caller]
pub fn assert_page_is_current(page: &str, generated: &str) {
    const MARK: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test --workspace -->\n";
    let path = repository().join("docs").join(page);
    let text = std::fs::read_to_string(&path).expect("the page exists");
    let current = format!("{}{MARK}{generated}", text.split(MARK).next().unwrap_or_default());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, current).expect("the page is writable");
    } else {
        assert!(text == current, "docs/{page} is stale: run this test with UPDATE_DOCS=1");
    }
}
