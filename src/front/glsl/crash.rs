//! Finds the statement of an HLSL source at which glslang crashes, by having it compile ever fewer of them.

use serde::{Deserialize, Serialize};

use super::tokens::{Tokens, directive, is_word};

/// What a helper says when it has compiled the first statements of a preprocessed text, and is still there.
#[derive(Serialize, Deserialize)]
pub struct Survival {
    /// How many the text has.
    statements: usize,
    /// Where the next one ends.
    next_place: String,
}

/// The place of the first statement that cannot be compiled. `attempt` takes a number of them, and gives `None` for a crash.
pub fn search(mut attempt: impl FnMut(usize) -> Option<Survival>) -> Option<String> {
    let mut survival = attempt(0)?;
    let mut sound = 0;
    let mut fatal = survival.statements;
    if attempt(fatal).is_some() {
        return None;
    }
    while fatal - sound > 1 {
        let middle = sound.midpoint(fatal);
        match attempt(middle) {
            Some(later) => {
                survival = later;
                sound = middle;
            }
            None => fatal = middle,
        }
    }
    Some(survival.next_place)
}

/// A place where a text can be cut off.
struct Cut<'a> {
    end: usize,
    /// The braces that are open there, and the type that the function around them returns.
    depth: usize,
    returned: &'a str,
}

/// A whole source with the first statements of `text`, and what to say if that compiles.
pub fn shortened(text: &str, statements: usize) -> (String, Survival) {
    let cuts = cuts(text);
    let start = statements.checked_sub(1).and_then(|last| cuts.get(last)).map_or(String::new(), |cut| {
        let returns = cut.depth > 0 && cut.returned != "void";
        let ending = if returns { format!("return ({})0;", cut.returned) } else { String::new() };
        format!("{} {ending} {}", &text[..cut.end], "}".repeat(cut.depth))
    });
    let next = cuts.get(statements).map_or(text.len(), |cut| cut.end);
    (start + "\n", Survival { statements: cuts.len(), next_place: last_place(&text[..next]) })
}

/// After each statement of a function, and after each declaration outside them.
fn cuts(text: &str) -> Vec<Cut<'_>> {
    let tokens = Tokens::new(text);
    let mut cuts = Vec::new();
    let mut depth = 0usize;
    let mut brackets = 0usize;
    let mut returned = None;
    for index in tokens.indices() {
        let token = tokens.get(index);
        let is_outside = depth == 0 && brackets == 0;
        match token {
            "(" if is_outside && index >= 2 && is_word(tokens.get(index - 2)) => returned = Some(tokens.get(index - 2)),
            "{" => depth += 1,
            "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        brackets = (brackets + usize::from(token == "(")).saturating_sub(usize::from(token == ")"));
        let ends_statement = token == ";" && brackets == 0 && (depth == 0 || returned.is_some());
        let ends_function = token == "}" && depth == 0 && returned.is_some();
        if ends_statement || ends_function {
            cuts.push(Cut { end: tokens.end(index), depth, returned: returned.unwrap_or_default() });
            returned = returned.filter(|_| depth > 0);
        }
    }
    cuts
}

/// The file and the line at which a preprocessed text ends.
fn last_place(text: &str) -> String {
    let mut file = "";
    let mut line = 0;
    for each in text.lines() {
        line += 1;
        if let ["line", number, ..] = directive(each.trim_start())[..] {
            line = number.parse().map_or(line, |next: u32| next.saturating_sub(1));
            file = each.split('"').nth(1).unwrap_or(file);
        }
    }
    format!("{file}:{line}")
}
