//! Quantities as users type them: `512KiB`, `140ns`, `1.2GHz`, `3.2GB/s`, `1e6`.

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not {expected}")]
pub struct UnitError {
    text: String,
    expected: &'static str,
}

/// How one kind of quantity is written.
struct Notation {
    expected: &'static str,
    /// In rising order. These are printed.
    units: &'static [(&'static str, u64)],
    /// Also accepted.
    aliases: &'static [(&'static str, u64)],
    /// Whether printing may use a decimal fraction of a unit.
    fractions: bool,
}

impl Notation {
    fn parse(&self, text: &str) -> Result<u64, UnitError> {
        let compact: String = text.chars().filter(|c| !c.is_whitespace() && *c != '_').collect();
        let compact = compact.to_lowercase();
        let mut readings = self.units.iter().chain(self.aliases);
        readings
            .find_map(|(unit, scale)| scaled(compact.strip_suffix(&unit.to_lowercase())?, *scale))
            .ok_or_else(|| UnitError { text: text.to_owned(), expected: self.expected })
    }

    fn print(&self, value: u64, formatter: &mut fmt::Formatter) -> fmt::Result {
        let fits = |scale: u64| value >= scale && (self.fractions || value.is_multiple_of(scale));
        let (unit, scale) = self.units.iter().rfind(|(_, scale)| fits(*scale)).unwrap_or(&self.units[0]);
        let fraction = format!(".{:0digits$}", value % scale, digits = scale.ilog10() as usize);
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        formatter.pad(&format!("{}{fraction}{unit}", value / scale))
    }
}

/// `number` times `scale`, if that is a whole number that fits.
fn scaled(number: &str, scale: u64) -> Option<u64> {
    if let Some(digits) = number.strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok()?.checked_mul(scale);
    }
    let (mantissa, exponent) = number.split_once('e').unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let value = format!("{whole}{fraction}").parse::<u128>().ok()?.checked_mul(scale.into())?;
    let exponent = exponent.parse::<i32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
    let power = 10u128.checked_pow(exponent.unsigned_abs())?;
    let value =
        if exponent >= 0 { value.checked_mul(power)? } else { (value % power == 0).then_some(value / power)? };
    value.try_into().ok()
}

impl Visitor<'_> for &Notation {
    type Value = u64;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.expected)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<u64, E> {
        self.parse(text).map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<u64, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<u64, E> {
        self.visit_str(&number.to_string())
    }
}

macro_rules! quantity {
    ($(#[$doc:meta])* $name:ident, $notation:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl $name {
            const NOTATION: Notation = $notation;
        }

        impl FromStr for $name {
            type Err = UnitError;

            fn from_str(text: &str) -> Result<Self, UnitError> {
                Self::NOTATION.parse(text).map(Self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                Self::NOTATION.print(self.0, formatter)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if serializer.is_human_readable() { serializer.collect_str(self) } else { self.0.serialize(serializer) }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                if deserializer.is_human_readable() {
                    deserializer.deserialize_any(&Self::NOTATION).map(Self)
                } else {
                    u64::deserialize(deserializer).map(Self)
                }
            }
        }
    };
}

const KILO: u64 = 1_000;
const MEGA: u64 = 1_000_000;
const GIGA: u64 = 1_000_000_000;
const TERA: u64 = 1_000_000_000_000;

quantity! {
    /// Bytes. `k`, `KB` and `KiB` all mean 1024.
    Size,
    Notation {
        expected: "a size such as 32KiB, 1MiB or 32768",
        units: &[("B", 1), ("KiB", 1 << 10), ("MiB", 1 << 20), ("GiB", 1 << 30)],
        aliases: &[("", 1), ("k", 1 << 10), ("kb", 1 << 10), ("m", 1 << 20), ("mb", 1 << 20), ("g", 1 << 30), ("gb", 1 << 30)],
        fractions: false,
    }
}

quantity! {
    /// Picoseconds.
    Duration,
    Notation {
        expected: "a time with its unit, such as 140ns or 1.5ms",
        units: &[("ps", 1), ("ns", KILO), ("us", MEGA), ("ms", GIGA), ("s", TERA)],
        aliases: &[("µs", MEGA), ("μs", MEGA)],
        fractions: true,
    }
}

quantity! {
    /// Hertz.
    Frequency,
    Notation {
        expected: "a frequency such as 1.2GHz or 1536MHz",
        units: &[("Hz", 1), ("kHz", KILO), ("MHz", MEGA), ("GHz", GIGA)],
        aliases: &[("", 1), ("k", KILO), ("m", MEGA), ("g", GIGA)],
        fractions: true,
    }
}

quantity! {
    /// Bytes a second. Here the prefixes are decimal.
    Bandwidth,
    Notation {
        expected: "a rate such as 3.2GB/s or 800MB/s",
        units: &[("B/s", 1), ("kB/s", KILO), ("MB/s", MEGA), ("GB/s", GIGA)],
        aliases: &[("kib/s", 1 << 10), ("mib/s", 1 << 20), ("gib/s", 1 << 30)],
        fractions: true,
    }
}

quantity! {
    /// A plain number, such as of cycles or instructions.
    Count,
    Notation {
        expected: "a whole number such as 1000000, 1_000_000, 1e6 or 1M",
        units: &[("", 1)],
        aliases: &[("k", KILO), ("m", MEGA), ("g", GIGA), ("t", TERA)],
        fractions: false,
    }
}

impl Size {
    pub const fn kib(count: u64) -> Size {
        Size(count << 10)
    }
}

impl Duration {
    pub const fn nanoseconds(count: u64) -> Duration {
        Duration(count * KILO)
    }

    /// To the nearest cycle of a clock.
    pub fn cycles(self, clock_hz: u64) -> u64 {
        let cycles = (u128::from(self.0) * u128::from(clock_hz) + u128::from(TERA / 2)) / u128::from(TERA);
        cycles.try_into().unwrap_or(u64::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn spellings_of_one_quantity_agree() {
        for text in ["32k", "32 KB", "32768", "32KiB", "32kib", "0x8000", "32_768 B", "0.03125MiB"] {
            assert_eq!(text.parse(), Ok(Size(32768)), "{text}");
        }
        for text in ["1000000", "1_000_000", "1e6", "1M", "0.001G"] {
            assert_eq!(text.parse(), Ok(Count(1_000_000)), "{text}");
        }
        assert_eq!("1.2 GHz".parse(), Ok(Frequency(1_200_000_000)));
        assert_eq!("1.5us".parse::<Duration>().unwrap().cycles(1_200_000_000), 1800);
    }

    #[test]
    fn nonsense_is_refused_with_an_example() {
        for text in ["", "k", "-1", "1.5", "1e99", "1e-2147483648", "12 parsecs", "99999999999999999999"] {
            assert!(text.parse::<Size>().unwrap_err().to_string().contains("32KiB"), "{text}");
        }
        assert!("140".parse::<Duration>().is_err());
    }

    #[test]
    fn printing_picks_the_natural_unit() {
        assert_eq!(Size::kib(1536).to_string(), "1536KiB");
        assert_eq!(Frequency(1_536_000_000).to_string(), "1.536GHz");
        assert_eq!(Duration::nanoseconds(140).to_string(), "140ns");
        assert_eq!(Count(0).to_string(), "0");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn printing_loses_nothing(value: u64, shift in 0..64u32) {
            let value = value >> shift;
            prop_assert_eq!(Size(value).to_string().parse(), Ok(Size(value)));
            prop_assert_eq!(Duration(value).to_string().parse(), Ok(Duration(value)));
            prop_assert_eq!(Bandwidth(value).to_string().parse(), Ok(Bandwidth(value)));
        }

        #[test]
        fn parsing_never_panics(text in "[-+0-9a-fxkmgµ._ ]{0,50}") {
            let _ = text.parse::<Size>();
        }
    }
}
