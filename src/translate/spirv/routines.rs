//! Translates the functions that are kept, once each, and the calls of them.
//!
//! Scalars go in as the routine's parameters, and everything else passes through carriers that are
//! declared before it. A variable that is passed by pointer is copied in, and out again if the
//! function may write to it. A call for which that could make a difference is inlined.

use std::rc::Rc;

use rspirv::spirv::{Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::call_graph::{Kept, body};
use super::places::{Arrangement, Place};
use super::values::{Carrier, Data, Value};
use super::{Result, Translator};
use crate::ir::{self, Expr, Label, Space, Variable};
use crate::spirv_parse::{EntryPoint, Function, Global, Id, Instruction, TypeId, TypeKind};

/// How to call a function that has been translated.
pub struct Routine<'b> {
    marker: ir::Value,
    parameters: Vec<Parameter<'b>>,
    /// The variables whose contents follow the parameters.
    globals: Vec<&'b Global>,
    /// `None` if it is void.
    result: Option<Carrier<'b>>,
    /// If the function can end its invocation, as a discard does: whether it has.
    has_ended: Option<Variable<'b>>,
    uses_private: bool,
}

struct Parameter<'b> {
    ty: TypeId,
    /// The type of the value that goes in: `ty`, or what that points to if it is copied.
    passed: TypeId,
    /// Holds that value, if it is large.
    frame: Option<Place<'b>>,
    /// Takes the value that goes out again.
    written: Option<Carrier<'b>>,
}

impl Parameter<'_> {
    fn is_copied(&self) -> bool {
        self.passed != self.ty
    }
}

impl<'b> Translator<'b> {
    /// Translates the functions that are to be kept. One that fails is left to be inlined: its error
    /// counts only if a call of it is reached, and if its arguments do not rule the fault out.
    pub(super) fn define_routines(&mut self, entry: &EntryPoint) -> Result<()> {
        let kept = self.kept_functions(entry.function);
        if kept.is_empty() {
            return Ok(());
        }
        let passed = self.passed_globals(entry, &kept)?;
        kept.iter().try_for_each(|function| self.try_routine(function, &passed.of(function.index)))
    }

    /// Leaves the translator as it found it, but for the new routine.
    fn try_routine(&mut self, kept: &Kept, globals: &[&'b Global]) -> Result<()> {
        let exit = self.stage_exit().copied();
        let places: Vec<_> = globals.iter().map(|it| self.place(it.id)).collect::<Result<_>>()?;
        self.progress.move_to(kept.call)?;
        let site = self.b.enter_call();
        match self.define_routine(kept, globals) {
            Ok(routine) => self.calls.add_routine(kept.index, routine),
            Err(_) => {
                self.b.abandon_routine();
                self.calls.abandon();
                self.discards.iter_mut().for_each(|discards| discards.abandon_arms());
            }
        }
        self.b.leave_call(site);
        self.stage_exit().into_iter().zip(exit).for_each(|(own, exit)| *own = exit);
        let mut originals = globals.iter().zip(places);
        originals.try_for_each(|(global, place)| self.define_global(global, (*place).clone()))
    }

    fn define_routine(&mut self, kept: &Kept, globals: &[&'b Global]) -> Result<Routine<'b>> {
        let (b, binary) = (self.b, &self.module.binary);
        let function = &binary.functions[kept.index];
        self.progress.move_to(function.position)?;
        let parameters = self.declare_parameters(function)?;
        let ty = self.result_type(&binary.instruction(function.position))?;
        let result = (self.module[ty] != TypeKind::Void).then(|| self.carrier(ty)).transpose()?;
        let has_ended = b.variable(b.bool(false));
        let (marker, arguments) = self.begin_routine(&parameters, globals)?;
        let ends_invocation = b.begin_block();
        self.stage_exit().into_iter().for_each(|exit| *exit = ends_invocation);
        let returned = self.run_to_result(kept.index, arguments.clone())?;
        if let Some((carrier, value)) = result.as_ref().zip(returned) {
            self.write_carrier(carrier, value)?;
        }
        for (parameter, argument) in parameters.iter().zip(&arguments) {
            if let (Some(carrier @ Carrier::Flat(..)), Data::Pointer(place)) =
                (&parameter.written, &argument.data)
            {
                self.write_carrier(carrier, self.load(place)?)?;
            }
        }
        b.exit(Label::ROOT);
        b.end();
        let has_ended = b.is_reachable().then_some(has_ended);
        has_ended.inspect(|flag| flag.set(b.bool(true)));
        b.end();
        let (globals, uses_private) = (globals.to_vec(), kept.uses_private);
        Ok(Routine { marker, parameters, globals, result, has_ended, uses_private })
    }

    /// Returns its marker, and the values of the function's parameters.
    fn begin_routine(
        &mut self,
        parameters: &[Parameter<'b>],
        globals: &[&Global],
    ) -> Result<(ir::Value, Vec<Value<'b>>)> {
        let mut types = Vec::new();
        for parameter in parameters.iter().filter(|parameter| parameter.frame.is_none()) {
            types.extend(self.types.scalar_types(parameter.passed)?);
        }
        for global in globals {
            types.extend(self.word_cells(global)?.map(|(ty, _)| ty));
        }
        let (marker, scalars) = self.b.begin_routine(&types);
        let mut scalars = scalars.into_iter();
        let receive = |parameter| self.receive(parameter, &mut scalars);
        let arguments = parameters.iter().map(receive).collect::<Result<_>>()?;
        for global in globals {
            self.define_global(global, self.copy_from_words(global, &mut scalars)?)?;
        }
        Ok((marker, arguments))
    }

    fn declare_parameters(&self, function: &Function) -> Result<Vec<Parameter<'b>>> {
        use StorageClass::{Function, Private, UniformConstant};
        let ids = function.parameters.iter().map(|&at| self.module.binary.instruction(at).result);
        let written = self.written_pointers(function, ids)?;
        let declare = |&position: &u32| {
            let inst = self.module.binary.instruction(position);
            let ty = self.result_type(&inst)?;
            let (passed, is_written) = match self.module[ty] {
                TypeKind::Pointer { class: Function | Private, pointee, .. } => {
                    (pointee, written.contains(&inst.result))
                }
                TypeKind::Pointer { class: UniformConstant, pointee, .. } => (pointee, false),
                _ => (ty, false),
            };
            let frame = self.types[passed].is_large().then(|| self.allocate(passed)).transpose()?;
            let written = match &frame {
                _ if !is_written => None,
                Some(frame) => Some(Carrier::Stored(frame.clone())),
                None => Some(self.carrier(passed)?),
            };
            Ok(Parameter { ty, passed, frame, written })
        };
        function.parameters.iter().map(declare).collect()
    }

    /// Which of these ids the function does more with than load them, or parts of them.
    pub(super) fn written_pointers(
        &self,
        function: &Function,
        ids: impl Iterator<Item = Id>,
    ) -> Result<FxHashSet<Id>> {
        let binary = &self.module.binary;
        let mut roots: FxHashMap<Id, Id> = ids.map(|id| (id, id)).collect();
        let mut written = FxHashSet::default();
        for inst in body(binary, function).filter(|inst| !binary.is_non_semantic(inst)) {
            match inst.op {
                Op::Load => {}
                Op::AccessChain | Op::InBoundsAccessChain => {
                    let root = roots.get(&inst.operands[0]).copied();
                    roots.extend(root.map(|root| (inst.result, root)));
                }
                _ => binary.for_each_id(&inst, |id| written.extend(roots.get(&id).copied()))?,
            }
        }
        Ok(written)
    }

    /// What a parameter is inside the routine.
    fn receive(
        &self,
        parameter: &Parameter<'b>,
        scalars: &mut impl Iterator<Item = Expr<'b>>,
    ) -> Result<Value<'b>> {
        let mut own = || scalars.take(self.types[parameter.passed].scalars as usize).collect();
        let place = match (&parameter.frame, parameter.is_copied()) {
            (None, false) => return self.unflatten(parameter.ty, own()),
            (Some(frame), false) => return self.view(frame.clone()),
            (Some(frame), true) => frame.clone(),
            (None, true) => {
                let place = self.allocate(parameter.passed)?;
                self.store_scalars(&place, own())?;
                place
            }
        };
        Ok(Value { ty: parameter.ty, data: Data::Pointer(place.into()) })
    }

    /// Whether a call with these arguments can use the routine.
    pub(super) fn can_invoke(&self, routine: &Routine<'b>, arguments: &[Value<'b>]) -> bool {
        // For each variable, whether it is passed as one that is written.
        let mut variables = FxHashMap::default();
        let fits = |(parameter, argument): (&Parameter, &Value)| {
            let Data::Pointer(place) = &argument.data else { return !parameter.is_copied() };
            let TypeKind::Pointer { class, .. } = self.module[parameter.ty] else { return false };
            if !parameter.is_copied() {
                return self.survives_as_data(class, place);
            }
            let is_written = parameter.written.is_some();
            let earlier = variables.insert(place.pointer.base().value(), is_written);
            let may_alias = earlier.is_some_and(|other| other || is_written)
                || class == StorageClass::Private && routine.uses_private;
            !may_alias && (!is_written || place.pointer.space() == Space::Private)
        };
        arguments.len() == routine.parameters.len()
            && routine.parameters.iter().zip(arguments).all(fits)
    }

    /// Whether a pointer means the same once it has been taken apart into scalars.
    fn survives_as_data(&self, class: StorageClass, place: &Place) -> bool {
        let is_physical = class == StorageClass::PhysicalStorageBuffer;
        place.descriptors.is_none()
            && matches!(place.arrangement, Arrangement::Natural | Arrangement::Explicit(None))
            && !(is_physical && self.memory.has_coherent_variables())
    }

    pub(super) fn invoke(
        &mut self,
        call: &Instruction,
        routine: Rc<Routine<'b>>,
        arguments: Vec<Value<'b>>,
    ) -> Result<()> {
        let (mut scalars, mut results) = (Vec::new(), Vec::new());
        for (parameter, argument) in routine.parameters.iter().zip(arguments) {
            let mut value = self.retype(argument, parameter.ty)?;
            if let (true, Data::Pointer(place)) = (parameter.is_copied(), value.data.clone()) {
                value = self.retype(self.view((*place).clone())?, parameter.passed)?;
                results.extend(parameter.written.as_ref().map(|carrier| (place, carrier)));
            }
            match &parameter.frame {
                Some(frame) => self.store(frame, value)?,
                None => scalars.extend(self.flatten(&value)?),
            }
        }
        for global in &routine.globals {
            scalars.extend(self.words_of(global)?);
        }
        self.progress.spend(scalars.len())?;
        routine.has_ended.inspect(|flag| flag.set(self.b.bool(false)));
        self.b.invoke(routine.marker, &scalars);
        if let Some(flag) = routine.has_ended {
            let exit = self.way_out()?;
            self.b.exit_if(flag.get(), exit);
        }
        for (place, carrier) in results {
            match carrier {
                Carrier::Stored(frame) => self.copy((*place).clone(), frame.clone())?,
                Carrier::Flat(..) => self.store(&place, self.read_carrier(carrier)?)?,
            }
        }
        match &routine.result {
            Some(carrier) => self.define(call, self.read_carrier(carrier)?),
            None => Ok(()),
        }
    }
}
