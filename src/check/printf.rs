//! The formats of `debugPrintfEXT`. No format ever reaches the C library.

use half::f16;
use serde::{Deserialize, Serialize};

use crate::spirv_parse::Scalar;

/// A greater width or precision is cut to this.
const MAX_FIELD: usize = 512;

/// A format string, with the types of the arguments that it was given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Format {
    pub text: String,
    /// The component type and count of each argument.
    pub arguments: Vec<(Scalar, u32)>,
}

impl Format {
    /// How many words the arguments take.
    pub fn words(&self) -> usize {
        self.arguments.iter().map(|&(scalar, count)| words_of(scalar) * count as usize).sum()
    }

    /// What is not a specifier, or has no argument left, stands for itself. The argument decides how
    /// many components there are and how wide, so a mismatch reads nothing that it should not.
    pub fn apply(&self, mut words: &[u32]) -> String {
        let (mut text, mut rest) = (String::new(), &self.text[..]);
        let mut arguments = self.arguments.iter();
        while let Some((before, after)) = rest.split_once('%') {
            text += before;
            let parsed = Specifier::parse(after);
            let Some(((specifier, after), &(scalar, count))) =
                parsed.and_then(|parsed| Some((parsed, arguments.next()?)))
            else {
                text.push('%');
                rest = after.strip_prefix('%').unwrap_or(after);
                continue;
            };
            let own = words.split_off(..words_of(scalar) * count as usize).unwrap_or_default();
            let components = own.chunks(words_of(scalar)).map(|words| {
                let bits = words.iter().rev().fold(0, |high, &word| high << 32 | u64::from(word));
                specifier.format(scalar, bits)
            });
            text += &components.collect::<Vec<_>>().join(", ");
            rest = after;
        }
        text + rest
    }
}

fn words_of(scalar: Scalar) -> usize {
    scalar.bits().div_ceil(32) as usize
}

/// `%[flags][width][.precision][vN][l]conversion`
struct Specifier<'f> {
    flags: &'f str,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

impl<'f> Specifier<'f> {
    /// Reads a specifier from the text after its `%`, and also returns the text that follows it.
    fn parse(mut rest: &'f str) -> Option<(Self, &'f str)> {
        let mut take = |allowed: &str| {
            let (taken, after) =
                rest.split_at(rest.find(|c| !allowed.contains(c)).unwrap_or(rest.len()));
            rest = after;
            taken
        };
        let number = |digits: &str| match digits {
            "" => 0,
            _ => digits.parse().unwrap_or(MAX_FIELD).min(MAX_FIELD),
        };
        let (flags, width) = (take("-+ #0"), number(take("0123456789")));
        let precision = (take(".") == ".").then(|| number(take("0123456789")));
        if take("v") == "v" {
            take("234");
        }
        take("lh");
        let conversion = rest.chars().next().filter(|&c| "diouxXaAeEfFgGp".contains(c))?;
        // The extension spells a 64-bit unsigned number `%ul`.
        let rest = rest.strip_prefix("ul").unwrap_or(&rest[1..]);
        Some((Self { flags, width, precision, conversion }, rest))
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn format(&self, scalar: Scalar, bits: u64) -> String {
        // As in C, a narrow number without a sign keeps its value when it becomes an `int`.
        let is_signed = matches!(scalar, Scalar::Int { signed: true, .. });
        let unused = 64 - if is_signed { scalar.bits() } else { scalar.bits().max(32) };
        let signed = (bits << unused) as i64 >> unused;
        let float = match scalar {
            Scalar::Float { bits: 16 } => f16::from_bits(bits as u16).to_f64(),
            Scalar::Float { bits: 32 } => f32::from_bits(bits as u32).into(),
            Scalar::Float { .. } => f64::from_bits(bits),
            Scalar::Int { signed: true, .. } => signed as f64,
            _ => bits as f64,
        };
        let conversion = self.conversion.to_ascii_lowercase();
        let (prefix, digits, pads_with_zeros) = match conversion {
            'd' | 'i' => self.integer(self.sign(signed < 0), signed.unsigned_abs().to_string()),
            'u' => self.integer("", bits.to_string()),
            'o' => {
                self.integer(if self.has('#') && bits != 0 { "0" } else { "" }, format!("{bits:o}"))
            }
            'x' => self
                .integer(if self.has('#') && bits != 0 { "0x" } else { "" }, format!("{bits:x}")),
            'p' => self.integer("0x", format!("{bits:x}")),
            _ => self.float(conversion, float),
        };
        let fill = self.width.saturating_sub(prefix.len() + digits.len());
        let text = match () {
            () if self.has('-') => format!("{prefix}{digits}{}", " ".repeat(fill)),
            () if self.has('0') && pads_with_zeros => {
                format!("{prefix}{}{digits}", "0".repeat(fill))
            }
            () => format!("{}{prefix}{digits}", " ".repeat(fill)),
        };
        if self.conversion.is_ascii_uppercase() { text.to_uppercase() } else { text }
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        if is_negative {
            "-"
        } else if self.has('+') {
            "+"
        } else if self.has(' ') {
            " "
        } else {
            ""
        }
    }

    /// Returns the prefix, the digits, and whether zeros may go between them to fill the width.
    fn integer(&self, prefix: &str, digits: String) -> (String, String, bool) {
        let digits = match self.precision {
            Some(0) if digits == "0" => String::new(),
            least => format!("{digits:0>0$}", least.unwrap_or(0)),
        };
        (prefix.into(), digits, self.precision.is_none())
    }

    /// Returns the prefix, the digits, and whether zeros may go between them to fill the width.
    fn float(&self, conversion: char, value: f64) -> (String, String, bool) {
        let sign = self.sign(value.is_sign_negative() && !value.is_nan());
        let (size, precision) = (value.abs(), self.precision.unwrap_or(6));
        let (mut digits, exponent) = match conversion {
            _ if !value.is_finite() => {
                return (sign.into(), size.to_string().to_lowercase(), false);
            }
            'f' => (format!("{size:.precision$}"), String::new()),
            'e' => scientific(size, precision),
            'g' => self.shortest(size, precision.max(1)),
            _ => hexadecimal(size, self.precision),
        };
        if self.has('#') && !digits.contains('.') {
            digits.push('.');
        }
        (format!("{sign}{}", if conversion == 'a' { "0x" } else { "" }), digits + &exponent, true)
    }

    /// `%g`: the digits and the exponent.
    fn shortest(&self, size: f64, significant: usize) -> (String, String) {
        let (mut digits, mut exponent) = scientific(size, significant - 1);
        let power: isize = exponent[1..].parse().unwrap_or(0);
        if (-4..significant as isize).contains(&power) {
            let decimals = (significant as isize - 1 - power) as usize;
            (digits, exponent) = (format!("{size:.decimals$}"), String::new());
        }
        if digits.contains('.') && !self.has('#') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        (digits, exponent)
    }
}

/// The digits, and an exponent of at least two.
fn scientific(size: f64, precision: usize) -> (String, String) {
    let text = format!("{size:.precision$e}");
    let (digits, power) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.into(), format!("e{:+03}", power.parse::<i32>().unwrap_or(0)))
}

/// The digits and the exponent of `%a`.
fn hexadecimal(size: f64, precision: Option<usize>) -> (String, String) {
    const DIGITS: usize = 13;
    let (biased, fraction) = (size.to_bits() >> 52, size.to_bits() & ((1 << 52) - 1));
    let mut significand = u64::from(biased != 0) << 52 | fraction;
    if let Some(kept @ ..DIGITS) = precision {
        let dropped = 4 * (DIGITS - kept);
        significand += (1 << (dropped - 1)) - 1 + (significand >> dropped & 1);
    }
    let all = format!("{significand:014x}");
    let fraction = match precision {
        Some(kept) => format!("{:0<kept$}", &all[1..=kept.min(DIGITS)]),
        None => all[1..].trim_end_matches('0').to_owned(),
    };
    let point = if fraction.is_empty() { "" } else { "." };
    let power = if size == 0.0 { 0 } else { biased.max(1) as i32 - 1023 };
    (format!("{}{point}{fraction}", &all[..1]), format!("p{power:+}"))
}

#[cfg(test)]
mod tests {
    use std::ffi::{CStr, CString};

    use super::*;

    const INT: Scalar = Scalar::Int { bits: 32, signed: true };
    const LONG: Scalar = Scalar::Int { bits: 64, signed: false };

    fn print(text: &str, arguments: &[(Scalar, u32)], words: &[u32]) -> String {
        Format { text: text.into(), arguments: arguments.into() }.apply(words)
    }

    #[test]
    fn scalars_come_out_as_in_c() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let conversion = char::from(random.choice(*b"diouxXaAeEfFgG").unwrap());
            let flags: String = "-+ #0".chars().filter(|_| random.u8(..4) == 0).collect();
            let width = if random.bool() { random.u8(1..20).to_string() } else { String::new() };
            let precision =
                if random.bool() { format!(".{}", random.u8(..16)) } else { String::new() };
            if conversion == 'o' && flags.contains('#') && !precision.is_empty() {
                continue;
            }
            let text = format!("%{flags}{width}{precision}{conversion}");
            let specials = [0.0, 0.5, -2.5, 1e-5, 100_000.0, f32::NEG_INFINITY];
            let float = match random.bool() {
                true => random.choice(specials).unwrap(),
                false => (random.f32() - 0.5) * 10f32.powi(random.i32(-12..12)),
            };
            let integer = random.i32(..) >> random.u32(..32);
            let (format, mut buffer) = (CString::new(&*text).unwrap(), [0u8; 128]);
            let (to, size, format) = (buffer.as_mut_ptr().cast(), buffer.len(), format.as_ptr());
            let ours = if "diouxX".contains(conversion) {
                // SAFETY: the format takes one `int`, and the size is the buffer's.
                unsafe { libc::snprintf(to, size, format, integer) };
                print(&text, &[(INT, 1)], &[integer as u32])
            } else {
                // SAFETY: the format takes one `double`, and the size is the buffer's.
                unsafe { libc::snprintf(to, size, format, f64::from(float)) };
                print(&text, &[(Scalar::Float { bits: 32 }, 1)], &[float.to_bits()])
            };
            assert_eq!(
                ours,
                CStr::from_bytes_until_nul(&buffer).unwrap().to_str().unwrap(),
                "{text}"
            );
        }
    }

    #[test]
    fn vectors_and_other_widths_take_their_own_words() {
        let arguments = [(INT, 3), (LONG, 1), (LONG, 2), (Scalar::Float { bits: 16 }, 1)];
        let words = [1, u32::MAX, 3, 0, 1, 255, 0, 0, 16, 0x3E00];
        let expected = " 1, -1,  3; 4294967296; ff, 1000000000; 1.5";
        assert_eq!(print("%2v3d; %ul; %v2lx; %g", &arguments, &words), expected);
    }

    #[test]
    fn what_is_no_specifier_stays_text() {
        assert_eq!(
            print("%s %n %*d 100%% %é %d %d %", &[(INT, 1)], &[7]),
            "%s %n %*d 100% %é 7 %d %"
        );
        assert_eq!(print("%99999999999999999999.9999d", &[(INT, 1)], &[7]).len(), MAX_FIELD);
    }
}
