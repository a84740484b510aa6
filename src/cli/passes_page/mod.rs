//! The page of `show --html`: a column for the source, and one for each pass.

mod columns;

use std::fmt::Write;

pub use columns::Unit;
use columns::{Column, Line};

use crate::support::html::escape;

pub fn page(title: &str, units: &[Unit]) -> String {
    let mut body = format!(
        "<header><h1><span class=\"brand\">Shadermill</span> {}</h1>\n\
         <p class=\"muted\">Click a line to follow its source line through every pass, a value to find it in its column, \
         and a title to fold the column. Green lines are not in the column before.</p>\n\
         <button id=\"theme\" type=\"button\"></button></header>\n",
        escape(title)
    );
    for unit in units {
        body += &format!("<section><h2>{}</h2>\n", escape(&unit.title));
        body.extend(unit.failure.iter().map(|failure| format!("<p class=\"failure\">{}</p>\n", escape(failure))));
        body += "<div class=\"passes\">\n";
        for (index, Column { title, note, lines }) in unit.columns.iter().enumerate() {
            let is_same = index > 0 && unit.columns[index - 1].lines == *lines;
            let (open, note) = if is_same { ("", "no change".to_owned()) } else { (" open", escape(note)) };
            let title = escape(title);
            body += &format!(
                "<details{open} data-title=\"{title}\"><summary><b>{title}</b> <span class=\"muted\">{note}</span></summary>\
                 <pre tabindex=\"0\">"
            );
            for Line { text, location } in lines {
                let origin = location.map(|it| format!(" data-line=\"{}:{}\"", it.file(), it.line()));
                _ = write!(body, "<div{}>{}</div>", origin.unwrap_or_default(), escape(text));
            }
            body += "</pre></details>\n";
        }
        body += "</div></section>\n";
    }
    crate::support::html::page(title, include_str!("passes.css"), &body, &[include_str!("passes.js")])
}
