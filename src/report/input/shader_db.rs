//! What shader-db's `run` prints: `FILE - STAGE shader: 145 inst, 2 loops, 3:6 spills:fills`, among other lines.

use super::{Measure, Origin, Side, Values};
use crate::report::key::Key;
use crate::support::printable;

/// `None` if no line has statistics.
pub fn read(name: &str, text: &str) -> Option<Side> {
    let mut keys = Vec::new();
    let mut cpu_seconds = None;
    let mut columns: Vec<(String, Vec<f64>)> = Vec::new();
    for line in text.split(['\n', '\r']).map(str::trim) {
        if let ["Thread", _, "took", seconds, "seconds"] = line.split_whitespace().take(5).collect::<Vec<_>>()[..] {
            *cpu_seconds.get_or_insert(0.0) += number(seconds).unwrap_or_default();
        }
        let Some((shader, figures)) = line.split_once(" shader:") else { continue };
        let Some((file, stage)) = shader.rsplit_once(" - ") else { continue };
        let mut figures = figures.split(',').flat_map(parse_figure).peekable();
        if figures.peek().is_none() {
            continue;
        }
        for (measure, value) in figures {
            let index = columns.iter().position(|(name, _)| name.eq_ignore_ascii_case(measure)).unwrap_or_else(|| {
                columns.push((printable(measure), Vec::new()));
                columns.len() - 1
            });
            columns[index].1.resize(keys.len(), f64::NAN);
            columns[index].1.push(value);
        }
        keys.push(Key { file: file.trim().to_owned(), stage: stage.trim().to_owned(), ..Key::default() });
    }
    columns.iter_mut().for_each(|(_, figures)| figures.resize(keys.len(), f64::NAN));
    (!keys.is_empty()).then(|| Side {
        name: name.to_owned(),
        source: Origin::ShaderDb { cpu_seconds },
        keys,
        measures: Measure::foreign(columns.iter().map(|(name, _)| name.as_str())),
        values: Values { figures: columns.into_iter().collect(), ..Values::default() },
        failures: Vec::new(),
        written: None,
    })
}

/// `145 inst` is one figure and `3:6 spills:fills` two. Drivers also put prose here, such as `Promoted 0 constants`.
fn parse_figure(text: &str) -> impl Iterator<Item = (&str, f64)> {
    let mut words = text.split_whitespace();
    let (values, names) = match (words.next(), words.next(), words.next()) {
        (Some(values), Some(names), None) => (values, names),
        _ => ("", ""),
    };
    let figures = names.split(':').zip(values.split(':'));
    figures.filter_map(|(name, value)| Some((if name == "inst" { "instructions" } else { name }, number(value)?)))
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}
