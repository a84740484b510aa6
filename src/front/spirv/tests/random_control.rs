//! Seeded programs of nested branches, loops, switches, calls and exits, checked against their plain meaning.

use std::fmt::Write;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::{assemble, assert_computes, rewrite};
use crate::back::amd::isa::tests::run_tool;

/// A program's state is one number and an array of four. Each test and update depends on all earlier ones.
enum Statement {
    /// `state = state * 3 + n`.
    Mix(u32),
    /// Exchanges the state with the element that it picks, and adds the two.
    Exchange,
    /// On one bit of the state.
    If(u32, Vec<Statement>, Vec<Statement>),
    /// Of three trips.
    Loop(Vec<Statement>),
    /// On the state modulo 4. Each case has its literal, or is the default, and falls into the next unless it exits.
    Switch(Vec<(Option<u32>, Vec<Statement>)>),
    Call(Vec<Statement>),
    Exit(Exit),
}

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Break,
    Continue,
    Return,
}

fn generate(random: &mut TestRng, depth: u32, exits: &[Exit]) -> Vec<Statement> {
    let mut statements = Vec::new();
    for _ in 0..random.next_u32() % 3 + u32::from(depth > 3) {
        let kind = random.next_u32() % if depth == 0 { 2 } else { 8 };
        let number = random.next_u32();
        let mut inner = |exits: &[Exit]| generate(random, depth - 1, exits);
        statements.push(match kind {
            0 => Statement::Mix(number % 5),
            1 => Statement::Exchange,
            2 => Statement::Loop(inner(&[Exit::Break, Exit::Continue, Exit::Return])),
            3 => {
                let exits = [exits, &[Exit::Break; 2]].concat();
                let case = |literal| (Some(literal).filter(|&literal| literal != number % 5), inner(&exits));
                Statement::Switch((0..3).map(case).collect())
            }
            4 => Statement::Call(inner(&[Exit::Return])),
            _ => Statement::If(number % 4, inner(exits), inner(exits)),
        });
    }
    statements.extend(
        exits
            .get(random.next_u32() as usize % (3 * exits.len()))
            .filter(|_| depth < 4)
            .map(|&exit| Statement::Exit(exit)),
    );
    statements
}

fn evaluate(statements: &[Statement], state: &mut u32, array: &mut [u32; 4]) -> Result<(), Exit> {
    for statement in statements {
        match statement {
            Statement::Mix(number) => *state = state.wrapping_mul(3).wrapping_add(*number),
            Statement::Exchange => {
                *state = state.wrapping_add(std::mem::replace(&mut array[*state as usize % 4], *state))
            }
            Statement::If(bit, yes, no) => evaluate(if *state >> bit & 1 == 1 { yes } else { no }, state, array)?,
            Statement::Loop(body) => {
                for _ in 0..3 {
                    match evaluate(body, state, array) {
                        Err(Exit::Break) => break,
                        Err(Exit::Return) => return Err(Exit::Return),
                        _ => *state = state.wrapping_add(1),
                    }
                }
            }
            Statement::Switch(cases) => {
                let position = |literal| cases.iter().position(|case| case.0 == literal);
                let first = position(Some(*state % 4)).or(position(None)).unwrap_or(cases.len());
                let ended = cases[first..].iter().try_for_each(|case| evaluate(&case.1, state, array));
                ended.or_else(|exit| if exit == Exit::Break { Ok(()) } else { Err(exit) })?;
            }
            Statement::Call(body) => {
                let _returned = evaluate(body, state, array);
                *state ^= 1;
            }
            Statement::Exit(exit) => return Err(*exit),
        }
    }
    Ok(())
}

/// Writes a program as glslang would.
#[derive(Default)]
struct Text {
    functions: String,
    globals: String,
    count: u32,
}

impl Text {
    /// A function that takes the state and returns it.
    fn function(&mut self, name: u32, body: &[Statement]) {
        let mut text = format!(
            "%f{name} = Function %uint 0 %step; %p{name} = FunctionParameter %uint; %l{name} = Label
            %s{name} = Variable %local 7; Store %s{name} %p{name};"
        );
        let state = format!("%s{name}");
        if self.block(&mut text, body, &state, ["", ""]) {
            self.block(&mut text, &[Statement::Exit(Exit::Return)], &state, ["", ""]);
        }
        self.functions += &(text + "FunctionEnd;");
    }

    /// `targets` are those of `break` and `continue`. Says whether the last block is still open.
    fn block(&mut self, out: &mut String, statements: &[Statement], state: &str, targets: [&str; 2]) -> bool {
        for statement in statements {
            self.count += 1;
            let n = self.count;
            let end = format!("%end{n}");
            let nested = |this: &mut Self, out: &mut String, label: &str, body, targets, next: &str| {
                write!(out, "{label} = Label;").unwrap();
                if this.block(out, body, state, targets) {
                    write!(out, "Branch {next};").unwrap();
                }
            };
            *out += &format!("%v{n} = Load %uint {state}; %low{n} = BitwiseAnd %uint %v{n} %3;");
            let mut new_state = true;
            match statement {
                Statement::Mix(number) => {
                    *out += &format!("%t{n} = IMul %uint %v{n} %3; %w{n} = IAdd %uint %t{n} %{number};")
                }
                Statement::Exchange => {
                    *out += &format!(
                        "%e{n} = AccessChain %own %array %low{n}; %t{n} = Load %uint %e{n}; Store %e{n} %v{n}
                        %w{n} = IAdd %uint %t{n} %v{n};"
                    );
                }
                Statement::Call(body) => {
                    self.function(n, body);
                    *out += &format!("%t{n} = FunctionCall %uint %f{n} %v{n}; %w{n} = BitwiseXor %uint %t{n} %1;");
                }
                Statement::Exit(exit) => {
                    *out += &targets
                        .get(*exit as usize)
                        .map_or(format!("ReturnValue %v{n};"), |to| format!("Branch {to};"));
                    return false;
                }
                Statement::If(bit, yes, no) => {
                    // Some arms meet before their merge block.
                    let merge = if n.is_multiple_of(3) { format!("%late{n}") } else { end.clone() };
                    *out += &format!(
                        "%t{n} = ShiftRightLogical %uint %v{n} %{bit}; %b{n} = BitwiseAnd %uint %t{n} %1
                        %c{n} = INotEqual %bool %b{n} %0; SelectionMerge {merge} 0; BranchConditional %c{n} %y{n} %n{n};"
                    );
                    nested(self, out, &format!("%y{n}"), yes, targets, &end);
                    nested(self, out, &format!("%n{n}"), no, targets, &end);
                    new_state = merge != end;
                    if new_state {
                        *out += &format!("{end} = Label; %w{n} = Load %uint {state}; Branch {merge}; {merge} = Label;");
                    }
                }
                Statement::Loop(body) => {
                    let next = format!("%next{n}");
                    self.globals += &format!("%i{n} = Variable %own 6;");
                    *out += &format!(
                        "Store %i{n} %0; Branch %h{n}; %h{n} = Label; %t{n} = Load %uint %i{n}
                        %c{n} = ULessThan %bool %t{n} %3; LoopMerge {end} {next} 0; BranchConditional %c{n} %y{n} {end};"
                    );
                    nested(self, out, &format!("%y{n}"), body, [&end, &next], &next);
                    *out += &format!(
                        "{next} = Label; %u{n} = IAdd %uint %t{n} %1; Store %i{n} %u{n}
                        %a{n} = Load %uint {state}; %b{n} = IAdd %uint %a{n} %1; Store {state} %b{n}; Branch %h{n};"
                    );
                    new_state = false;
                }
                Statement::Switch(cases) => {
                    let label = |index| if index < cases.len() { format!("%case{n}_{index}") } else { end.clone() };
                    let default = label(cases.iter().position(|case| case.0.is_none()).unwrap_or(cases.len()));
                    let pairs: String = cases
                        .iter()
                        .enumerate()
                        .filter_map(|(index, case)| Some(format!(" {} {}", case.0?, label(index))))
                        .collect();
                    *out += &format!("SelectionMerge {end} 0; Switch %low{n} {default}{pairs};");
                    for (index, case) in cases.iter().enumerate() {
                        nested(self, out, &label(index), &case.1, [&end, targets[1]], &label(index + 1));
                    }
                    new_state = false;
                }
            }
            *out += &if new_state { format!("Store {state} %w{n};") } else { format!("{end} = Label;") };
        }
        true
    }
}

fn assert_valid(words: &[u32]) {
    run_tool("spirv-val", &["-"], &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>());
}

#[test]
fn random_programs_keep_their_meaning() {
    let inputs: Vec<u32> = (0..32).collect();
    for seed in 0..=u8::MAX {
        let program = generate(&mut TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]), 4, &[Exit::Return]);
        let mut text = Text::default();
        text.function(0, &program);
        let globals = "%step = TypeFunction %uint %uint; %own = TypePointer 6 %uint; %Array = TypeArray %uint %4
            %to_array = TypePointer 6 %Array; %zeros = ConstantNull %Array; %array = Variable %to_array 6 %zeros;";
        let main = "%y = FunctionCall %uint %f0 %x; Store %slot %y; Return; FunctionEnd;";
        let words = assemble("", &format!("{globals}{}", text.globals), &format!("{main}{}", text.functions));
        let meaning = |&(mut state): &u32| {
            let _returned = evaluate(&program, &mut state, &mut [0; 4]);
            state
        };
        println!("seed {seed}");
        if seed % 8 == 0 {
            [false, true].into_iter().for_each(|unoptimized| assert_valid(&rewrite(&words, unoptimized)));
        }
        assert_computes(&words, &inputs, &inputs.iter().map(meaning).collect::<Vec<_>>());
    }
}
