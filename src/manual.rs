//! Keeps the generated parts of the manual current.

/// Asserts that a page ends with `generated`, from the first `start` on. With `UPDATE_MANUAL` set,
/// makes it so.
pub fn assert_current(page: &str, start: &str, generated: &str) {
    let path = format!("{}/docs/{page}", env!("CARGO_MANIFEST_DIR"));
    let manual = std::fs::read_to_string(&path).unwrap();
    let current = manual.split(start).next().unwrap().to_owned() + generated;
    if std::env::var_os("UPDATE_MANUAL").is_some() {
        std::fs::write(path, current).unwrap();
    } else {
        let update = "UPDATE_MANUAL=1 cargo test --lib the_manual";
        assert!(manual == current, "{path} is stale; `{update}` rewrites it");
    }
}
