//! The functions of one row: what they take and give, and what they compute. SQLite knows each as `scalar_NAME`.

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use rusqlite::Connection;
use rusqlite::functions::{self, FunctionFlags};
use smallvec::SmallVec;

use super::aggregates;
use super::cell::Cell::{self, Float, Int, List, Null, Text};
use super::cell::answer;
use super::term::Type;

pub const OVERFLOW: &str = "an integer does not fit 64 bits; cast the operands to DOUBLE";

/// The type of a function's result.
#[derive(Clone, Copy)]
pub enum Gives {
    Always(Type),
    /// That of the first argument.
    First,
    /// The common type of the numbers that it takes.
    Widest,
    /// As `Widest`, but booleans stay booleans.
    Bits,
    /// That of the items of the list that it takes, or of their sum.
    Item,
    Total,
}

pub struct Signature {
    /// With spaces between them.
    names: &'static str,
    /// `Float` stands for any number.
    pub takes: &'static [Type],
    /// How many of the last may be left out.
    pub optional: usize,
    pub gives: Gives,
    /// It never sees null.
    compute: fn(&str, &[Cell]) -> Result<Cell>,
}

const NUMBER: Type = Type::Float;
const INT: Type = Type::Int;
const TEXT: Type = Type::Text;
const LIST: Type = Type::List(&Type::Null);
const NUMBERS: Type = Type::List(&Type::Float);

const fn define(
    names: &'static str,
    takes: &'static [Type],
    optional: usize,
    gives: Gives,
    compute: fn(&str, &[Cell]) -> Result<Cell>,
) -> Signature {
    Signature { names, takes, optional, gives, compute }
}

const FLOAT_FUNCTIONS: &str = "acos acosd asin asind atan atand cbrt cos cosd cot cotd degrees exp ln log10 log1p log2 \
                               radians sin sind sqrt tan tand";

const SIGNATURES: &[Signature] = &[
    define("add subtract multiply mod pow", &[NUMBER, NUMBER], 0, Gives::Widest, arithmetic),
    define("div", &[NUMBER, NUMBER], 0, Gives::Always(INT), arithmetic),
    define("abs negate sign ceil floor", &[NUMBER], 0, Gives::First, arithmetic),
    define("round trunc", &[NUMBER, INT], 1, Gives::First, round),
    define("bit_and bit_or bit_xor", &[INT, INT], 0, Gives::Bits, arithmetic),
    define("bit_not bit_count", &[INT], 0, Gives::Always(INT), arithmetic),
    define("divide log atan2 atan2d", &[NUMBER, NUMBER], 0, Gives::Always(NUMBER), float),
    define(FLOAT_FUNCTIONS, &[NUMBER], 0, Gives::Always(NUMBER), float),
    define("lower upper reverse", &[TEXT], 0, Gives::First, text),
    define("trim ltrim rtrim", &[TEXT, TEXT], 1, Gives::First, text),
    define("length octet_length bit_length", &[TEXT], 0, Gives::Always(INT), text),
    define("left right", &[TEXT, INT], 0, Gives::First, text),
    define("substr", &[TEXT, INT, INT], 1, Gives::First, text),
    define("lpad rpad", &[TEXT, INT, TEXT], 1, Gives::First, text),
    define("starts_with ends_with", &[TEXT, TEXT], 0, Gives::Always(Type::Bool), text),
    define("strpos", &[TEXT, TEXT], 0, Gives::Always(INT), text),
    define("replace", &[TEXT, TEXT, TEXT], 0, Gives::First, text),
    define("split_part", &[TEXT, TEXT, INT], 0, Gives::First, text),
    define("string_to_array", &[TEXT, TEXT], 0, Gives::Always(Type::List(&TEXT)), text),
    define("regexp_like", &[TEXT, TEXT, TEXT], 1, Gives::Always(Type::Bool), text),
    define("array_get", &[LIST, INT], 0, Gives::Item, list),
    define("array_length", &[LIST], 0, Gives::Always(INT), list),
    define("array_lower array_upper", &[LIST], 0, Gives::Item, list),
    define("array_reverse array_unique", &[LIST], 0, Gives::First, list),
    define("array_sum", &[NUMBERS], 0, Gives::Total, list),
    define("array_mean", &[NUMBERS], 0, Gives::Always(NUMBER), list),
    define("array_to_string", &[LIST, TEXT], 0, Gives::Always(TEXT), list),
];

/// Those whose types the translation checks by itself. They see null.
const SPECIAL: &str = "array_contains concat_ws converted greatest least list places to_float to_integer to_text";

pub fn signature(name: &str) -> Option<&'static Signature> {
    SIGNATURES.iter().find(|signature| signature.names.split(' ').any(|known| known == name))
}

pub fn register(database: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    for name in SIGNATURES.iter().map(|signature| signature.names).chain([SPECIAL]).flat_map(|names| names.split(' ')) {
        let signature = signature(name);
        database.create_scalar_function(format!("scalar_{name}").as_str(), -1, flags, move |context| {
            let cells: SmallVec<[Cell; 3]> =
                (0..context.len()).map(|index| Cell::decode(context.get_raw(index))).collect();
            answer(match signature {
                None => special(name, &cells),
                Some(_) if cells.iter().any(Cell::is_null) => Ok(Null),
                Some(_) if name == "regexp_like" => matches(context, &cells),
                Some(signature) => (signature.compute)(name, &cells),
            })
        })?;
    }
    Ok(())
}

fn truth(is_true: bool) -> Cell {
    Int(is_true.into())
}

fn misuse(name: &str) -> Result<Cell> {
    bail!("`{name}` cannot take these arguments")
}

/// Division rounds down, and a remainder has the sign of the divisor.
fn arithmetic(name: &str, cells: &[Cell]) -> Result<Cell> {
    let result = match (name, cells) {
        ("add", [Int(a), Int(b)]) => a.checked_add(*b),
        ("subtract", [Int(a), Int(b)]) => a.checked_sub(*b),
        ("multiply", [Int(a), Int(b)]) => a.checked_mul(*b),
        ("div" | "mod", [Int(_), Int(0)]) => return Ok(Null),
        ("div", [Int(a), Int(b)]) => Some((a * b.signum()).div_euclid(b.abs())),
        ("mod", [Int(a), Int(b)]) => Some((a % b + b) % b),
        ("pow", [Int(a), Int(b)]) => a.checked_pow(
            u32::try_from(*b).ok().with_context(|| format!("for the power {b}, cast the base to DOUBLE"))?,
        ),
        ("bit_and", [Int(a), Int(b)]) => Some(a & b),
        ("bit_or", [Int(a), Int(b)]) => Some(a | b),
        ("bit_xor", [Int(a), Int(b)]) => Some(a ^ b),
        ("bit_not", [Int(a)]) => Some(!a),
        ("bit_count", [Int(a)]) => Some((*a as u64).count_ones().into()),
        ("abs", [Int(a)]) => Some(a.abs()),
        ("negate", [Int(a)]) => Some(-a),
        ("sign", [Int(a)]) => Some(a.signum()),
        ("ceil" | "floor", [Int(a)]) => Some(*a),
        ("div", _) => float(name, cells)?.float().filter(|it| it.is_finite()).map(|quotient| quotient as i128),
        _ => return float(name, cells),
    };
    result.map(Int).context(OVERFLOW)
}

fn float(name: &str, cells: &[Cell]) -> Result<Cell> {
    let numbers: SmallVec<[f64; 2]> = cells.iter().filter_map(Cell::float).collect();
    Ok(Float(match (name, &numbers[..]) {
        ("add", &[a, b]) => a + b,
        ("subtract", &[a, b]) => a - b,
        ("multiply", &[a, b]) => a * b,
        ("divide", &[a, b]) => a / b,
        ("div", &[a, b]) => (a / b).floor(),
        ("mod", &[a, b]) => a - b * (a / b).floor(),
        ("pow", &[a, b]) => a.powf(b),
        ("log", &[a, base]) => a.log(base),
        ("atan2", &[a, b]) => a.atan2(b),
        ("atan2d", &[a, b]) => a.atan2(b).to_degrees(),
        ("abs", &[a]) => a.abs(),
        ("negate", &[a]) => -a,
        ("sign", &[a]) if a == 0.0 => a,
        ("sign", &[a]) => a.signum(),
        ("ceil", &[a]) => a.ceil(),
        ("floor", &[a]) => a.floor(),
        ("sqrt", &[a]) => a.sqrt(),
        ("cbrt", &[a]) => a.cbrt(),
        ("exp", &[a]) => a.exp(),
        ("ln", &[a]) => a.ln(),
        ("log1p", &[a]) => a.ln_1p(),
        ("log2", &[a]) => a.log(2.0),
        ("log10", &[a]) => a.log(10.0),
        ("degrees", &[a]) => a.to_degrees(),
        ("radians", &[a]) => a.to_radians(),
        ("sin", &[a]) => a.sin(),
        ("cos", &[a]) => a.cos(),
        ("tan", &[a]) => a.tan(),
        ("cot", &[a]) => a.tan().recip(),
        ("asin", &[a]) => a.asin(),
        ("acos", &[a]) => a.acos(),
        ("atan", &[a]) => a.atan(),
        ("sind", &[a]) => a.to_radians().sin(),
        ("cosd", &[a]) => a.to_radians().cos(),
        ("tand", &[a]) => a.to_radians().tan(),
        ("cotd", &[a]) => a.to_radians().tan().recip(),
        ("asind", &[a]) => a.asin().to_degrees(),
        ("acosd", &[a]) => a.acos().to_degrees(),
        ("atand", &[a]) => a.atan().to_degrees(),
        _ => return misuse(name),
    }))
}

/// A half goes to the even neighbour.
fn round(name: &str, cells: &[Cell]) -> Result<Cell> {
    let decimals = cells.get(1).and_then(Cell::integer).unwrap_or(0);
    ensure!(decimals >= 0, "`{name}` takes no negative count of decimals");
    let Float(value) = cells[0] else { return Ok(cells[0].clone()) };
    let scale = 10_f64.powi(decimals.min(400) as i32);
    let rounded = if name == "round" { (value * scale).round_ties_even() } else { (value * scale).trunc() } / scale;
    Ok(Float(if rounded.is_finite() { rounded } else { value }))
}

/// Places count characters, from 1.
fn text(name: &str, cells: &[Cell]) -> Result<Cell> {
    let [Text(text), rest @ ..] = cells else { return misuse(name) };
    let length = || text.chars().count() as i128;
    let between = |start: i128, end: i128| {
        let start = start.max(0);
        Text(text.chars().skip(start as usize).take((end - start).max(0) as usize).collect())
    };
    let is_trimmed = |letter: char| if let [Text(set)] = rest { set.contains(letter) } else { letter.is_whitespace() };
    Ok(match (name, rest) {
        ("lower", []) => Text(text.to_lowercase()),
        ("upper", []) => Text(text.to_uppercase()),
        ("reverse", []) => Text(text.chars().rev().collect()),
        ("trim", _) => Text(text.trim_matches(is_trimmed).to_owned()),
        ("ltrim", _) => Text(text.trim_start_matches(is_trimmed).to_owned()),
        ("rtrim", _) => Text(text.trim_end_matches(is_trimmed).to_owned()),
        ("length", []) => Int(length()),
        ("octet_length", []) => Int(text.len() as i128),
        ("bit_length", []) => Int(text.len() as i128 * 8),
        ("left", &[Int(count)]) => between(0, if count < 0 { length() + count } else { count }),
        ("right", &[Int(count)]) => between(if count < 0 { -count } else { length() - count }, length()),
        ("substr", &[Int(start)]) => between(start - 1, length()),
        ("substr", &[Int(start), Int(count)]) if count >= 0 => between(start - 1, start - 1 + count),
        ("lpad" | "rpad", &[Int(width), ..]) if width <= length() => between(0, width),
        ("lpad" | "rpad", [Int(width), filler @ ..]) if *width <= u16::MAX.into() => {
            let filler = if let [Text(filler)] = filler { filler } else { " " };
            let padding = String::from_iter(filler.chars().cycle().take((width - length()) as usize));
            Text(if name == "lpad" { padding + text } else { text.clone() + &padding })
        }
        ("starts_with", [Text(part)]) => truth(text.starts_with(part)),
        ("ends_with", [Text(part)]) => truth(text.ends_with(part)),
        ("strpos", [Text(part)]) => Int(text.find(part).map_or(0, |at| text[..at].chars().count() as i128 + 1)),
        ("replace", [Text(old), Text(new)]) => Text(text.replace(old, new)),
        ("split_part", [Text(separator), Int(place)]) => {
            item(&split(text, separator), *place).cloned().unwrap_or(Text(String::new()))
        }
        ("string_to_array", [Text(separator)]) => List(split(text, separator)),
        _ => return misuse(name),
    })
}

fn split(text: &str, separator: &str) -> Vec<Cell> {
    let parts = text.split(separator).filter(|part| !separator.is_empty() || !part.is_empty());
    parts.map(|part| Text(part.to_owned())).collect()
}

/// SQLite keeps the compiled pattern for as long as the argument stays the same.
fn matches(context: &functions::Context, cells: &[Cell]) -> Result<Cell> {
    let [Text(text), Text(pattern), flags @ ..] = cells else { return misuse("regexp_like") };
    let pattern = match flags {
        [Text(flags)] if !flags.is_empty() => format!("(?{flags}){pattern}"),
        _ => pattern.clone(),
    };
    let regex = match context.get_aux::<Regex>(1)?.filter(|regex| regex.as_str() == pattern) {
        Some(regex) => regex,
        None => context.set_aux(1, Regex::new(&pattern)?)?,
    };
    Ok(truth(regex.is_match(text)))
}

/// The first is at 1, and the last at -1.
fn item(items: &[Cell], place: i128) -> Option<&Cell> {
    items.get(usize::try_from(if place < 0 { items.len() as i128 + place } else { place - 1 }).ok()?)
}

fn list(name: &str, cells: &[Cell]) -> Result<Cell> {
    let [List(items), rest @ ..] = cells else { return misuse(name) };
    match (name, rest) {
        ("array_get", [Int(place)]) => Ok(item(items, *place).cloned().unwrap_or_default()),
        ("array_length", []) => Ok(Int(items.len() as i128)),
        ("array_lower", []) => special("least", items),
        ("array_upper", []) => special("greatest", items),
        ("array_reverse", []) => Ok(List(items.iter().rev().cloned().collect())),
        ("array_unique", []) => {
            let first_places = (0..items.len()).filter(|&place| !items[..place].contains(&items[place]));
            Ok(List(first_places.map(|place| items[place].clone()).collect()))
        }
        ("array_sum", []) if items.iter().all(Cell::is_null) => Ok(Int(0)),
        ("array_sum", []) => aggregates::reduce("sum", items),
        ("array_mean", []) => aggregates::reduce("avg", items),
        ("array_to_string", [Text(separator)]) => Ok(join(items, separator)),
        _ => misuse(name),
    }
}

/// Leaves out nulls.
pub fn join(items: &[Cell], separator: &str) -> Cell {
    let texts = items.iter().filter(|item| !item.is_null()).map(|item| item.text(TEXT));
    Text(Vec::from_iter(texts).join(separator))
}

fn special(name: &str, cells: &[Cell]) -> Result<Cell> {
    let known = || cells.iter().filter(|cell| !cell.is_null());
    Ok(match (name, cells) {
        ("list", items) => List(items.to_vec()),
        ("greatest", _) => known().max_by(|one, other| one.order(other)).cloned().unwrap_or_default(),
        ("least", _) => known().min_by(|one, other| one.order(other)).cloned().unwrap_or_default(),
        ("converted", [Null, original, Text(ty)]) if !original.is_null() => {
            bail!("cannot cast `{}` to {ty}; TRY_CAST gives null instead", original.text(TEXT))
        }
        (_, [Null, ..]) => Null,
        ("converted", [result, ..]) => result.clone(),
        ("concat_ws", [Text(separator), items @ ..]) => join(items, separator),
        ("array_contains", [List(items), wanted]) => {
            let is_wanted =
                |item: &Cell| item == wanted || matches!((item, wanted), (&Int(a), &Float(b)) if a as f64 == b);
            truth(items.iter().any(is_wanted))
        }
        // A JSON array with as many items, over which SQLite can loop.
        ("places", [List(items)]) => Text(format!("[{}]", vec!["0"; items.len()].join(","))),
        ("to_text", [value]) => Text(value.text(TEXT).into_owned()),
        ("to_float", [Text(digits)]) => digits.parse().map_or(Null, Float),
        ("to_float", [number]) => number.float().map_or(Null, Float),
        ("to_integer", [value, Int(bits), Int(is_signed)]) => {
            let whole = match value {
                Text(digits) => digits.parse().ok(),
                Float(value) => value.is_finite().then_some(*value as i128),
                other => other.integer(),
            };
            let least = if *is_signed == 1 { -1 << (bits - 1) } else { 0 };
            whole.filter(|whole| (least..least + (1 << bits)).contains(whole)).map_or(Null, Int)
        }
        _ => return misuse(name),
    })
}
