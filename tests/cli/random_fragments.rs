//! Seeded random fragment shaders, which take derivatives wherever lanes may be missing. Vulkan
//! leaves their pictures open, but each must be the same however it is run.

use fastrand::Rng;

use crate::sandbox::{Finished, Sandbox};

const PRELUDE: &str = "#version 450
#extension GL_EXT_demote_to_helper_invocation : require
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;
layout(binding = 0) uniform sampler2D noise;
layout(binding = 1) buffer Data { float data[]; };
layout(push_constant) uniform Constants { float scale; };
vec2 a, b, c, table[12];
";

const LOWER_CPU: &str = if cfg!(target_arch = "x86_64") { "x86-64-v3" } else { "armv8-a" };
const SETTINGS: [&[(&str, &str)]; 6] = [
    &[("SOFTLANE_COMPILE", "never"), ("SOFTLANE_THREADS", "1")],
    &[("SOFTLANE_COMPILE", "eager"), ("SOFTLANE_THREADS", "3")],
    &[("SOFTLANE_CHECK", "1"), ("SOFTLANE_TIMEOUT", "600")],
    &[("SOFTLANE_COMPILE", "eager"), ("SOFTLANE_CPU", LOWER_CPU)],
    &[("SOFTLANE_COMPILE", "quick"), ("SOFTLANE_CPU", LOWER_CPU)],
    &[("SOFTLANE_THREADS", "2")],
];

/// `SOFTLANE_TEST_SEEDS=1000..2000` runs other seeds.
#[test]
fn give_one_picture_in_every_tier() {
    let range = std::env::var("SOFTLANE_TEST_SEEDS").unwrap_or("0..10".into());
    let (first, end) = range.split_once("..").expect("FIRST..END");
    let mut drawn = 0;
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let mut random = Rng::with_seed(seed);
        let texels: Vec<_> = (0..4 * 16 * 16).map(|_| random.u8(..)).collect();
        let source = Generator { random, loops: 0 }.shader();
        let sandbox = Sandbox::new().with("a.frag", &source).with("noise.png", png(16, &texels));
        let pictures = SETTINGS.map(|variables| {
            let mut command = sandbox.command(
                "draw a.frag --size 70x37 --frame-format rgba32f --clear 0,0,0,0 -o frame.raw \
                 -i noise=@noise.png --sampler mipmap -b data=0.3,0.9,0.1,0.6,0.8 -p scale=0.7",
            );
            Finished::of(command.envs(variables.iter().copied())).succeeds();
            sandbox.read("frame.raw")
        });
        for (picture, variables) in pictures.iter().zip(SETTINGS) {
            assert!(*picture == pictures[0], "seed {seed}, {variables:?}\n{source}");
        }
        drawn += pictures[0].iter().filter(|&&byte| byte != 0).count();
    }
    assert!(drawn > 0);
}

fn png(side: u32, texels: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, side, side);
    encoder.set_color(png::ColorType::Rgba);
    encoder.write_header().unwrap().write_image_data(texels).unwrap();
    file
}

struct Generator {
    random: Rng,
    /// How many are around the next statement.
    loops: u32,
}

impl Generator {
    fn shader(&mut self) -> String {
        let [inner, outer] = [3, 7].map(|count| self.statements(0, count));
        format!(
            "{PRELUDE}void inner() {{\n{inner}}}\nvoid main() {{\n\
             a = uv; b = texture(noise, uv * 3).xy; c = uv.yx * scale; color = vec4(data[0]);\n\
             for (int i = 0; i < 12; i++) table[i] = uv * i;\n\
             {}color = vec4(a + dFdx(b), c + texture(noise, a + c).xy);\n}}\n",
            outer.replace("CALL", "inner();")
        )
        .replace("CALL", "")
    }

    fn statements(&mut self, depth: u32, most: u32) -> String {
        (0..self.random.u32(most / 2..=most)).map(|_| self.statement(depth) + "\n").collect()
    }

    fn statement(&mut self, depth: u32) -> String {
        match self.random.u32(..if depth < 3 { 12 } else { 7 }) {
            0..=2 => format!("{} = {};", self.variable(), self.value(2)),
            3 => format!("table[{}] = {};", self.index(12), self.value(1)),
            4 => format!("color.xy += {}; CALL", self.value(2)),
            5 | 6 => {
                let exits = ["discard", "discard", "demote", "return", "break", "continue"];
                let exit = exits[self.random.usize(..if self.loops > 0 { 6 } else { 4 })];
                format!("if ({} && {}) {exit};", self.condition(), self.condition())
            }
            7..=9 => {
                let [yes, no] = [3, 1].map(|most| self.statements(depth + 1, most));
                format!("if ({}) {{\n{yes}}} else {{\n{no}}}", self.condition())
            }
            _ => {
                let limits = ["3".into(), "int(4 * scale)".into(), self.index(5)];
                let limit = limits[self.random.usize(..3)].clone();
                self.loops += 1;
                let body = self.statements(depth + 1, 3);
                self.loops -= 1;
                format!("for (int i = 0, n = {limit}; i < n; i++) {{\n{body}}}")
            }
        }
    }

    fn variable(&mut self) -> char {
        self.random.choice(['a', 'b', 'c']).unwrap()
    }

    fn condition(&mut self) -> String {
        match self.random.u32(..5) {
            0 => format!("scale < {:.2}", 1.5 * self.random.f32()),
            1 => format!(
                "(int(gl_FragCoord.x) ^ int(gl_FragCoord.y)) % {} == 0",
                self.random.u32(2..5)
            ),
            _ => format!("fract({}.x * 9) < 0.5", self.value(1)),
        }
    }

    fn index(&mut self, end: u32) -> String {
        format!("int(fract({}.y * 7) * {end}) % {end}", self.variable())
    }

    /// A finite `vec2`.
    fn value(&mut self, depth: u32) -> String {
        if depth == 0 {
            return if self.random.u32(..4) == 0 { "uv".into() } else { self.variable().into() };
        }
        let inner = self.value(depth - 1);
        match self.random.u32(..9) {
            0 | 1 => format!("texture(noise, {inner}).xy"),
            2 | 3 => {
                let names = ["dFdx", "dFdy", "dFdxFine", "dFdyFine", "fwidth"];
                format!("fract({}({inner}))", self.random.choice(names).unwrap())
            }
            4 => format!("table[{}]", self.index(12)),
            5 => format!(
                "({inner} * data[{}])",
                if self.random.bool() { self.index(5) } else { "1".into() }
            ),
            6 => format!("sin({inner} * 5)"),
            _ => format!("fract({inner} * scale + {})", self.value(depth - 1)),
        }
    }
}
