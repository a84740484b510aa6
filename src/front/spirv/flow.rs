//! The walk over structured control flow, which also inlines calls.
//!
//! Each open construct and call is a frame on an explicit stack, so nothing recurses.
//! A label that ends a frame remembers which; a branch to it closes the frame or breaks out.

use rustc_hash::FxHashMap;
use spirv::{LoopControl, Op as Spv, SelectionControl};

use super::item::{Item, is_not};
use super::module::Marks;
use super::pointer::{Pointer, Root};
use super::private::Role;
use super::switch::Cases;
use super::translator::Translator;
use super::types::{Kind, TypeRef};
use crate::ir::{Flags, Form, Hint, Label, Location, Op, Stage, Type, Value};
use crate::support::error::require;
use crate::support::error::{Error, Result};
use crate::support::spirv::instruction_at;

/// A phi with more edges than this gets an index, since each edge looks for its own.
const FEW_EDGES: usize = 32;

/// What the walk does next.
#[derive(Clone, Copy)]
pub enum Step {
    /// Reads instructions from a word offset.
    Run(usize),
    Branch(u32),
    /// The innermost frame's current arm has ended.
    Close,
    Done,
}

#[derive(Clone, Copy)]
pub enum Construct {
    /// `emitted` unless its condition is constant. Without a merge block, both arms end the enclosing one.
    Selection {
        /// The block that it starts from, if that has a merge instruction.
        header: u32,
        otherwise: Option<u32>,
        emitted: bool,
    },
    Loop {
        header: u32,
    },
    /// A loop up to its continue target.
    Body,
    Switch(Cases),
    Case {
        label: u32,
        emitted: bool,
    },
    Call(Call),
}

#[derive(Clone, Copy)]
pub struct Call {
    function: u32,
    /// The word offset of the `OpFunctionCall`; 0 for the entry point.
    at: usize,
    block: u32,
    serial: u32,
    outer: usize,
    location: Location,
    /// The fields from here on die with the call.
    first_field: u32,
    /// The value, or where there are several returns a pointer to it.
    result: Item,
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub construct: Construct,
    /// Where control goes on after it, or 0.
    pub merge: u32,
    /// The IR's block or loop, if it has one.
    pub label: Option<Label>,
    /// Whether any branch goes to `merge`, or any return is made.
    pub reached: bool,
    /// The frame that `merge` ended before this one.
    shadowed: u32,
}

#[derive(Default)]
pub struct Flow {
    pub frames: Vec<Frame>,
    pub cases: Vec<super::switch::Case>,
    /// The label of the block in hand.
    block: u32,
    /// The frame of the call in hand, and a number that no other call has.
    call: usize,
    serial: u32,
    calls: u32,
    /// From the word offset of a phi with many edges and a block to the value that comes from there.
    wide_phis: FxHashMap<usize, FxHashMap<u32, u32>>,
}

impl Flow {
    pub fn clear(&mut self) {
        self.frames.clear();
        self.cases.clear();
        self.wide_phis.clear();
        self.block = 0;
        self.call = 0;
        self.serial = 0;
        self.calls = 0;
    }

    /// The id that the phi at `at` takes from the block in hand, given its pairs of a value and a block.
    fn incoming(&mut self, at: usize, pairs: &[[u32; 2]]) -> Option<u32> {
        if pairs.len() <= FEW_EDGES {
            return pairs.iter().find(|&&[_, block]| block == self.block).map(|&[value, _]| value);
        }
        let by_block = || pairs.iter().map(|&[value, block]| (block, value)).collect();
        self.wide_phis.entry(at).or_insert_with(by_block).get(&self.block).copied()
    }

    /// Whether running off the end of the current arm leads to the end of this frame's.
    pub fn is_innermost(&self, frame: usize) -> bool {
        let is_fork = |frame: &Frame| matches!(frame.construct, Construct::Selection { .. }) && frame.merge == 0;
        self.frames[frame + 1..].iter().rev().inspect(|_| crate::support::work::spend(1)).all(is_fork)
    }
}

#[cold]
pub fn unstructured() -> Error {
    Error::invalid("the control flow is not structured")
}

fn hint(always: bool, never: bool) -> Hint {
    [Hint::None, Hint::Always, Hint::Never, Hint::None][usize::from(always) + 2 * usize::from(never)]
}

impl<'a> Translator<'a> {
    pub fn read_function(&mut self, function: u32) -> Result<()> {
        let mut step = self.call(function, 0, &[])?;
        loop {
            step = match step {
                Step::Run(at) => self.run(at)?,
                Step::Branch(label) => self.branch(label)?,
                Step::Close => self.close()?,
                Step::Done => return Ok(()),
            };
        }
    }

    fn run(&mut self, mut at: usize) -> Result<Step> {
        let mut selection = None;
        loop {
            let (row, w) = self.fetch(at)?;
            match row.op {
                Spv::SelectionMerge => selection = Some((w[1], SelectionControl::from_bits_truncate(w[2]))),
                Spv::LoopMerge => {}
                Spv::Branch => return self.pass_phis(w[1]).map(|()| Step::Branch(w[1])),
                Spv::BranchConditional => return self.conditional(w[1], w[2], w[3], selection),
                Spv::Switch => return self.open_switch(selection.ok_or_else(unstructured)?.0, &w[1..]),
                Spv::FunctionCall => return self.call(w[3], at, &w[4..]),
                Spv::Return | Spv::ReturnValue => return self.leave_function(w.get(1).copied()),
                Spv::Kill | Spv::TerminateInvocation => {
                    self.shader.carried.terminates |= row.op == Spv::TerminateInvocation;
                    return self.discard(Op::Terminate).map(|()| Step::Close);
                }
                Spv::EmitMeshTasksEXT if self.form() == Form::Scalar => {
                    self.instruction(row, w)?;
                    // The first frame is that of the entry point.
                    return if self.flow.call == 0 {
                        self.leave_function(None)
                    } else {
                        self.discard(Op::Terminate).map(|()| Step::Close)
                    };
                }
                Spv::IgnoreIntersectionKHR | Spv::TerminateRayKHR if self.form() == Form::Scalar => {
                    self.give_verdict(row.op)?
                }
                Spv::Unreachable => return Ok(Step::Close),
                Spv::Label | Spv::FunctionEnd => return Err(Error::invalid("the block before it has no end")),
                _ => self.instruction(row, w)?,
            }
            if matches!(row.op, Spv::IgnoreIntersectionKHR | Spv::TerminateRayKHR | Spv::EmitMeshTasksEXT) {
                return Ok(Step::Close);
            }
            at += w.len();
        }
    }

    pub fn discard(&mut self, op: Op) -> Result<()> {
        require(matches!(self.shader.stage, Stage::Fragment | Stage::Task), "only a fragment can be discarded")?;
        let always = self.e.constant(Type::BOOL, 1);
        self.e.emit(op, Type::VOID, &[always], 0);
        Ok(())
    }

    pub fn begin_if(&mut self, condition: Value, hint: Hint) {
        self.flush();
        self.e.begin_if(condition, hint);
        self.privates.open_arm(false);
    }

    pub fn begin_block(&mut self) -> Label {
        self.flush();
        self.privates.open_arm(false);
        self.e.begin_block()
    }

    pub fn begin_else(&mut self) {
        self.flush();
        self.e.begin_else(&[]);
        self.privates.close_arm();
        self.privates.open_arm(false);
    }

    pub fn begin_loop(&mut self, hint: Hint) -> Label {
        self.flush();
        self.privates.open_arm(true);
        self.e.begin_loop(hint, &mut [])
    }

    pub fn end_construct(&mut self) {
        self.flush();
        self.e.end(&[]);
        self.privates.close_arm();
    }

    pub fn push_frame(&mut self, construct: Construct, merge: u32, label: Option<Label>) {
        let home = self.flow.frames.len() as u32 + 1;
        let shadowed = if merge == 0 { 0 } else { std::mem::replace(&mut self.items.entry_mut(merge).home, home) };
        self.flow.frames.push(Frame { construct, merge, label, reached: false, shadowed });
    }

    /// The open frame that a branch to `label` concerns.
    pub fn frame_of(&self, label: u32) -> Option<usize> {
        (self.items.entry(label).home as usize).checked_sub(1)
    }

    /// The word offset of a block's first instruction.
    pub fn start_of(&self, label: u32) -> Result<usize> {
        let w = self.module.definition(self.words, label, Spv::Label).ok_or_else(|| is_not(label, "a label"))?;
        Ok(self.module.id(label).at as usize + w.len())
    }

    pub fn enter(&mut self, label: u32) -> Result<Step> {
        let start = self.start_of(label)?;
        if std::mem::replace(&mut self.items.entry_mut(label).stamp, self.flow.serial) == self.flow.serial {
            return self.learn_meeting(label);
        }
        self.flow.block = label;
        if let at @ 1.. = self.module.id(label).link {
            let w = instruction_at(self.words, at as usize);
            let merge = w[1];
            let next = w[2];
            let control = LoopControl::from_bits_truncate(w[3]);
            self.start_of(merge).and(self.start_of(next))?;
            let hint = hint(control.contains(LoopControl::UNROLL), control.contains(LoopControl::DONT_UNROLL));
            let exit = self.begin_loop(hint);
            self.push_frame(Construct::Loop { header: label }, merge, Some(exit));
            self.items.entry_mut(label).home = self.flow.frames.len() as u32;
            let branches = self.module.id(next).count.saturating_sub(u16::from(next == label));
            let block = (branches > 1 || self.module.is_marked(next, Marks::NEEDS_BLOCK)).then(|| self.begin_block());
            self.push_frame(Construct::Body, next, block);
        }
        Ok(Step::Run(start))
    }

    /// A block is entered twice, which is right only if the second arm of a header has run into the first.
    #[cold]
    fn learn_meeting(&mut self, label: u32) -> Result<Step> {
        let mut constructs =
            self.flow.frames.iter().rev().map(|frame| frame.construct).inspect(|_| crate::support::work::spend(1));
        match constructs.find(|construct| !matches!(construct, Construct::Selection { header: 0, .. })) {
            Some(Construct::Selection { header, otherwise: None, emitted: true })
                if self.module.id(header).arms_meet == 0 =>
            {
                self.module.id_mut(header)?.arms_meet = label;
                self.must_repeat = true;
                Ok(Step::Close)
            }
            _ => Err(unstructured()),
        }
    }

    fn branch(&mut self, label: u32) -> Result<Step> {
        let Some(index) = self.frame_of(label) else { return self.enter(label) };
        let frame = *self.flow.frames.get(index).ok_or_else(unstructured)?;
        match frame.construct {
            _ if label == frame.merge => self.leave(index, label),
            Construct::Loop { .. } if self.flow.is_innermost(index) => {}
            Construct::Switch(_) => self.fall_through(index, label)?,
            _ => return Err(unstructured()),
        }
        Ok(Step::Close)
    }

    /// Whether going to the end of a frame takes a `break`.
    fn needs_break(&self, index: usize) -> bool {
        matches!(self.flow.frames[index].construct, Construct::Loop { .. }) || !self.flow.is_innermost(index)
    }

    /// Goes to the end of a frame, which the id `owner` stands for.
    fn leave(&mut self, index: usize, owner: u32) {
        self.flow.frames[index].reached = true;
        match self.flow.frames[index].label {
            _ if !self.needs_break(index) => {}
            Some(label) => {
                self.flush();
                self.e.break_to(label, &[]);
            }
            None => self.learn_block(owner),
        }
    }

    fn learn_block(&mut self, owner: u32) {
        self.module.mark(owner, Marks::NEEDS_BLOCK);
        self.must_repeat = true;
    }

    fn conditional(
        &mut self,
        condition: u32,
        yes: u32,
        no: u32,
        selection: Option<(u32, SelectionControl)>,
    ) -> Result<Step> {
        let mut condition = self.leaf(condition)?;
        require(self.e.ty(condition) == Type::BOOL, "its condition is not a boolean")?;
        let constant = if yes == no { Some(1) } else { self.e.function().constant(condition) };
        let (mut first, mut second) = if constant == Some(0) { (no, yes) } else { (yes, no) };
        self.pass_phis(first)?;
        if constant.is_none() {
            self.pass_phis(second)?;
        }
        let (mut merge, control) = selection.unwrap_or((0, SelectionControl::NONE));
        let here = self.module.id(self.flow.block);
        let header = if merge != 0 || here.link != 0 { self.flow.block } else { 0 };
        // The arms end where they meet, and a frame around theirs holds the way from there to the merge block.
        if here.arms_meet != 0 {
            if merge != 0 {
                self.open_selection(header, merge, None)?;
            }
            merge = here.arms_meet;
        }
        let breaks = |this: &Self, label| {
            let frame = this.frame_of(label).filter(|&index| index < this.flow.frames.len());
            frame.is_some_and(|index| this.flow.frames[index].merge == label && this.needs_break(index))
        };
        if constant.is_none() && (first == merge || merge == 0 && breaks(self, second)) {
            self.e.flags = Flags::empty();
            (condition, first, second) = (self.e.inot(condition), second, first);
        }
        let hint = hint(control.contains(SelectionControl::FLATTEN), control.contains(SelectionControl::DONT_FLATTEN));
        if merge == 0 && constant.is_some() {
            return Ok(Step::Branch(first));
        } else if merge == 0 && breaks(self, first) {
            self.begin_if(condition, hint);
            self.branch(first)?;
            self.end_construct();
            return Ok(Step::Branch(second));
        }
        self.open_selection(header, merge, constant.is_none().then_some((condition, hint, second)))?;
        Ok(Step::Branch(first))
    }

    /// `choice` is the condition, its hint and the second arm, if there are two.
    fn open_selection(&mut self, header: u32, merge: u32, choice: Option<(Value, Hint, u32)>) -> Result<()> {
        if merge != 0 {
            self.start_of(merge)?;
        }
        let block = self.module.is_marked(merge, Marks::NEEDS_BLOCK).then(|| self.begin_block());
        let otherwise = choice.map(|(condition, hint, second)| {
            self.begin_if(condition, hint);
            second
        });
        self.push_frame(Construct::Selection { header, otherwise, emitted: otherwise.is_some() }, merge, block);
        Ok(())
    }

    fn close(&mut self) -> Result<Step> {
        let top = self.flow.frames.len() - 1;
        let frame = &mut self.flow.frames[top];
        match frame.construct {
            Construct::Selection { header, otherwise: Some(otherwise), emitted } if otherwise != frame.merge => {
                frame.construct = Construct::Selection { header, otherwise: None, emitted };
                self.begin_else();
                return Ok(Step::Branch(otherwise));
            }
            Construct::Selection { otherwise, emitted: true, .. } => {
                frame.reached |= otherwise.is_some();
                self.end_construct();
            }
            Construct::Case { emitted: true, .. } => self.end_construct(),
            Construct::Switch(cases) => {
                if let Some(step) = self.next_case(cases)? {
                    return Ok(step);
                }
            }
            Construct::Loop { header } => self.items.entry_mut(header).home = 0,
            Construct::Call(call) => self.privates.abandon(call.first_field),
            _ => {}
        }
        let frame = self.flow.frames[top];
        self.flow.frames.truncate(top);
        if frame.label.is_some() {
            self.end_construct();
        }
        if frame.merge != 0 {
            self.items.entry_mut(frame.merge).home = frame.shadowed;
        }
        let goes_on = frame.reached && self.e.is_reachable();
        match frame.construct {
            Construct::Call(call) => self.finish_call(call, frame.label.is_some(), goes_on),
            _ if goes_on => Ok(Step::Branch(frame.merge)),
            _ => Ok(Step::Close),
        }
    }

    /// Stores what the phis of `target` get from the block in hand.
    ///
    /// A branch does so for all its targets before it chooses: only a phi reads its variable.
    pub fn pass_phis(&mut self, target: u32) -> Result<()> {
        let mut at = self.start_of(target)?;
        let branch = self.at;
        while self.words.get(at).is_some_and(|&word| {
            [Spv::Phi, Spv::Line, Spv::NoLine, Spv::ExtInst].map(|op| op as u32).contains(&(word & 0xffff))
        }) {
            let (row, w) = self.peek(at)?;
            self.charge(1)?;
            if row.op == Spv::Phi {
                let value = self.flow.incoming(at, w[3..].as_chunks().0);
                let leaves =
                    self.leaves(value.ok_or_else(|| Error::invalid("it lacks a value for one of its edges"))?)?;
                let variable = self.phi_variable(self.type_named(w[1])?, w[2])?;
                self.store(&variable, &leaves)?;
            }
            at += w.len();
        }
        self.at = branch;
        Ok(())
    }

    fn phi_variable(&mut self, ty: TypeRef, id: u32) -> Result<Pointer> {
        if self.items.entry(id).stamp != self.flow.serial {
            let field = self.allocate(ty, Role::Plain, id)?.variable;
            let entry = self.items.entry_mut(id);
            entry.stamp = self.flow.serial;
            entry.home = field;
        }
        Ok(Pointer::new(ty, Root::Private, self.items.entry(id).home))
    }

    pub fn phi(&mut self, ty: TypeRef, id: u32) -> Result<Item> {
        let variable = self.phi_variable(ty, id)?;
        self.load(&variable)
    }

    fn call(&mut self, function: u32, at: usize, arguments: &[u32]) -> Result<Step> {
        let header = self
            .module
            .definition(self.words, function, Spv::Function)
            .ok_or_else(|| is_not(function, "a function"))?;
        require(std::mem::replace(&mut self.items.entry_mut(function).stamp, 1) == 0, "the call is recursive")?;
        let declared = self.module.id(function);
        let ty = self.type_named(header[1])?;
        let has_block = declared.count > 1 || declared.marks.contains(Marks::NEEDS_BLOCK);
        let mut result = Item::None;
        if has_block && self.types[ty].kind != Kind::Void {
            let variable = self.allocate(ty, Role::Plain, function)?;
            result = Item::Pointer(self.items.add_pointer(variable));
        }
        let Flow { block, call: outer, serial, .. } = *self.flow;
        let call = Call {
            function,
            at,
            block,
            serial,
            outer,
            location: self.e.location,
            first_field: self.next_field(),
            result,
        };
        let mut next = declared.at as usize + header.len();
        let mut arguments = arguments.iter();
        let entry = loop {
            let (row, w) = self.fetch(next)?;
            match row.op {
                Spv::FunctionParameter => {
                    let argument =
                        self.item(*arguments.next().ok_or_else(|| Error::invalid("the call gives it no argument"))?)?;
                    self.define(w[2], self.type_named(w[1])?, argument)?;
                }
                Spv::Label => break w[1],
                Spv::FunctionEnd => {
                    return Err(Error::unsupported(format!("%{function} is linked from another module")));
                }
                _ => self.instruction(row, w)?,
            }
            if matches!(row.op, Spv::IgnoreIntersectionKHR | Spv::TerminateRayKHR | Spv::EmitMeshTasksEXT) {
                return Ok(Step::Close);
            }
            next += w.len();
        };
        let label = has_block.then(|| self.begin_block());
        self.flow.calls += 1;
        self.flow.call = self.flow.frames.len();
        self.flow.serial = self.flow.calls;
        self.push_frame(Construct::Call(call), 0, label);
        self.enter(entry)
    }

    fn leave_function(&mut self, value: Option<u32>) -> Result<Step> {
        let index = self.flow.call;
        let Frame { construct: Construct::Call(mut call), label, .. } = self.flow.frames[index] else {
            return Err(unstructured());
        };
        match (value, label, call.result) {
            (_, None, _) if index + 1 != self.flow.frames.len() => {
                self.learn_block(call.function);
                return Ok(Step::Close);
            }
            (Some(value), None, _) => call.result = self.lasting_item(value)?,
            (Some(value), Some(_), Item::Pointer(variable)) => {
                let variable = self.items.pointers[variable as usize];
                let leaves = self.leaves(value)?;
                self.store(&variable, &leaves)?;
            }
            _ => {}
        }
        self.flow.frames[index].construct = Construct::Call(call);
        self.privates.abandon(call.first_field);
        self.leave(index, call.function);
        Ok(Step::Close)
    }

    fn finish_call(&mut self, call: Call, has_block: bool, returns: bool) -> Result<Step> {
        self.items.entry_mut(call.function).stamp = 0;
        self.flow.block = call.block;
        self.flow.call = call.outer;
        self.flow.serial = call.serial;
        if call.at == 0 {
            return Ok(Step::Done);
        } else if !returns {
            return Ok(Step::Close);
        }
        let (_, w) = self.fetch(call.at)?;
        self.e.location = call.location;
        let result = match call.result {
            Item::Pointer(variable) if has_block => self.load(&{ self.items.pointers[variable as usize] })?,
            result => result,
        };
        self.define(w[2], self.type_named(w[1])?, result)?;
        Ok(Step::Run(call.at + w.len()))
    }
}
