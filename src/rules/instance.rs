//! A rule at each choice of its free sizes.

use super::rule::{NodeId, Rule, Term};

/// A rule at one choice of its free sizes.
pub struct Instance<'a> {
    pub rule: &'a Rule,
    /// By node.
    pub sizes: Vec<u8>,
    /// The nodes where its variables first stand.
    pub variables: Vec<NodeId>,
}

impl Rule {
    pub fn instances(&self) -> impl Iterator<Item = Instance<'_>> {
        let mut choices = vec![vec![0; self.nodes.len()]];
        for &(node, allowed) in &self.free_sizes {
            let sizes = [1, 8, 16, 32, 64].into_iter().filter(|size| allowed & size != 0);
            let chosen = |choice: &Vec<u8>, size| {
                (0..choice.len()).map(|id| if id == node { size } else { choice[id] }).collect()
            };
            choices = choices.iter().flat_map(|choice| sizes.clone().map(move |size| chosen(choice, size))).collect();
        }
        choices.into_iter().map(|free: Vec<u8>| {
            fn size(rule: &Rule, free: &[u8], id: NodeId) -> u8 {
                if free[id] != 0 { free[id] } else { rule.nodes[id].size.resolve(|other| size(rule, free, other)) }
            }
            let variables = (0..=self.pattern).filter(|&id| self.nodes[id].term == Term::Variable(id)).collect();
            Instance { rule: self, sizes: (0..self.nodes.len()).map(|id| size(self, &free, id)).collect(), variables }
        })
    }
}
