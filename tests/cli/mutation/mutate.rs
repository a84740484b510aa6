//! Small random changes to valid inputs. What is nearly right gets furthest.

use fastrand::Rng;

const NUMBERS: &str = "0 1 2 3 4 7 8 15 16 17 31 32 33 63 64 65 127 128 255 256 1024 65535 65536 2147483647 \
    2147483648 4294967295 4294967296 9223372036854775807 9223372036854775808 18446744073709551615 \
    18446744073709551616 -1 -2147483648 -9223372036854775808 0x 0xffffffff 0.0 -0.0 1e38 1e999 nan inf";
const MARKS: [&str; 24] = [
    "\0", "é", "\u{2003}", "\u{feff}", "\"", "'", "\\", "\n", "\r", "#", "(", ")", "[", "]", "{", "}", ",", ":", ";",
    "=", "%", "-", "*", " ",
];

fn pick<'a, T>(random: &mut Rng, items: &'a [T]) -> &'a T {
    &items[random.usize(..items.len())]
}

/// Words, numbers and single marks, each with the blanks that follow it.
fn tokens(text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_%$.".contains(c);
    let mut tokens = Vec::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let after = if is_word(first) { rest.trim_start_matches(is_word) } else { &rest[first.len_utf8()..] };
        let (token, next) = rest.split_at(rest.len() - after.trim_start_matches(' ').len());
        tokens.push(token);
        rest = next;
    }
    tokens
}

/// Drops, repeats or moves one item, or puts in one of `others`.
fn rearrange<T: Clone>(random: &mut Rng, items: &mut Vec<T>, others: &[T]) {
    let at = random.usize(..items.len());
    let near = (at + random.usize(1..4)).min(items.len() - 1);
    match random.u8(..7) {
        0 | 1 if items.len() > 1 => _ = items.remove(at),
        2 => items.insert(near, items[at].clone()),
        3 => items.swap(at, near),
        4 => items.insert(at, pick(random, items).clone()),
        5 => items[at] = pick(random, others).clone(),
        _ => items.insert(at, pick(random, others).clone()),
    }
}

/// Some whole lines of a text, with what is before and after them. Names that stand close together tend to fit.
fn window<'a>(random: &mut Rng, text: &'a str) -> [&'a str; 3] {
    const REACH: usize = 1000;
    let middle = random.usize(..text.len());
    let [start, end] = [middle.saturating_sub(REACH), middle + REACH].map(|at| text.floor_char_boundary(at));
    let start = text[..start].rfind('\n').map_or(0, |at| at + 1);
    let end = text[end..].find('\n').map_or(text.len(), |at| end + at + 1);
    [&text[..start], &text[start..end], &text[end..]]
}

/// Changes `text`, with words and lines from itself and from `other`.
pub fn text(random: &mut Rng, text: &str, other: &str) -> String {
    let [before, text, after] = window(random, text);
    let [_, other, _] = window(random, other);
    let mut text = text.to_owned();
    for _ in 0..*pick(random, &[1, 1, 1, 2, 2, 4]) {
        text = change_text(random, if text.is_empty() { other } else { &text }, other);
    }
    [before, &text, after].concat()
}

fn change_text(random: &mut Rng, text: &str, other: &str) -> String {
    let mut own = tokens(text);
    let foreign = tokens(other);
    let is_number = |token: &str| token.starts_with(|first: char| first.is_ascii_digit());
    let words = Vec::from_iter((0..own.len()).filter(|&at| own[at].contains(|c: char| c.is_ascii_alphanumeric())));
    let numbers = Vec::from_iter(words.iter().copied().filter(|&at| is_number(own[at])));
    let (at, replacement) = match random.u8(..16) {
        0..=3 if !numbers.is_empty() => {
            (*pick(random, &numbers), *pick(random, &Vec::from_iter(NUMBERS.split_whitespace())))
        }
        // A word that stands after the same token elsewhere is likely to be of the same kind.
        4..=9 if !words.is_empty() => {
            let at = *pick(random, &words);
            let source = if random.bool() { &own } else { &foreign };
            let kind = |token: &str| token.starts_with(['%', '$']) || is_number(token);
            let before = own[at.saturating_sub(1)];
            let fits = |pair: &&[&str]| kind(pair[1]) == kind(own[at]) && (pair[0] == before || kind(pair[1]));
            let alike = Vec::from_iter(source.windows(2).filter(fits).map(|pair| pair[1]));
            (at, *pick(random, if alike.is_empty() { source } else { &alike }))
        }
        10 => {
            own.insert(random.usize(..=own.len()), *pick(random, &MARKS));
            return own.concat();
        }
        11 if random.u8(..4) == 0 => return text[..text.floor_char_boundary(random.usize(..text.len()))].to_owned(),
        11 | 12 => {
            rearrange(random, &mut own, &foreign);
            return own.concat();
        }
        _ => {
            let mut lines = Vec::from_iter(text.split_inclusive('\n'));
            rearrange(random, &mut lines, &Vec::from_iter(other.split_inclusive('\n')));
            return lines.concat();
        }
    };
    let blanks = &own[at][own[at].trim_end_matches(' ').len()..];
    [&own[..at].concat(), replacement.trim_end_matches(' '), blanks, &own[at + 1..].concat()].concat()
}

/// Each `name=value` in some IR texts.
pub fn ir_fields(texts: &[String]) -> Vec<&str> {
    let words = texts.iter().flat_map(|text| text.split_whitespace());
    let fields = words.filter(|word| word.len() > 1 && word.contains('=') && !word.starts_with("line="));
    Vec::from_iter(std::collections::BTreeSet::from_iter(fields))
}

/// Gives one field of an instruction the value that it has in another, which is seldom a mistake of syntax.
pub fn ir_field(random: &mut Rng, text: &str, fields: &[&str]) -> Option<String> {
    let name = |field: &str| field.split_once('=').map(|(name, _)| name.to_owned());
    let own =
        random.choice(Vec::from_iter(text.split_whitespace().filter(|word| fields.binary_search(word).is_ok())))?;
    let new = random.choice(Vec::from_iter(fields.iter().filter(|field| name(field) == name(own))))?;
    let (at, _) = random.choice(Vec::from_iter(text.match_indices(own)))?;
    Some([&text[..at], new, &text[at + own.len()..]].concat())
}

pub fn bytes(random: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.u8(1..3) {
        let at = random.usize(..bytes.len());
        match random.u8(..16) {
            0 => bytes.truncate(at + 1),
            1 => rearrange(random, &mut bytes, &[0, 0x7f, 0x80, 0xff]),
            2..=4 => bytes[at] ^= 1 << random.u8(..8),
            5..=7 => bytes[at] = *pick(random, &bytes),
            8 | 9 => bytes[at] = random.u8(..),
            _ => bytes[at] = bytes[at].wrapping_add_signed(random.i8(-3..=3)),
        }
    }
    bytes
}

/// Changes the words and instructions of a SPIR-V module, and mostly keeps the lengths right.
pub fn spirv(random: &mut Rng, module: &[u8]) -> Vec<u8> {
    const LINE: u32 = 8;
    let words = Vec::from_iter(module.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
    let (header, mut rest) = words.split_at(5);
    let mut instructions = Vec::new();
    while let Some(&first) = rest.first() {
        let instruction = rest.split_off(..first as usize >> 16).unwrap();
        instructions.extend((first & 0xffff != LINE).then(|| instruction.to_vec()));
    }
    let originals = instructions.clone();
    for _ in 0..*pick(random, &[1, 1, 1, 2, 2, 4]) {
        let at = random.usize(..instructions.len());
        let instruction = &mut instructions[at];
        let index = random.usize(1..instruction.len().max(2)).min(instruction.len() - 1);
        let opcode = instruction[0] as u16;
        let twins = Vec::from_iter(originals.iter().filter(|other| other[0] as u16 == opcode && other.len() > index));
        let word = &mut instruction[index];
        match random.u8(..16) {
            0..=3 if !twins.is_empty() => *word = pick(random, &twins)[index],
            0..=5 => *word = word.wrapping_add_signed(random.i32(-4..=4)),
            6 => *word = random.u32(..header[3]),
            7 => *word ^= 1 << random.u8(..32),
            8 => *word = *pick(random, &[0, 1, 2, 3, 4, 8, 16, 32, 64, 0xffff, 1 << 30, 1 << 31, u32::MAX]),
            9 => instruction[0] = opcode.wrapping_add_signed(random.i16(-8..=8)).into(),
            10 => instruction[0] = if random.bool() { random.u32(..400) } else { pick(random, &originals)[0] },
            11 if random.bool() => instruction.truncate(index.max(1)),
            11 => instruction.push(random.u32(..header[3])),
            _ => rearrange(random, &mut instructions, &originals),
        }
    }
    instructions.iter_mut().for_each(|words| words[0] = (words.len() as u32) << 16 | words[0] & 0xffff);
    let module = Vec::from_iter(header.iter().chain(instructions.iter().flatten()).flat_map(|word| word.to_le_bytes()));
    if random.u8(..16) == 0 { bytes(random, &module) } else { module }
}
