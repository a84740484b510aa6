//! What `show --loops` says of one loop.

use crate::analysis::induction::{Count, Loop};
use crate::ir::{Op, Value, text};

pub fn describe(analysis: &mut Loop, count: Count) -> String {
    let function = analysis.function;
    let numbers = text::numbers(function, |value| analysis.liveness.is_kept(function, value));
    let phis = Vec::from(analysis.phis());
    let variables: Vec<_> =
        phis.into_iter().map(|phi| (phi, analysis.class(phi), analysis.range(phi, count))).collect();
    let expressions = &*analysis.expressions();
    let name = |value: Value| {
        if function.op(value) == Op::Undef { "undef".to_owned() } else { format!("%{}", numbers[value]) }
    };
    let spell = |expr| expressions.text(expr, &name);
    let unless_true = |words: &str, condition| {
        if expressions.as_constant(condition) == Some(1) {
            String::new()
        } else {
            format!("{words} {}", spell(condition))
        }
    };
    let mut out = match count {
        Count::Exact(count) => format!("  trips: {count}\n"),
        Count::Symbolic { count, entered, finite, most } => {
            let most = most.map_or(String::new(), |most| format!(", at most {most}"));
            format!(
                "  trips: {}{}{}{most}\n",
                spell(count),
                unless_true(", entered if", entered),
                unless_true(", finite if", finite)
            )
        }
        Count::AtMost(most) => format!("  trips: at most {most}\n"),
        Count::Guess(guess) => format!("  trips: perhaps {guess}\n"),
        _ => format!("  trips: {}\n", count.kind()),
    };
    for (phi, class, range) in variables {
        let range = range
            .filter(|&range| range != (0, function.ty(phi).mask()))
            .map_or(String::new(), |(low, high)| format!(", in [{low}, {high}]"));
        out += &format!("  {} {}{range}\n", name(phi), class.text(&spell));
    }
    out
}
