//! Users' text on a terminal.

/// Names come from the input, and a terminal would obey the control characters in them.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "?")
}
