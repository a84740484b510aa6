//! Finds the shaders that have another name in the later run: their file has moved, or their matrix has other axes.
//!
//! A wrong pair would invent a change or hide one. So two shaders are paired only if nothing else fits as well.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::key::Key;

/// The values of an axis that leave a shader as it was without that axis.
const OFF: [&str; 6] = ["0", "0.0", "false", "off", "no", "none"];

/// A shader whose name only one side has.
#[derive(Clone, Copy)]
pub struct Loose<'a> {
    pub key: &'a Key,
    /// The hash of its input.
    pub content: Option<&'a str>,
}

/// Indices into the loose shaders of each side.
#[derive(Clone, Copy)]
pub struct Rename {
    pub old: usize,
    pub new: usize,
}

/// One side's loose shaders.
pub struct Candidates<'a> {
    pub shaders: Vec<Loose<'a>>,
    /// Those of their files that the other side has too, and that therefore have not moved.
    pub staying: FxHashSet<&'a str>,
}

/// `may_share_name` says whether two files with one name in different folders could be one file.
pub fn find(old: &Candidates, new: &Candidates, may_share_name: impl Fn(&str, &str) -> bool) -> Vec<Rename> {
    let old_files = files(old);
    let new_files = files(new);
    let mut file_pairs = unique_pairs(&old_files, &new_files, |file| Some(file.name));
    let old_files = Vec::from_iter(old_files.iter().filter(|file| !old.staying.contains(file.name)).cloned());
    let new_files = Vec::from_iter(new_files.iter().filter(|file| !new.staying.contains(file.name)).cloned());
    file_pairs.extend(moved_files(old_files, new_files, may_share_name));

    let mut renames = Vec::new();
    for (old_file, new_file) in &file_pairs {
        renames.extend(within_file(old, &old_file.shaders, new, &new_file.shaders));
    }

    // A file may have got a new name and a new axis at once. Then only the content tells.
    let old_paired = FxHashSet::from_iter(renames.iter().map(|rename| rename.old));
    let new_paired = FxHashSet::from_iter(renames.iter().map(|rename| rename.new));
    let rest = |side: &Candidates, paired: &FxHashSet<usize>| {
        Vec::from_iter((0..side.shaders.len()).filter(|index| !paired.contains(index)))
    };
    let olds = Vec::from_iter(rest(old, &old_paired).into_iter().map(|index| (index, old.shaders[index])));
    let news = Vec::from_iter(rest(new, &new_paired).into_iter().map(|index| (index, new.shaders[index])));
    let equal = unique_pairs(&olds, &news, |(_, shader)| Some((shader.content?, role(shader.key))));
    renames.extend(equal.into_iter().map(|((old, _), (new, _))| Rename { old, new }));
    renames
}

/// What tells the shaders of one variant apart.
fn role(key: &Key) -> [&str; 3] {
    [&key.entry, &key.stage, &key.item]
}

#[derive(Clone)]
struct File<'a> {
    name: &'a str,
    /// Its loose shaders.
    shaders: Vec<usize>,
    /// Their distinct contents in order, unless one is unknown.
    contents: Option<Vec<&'a str>>,
}

fn files<'a>(side: &Candidates<'a>) -> Vec<File<'a>> {
    let groups = group(0..side.shaders.len(), |&index| Some(side.shaders[index].key.file.as_str()));
    let file = |(name, shaders): (&'a str, Vec<usize>)| {
        let mut contents: Option<Vec<_>> = shaders.iter().map(|&index| side.shaders[index].content).collect();
        if let Some(contents) = &mut contents {
            contents.sort_unstable();
            contents.dedup();
        }
        File { name, shaders, contents }
    };
    groups.into_iter().map(file).collect()
}

/// Pairs files by all of their content, and then by the ends of their paths. The longest end comes first, so that
/// `a/blur.frag` and `b/blur.frag` stay apart when both move.
fn moved_files<'a>(
    mut old: Vec<File<'a>>,
    mut new: Vec<File<'a>>,
    may_share_name: impl Fn(&str, &str) -> bool,
) -> Vec<(File<'a>, File<'a>)> {
    let deepest = |files: &[File]| files.iter().map(|file| file.name.split('/').count()).max().unwrap_or(0);
    let depths = 1..=deepest(&old).min(deepest(&new));
    let mut moved = Vec::new();
    // At depth 0 all names are alike.
    for (depth, by_content) in [(0, true), (1, true)].into_iter().chain(depths.rev().map(|depth| (depth, false))) {
        let mut found = unique_pairs(&old, &new, |file| {
            let contents = if by_content { file.contents.clone()? } else { Vec::new() };
            Some((contents, path_end(file.name, depth)))
        });
        found.retain(|(old, new)| by_content || may_share_name(old.name, new.name));
        let taken = FxHashSet::from_iter(found.iter().flat_map(|(old, new)| [old.name, new.name]));
        old.retain(|file| !taken.contains(file.name));
        new.retain(|file| !taken.contains(file.name));
        moved.append(&mut found);
    }
    moved
}

/// The last `depth` parts of a path, or all that it has.
fn path_end(path: &str, depth: usize) -> &str {
    let Some(skipped) = depth.checked_sub(1) else { return "" };
    path.rmatch_indices('/').nth(skipped).map_or(path, |(slash, _)| &path[slash + 1..])
}

/// One of a file's shaders, with the parts of its variant's name.
struct Variant<'a> {
    index: usize,
    content: Option<&'a str>,
    choices: Vec<&'a str>,
}

/// Pairs the shaders of one file, whose matrix may have gained or lost axes.
fn within_file(old: &Candidates, olds: &[usize], new: &Candidates, news: &[usize]) -> Vec<Rename> {
    fn by_role<'a>(side: &Candidates<'a>, indices: &[usize]) -> FxHashMap<[&'a str; 3], Vec<Variant<'a>>> {
        let variant = |&index: &usize| {
            let Loose { key, content } = side.shaders[index];
            Variant { index, content, choices: choices(&key.variant) }
        };
        group(indices.iter().map(variant), |variant| Some(role(side.shaders[variant.index].key)))
    }
    let mut new_roles = by_role(new, news);
    let mut renames = Vec::new();
    for (role, mut olds) in by_role(old, olds) {
        let mut news = new_roles.remove(&role).unwrap_or_default();
        let same = unique_indices(&olds, &news, |variant| Some(variant.choices.clone()));
        renames.extend(take(&mut olds, &mut news, same));
        let gained_axes = successors(&olds, &news);
        renames.extend(take(&mut olds, &mut news, gained_axes));
        let lost_axes = successors(&news, &olds).into_iter().map(|(new, old)| (old, new)).collect();
        renames.extend(take(&mut olds, &mut news, lost_axes));
    }
    renames
}

/// Takes pairs of places out of the two lists.
fn take(olds: &mut Vec<Variant>, news: &mut Vec<Variant>, places: Vec<(usize, usize)>) -> Vec<Rename> {
    let rename = |(old, new): (usize, usize)| Rename { old: olds[old].index, new: news[new].index };
    let renames = Vec::from_iter(places.into_iter().map(rename));
    let old_taken = FxHashSet::from_iter(renames.iter().map(|rename| rename.old));
    let new_taken = FxHashSet::from_iter(renames.iter().map(|rename| rename.new));
    olds.retain(|variant| !old_taken.contains(&variant.index));
    news.retain(|variant| !new_taken.contains(&variant.index));
    renames
}

/// `high-BIAS=-1` has the choices `BIAS=-1` and `high`. They are sorted, since axes may change places.
fn choices(variant: &str) -> Vec<&str> {
    let mut previous = '-';
    let is_joint = |letter: char| std::mem::replace(&mut previous, letter) != '=' && letter == '-';
    let mut choices = Vec::from_iter(variant.split(is_joint).filter(|choice| !choice.is_empty()));
    choices.sort_unstable();
    choices
}

/// For each of `fewer`, the place in `more` of the variant that stands for it among those with further choices.
fn successors(fewer: &[Variant], more: &[Variant]) -> Vec<(usize, usize)> {
    let by_choice =
        more.iter().enumerate().flat_map(|(place, it)| it.choices.iter().map(move |&choice| (choice, place)));
    let by_choice = group(by_choice, |&(choice, _)| Some(choice));
    let successor = |variant: &Variant| {
        let with_choice = |choice| by_choice.get(choice).map_or(&[][..], Vec::as_slice);
        let mut places = match variant.choices.iter().map(with_choice).min_by_key(|places| places.len()) {
            Some(rarest) => Vec::from_iter(rarest.iter().map(|&(_, place)| place)),
            None => Vec::from_iter(0..more.len()),
        };
        places.retain(|&place| variant.choices.iter().all(|choice| more[place].choices.contains(choice)));
        choose(variant, more, places)
    };
    let claims = fewer.iter().enumerate().filter_map(|(place, variant)| Some((place, successor(variant)?)));
    let claims = group(claims, |&(_, successor)| Some(successor));
    claims.into_values().filter(|claims| claims.len() == 1).flatten().collect()
}

/// Prefers those with the same content, and then those whose new axes are off. What is left must all be alike.
fn choose(variant: &Variant, more: &[Variant], mut places: Vec<usize>) -> Option<usize> {
    let is_alike = |one: &Variant, other: &Variant| one.content.is_some() && one.content == other.content;
    let is_off = |choice: &&str| {
        let value = choice.rsplit('=').next().unwrap_or(choice);
        variant.choices.contains(choice) || OFF.iter().any(|off| value.eq_ignore_ascii_case(off))
    };
    let preferences: [&dyn Fn(&usize) -> bool; 2] =
        [&|&place| is_alike(variant, &more[place]), &|&place| more[place].choices.iter().all(is_off)];
    for is_preferred in preferences {
        if places.iter().any(is_preferred) {
            places.retain(is_preferred);
        }
    }
    let first = places.iter().copied().min_by_key(|&place| &more[place].choices)?;
    places.iter().all(|&place| place == first || is_alike(&more[first], &more[place])).then_some(first)
}

fn group<T, K: Eq + Hash>(items: impl Iterator<Item = T>, identity: impl Fn(&T) -> Option<K>) -> FxHashMap<K, Vec<T>> {
    let mut groups: FxHashMap<K, Vec<T>> = FxHashMap::default();
    for item in items {
        if let Some(identity) = identity(&item) {
            groups.entry(identity).or_default().push(item);
        }
    }
    groups
}

/// The places of the items whose identity each side has exactly once.
fn unique_indices<T, K: Eq + Hash>(old: &[T], new: &[T], identity: impl Fn(&T) -> Option<K>) -> Vec<(usize, usize)> {
    let old_groups = group(0..old.len(), |&place| identity(&old[place]));
    let new_groups = group(0..new.len(), |&place| identity(&new[place]));
    let pair = |(identity, olds): (K, Vec<usize>)| match (&olds[..], &new_groups.get(&identity)?[..]) {
        (&[old], &[new]) => Some((old, new)),
        _ => None,
    };
    old_groups.into_iter().filter_map(pair).collect()
}

fn unique_pairs<T: Clone, K: Eq + Hash>(old: &[T], new: &[T], identity: impl Fn(&T) -> Option<K>) -> Vec<(T, T)> {
    let pair = |(one, other): (usize, usize)| (old[one].clone(), new[other].clone());
    unique_indices(old, new, identity).into_iter().map(pair).collect()
}
