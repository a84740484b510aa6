//! The page of `show --html`: a column for each pass.

use crate::support::html::escape;

/// What one pass left, or the figures at the end.
pub struct Column {
    pub title: String,
    pub note: String,
    pub text: String,
}

pub struct Unit {
    pub title: String,
    pub failure: Option<String>,
    pub columns: Vec<Column>,
}

pub fn page(title: &str, units: &[Unit]) -> String {
    let mut body = format!(
        "<header><h1><span class=\"brand\">Shadermill</span> {}</h1>\n\
         <p class=\"muted\">Click a title to fold its column, and a value or a register to find it everywhere. \
         Marked lines are not in the column before.</p>\n<button id=\"theme\" type=\"button\"></button></header>\n",
        escape(title)
    );
    for unit in units {
        body += &format!("<section><h2>{}</h2>\n", escape(&unit.title));
        body.extend(unit.failure.iter().map(|failure| format!("<p class=\"failure\">{}</p>\n", escape(failure))));
        body += "<div class=\"passes\">\n";
        for (index, Column { title, note, text }) in unit.columns.iter().enumerate() {
            let is_same = index > 0 && unit.columns[index - 1].text == *text;
            let (open, note) = if is_same { ("", "no change".to_owned()) } else { (" open", escape(note)) };
            body += &format!(
                "<details{open}><summary><b>{}</b> <span class=\"muted\">{note}</span></summary>\
                 <pre tabindex=\"0\">{}</pre></details>\n",
                escape(title),
                escape(text)
            );
        }
        body += "</div></section>\n";
    }
    crate::support::html::page(title, include_str!("passes.css"), &body, &[include_str!("passes.js")])
}
