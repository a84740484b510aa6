//! Rewrites what HLSL 2021 has, and what DXC allows, into what glslang reads. The text has been preprocessed.

use std::ops::Range;

use super::tokens::{Tokens, is_word};

/// Every line stays where it is.
pub fn rewrite(text: &str) -> String {
    let mut tokens = Tokens::new(text);
    // glslang evaluates all operands of these operators, lane by lane, as the functions do.
    // It misreads `(vector<uint, 2>(1, 2))`, so there are no more parentheses than precedence asks for.
    for (name, operators, end) in
        [("select", &[") ?", ":"][..], ""), ("and", &[") && ("], ")"), ("or", &[") || ("], ")")]
    {
        for call in calls(&tokens, name, operators.len() + 1) {
            if tokens.before(call.name) == "." {
                continue;
            }
            tokens.replace(call.name, "(");
            for (argument, operator) in call.arguments.iter().zip(operators) {
                tokens.replace(argument.end, *operator);
            }
            tokens.append(call.closing, end);
        }
    }
    // glslang crashes on a scalar where these take a vector.
    for (name, vector) in [("Store2", "uint2"), ("Store3", "uint3"), ("Store4", "uint4")] {
        for call in calls(&tokens, name, 2) {
            tokens.append(call.arguments[0].end, &format!("({vector})("));
            tokens.prepend(call.closing, ")");
        }
    }
    tokens.print()
}

/// The places of a call's tokens.
struct Call {
    name: usize,
    arguments: Vec<Range<usize>>,
    closing: usize,
}

/// The calls with so many arguments. There are none if the source has a function of that name itself.
fn calls(tokens: &Tokens, name: &str, count: usize) -> Vec<Call> {
    let places = Vec::from_iter(tokens.indices().filter(|&at| tokens.get(at) == name && tokens.get(at + 1) == "("));
    let is_declaration =
        |&at: &usize| is_word(tokens.before(at)) && !matches!(tokens.before(at), "return" | "else" | "do");
    if places.iter().any(is_declaration) {
        return Vec::new();
    }
    let call = |name: usize| {
        let closing = tokens.closing(name + 1)?;
        let arguments = arguments(tokens, name + 2..closing);
        (arguments.len() == count).then_some(Call { name, arguments, closing })
    };
    places.into_iter().filter_map(call).collect()
}

/// The comma in `vector<float, 3>` parts no arguments.
fn arguments(tokens: &Tokens, range: Range<usize>) -> Vec<Range<usize>> {
    let mut arguments: Vec<Range<usize>> = Vec::new();
    for part in tokens.split(range) {
        let before = |distance: usize| tokens.get(part.start.wrapping_sub(distance));
        let is_size = [before(4), before(3)] == ["vector", "<"]
            || [before(4), before(3)] == ["matrix", "<"]
            || [before(6), before(5)] == ["matrix", "<"];
        match arguments.last_mut() {
            Some(last) if is_size => last.end = part.end,
            _ => arguments.push(part),
        }
    }
    arguments
}
