//! Sends each instruction inside a block to the code that translates it.

use rspirv::spirv::Op;
use smallvec::smallvec;

use super::conversions::regroup;
use super::numbers::{map, reduce, zip};
use super::{Result, Translator, atomics, floats, images, integers, ray_queries, support};
use crate::spirv_parse::{ConstantId, Instruction};

impl Translator<'_> {
    /// Translates anything but a call or a terminator.
    pub(super) fn instruction(&mut self, inst: &Instruction) -> Result<()> {
        use Op::*;
        let operands = inst.operands;
        match inst.op {
            // A claim of the shader's is never trusted.
            Nop | Line | NoLine | Phi | SelectionMerge | LoopMerge | AssumeTrueKHR => Ok(()),
            // Only a use of such a value is an error.
            Undef if self.types[self.result_type(inst)?].has_no_values => Ok(()),
            Undef => self.define(inst, self.constant(self.result_type(inst)?, ConstantId::ZERO)?),
            // Values have no layout, so types that differ only in theirs are alike.
            CopyObject | CopyLogical | ExpectKHR => self.define(inst, self.value(operands[0])?),
            ExtInst | ExtInstWithForwardRefsKHR => self.extended(inst),
            ReadClockKHR => {
                let words = regroup(&[self.b.clock()], self.integer_result(inst)?)?;
                self.define_scalars(inst, words)
            }

            Variable => self.function_variable(inst),
            Load => self.load_instruction(inst),
            Store if self.matrices.is_forwarded(inst) => Ok(()),
            Store => self.store_instruction(inst),
            CopyMemory => self.copy_instruction(inst),
            AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain => {
                self.access_chain(inst)
            }
            UntypedAccessChainKHR
            | UntypedInBoundsAccessChainKHR
            | UntypedPtrAccessChainKHR
            | UntypedInBoundsPtrAccessChainKHR => self.untyped_access_chain(inst),
            ArrayLength => self.array_length(inst, &*self.place(operands[0])?, operands[1]),
            UntypedArrayLengthKHR => self.array_length(
                inst,
                &self.place_of(operands[1], self.module.ty(operands[0])?)?,
                operands[2],
            ),
            CopyMemorySized => self.copy_bytes(inst),
            PtrEqual | PtrNotEqual | PtrDiff => self.compare_pointers(inst),

            CompositeConstruct | CompositeConstructReplicateEXT => self.construct(inst),
            CompositeExtract => self.extract(inst),
            CompositeInsert => self.insert(inst),
            VectorShuffle => self.vector_shuffle(inst),
            VectorExtractDynamic | VectorInsertDynamic => self.dynamic_component(inst),
            Select => self.select(inst),

            UConvert | SConvert | ConvertFToU | ConvertFToS | ConvertPtrToU | ConvertUToPtr => {
                self.convert_to_integer(inst)
            }
            FConvert | ConvertSToF | ConvertUToF => self.convert_to_float(inst),
            Bitcast => self.bitcast(inst),

            LogicalNot | Any | All | LogicalAnd | LogicalOr | LogicalEqual | LogicalNotEqual => {
                self.logical(inst)
            }
            SNegate | Not | BitReverse | BitCount => self.integer_unary(inst),
            ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => self.shift(inst),
            BitFieldInsert | BitFieldSExtract | BitFieldUExtract => self.bit_field(inst),
            IAddCarry | ISubBorrow | UMulExtended | SMulExtended => self.wide_arithmetic(inst),
            SDot | UDot | SUDot | SDotAccSat | UDotAccSat | SUDotAccSat => self.integer_dot(inst),
            FNegate | IsNan | IsInf | QuantizeToF16 => self.float_unary(inst),
            FAdd | FSub | FMul | FDiv | FRem | FMod => self.float_arithmetic(inst),
            VectorTimesScalar | MatrixTimesScalar => self.scale(inst),
            Dot | OuterProduct | VectorTimesMatrix | MatrixTimesVector | MatrixTimesMatrix => {
                self.product(inst)
            }
            Transpose => self.transpose(inst),
            CooperativeMatrixLoadKHR
            | CooperativeMatrixStoreKHR
            | CooperativeMatrixMulAddKHR
            | CooperativeMatrixLengthKHR => self.cooperative(inst),

            ImageSparseTexelsResident => {
                self.define_scalars(inst, smallvec![self.integer(operands[0])?.ne(0)])
            }
            SampledImage | Image => self.combine_or_split(inst),
            ImageTexelPointer | UntypedImageTexelPointerEXT => self.texel_pointer(inst),
            BufferPointerEXT => self.buffer_pointer(inst),
            ImageQuerySize | ImageQuerySizeLod | ImageQueryLevels | ImageQuerySamples => {
                self.query_image(inst)
            }

            DPdx | DPdy | Fwidth | DPdxFine | DPdyFine | FwidthFine | DPdxCoarse | DPdyCoarse
            | FwidthCoarse => self.derivative(inst),
            DemoteToHelperInvocation => self.demote(),
            BeginInvocationInterlockEXT | EndInvocationInterlockEXT => self.interlock(),
            IsHelperInvocationEXT => self.is_helper(inst),

            EmitVertex | EmitStreamVertex | EndPrimitive | EndStreamPrimitive => self.emit(inst),

            SetMeshOutputsEXT => self.set_mesh_outputs(inst),
            ControlBarrier | MemoryBarrier => self.barrier(inst),
            ConvertUToAccelerationStructureKHR => self.convert_to_structure(inst),
            TraceRayKHR => self.trace_ray(inst),
            ExecuteCallableKHR => self.execute_callable(inst),
            ReportIntersectionKHR => self.report_intersection(inst),
            op if ray_queries::is_query(op) => self.ray_query(inst),
            op => {
                if let Some(operation) = integers::binary(op) {
                    let (left, right) = (self.integers(operands[0])?, self.integers(operands[1])?);
                    self.define_scalars(inst, self.suspect(inst, zip(&left, &right, operation)?)?)
                } else if let Some(comparison) = floats::comparison(op) {
                    let (left, right) = (self.floats(operands[0])?, self.floats(operands[1])?);
                    self.define_scalars(inst, zip(&left, &right, comparison)?)
                } else if let Some(atomic) = atomics::operation(op) {
                    self.atomic(inst, atomic)
                } else if let Some(form) = images::Form::of(op) {
                    self.image_instruction(inst, form)
                } else if let Some(results) = self.subgroup(inst)? {
                    self.define_scalars(inst, results)
                } else {
                    Err(support::refuse(op))
                }
            }
        }
    }

    fn logical(&mut self, inst: &Instruction) -> Result<()> {
        let left = self.booleans(inst.operands[0])?;
        let right = || self.booleans(inst.operands[1]);
        let results = match inst.op {
            Op::LogicalNot => map(&left, |a| !a),
            Op::Any => smallvec![reduce(&left, |a, b| a | b)],
            Op::All => smallvec![reduce(&left, |a, b| a & b)],
            Op::LogicalAnd => zip(&left, &right()?, |a, b| a & b)?,
            Op::LogicalOr => zip(&left, &right()?, |a, b| a | b)?,
            Op::LogicalEqual => zip(&left, &right()?, |a, b| !(a ^ b))?,
            _ => zip(&left, &right()?, |a, b| a ^ b)?,
        };
        self.define_scalars(inst, results)
    }
}
