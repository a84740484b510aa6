//! One measure, by application.

use rustc_hash::FxHashMap;

use super::input::Measure;
use super::key::Key;
use super::pairs::Figures;
use super::summary::Application;
use super::summary::{Group, Summary, totals, worsening};
use crate::support::printable;

/// Which application each shader is from: the first folder in which the files differ.
pub struct Applications {
    pub names: Vec<String>,
    pub of_shader: Vec<u32>,
}

impl Applications {
    pub fn new<'a>(keys: impl Iterator<Item = &'a Key> + Clone) -> Self {
        fn parent(path: &str) -> &str {
            &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
        }
        let mut common = keys.clone().next().map_or("", |key| parent(&key.file));
        for key in keys.clone() {
            while !key.file.starts_with(common) {
                common = parent(&common[..common.len() - 1]);
            }
        }
        let here = common.rsplit('/').nth(1).unwrap_or(".");
        let mut names = Vec::new();
        let mut numbers = FxHashMap::default();
        let mut of_shader = Vec::new();
        for key in keys {
            let rest = &key.file[common.len()..];
            // An archive or a module holds a whole application.
            let loose = if rest.ends_with(".foz") || !key.item.is_empty() { rest } else { here };
            let name = rest.split_once('/').map_or(loose, |(folder, _)| folder);
            of_shader.push(*numbers.entry(name).or_insert_with(|| {
                names.push(printable(name));
                names.len() as u32 - 1
            }));
        }
        Self { names, of_shader }
    }

    /// The applications in which `summary`'s measure changed, from the best to the worst.
    pub fn table<'a>(&self, measure: &Measure, summary: &Summary<'a>, counted: &[Figures]) -> Vec<Application<'a>> {
        let mut members = vec![Vec::new(); self.names.len()];
        counted.iter().for_each(|&figures| members[self.of_shader[figures.row] as usize].push(figures));
        let extremes = |group: &Group<'a>| {
            let mut largest = vec![None; self.names.len()];
            for change in group.largest_first() {
                largest[self.of_shader[change.row] as usize].get_or_insert(change);
            }
            largest
        };
        let best = extremes(&summary.helped);
        let worst = extremes(&summary.hurt);
        let application = |(number, members): (usize, &Vec<Figures>)| Application {
            name: self.names[number].clone(),
            shaders: members.len(),
            helped: members.iter().filter(|figures| worsening(measure, figures) < 0.0).count(),
            hurt: members.iter().filter(|figures| worsening(measure, figures) > 0.0).count(),
            total: totals(members),
            best: best[number],
            worst: worst[number],
        };
        let mut table = Vec::from_iter(members.iter().enumerate().map(application));
        table.retain(|application| application.helped + application.hurt > 0);
        let rank = |application: &Application| application.total.weight() * measure.worse();
        table.sort_by(|one, other| rank(one).total_cmp(&rank(other)).then_with(|| one.name.cmp(&other.name)));
        table
    }
}
