//! Numbers as text, and as the bytes of a shader's scalar types.

use std::fmt;
use std::str::FromStr;

use half::f16;
use softlane::reflect;

/// A scalar type as it is stored in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub kind: Kind,
    /// 1, 2, 4 or 8; never 1 for a float.
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Signed,
    Unsigned,
    Float,
}

impl Kind {
    /// As in Rust and NumPy.
    pub fn letter(self) -> char {
        match self {
            Kind::Signed => 'i',
            Kind::Unsigned => 'u',
            Kind::Float => 'f',
        }
    }
}

impl Scalar {
    pub fn new(kind: Kind, bits: usize) -> Option<Scalar> {
        let exists = matches!(bits, 16 | 32 | 64) || (bits == 8 && kind != Kind::Float);
        exists.then_some(Scalar { kind, bytes: bits / 8 })
    }

    /// Reads the value at the start of `bytes`.
    pub fn load(self, bytes: &[u8]) -> Number {
        let mut word = [0; 8];
        word[..self.bytes].copy_from_slice(&bytes[..self.bytes]);
        let bits = u64::from_le_bytes(word);
        let unused = 64 - 8 * self.bytes;
        match (self.kind, self.bytes) {
            (Kind::Signed, _) => Number::Integer(((bits << unused) as i64 >> unused).into()),
            (Kind::Unsigned, _) => Number::Integer(bits.into()),
            (Kind::Float, 2) => Number::Float(f16::from_bits(bits as u16).into()),
            (Kind::Float, 4) => Number::Float(f32::from_bits(bits as u32).into()),
            (Kind::Float, _) => Number::Float(f64::from_bits(bits)),
        }
    }

    /// Writes `value` at the start of `bytes`. Integers wrap, and floats round to nearest.
    pub fn store(self, value: Number, bytes: &mut [u8]) {
        let bits = match (self.kind, self.bytes, value) {
            (Kind::Float, 2, _) => f16::from_f64(value.to_f64()).to_bits().into(),
            (Kind::Float, 4, _) => (value.to_f64() as f32).to_bits().into(),
            (Kind::Float, _, _) => value.to_f64().to_bits(),
            (_, _, Number::Integer(integer)) => integer as u64,
            (_, _, Number::Float(float)) => float as i128 as u64,
        };
        bytes[..self.bytes].copy_from_slice(&bits.to_le_bytes()[..self.bytes]);
    }

    /// What `value` becomes when it is stored.
    pub fn round(self, value: Number) -> Number {
        let mut bytes = [0; 8];
        self.store(value, &mut bytes);
        self.load(&bytes)
    }

    /// `value` if it keeps its meaning in this type. Only a float's precision may be lost.
    pub fn admit(self, value: Number) -> Result<Number, DoesNotFit> {
        let stored = self.round(value);
        let fits = match self.kind {
            Kind::Float => stored.to_f64().is_finite() == value.to_f64().is_finite(),
            _ => stored.to_integer() == value.to_integer(),
        };
        if fits { Ok(stored) } else { Err(DoesNotFit { value, scalar: self }) }
    }

    /// The shortest text that reads back as `value`, a value of this type.
    pub fn display(self, value: Number) -> String {
        match (value, self.bytes) {
            (Number::Float(float), 2) => {
                let shortest = (0..5)
                    .filter_map(|digits| format!("{float:.digits$e}").parse().ok())
                    .find(|&short| self.round(Number::Float(short)) == value);
                format!("{:?}", shortest.unwrap_or(float))
            }
            (Number::Float(float), 4) => {
                // Text is read as a double first, and rounding twice can miss.
                let short = format!("{:?}", float as f32);
                let misses =
                    short.parse().is_ok_and(|read| self.round(Number::Float(read)) != value);
                if misses && !float.is_nan() { value.to_string() } else { short }
            }
            _ => value.to_string(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{value} does not fit in {scalar}")]
pub struct DoesNotFit {
    value: Number,
    scalar: Scalar,
}

/// A boolean becomes the 32-bit integer that Vulkan passes it as.
impl From<reflect::Scalar> for Scalar {
    fn from(scalar: reflect::Scalar) -> Scalar {
        use reflect::Scalar::*;
        let kind = match scalar {
            I8 | I16 | I32 | I64 => Kind::Signed,
            F16 | F32 | F64 => Kind::Float,
            _ => Kind::Unsigned,
        };
        Scalar { kind, bytes: scalar.size() as usize }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.kind.letter(), 8 * self.bytes)
    }
}

/// A value of any scalar type, held exactly.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn to_f64(self) -> f64 {
        match self {
            Number::Integer(integer) => integer as f64,
            Number::Float(float) => float,
        }
    }

    /// The value as an integer, if it is a whole number.
    pub fn to_integer(self) -> Option<i128> {
        match self {
            Number::Integer(integer) => Some(integer),
            Number::Float(float) => (float.fract() == 0.0).then_some(float as i128),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Number::Integer(integer) => write!(f, "{integer}"),
            Number::Float(float) => write!(f, "{float:?}"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a number")]
pub struct NotANumber(String);

impl FromStr for Number {
    type Err = NotANumber;

    /// Accepts what C does: `-12`, `0xff`, `.5`, `1e-3`, `0x1.8p3`, `inf` and `nan`.
    fn from_str(text: &str) -> Result<Number, NotANumber> {
        let magnitude = text.strip_prefix(['-', '+']).unwrap_or(text);
        let number = match magnitude.strip_prefix("0x").or(magnitude.strip_prefix("0X")) {
            Some(digits) => hexadecimal(digits, if text.starts_with('-') { -1 } else { 1 }),
            None => text.parse().map(Number::Integer).or(text.parse().map(Number::Float)).ok(),
        };
        number.ok_or_else(|| NotANumber(text.chars().take(40).collect()))
    }
}

fn hexadecimal(text: &str, sign: i128) -> Option<Number> {
    let (digits, exponent) = text.split_once(['p', 'P']).unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let digits = format!("{whole}{fraction}");
    let unsigned = digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    let mantissa = i128::from_str_radix(&digits, 16).ok().filter(|_| unsigned)?;
    if whole == text {
        return Some(Number::Integer(sign * mantissa));
    }
    let exponent = f64::from(exponent.parse::<i16>().ok()?) - 4.0 * fraction.len() as f64;
    // In two steps, because the scale alone may be outside the range of the result.
    let first = (exponent / 2.0).floor();
    Some(Number::Float(sign as f64 * mantissa as f64 * first.exp2() * (exponent - first).exp2()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_the_spellings_of_c() {
        let parse = |text: &str| text.parse::<Number>().ok();
        assert_eq!(parse("18446744073709551615"), Some(Number::Integer(u64::MAX.into())));
        assert_eq!(parse("-0x10"), Some(Number::Integer(-16)));
        assert_eq!(parse(".5"), Some(Number::Float(0.5)));
        assert_eq!(parse("-0x1.8p3"), Some(Number::Float(-12.0)));
        assert_eq!(parse("0x1.0p-1074"), Some(Number::Float(f64::from_bits(1))));
        for wrong in ["", "0x", "0x-1", "1.5f", "0x1p", "--1"] {
            assert_eq!(parse(wrong), None, "{wrong}");
        }
    }

    #[test]
    fn integers_wrap_and_keep_their_sign() {
        let round = |kind, value| Scalar { kind, bytes: 1 }.round(Number::Integer(value));
        assert_eq!(round(Kind::Signed, 255), Number::Integer(-1));
        assert_eq!(round(Kind::Unsigned, -1), Number::Integer(255));
    }

    #[test]
    fn a_float_reads_back_where_its_shortest_text_would_not() {
        let float = Scalar { kind: Kind::Float, bytes: 4 };
        let value = float.load(&0x15ae_43fd_u32.to_le_bytes());
        assert_eq!(float.round(float.display(value).parse().unwrap()), value);
    }

    #[test]
    fn every_half_reads_back_from_its_text() {
        let half = Scalar { kind: Kind::Float, bytes: 2 };
        assert_eq!(half.display(half.round(Number::Float(0.1))), "0.1");
        for bits in 0..=0x7c00_u16 {
            let value = half.load(&bits.to_le_bytes());
            assert_eq!(half.round(half.display(value).parse().unwrap()), value);
        }
    }
}
