//! Cooperative matrices. The shaders are assembly, as Debian 12's glslang is too old for them.

use half::f16;

use crate::sandbox::{Finished, Sandbox};

const PRODUCT: &str = include_str!("product.spvasm");
const ELEMENTS: &str = include_str!("elements.spvasm");
const RUN: &str =
    "run a.spvasm --spirv-version 1.6 -b 0.0=@a.bin -b 0.1=@b.bin -b 0.2=@c.bin -o 0.2=out.bin";
const SUBGROUP_SIZES: [usize; 5] = [4, 8, 16, 32, 64];
/// The bytes from one line of a product's matrices to the next, which leaves gaps.
const PITCH: usize = 144;

/// Debian 12's `spirv-as` is too old as well, so these instructions are given to it as numbers.
fn spell_out(line: &str) -> String {
    const OPCODES: [(&str, usize); 5] = [
        ("OpTypeCooperativeMatrixKHR", 4456),
        ("OpCooperativeMatrixLoadKHR", 4457),
        ("OpCooperativeMatrixStoreKHR", 4458),
        ("OpCooperativeMatrixMulAddKHR", 4459),
        ("OpCooperativeMatrixLengthKHR", 4460),
    ];
    let Some((name, opcode)) = OPCODES.into_iter().find(|(name, _)| line.contains(name)) else {
        return format!("{line}\n");
    };
    let mut words: Vec<_> = line.split(' ').filter(|word| ![name, "="].contains(word)).collect();
    if line.contains('=') && !name.starts_with("OpType") {
        words.swap(0, 1);
    }
    // The instruction before a number could take it for an operand.
    format!("OpNoLine\n!{} {}\n", (words.len() + 1) << 16 | opcode, words.join(" "))
}

fn sandbox(body: &str, words: &[(&str, &str)], [a, b, c]: [&[u8]; 3]) -> Sandbox {
    let template = include_str!("declarations.spvasm").to_owned() + body;
    let text = words.iter().fold(template, |text, (word, value)| text.replace(word, value));
    let assembly: String = text.lines().map(spell_out).collect();
    Sandbox::new().with("a.spvasm", assembly).with("a.bin", a).with("b.bin", b).with("c.bin", c)
}

fn run(sandbox: &Sandbox, options: &str, subgroup_size: usize, tier: &str) -> Finished {
    let mut command = sandbox.command(&format!("{RUN} {options}"));
    command.env("SOFTLANE_SUBGROUP_SIZE", subgroup_size.to_string());
    Finished::of(command.env("SOFTLANE_COMPILE", tier).env("SOFTLANE_CACHE", "off"))
}

/// A matrix in a buffer, with the name of its component type in the shaders.
struct Matrix {
    bytes: Vec<u8>,
    component: &'static str,
    by_columns: bool,
}

impl Matrix {
    fn random(component: &'static str, random: &mut fastrand::Rng) -> Self {
        let mut matrix = Self { bytes: vec![0; 32 * PITCH], component, by_columns: random.bool() };
        for at in 0..32 * 32 {
            let number = match component {
                "f16" | "f32" => random.f64() * 4.0 - 2.0,
                // Near the ends of the range, where sums wrap or saturate.
                "i32" => f64::from(i32::MAX.wrapping_add(random.i32(-50_000..50_000))),
                _ => random.i32(-1_000_000..0).into(),
            };
            matrix.set([at / 32, at % 32], number);
        }
        matrix
    }

    fn place(&self, [row, column]: [usize; 2]) -> std::ops::Range<usize> {
        let size = self.component[1..].parse::<usize>().unwrap() / 8;
        let (line, at) = if self.by_columns { (column, row) } else { (row, column) };
        line * PITCH + at * size..line * PITCH + (at + 1) * size
    }

    fn get(&self, at: [usize; 2]) -> f64 {
        let bytes = self.bytes[self.place(at)].iter();
        let bits = bytes.rfold(0, |bits, &byte| bits << 8 | u32::from(byte));
        match self.component {
            "f16" => f16::from_bits(bits as u16).into(),
            "f32" => f32::from_bits(bits).into(),
            "i8" => (bits as i8).into(),
            "i32" => (bits as i32).into(),
            _ => bits.into(),
        }
    }

    /// Rounds a float, and wraps an integer.
    fn set(&mut self, at: [usize; 2], number: f64) {
        let bits = match self.component {
            "f16" => f16::from_f32(number as f32).to_bits().into(),
            "f32" => (number as f32).to_bits(),
            _ => number as i64 as u32,
        };
        let place = self.place(at);
        self.bytes[place.clone()].copy_from_slice(&bits.to_le_bytes()[..place.len()]);
    }

    /// Adds a product, with the roundings that the manual gives.
    fn accumulate(&mut self, [a, b]: [&Self; 2], [m, n, k]: [usize; 3], saturates: bool) {
        for at @ [row, column] in (0..m * n).map(|at| [at / n, at % n]) {
            let factors = (0..k).map(|step| (a.get([row, step]), b.get([step, column])));
            let exact = self.get(at) + factors.clone().map(|(x, y)| x * y).sum::<f64>();
            let fused = |sum, (x, y)| (x as f32).mul_add(y as f32, sum);
            let sum = match self.component {
                "f16" | "f32" => factors.fold(self.get(at) as f32, fused).into(),
                "i32" if saturates => (exact as i32).into(),
                "u32" if saturates => (exact as u32).into(),
                _ => exact,
            };
            self.set(at, sum);
        }
    }
}

/// At every subgroup size, with seeded shapes and layouts.
fn assert_products(factor: &'static str, sum: &'static str, flags: u32) {
    const SHAPES: [[usize; 3]; 6] =
        [[16, 16, 16], [16, 16, 32], [8, 8, 8], [16, 8, 16], [8, 32, 8], [32, 16, 16]];
    let mut random = fastrand::Rng::with_seed(u64::from(flags) + u64::from(sum.as_bytes()[1]));
    let others = SUBGROUP_SIZES.map(|size| (size, SHAPES[random.usize(..SHAPES.len())]));
    let usual = [(16, SHAPES[0]), (16, SHAPES[0]), (32, SHAPES[1]), (32, SHAPES[5])];
    for (turn, (size, shape @ [m, n, k])) in usual.into_iter().chain(others).enumerate() {
        let [a, b, mut c] = [factor, factor, sum].map(|ty| Matrix::random(ty, &mut random));
        let layout = |matrix: &Matrix| if matrix.by_columns { "one" } else { "zero" };
        let words = [
            ("INVOCATIONS", "64"),
            // Where no element is picked, a CPU with AVX-512 keeps the components in another order.
            ("PICK", ["", "%picked = OpCompositeExtract %SUM %second 0"][turn % 2]),
            ("FACTOR", factor),
            ("SUM", sum),
            ("FLAGS", &flags.to_string()),
            ("LAYOUT_A", layout(&a)),
            ("LAYOUT_B", layout(&b)),
            ("LAYOUT_C", layout(&c)),
        ];
        let sandbox = sandbox(PRODUCT, &words, [&a.bytes, &b.bytes, &c.bytes]);
        (0..2).for_each(|_| c.accumulate([&a, &b], shape, flags & SATURATING != 0));
        let sizes = format!("-s 0={m} -s 1={n} -s 2={k} -s 3={}", PITCH / 8);
        for tier in ["never", "eager"] {
            run(&sandbox, &sizes, size, tier).succeeds();
            assert!(sandbox.read("out.bin") == c.bytes, "{words:?} {shape:?} by {size}, {tier}");
        }
        // Checked mode does not work in place.
        if size == 64 {
            run(&sandbox, &format!("{sizes} --check"), size, "hot").succeeds();
            assert!(sandbox.read("out.bin") == c.bytes, "{words:?} {shape:?}, checked");
        }
    }
}

const ALL_SIGNED: u32 = 0xF;
const SATURATING: u32 = 0x10;

#[test]
fn float_products_are_fused_in_order() {
    assert_products("f32", "f32", 0);
}

#[test]
fn half_products_are_summed_as_floats() {
    assert_products("f16", "f32", 0);
    assert_products("f16", "f16", 0);
}

#[test]
fn byte_products_wrap_or_saturate() {
    for saturating in [0, SATURATING] {
        assert_products("i8", "i32", ALL_SIGNED | saturating);
        assert_products("u8", "u32", saturating);
    }
}

/// With the first `given` components of A in its buffer, and room for `room` of C.
fn elements_sandbox(invocations: usize, given: i32, room: usize) -> Sandbox {
    let a: Vec<i32> = (0..given).collect();
    let words = [("INVOCATIONS", &invocations.to_string()[..])];
    sandbox(ELEMENTS, &words, [bytemuck::cast_slice(&a), &[0; 8], &vec![0; 4 * room]])
}

#[test]
fn elements_are_computed_like_a_vectors_and_accesses_are_checked_one_by_one() {
    for (size, given, room) in [(4, 256, 256), (16, 256, 256), (16, 170, 202), (64, 170, 202)] {
        let expected = |at: usize| {
            let source = at % 16 * 16 + at / 16;
            let read = if source < given { source as f32 } else { 0.0 };
            if at < size { 0.5 } else { (256 / size) as f32 - 3.0 * read + 0.5 }
        };
        let expected: Vec<f32> = (0..room).map(expected).collect();
        let sandbox = elements_sandbox(size, given as i32, room);
        for tier in ["never", "eager"] {
            run(&sandbox, "", size, tier).succeeds();
            assert_eq!(
                sandbox.read("out.bin"),
                bytemuck::cast_slice::<_, u8>(&expected),
                "{size}, {tier}"
            );
        }
    }
}

#[test]
fn checked_mode_reports_a_matrix_that_leaves_its_buffer() {
    run(&elements_sandbox(16, 256, 256), "--check", 16, "hot").succeeds();
    let outside = run(&elements_sandbox(16, 170, 256), "--check", 16, "hot");
    outside.fails(1, &["read", "OpCooperativeMatrixLoadKHR"]);
}

#[test]
fn a_matrix_that_cannot_be_had_is_refused() {
    let sandbox = elements_sandbox(16, 256, 256);
    run(&sandbox, "-s 0=12", 16, "hot").fails(1, &["cooperative matrices of 12 × 16"]);
    run(&sandbox, "", 32, "hot").fails(1, &["16 invocations and the subgroup size is 32"]);
}
