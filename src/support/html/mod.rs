//! Self-contained HTML pages: what the dashboard and `show --html` share.

use std::fmt::Write;

/// A page may load nothing, whatever its data holds.
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:";

/// Makes text safe between tags and in a quoted attribute.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// `title` is text, and `body` is HTML. The `scripts` share one scope, after those that every page has.
pub fn page(title: &str, style: &str, body: &str, scripts: &[&str]) -> String {
    let title = escape(title);
    let base = include_str!("base.css");
    let mut html = format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
         <title>{title}</title>\n<style>\n{base}{style}</style>\n</head>\n<body>\n{body}"
    );
    for script in [include_str!("base.js"), include_str!("diff.js")].iter().chain(scripts) {
        writeln!(html, "<script>\n\"use strict\";\n{script}</script>").expect("a string takes any text");
    }
    html + "</body>\n</html>\n"
}
