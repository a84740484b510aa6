//! Draws values for a rule's variables: edge values, values from the whole range, and values around its constants.

use fastrand::Rng;

use super::instance::Instance;
use super::rule::{NodeId, Term};
use crate::ir::{Type, float, sign_extend};

const EDGE_FLOATS: [f64; 12] =
    [0.0, 1.0, 0.5, 2.0, 3.0, 0.1, 255.0, 16777217.0, 2147483648.0, 4294967296.0, f64::INFINITY, f64::NAN];

/// Bounds the planned cases of a rule with very many numbers.
const MAX_PAIRED_NUMBERS: usize = 12;

/// A value at which a rule may change its behaviour, as an integer and as a float.
#[derive(Clone, Copy)]
struct Landmark {
    integer: u64,
    number: f64,
}

pub struct Samples<'a> {
    instance: &'a Instance<'a>,
    random: Rng,
    has_floats: bool,
    /// The numbers that are written in the pattern, the conditions and the replacement.
    written: Vec<Landmark>,
    /// Those, and the variables of the current case that have been drawn.
    landmarks: Vec<Landmark>,
    /// The first cases each give one variable one of these values.
    planned: Vec<(NodeId, u64)>,
    /// The last case that met the conditions.
    kept: Option<Vec<u64>>,
}

impl Landmark {
    /// The bits as they are, and converted: the rule may take them for either.
    fn of(bits: u64, size: u8, is_float: bool) -> [Landmark; 2] {
        let signed = sign_extend(bits, size);
        let number = if size >= 16 { float::decode(bits, size) } else { signed as f64 };
        let converted = if is_float {
            Landmark { integer: number as i64 as u64, number }
        } else {
            Landmark { integer: signed as u64, number: signed as f64 }
        };
        [Landmark { integer: bits, number }, converted]
    }
}

/// Numbers that one op, with `b` as its other operand, takes to `a`.
fn solutions(a: f64, b: f64) -> [f64; 12] {
    [a, -a, 1.0 / a, a * a, a.sqrt(), a.log2(), a.exp2(), a + b, a - b, a * b, a / b, b / a]
}

/// For each variable that can be a float, the solutions for each pair of landmarks, and their neighbours.
fn plan(instance: &Instance, landmarks: &[Landmark]) -> Vec<(NodeId, u64)> {
    let mut numbers: Vec<f64> = landmarks.iter().map(|landmark| landmark.number).collect();
    numbers.dedup();
    numbers.truncate(MAX_PAIRED_NUMBERS);
    let all: Vec<f64> = numbers.iter().flat_map(|&a| numbers.iter().flat_map(move |&b| solutions(a, b))).collect();
    let mut planned = Vec::new();
    for &id in instance.variables.iter().filter(|&&id| instance.sizes[id] >= 16) {
        let centres = all.iter().map(|&number| float::encode(number, instance.sizes[id]));
        planned.extend(centres.flat_map(|bits| [-1, 0, 1].map(|step| (id, bits.wrapping_add_signed(step)))));
    }
    planned.sort_unstable();
    planned.dedup();
    planned
}

impl<'a> Samples<'a> {
    pub fn new(instance: &'a Instance<'a>) -> Self {
        let mut written = Vec::new();
        for (node, &size) in instance.rule.nodes.iter().zip(&instance.sizes) {
            match node.term {
                Term::Integer(integer) => {
                    written.extend(Landmark::of(integer as u64 & Type::scalar(size).mask(), size, false));
                }
                Term::Float(number) => written.extend(Landmark::of(float::encode(number, size), size, true)),
                _ => {}
            }
        }
        let has_floats = instance.rule.has_floats();
        let planned = if has_floats { plan(instance, &written) } else { Vec::new() };
        Self { instance, random: Rng::with_seed(1), has_floats, written, planned, landmarks: Vec::new(), kept: None }
    }

    /// How many planned cases are still to be drawn.
    pub fn planned(&self) -> usize {
        self.planned.len()
    }

    /// A value for each variable, by node.
    pub fn draw(&mut self) -> Vec<u64> {
        let instance = self.instance;
        let mut values = vec![0; instance.sizes.len()];
        self.landmarks.clone_from(&self.written);
        // Conditions on several variables are seldom met all at once, so some cases start from one that met them.
        let is_mutant = self.random.u32(..3) == 0;
        let planned = self.planned.pop();
        for &id in &instance.variables {
            let size = instance.sizes[id];
            let is_float = size >= 16 && self.has_floats && self.random.u32(..4) != 0;
            let inherited = self.kept.as_ref().map(|kept| kept[id]).filter(|_| is_mutant && self.random.bool());
            let given = planned.filter(|&(variable, _)| variable == id).map(|(_, bits)| bits).or(inherited);
            let drawn = given.unwrap_or_else(|| if is_float { self.float(size) } else { self.integer(size) });
            values[id] = drawn & Type::scalar(size).mask();
            self.landmarks.extend(Landmark::of(values[id], size, is_float));
        }
        values
    }

    /// Notes that a case met the conditions.
    pub fn keep(&mut self, values: Vec<u64>) {
        self.kept = Some(values);
    }

    fn landmark(&mut self) -> Landmark {
        self.random.choice(&self.landmarks).copied().unwrap_or(Landmark { integer: 1, number: 1.0 })
    }

    /// The bits, or some just beside them.
    fn beside(&mut self, bits: u64) -> u64 {
        bits.wrapping_add_signed([0, 0, 0, 1, -1, 2, -2][self.random.usize(..7)])
    }

    fn sign(&mut self, size: u8) -> u64 {
        u64::from(self.random.bool()) << (size - 1)
    }

    fn integer(&mut self, size: u8) -> u64 {
        let count = self.random.u32(..u32::from(size));
        match self.random.u32(..11) {
            0 => self.random.u64(..),
            1 => self.random.u64(..) >> (63 - count),
            2 => self.random.u64(..34),
            3 => self.random.u64(..9).wrapping_neg(),
            4 => 1 << count,
            5 => ((1u64 << count) - 1) << if self.random.bool() { 0 } else { self.random.u32(..32) },
            6 => self.random.u64(..) << count,
            7 => self.beside(1 << count) ^ self.sign(size),
            8 | 9 => {
                let landmark = self.landmark().integer;
                self.beside(landmark)
            }
            _ => {
                let a = self.landmark().integer;
                let b = self.landmark().integer;
                let combined = [a.wrapping_neg(), !a, a.wrapping_add(b), a.wrapping_sub(b), a ^ b, a.wrapping_mul(b)];
                let chosen = combined[self.random.usize(..combined.len())];
                self.beside(chosen)
            }
        }
    }

    fn float(&mut self, size: u8) -> u64 {
        let infinity = float::infinity(size);
        let magnitude = match self.random.u32(..12) {
            // Every exponent is as likely as any other.
            0 => self.random.u64(..infinity),
            1 => float::encode((64.0 * self.random.f64() - 32.0).exp2(), size),
            2 => float::encode(8.0 * self.random.f64(), size),
            3 => float::encode(f64::from(self.random.u32(..32)) / 4.0, size),
            4 => {
                let least_normal = infinity & infinity.wrapping_neg();
                [infinity - 1, 1, least_normal, infinity + 1, float::encode(f64::NAN, size) + 1][self.random.usize(..5)]
            }
            5 | 6 => float::encode(EDGE_FLOATS[self.random.usize(..EDGE_FLOATS.len())], size),
            7 => float::encode(self.landmark().number.abs() * (6.0 * self.random.f64() - 3.0).exp2(), size),
            8 | 9 => {
                let landmark = float::encode(self.landmark().number, size);
                return self.beside(landmark);
            }
            _ => {
                let solution = float::encode(self.solution(), size);
                return self.beside(solution);
            }
        };
        magnitude | self.sign(size)
    }

    /// A number that one op takes to a landmark, or one between two landmarks.
    fn solution(&mut self) -> f64 {
        let a = self.landmark().number;
        let b = self.landmark().number;
        let between = a + (b - a) * self.random.f64();
        self.random.choice(solutions(a, b)).filter(|_| self.random.u32(..8) != 0).unwrap_or(between)
    }
}
