//! Starts instructions early, by the cost model's clock.
//!
//! It goes through the nodes in order. Before the next one, it issues each later load whose address is at hand, with
//! the arithmetic for that address. If the next one would still wait, it takes another from close behind. Either holds
//! registers from here to where the node was, and is done only if there is room all the way.

use super::Role;
use super::graph::{Graph, NONE};
use crate::back::output::Unit;
use crate::support::work;

/// How far ahead loads are looked for, and how many at a time.
const LOAD_REACH: usize = 320;
const MAX_LOADS: usize = 20;
/// The most instructions that go with a load.
const MAX_ADDRESS: usize = 40;
/// How many nodes are looked at for one that need not wait.
const FILL_REACH: usize = 14;
/// A load may wait this many cycles for its address: for arithmetic or a descriptor, but not for vector memory.
const PATIENCE: u32 = 48;

/// A load that has yet to be issued, and when it is worth trying again.
#[derive(Clone, Copy)]
struct Candidate {
    node: usize,
    from_head: usize,
    from_time: u32,
    lacks_room: bool,
}

#[derive(Default)]
pub struct Hoister {
    /// The rows in their new order.
    order: Vec<u32>,
    /// By node, when its results arrive. `NONE` until it is issued.
    ready: Vec<u32>,
    /// The first node that has not been issued.
    head: usize,
    now: u32,
    free: [u32; Unit::ALL.len()],
    limits: [i16; 2],
    loads: Vec<Candidate>,
    /// The nodes that are to move together, last first.
    moving: Vec<usize>,
}

impl Hoister {
    /// `limits` has the registers of each bank that may be live. Gives the order of the rows.
    pub fn run(&mut self, graph: &mut Graph, limits: [u16; 2]) -> &[u32] {
        let count = graph.nodes.len();
        work::spend(count);
        self.order.clear();
        self.ready.clear();
        self.ready.resize(count, NONE);
        self.loads.clear();
        self.head = 0;
        self.now = 0;
        self.free = [0; _];
        self.limits = limits.map(|limit| limit as i16);
        // The next barrier, and how far loads have been looked for.
        let mut end = 0;
        let mut seen = 0;
        while self.head < count {
            if end < self.head {
                end = self.head;
                seen = self.head;
            }
            while end < count && graph.nodes[end].role != Role::Barrier {
                end += 1;
            }
            while seen < end.min(self.head + LOAD_REACH) && self.loads.len() < MAX_LOADS {
                let node = &graph.nodes[seen];
                if node.role.is_load() && node.can_move {
                    self.loads.push(Candidate { node: seen, from_head: 0, from_time: 0, lacks_room: false });
                }
                seen += 1;
            }
            if self.loads.is_empty() || !self.issue_loads(graph) {
                let next = self.choose(graph, end);
                self.issue(graph, next);
            }
            while self.ready.get(self.head).is_some_and(|&ready| ready != NONE) {
                self.head += 1;
            }
        }
        &self.order
    }

    fn is_issued(&self, node: u32) -> bool {
        node == NONE || self.ready[node as usize] != NONE
    }

    /// When a node could start. `NONE` if something must come before it.
    #[inline]
    fn start_of(&self, graph: &Graph, node: usize) -> u32 {
        let writers = graph.inputs_of(node).iter().filter_map(|input| self.ready.get(input.writer as usize));
        writers.fold(self.free[graph.nodes[node].timing.unit as usize], |start, &ready| start.max(ready))
    }

    #[inline]
    fn issue(&mut self, graph: &mut Graph, node: usize) {
        for input in graph.nodes[node].inputs.clone() {
            graph.readers[graph.inputs[input as usize].temp.index()] -= 1;
        }
        let timing = graph.nodes[node].timing;
        let start = self.start_of(graph, node).max(self.now);
        self.ready[node] = start + u32::from(timing.latency);
        self.free[timing.unit as usize] = start + u32::from(timing.busy);
        self.now = start + u32::from(timing.issue);
        self.order.extend(graph.nodes[node].rows.clone());
    }

    /// The head, or a node close behind it that can start sooner.
    #[inline]
    fn choose(&mut self, graph: &mut Graph, end: usize) -> usize {
        let mut best = (self.start_of(graph, self.head), self.head);
        let mut left = FILL_REACH;
        for node in self.head + 1..end.min(self.head + 4 * FILL_REACH) {
            if best.0 <= self.now || left == 0 {
                break;
            } else if self.ready[node] != NONE {
                continue;
            }
            left -= 1;
            let start = self.start_of(graph, node);
            if start < best.0 && graph.nodes[node].can_move && graph.nodes[node].role == Role::Arithmetic {
                self.moving.clear();
                self.moving.push(node);
                best = if self.lack_of_room(graph).is_none() { (start, node) } else { best };
            }
        }
        if best.1 != self.head {
            self.moving.clear();
            self.moving.push(best.1);
            self.take_room(graph);
        }
        best.1
    }

    /// Issues the loads that can go now, the scalar ones first. Tells whether there was any.
    fn issue_loads(&mut self, graph: &mut Graph) -> bool {
        let before = self.order.len();
        for is_scalar in [true, false] {
            for index in 0..self.loads.len() {
                let mut load = self.loads[index];
                if self.ready[load.node] != NONE || (graph.nodes[load.node].role == Role::ScalarLoad) != is_scalar {
                    continue;
                }
                if load.from_head <= self.head && load.from_time <= self.now {
                    load = self.try_load(graph, Candidate { lacks_room: false, ..load });
                    self.loads[index] = load;
                }
                // The loads after it must not take the room that it is waiting for.
                if load.lacks_room {
                    break;
                }
            }
        }
        self.loads.retain(|load| self.ready[load.node] == NONE);
        self.order.len() > before
    }

    /// Issues a load with all that it needs, or says when to try again.
    fn try_load(&mut self, graph: &mut Graph, load: Candidate) -> Candidate {
        let after = |node: usize| Candidate { from_head: node + 1, ..load };
        let is_scalar = graph.nodes[load.node].role == Role::ScalarLoad;
        self.moving.clear();
        self.moving.push(load.node);
        let mut done = 0;
        while let Some(&member) = self.moving.get(done) {
            done += 1;
            let node = &graph.nodes[member];
            if !self.is_issued(node.follows) {
                // A load that it follows may be issued early too.
                let is_load = graph.nodes[node.follows as usize].role.is_load();
                return if is_load { load } else { after(node.follows as usize) };
            }
            let is_other_load =
                member != load.node && node.role.is_load() && (is_scalar || node.role != Role::ScalarLoad);
            if is_other_load {
                return Candidate { from_time: self.now + u32::from(node.timing.latency.min(20)), ..load };
            } else if !node.can_move || self.moving.len() > MAX_ADDRESS {
                return after(member);
            }
            for input in graph.inputs_of(member).iter().filter(|input| input.writer != NONE) {
                let writer = input.writer as usize;
                match self.ready[writer] {
                    NONE if !self.moving.contains(&writer) => self.moving.push(writer),
                    NONE => {}
                    // A scalar load gains too little to be worth any waiting.
                    ready if ready > self.now + if is_scalar { 2 } else { PATIENCE } => {
                        return Candidate {
                            from_time: ready.saturating_sub(if is_scalar { 0 } else { PATIENCE }),
                            ..load
                        };
                    }
                    _ => {}
                }
            }
        }
        work::spend(done);
        self.moving.sort_unstable_by(|a, b| b.cmp(a));
        if let Some(full) = self.lack_of_room(graph) {
            return Candidate { lacks_room: true, ..after(full) };
        }
        self.take_room(graph);
        self.issue_moving(graph);
        load
    }

    /// Issues the nodes that move, each time the one that can start soonest.
    fn issue_moving(&mut self, graph: &mut Graph) {
        while let Some(index) =
            (0..self.moving.len()).rev().min_by_key(|&index| self.start_of(graph, self.moving[index]).max(self.now))
        {
            let node = self.moving.remove(index);
            self.issue(graph, node);
        }
    }

    /// By bank, how many more registers are live in front of a node's old place once it has moved.
    fn growth(&self, graph: &Graph, node: usize) -> [i16; 2] {
        let mut growth = graph.nodes[node].defined.map(i16::from);
        for input in graph.inputs_of(node).iter().filter(|input| input.dies) {
            let readers = graph.readers[input.temp.index()] as usize;
            let reads_it = |&&member: &&usize| graph.inputs_of(member).iter().any(|other| other.temp == input.temp);
            let is_last =
                readers == 1 || readers <= self.moving.len() && self.moving.iter().filter(reads_it).count() == readers;
            growth[input.temp.bank() as usize] -= i16::from(is_last);
        }
        growth
    }

    /// Calls `visit` with each stretch of nodes that the move passes, last first, and with what it adds there.
    fn for_each_stretch(&self, graph: &Graph, mut visit: impl FnMut(std::ops::Range<usize>, [i16; 2])) {
        let mut added = [0; 2];
        for (index, &node) in self.moving.iter().enumerate() {
            let growth = self.growth(graph, node);
            added = [added[0] + growth[0], added[1] + growth[1]];
            visit(self.moving.get(index + 1).map_or(self.head, |next| next + 1)..node + 1, added);
        }
    }

    /// The last node at which the move would take more registers than there are.
    fn lack_of_room(&self, graph: &Graph) -> Option<usize> {
        let mut full = None;
        self.for_each_stretch(graph, |stretch, added| {
            let is_full = |&node: &usize| {
                (0..2).any(|bank| added[bank] > 0 && graph.live[node][bank] + added[bank] > self.limits[bank])
            };
            full = full.or_else(|| stretch.rev().find(is_full));
        });
        full
    }

    fn take_room(&mut self, graph: &mut Graph) {
        let mut live = std::mem::take(&mut graph.live);
        self.for_each_stretch(graph, |stretch, added| {
            live[stretch].iter_mut().for_each(|live| *live = [live[0] + added[0], live[1] + added[1]]);
        });
        graph.live = live;
    }
}
