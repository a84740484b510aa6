//! The syntax of a budget, which a manifest or `report --fail-on` gives.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};
use globset::Glob;

/// A bound on a measure in each shader whose file matches: `ui/**:!ui/blur.frag:vgprs<=64`.
#[derive(Clone, Debug)]
pub struct Budget {
    /// All files, if there is none.
    pub files: Option<Glob>,
    /// The files that it does not hold for.
    pub exempt: Vec<Glob>,
    pub measure: String,
    pub relation: Relation,
    pub bound: f64,
    /// It passes over the shaders that failed in the baseline too, if it has others to check.
    pub excuses_old_failures: bool,
}

/// One of a manifest's.
#[derive(Debug)]
pub struct ListedBudget {
    /// With its globs from the run's root.
    pub budget: Budget,
    /// The manifest and the line.
    pub place: String,
    /// One that matches none of the manifest's shaders.
    pub idle_glob: Option<String>,
}

impl Budget {
    /// A test of whether it holds for a file.
    pub fn matcher(&self) -> impl Fn(&str) -> bool + use<> {
        let files = self.files.as_ref().map(Glob::compile_matcher);
        let exempt = Vec::from_iter(self.exempt.iter().map(Glob::compile_matcher));
        move |file| files.as_ref().is_none_or(|it| it.is_match(file)) && !exempt.iter().any(|it| it.is_match(file))
    }

    pub fn idle_glob(&self, files: &[&str]) -> Option<String> {
        let mut matchers = self.files.iter().chain(&self.exempt).map(Glob::compile_matcher);
        matchers.find(|matcher| !files.iter().any(|file| matcher.is_match(file))).map(|it| it.glob().to_string())
    }

    /// The same for the files in a folder.
    pub fn under(&self, folder: &str) -> Result<Self> {
        if folder.is_empty() {
            return Ok(self.clone());
        }
        let moved = |glob: &str| Glob::new(&format!("{}/{glob}", globset::escape(folder)));
        Ok(Self {
            files: Some(moved(self.files.as_ref().map_or("**", Glob::glob))?),
            exempt: self.exempt.iter().map(|glob| moved(glob.glob())).collect::<Result<_, _>>()?,
            ..self.clone()
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Relation {
    AtMost,
    AtLeast,
    Below,
    Above,
}

impl Relation {
    const ALL: [Self; 4] = [Self::AtMost, Self::AtLeast, Self::Below, Self::Above];

    pub fn symbol(self) -> &'static str {
        ["<=", ">=", "<", ">"][self as usize]
    }

    pub fn holds(self, value: f64, bound: f64) -> bool {
        [value <= bound, value >= bound, value < bound, value > bound][self as usize]
    }
}

impl FromStr for Budget {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (globs, rule) = text.rsplit_once(':').unwrap_or(("", text));
        let globs = if globs.starts_with('!') { format!(":{globs}") } else { globs.to_owned() };
        let mut globs = globs.split(":!");
        let glob = |text: &str| Glob::new(text.trim_start_matches("./"));
        // A budget is on any shader as it is.
        let files = globs.next().filter(|files| !["", "any"].contains(files)).map(glob);
        let exempt = globs.map(glob).collect::<Result<_, _>>()?;
        let parse = |relation: Relation| {
            let (measure, bound) = rule.split_once(relation.symbol())?;
            Some((
                measure.trim().to_owned(),
                relation,
                bound.trim().parse().ok().filter(|bound: &f64| bound.is_finite())?,
            ))
        };
        let parsed = Relation::ALL.into_iter().find_map(parse);
        let (measure, relation, bound) =
            parsed.context("expected a budget such as 'vgprs<=64' or 'ui/**:vgprs<=64'")?;
        Ok(Self { files: files.transpose()?, exempt, measure, relation, bound, excuses_old_failures: false })
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(files) = &self.files {
            write!(f, "{files}:")?;
        }
        self.exempt.iter().try_for_each(|files| write!(f, "!{files}:"))?;
        write!(f, "{}{}{}", self.measure, self.relation.symbol(), self.bound)
    }
}
