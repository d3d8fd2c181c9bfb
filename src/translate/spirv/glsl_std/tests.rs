//! Known results at every width, and refusal of whatever is ill-typed.

use half::f16;

use super::Op::{self, *};
use super::{Arithmetic, translate};
use crate::ir::Type::{self, *};
use crate::ir::evaluate::{float, float_bits};
use crate::ir::interpret::apply;
use crate::ir::{Builder, Pointer, Space, verify};

const STRICT: Arithmetic = Arithmetic { contract: true, orders_zeros: true, truncates: false };

fn run(op: Op, ty: Type, operands: &[Vec<u64>], results: &[Type]) -> Vec<u64> {
    let row = operands.concat();
    let outputs = apply(&vec![ty; row.len()], std::slice::from_ref(&row), |values| {
        let mut values = values.iter().copied();
        let operands: Vec<_> =
            operands.iter().map(|x| values.by_ref().take(x.len()).collect()).collect();
        translate(op, &operands, results, STRICT).unwrap()
    });
    outputs.concat()
}

#[track_caller]
fn check(op: Op, operands: &[&[f64]], expected: &[f64]) {
    for (ty, tolerance) in [(I16, 4e-3), (F32, 1e-6), (F64, 1e-14)] {
        let encode = |&x: &f64| match ty {
            I16 => f16::from_f64(x).to_bits().into(),
            _ => float_bits(ty, x),
        };
        let operands: Vec<_> = operands.iter().map(|x| x.iter().map(encode).collect()).collect();
        for (bits, expected) in
            run(op, ty, &operands, &vec![ty; expected.len()]).iter().zip(expected)
        {
            let got =
                if ty == I16 { f16::from_bits(*bits as u16).into() } else { float(ty, *bits) };
            assert!((got - expected).abs() <= tolerance, "{ty:?} gave {got}, not {expected}");
        }
    }
}

#[test]
fn strict_extremes_take_a_negative_zero_to_be_the_lesser() {
    for ty in [I16, F32, F64] {
        let negative = 1 << (ty.bits() - 1);
        let zeros = [vec![0, negative], vec![negative, 0]];
        for (op, expected) in [(FMin, negative), (NMin, negative), (FMax, 0), (NMax, 0)] {
            assert_eq!(run(op, ty, &zeros, &[ty; 2]), [expected; 2], "{op:?} {ty:?}");
        }
        for op in [FClamp, NClamp] {
            assert_eq!(
                run(op, ty, &[vec![negative], vec![0], vec![0]], &[ty]),
                [0],
                "{op:?} {ty:?}"
            );
        }
    }
}

#[test]
fn componentwise_floats() {
    check(Round, &[&[2.5, -0.75]], &[2.0, -1.0]);
    check(Fract, &[&[2.25, -0.25]], &[0.25, 0.75]);
    check(FSign, &[&[-3.0, 0.0, 0.1]], &[-1.0, 0.0, 1.0]);
    check(Radians, &[&[90.0]], &[std::f64::consts::FRAC_PI_2]);
    assert_eq!(run(Degrees, I16, &[vec![0x03F0]], &[I16]), [0x1B0C]);
    check(InverseSqrt, &[&[16.0]], &[0.25]);
    check(FClamp, &[&[-1.0, 0.5, 7.0], &[0.0; 3], &[2.0; 3]], &[0.0, 0.5, 2.0]);
    check(NMin, &[&[f64::NAN, 1.0], &[2.0, f64::NAN]], &[2.0, 1.0]);
    check(FMix, &[&[1.0], &[5.0], &[0.25]], &[2.0]);
    check(Step, &[&[1.0; 2], &[0.5, 1.0]], &[0.0, 1.0]);
    check(SmoothStep, &[&[1.0; 2], &[5.0; 2], &[2.0, 9.0]], &[0.15625, 1.0]);
    check(Fma, &[&[2.0], &[3.0], &[-1.0]], &[5.0]);
    check(ModfStruct, &[&[-1.5, 2.25]], &[-0.5, 0.25, -1.0, 2.0]);
}

#[test]
fn vectors() {
    check(Length, &[&[3.0, -4.0]], &[5.0]);
    check(Distance, &[&[1.0], &[4.0]], &[3.0]);
    check(Normalize, &[&[3.0, -4.0]], &[0.6, -0.8]);
    check(Cross, &[&[1.0, 2.0, 3.0], &[4.0, 5.0, 7.0]], &[-1.0, 5.0, -3.0]);
    check(FaceForward, &[&[1.0, 2.0], &[1.0, 0.0], &[1.0, 0.0]], &[-1.0, -2.0]);
    check(Reflect, &[&[1.0, -1.0], &[0.0, 1.0]], &[1.0, 1.0]);
    check(Refract, &[&[0.8, -0.6], &[0.0, 1.0], &[0.75]], &[0.6, -0.8]);
    check(Refract, &[&[0.8, -0.6], &[0.0, 1.0], &[2.0]], &[0.0, 0.0]);
}

#[test]
fn matrices() {
    check(MatrixInverse, &[&[1.0, 2.0, 3.0, 4.0]], &[-2.0, 1.0, 1.5, -0.5]);
    check(Determinant, &[&[1.0, 2.0, 3.0, 0.0, 1.0, 4.0, 5.0, 6.0, 1.0]], &[2.0]);
    let matrix = [0, 2, 0, 0, 1, 0, 0, 0, 0, 0, 4, 0, 1, 2, 4, 1].map(f64::from);
    let inverse = [0., 1., 0., 0., 0.5, 0., 0., 0., 0., 0., 0.25, 0., -1., -1., -1., 1.];
    check(MatrixInverse, &[&matrix], &inverse);
}

#[test]
fn integers() {
    for ty in [I8, I16, I32, I64] {
        let bits = |values: [i64; 3]| values.map(|x| x as u64 & ty.mask()).to_vec();
        let top = i64::from(ty.bits()) - 1;
        for (op, expected) in [
            (SAbs, [0, 12, 5]),
            (SSign, [0, 1, -1]),
            (FindILsb, [-1, 2, 0]),
            (FindSMsb, [-1, 3, 2]),
            (FindUMsb, [-1, 3, top]),
        ] {
            assert_eq!(run(op, ty, &[bits([0, 12, -5])], &[ty; 3]), bits(expected), "{op:?}");
        }
    }
}

#[test]
fn packing() {
    let floats = |values: &[f64]| values.iter().map(|&x| float_bits(F32, x)).collect::<Vec<_>>();
    let wild = [floats(&[-2.0, 0.5, f64::NAN, 9.0])];
    assert_eq!(run(PackUnorm4x8, F32, &wild, &[I32]), [0xFF00_8000]);
    assert_eq!(run(PackSnorm4x8, F32, &wild, &[I32]), [0x7F00_4081]);
    assert_eq!(run(PackHalf2x16, F32, &[floats(&[1.0, -2.0])], &[I32]), [0xC000_3C00]);
    assert_eq!(run(UnpackSnorm2x16, I32, &[vec![0x7FFF_8000]], &[F32; 2]), floats(&[-1.0, 1.0]));
    assert_eq!(run(UnpackUnorm2x16, I32, &[vec![0xFFFF]], &[F32; 2]), floats(&[1.0, 0.0]));
    assert_eq!(run(PackDouble2x32, I32, &[vec![1, 2]], &[F64]), [2 << 32 | 1]);
    assert_eq!(run(UnpackDouble2x32, F64, &[vec![2 << 32 | 1]], &[I32; 2]), [1, 2]);
    assert_eq!(run(FrexpStruct, I16, &[vec![1]], &[I16, I32]), [0x3800, u64::from(-23i32 as u32)]);
}

#[test]
fn any_operands_give_an_error_or_valid_code() {
    const TYPES: [Type; 7] = [Bool, I8, I16, I32, I64, F32, F64];
    let mut rng = fastrand::Rng::with_seed(5);
    let mut accepted = 0;
    for op in (1..=81).filter_map(Op::from_u32).flat_map(|op| [op; 200]) {
        let b = Builder::new(1, 4);
        let memory = Pointer::new(Space::Buffer, b.context(0).base(), b.u32(8));
        let value = |ty| if ty == Bool { memory.load(I8).eq(0) } else { memory.load(ty) };
        let mut shape = || (rng.choice(TYPES).unwrap(), rng.usize(..5));
        let shapes = [shape(), shape()];
        let mut pick = || shapes[usize::from(rng.u8(..4) == 0)];
        let operands = [pick(), pick(), pick()].map(|(ty, count)| vec![value(ty); count]);
        let (ty, count) = pick();
        if translate(op, &operands[..rng.usize(..4)], &vec![ty; count], STRICT).is_ok() {
            verify(&b.finish(), false).unwrap();
            accepted += 1;
        }
    }
    assert!((400..4000).contains(&accepted), "{accepted}");
}
