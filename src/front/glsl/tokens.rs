//! GLSL as a list of tokens that can be edited in place.
//!
//! An edit replaces one token by any text, or by none. Printing copies what lay between the tokens, so every line
//! stays where it was and glslang's messages point at the user's file.

use std::borrow::Cow;
use std::ops::Range;

/// The front end's own names start with this. Messages and reflection leave it off.
pub const PREFIX: &str = "sm_0_";

pub struct Tokens<'a> {
    source: &'a str,
    spans: Vec<Range<usize>>,
    edited: Vec<Cow<'a, str>>,
}

impl<'a> Tokens<'a> {
    /// A token is a word, a number, a whole directive or any other single character.
    pub fn new(source: &'a str) -> Self {
        let bytes = source.as_bytes();
        let find = |from: usize, end: &str| source[from..].find(end).map_or(source.len(), |at| from + at);
        let run = |from: usize, test: fn(u8) -> bool| from + bytes[from..].iter().take_while(|&&b| test(b)).count();
        let mut spans = Vec::new();
        let mut at = 0;
        while at < bytes.len() {
            let start = at;
            let is_token;
            (at, is_token) = match bytes[at..] {
                [b'/', b'/', ..] => (find(at, "\n"), false),
                [b'/', b'*', ..] => (find(at + 2, "*/") + 2, false),
                [b' ' | b'\t'..=b'\r', ..] => (at + 1, false),
                [b'#', ..] => (at + directive_length(&source[at..find(at, "\n")]), true),
                [b'"', ..] => ((find(at + 1, "\"") + 1).min(find(at, "\n")), true),
                [b'0'..=b'9', ..] => (run(at, |byte| is_word_byte(byte) || byte == b'.'), true),
                [byte, ..] if is_word_byte(byte) => (run(at, is_word_byte), true),
                _ => (source.ceil_char_boundary(at + 1), true),
            };
            if is_token {
                spans.push(start..at);
            }
        }
        let edited = spans.iter().map(|span| Cow::Borrowed(&source[span.clone()])).collect();
        Self { source, spans, edited }
    }

    pub fn indices(&self) -> Range<usize> {
        0..self.spans.len()
    }

    /// The token as the source has it, whatever has replaced it. Past the end it is empty.
    pub fn get(&self, index: usize) -> &'a str {
        self.spans.get(index).map_or("", |span| &self.source[span.clone()])
    }

    pub fn before(&self, index: usize) -> &'a str {
        self.get(index.wrapping_sub(1))
    }

    /// The byte after the token.
    pub fn end(&self, index: usize) -> usize {
        self.spans[index].end
    }

    /// The number of line breaks in front of the token.
    pub fn line(&self, index: usize) -> u32 {
        self.source[..self.spans[index].start].matches('\n').count() as u32
    }

    pub fn replace(&mut self, index: usize, text: impl Into<Cow<'a, str>>) {
        self.edited[index] = text.into();
    }

    pub fn remove(&mut self, range: Range<usize>) {
        self.edited[range].fill(Cow::Borrowed(""));
    }

    pub fn prepend(&mut self, index: usize, text: &str) {
        self.edited[index].to_mut().insert_str(0, text);
    }

    pub fn append(&mut self, index: usize, text: &str) {
        self.edited[index].to_mut().push_str(text);
    }

    /// Marks the token as one of the front end's own names.
    pub fn rename(&mut self, index: usize) {
        self.replace(index, format!("{PREFIX}{}", self.get(index)));
    }

    /// The edited text of some tokens, on one line.
    pub fn text(&self, range: Range<usize>) -> String {
        self.edited[range].concat()
    }

    /// The bracket that closes the one at `open`.
    pub fn closing(&self, open: usize) -> Option<usize> {
        let mut depth = 0;
        (open..self.spans.len()).find(|&index| {
            depth += nesting(self.get(index));
            depth <= 0
        })
    }

    /// Splits `range` at the commas that are outside all brackets.
    pub fn split(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let mut parts = Vec::new();
        let mut start = range.start;
        let mut depth = 0;
        for index in range.clone() {
            depth += nesting(self.get(index));
            if depth == 0 && self.get(index) == "," {
                parts.push(start..index);
                start = index + 1;
            }
        }
        parts.push(start..range.end);
        parts.retain(|part| !part.is_empty());
        parts
    }

    /// The tokens of `range` that are outside all brackets, with the opening brackets.
    pub fn outermost(&self, range: Range<usize>) -> impl Iterator<Item = usize> {
        let mut depth = 0;
        range.filter(move |&index| {
            let outside = depth == 0;
            depth += nesting(self.get(index));
            outside
        })
    }

    /// The declarations at global scope, each without its semicolon. Function definitions are left out.
    pub fn declarations(&self) -> Vec<Range<usize>> {
        let mut declarations = Vec::new();
        let mut start = 0;
        for index in self.outermost(self.indices()) {
            match self.get(index) {
                ";" if index >= start => {
                    declarations.push(start..index);
                    start = index + 1;
                }
                "{" if self.before(index) == ")" => start = self.closing(index).map_or(usize::MAX, |end| end + 1),
                text if text.starts_with('#') && start == index => start += 1,
                _ => {}
            }
        }
        declarations
    }

    pub fn print(&self) -> String {
        let mut text = String::with_capacity(self.source.len() + 256);
        let mut end = 0;
        for (span, token) in self.spans.iter().zip(&self.edited) {
            text += &self.source[end..span.start];
            text += token;
            end = span.end;
        }
        text + &self.source[end..]
    }
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
}

/// The words of a directive: `["extension", "GL_X", "enable"]`. Any other token has none.
pub fn directive(token: &str) -> Vec<&str> {
    let words = token.strip_prefix('#').unwrap_or_default().split(|c: char| c.is_whitespace() || c == ':');
    words.filter(|word| !word.is_empty()).collect()
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

pub fn nesting(token: &str) -> i32 {
    match token {
        "(" | "[" | "{" => 1,
        ")" | "]" | "}" => -1,
        _ => 0,
    }
}

/// A directive ends with its line or at a comment, though not at the `//` of `#line 1 "a//b"`.
fn directive_length(line: &str) -> usize {
    let mut quoted = false;
    let comment = line.as_bytes().windows(2).position(|pair| {
        quoted ^= pair[0] == b'"';
        !quoted && matches!(pair, b"//" | b"/*")
    });
    comment.unwrap_or(line.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edits_keep_comments_and_lines() {
        let mut tokens = Tokens::new("/* é\n*/ #version 120 // a\nvarying\nfloat x=1.5e-3; /* open");
        assert_eq!(directive(tokens.get(0)), ["version", "120"]);
        tokens.replace(1, "in");
        assert_eq!(tokens.print(), "/* é\n*/ #version 120 // a\nin\nfloat x=1.5e-3; /* open");
    }

    #[test]
    fn declarations_skip_functions_and_span_blocks() {
        let tokens = Tokens::new("#line 1\nuniform B { int a; } b; void f() { int c; } int d = g(1, 2), e;");
        let texts: Vec<_> = tokens.declarations().into_iter().map(|range| tokens.text(range)).collect();
        assert_eq!(texts, ["uniformB{inta;}b", "intd=g(1,2),e"]);
    }
}
