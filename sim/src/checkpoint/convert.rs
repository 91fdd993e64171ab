//! Carries live state to its [stored form](super::stored) and back.
//!
//! A conversion stands beside its live type, whose fields are private, and is usually one [`stored_as!`].

use super::stored::Bytes;
use anyhow::Result;
use pmusim_isa::SysReg;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

pub trait StoredAs<Stored>: Sized {
    fn to_stored(&self) -> Stored;

    /// Fails on a value that no run could have saved, which the caller reports as [damage](super::damaged).
    fn from_stored(stored: Stored) -> Result<Self>;
}

/// Implements [`StoredAs`] from a list of fields or variants. The build fails if either type has any other.
///
/// ```text
/// stored_as!(struct Uart => stored::Uart {
///     mask,
///     held as fifo,               // `fifo` is its stored name
/// } transient {                   // optional: what is not stored
///     console,                    // starts as its default
///     is_current = false,
/// } then Uart::check);            // optional: a `fn(&mut Uart) -> Result<()>`, to check it and work out the rest
///
/// stored_as!(enum Port => stored::Port { Closed, Host(file) as File, Pipe { from, to } });
/// ```
macro_rules! stored_as {
    (struct $live:ty => $stored:ty { $($field:ident $(as $stored_field:ident)?),* $(,)? }
        $(transient { $($transient:ident $(= $start:expr)?),* $(,)? })?
        $(then $finish:expr)?
    ) => {
        impl $crate::checkpoint::StoredAs<$stored> for $live {
            fn to_stored(&self) -> $stored {
                type Stored = $stored;
                let Self { $($field,)* $($($transient: _,)*)? } = self;
                $(let $field = $crate::checkpoint::StoredAs::to_stored($field);)*
                Stored { $($($stored_field:)? $field,)* }
            }

            fn from_stored(stored: $stored) -> anyhow::Result<Self> {
                type Stored = $stored;
                let Stored { $($($stored_field:)? $field,)* } = stored;
                let live = Self {
                    $($field: $crate::checkpoint::StoredAs::from_stored($field)?,)*
                    $($($transient: $crate::checkpoint::stored_as!(@or_default $($start)?),)*)?
                };
                $(let mut live = live; $finish(&mut live)?;)?
                Ok(live)
            }
        }
    };
    (enum $live:ty => $stored:ty {
        $($variant:ident $(($($item:ident),*))? $({ $($field:ident),* })? $(as $stored_variant:ident)?),* $(,)?
    }) => {
        impl $crate::checkpoint::StoredAs<$stored> for $live {
            fn to_stored(&self) -> $stored {
                type Stored = $stored;
                match self {
                    $(Self::$variant $(($($item),*))? $({ $($field),* })? => {
                        $($(let $item = $crate::checkpoint::StoredAs::to_stored($item);)*)?
                        $($(let $field = $crate::checkpoint::StoredAs::to_stored($field);)*)?
                        $crate::checkpoint::stored_as!(
                            @first Stored [$($stored_variant)? $variant] $(($($item),*))? $({ $($field),* })?
                        )
                    })*
                }
            }

            fn from_stored(stored: $stored) -> anyhow::Result<Self> {
                type Stored = $stored;
                Ok(match stored {
                    $($crate::checkpoint::stored_as!(
                        @first Stored [$($stored_variant)? $variant] $(($($item),*))? $({ $($field),* })?
                    ) => Self::$variant
                        $(($($crate::checkpoint::StoredAs::from_stored($item)?),*))?
                        $({ $($field: $crate::checkpoint::StoredAs::from_stored($field)?),* })?,)*
                })
            }
        }
    };
    (@or_default) => { Default::default() };
    (@or_default $start:expr) => { $start };
    (@first $enum:ident [$variant:ident $($other:ident)?] $($contents:tt)?) => { $enum::$variant $($contents)? };
}
pub(crate) use stored_as;

macro_rules! stored_as_itself {
    ($($plain:ty),*) => {$(
        impl StoredAs<$plain> for $plain {
            fn to_stored(&self) -> $plain {
                self.clone()
            }

            fn from_stored(stored: $plain) -> Result<$plain> {
                Ok(stored)
            }
        }
    )*};
}

stored_as_itself!(bool, u8, u16, u32, u64, u128, usize, i32, i64, i128, String, OsString);

/// Serde refuses a path that is not UTF-8, but takes the same bytes as an `OsString`.
impl StoredAs<OsString> for PathBuf {
    fn to_stored(&self) -> OsString {
        self.into()
    }

    fn from_stored(stored: OsString) -> Result<PathBuf> {
        Ok(stored.into())
    }
}

/// By its encoding.
impl StoredAs<u16> for SysReg {
    fn to_stored(&self) -> u16 {
        self.0
    }

    fn from_stored(stored: u16) -> Result<SysReg> {
        Ok(SysReg(stored))
    }
}

impl StoredAs<Bytes> for Arc<[u8]> {
    fn to_stored(&self) -> Bytes {
        Bytes(self.clone())
    }

    fn from_stored(stored: Bytes) -> Result<Arc<[u8]>> {
        Ok(stored.0)
    }
}

impl<S, T: StoredAs<S>> StoredAs<Option<S>> for Option<T> {
    fn to_stored(&self) -> Option<S> {
        self.as_ref().map(T::to_stored)
    }

    fn from_stored(stored: Option<S>) -> Result<Option<T>> {
        stored.map(T::from_stored).transpose()
    }
}

impl<S, T: StoredAs<S>> StoredAs<S> for Box<T> {
    fn to_stored(&self) -> S {
        T::to_stored(self)
    }

    fn from_stored(stored: S) -> Result<Box<T>> {
        T::from_stored(stored).map(Box::new)
    }
}

impl<T: Clone + Ord> StoredAs<Range<T>> for Range<T> {
    fn to_stored(&self) -> Range<T> {
        self.clone()
    }

    fn from_stored(stored: Range<T>) -> Result<Range<T>> {
        Ok(stored)
    }
}

impl<S, T: StoredAs<S>, const N: usize> StoredAs<[S; N]> for [T; N] {
    fn to_stored(&self) -> [S; N] {
        self.each_ref().map(T::to_stored)
    }

    fn from_stored(stored: [S; N]) -> Result<[T; N]> {
        let mut items = Vec::<T>::from_stored(Vec::from(stored))?.into_iter();
        Ok(std::array::from_fn(|_| items.next().expect("there are as many as were stored")))
    }
}

macro_rules! stored_as_list {
    ($($collection:ident $(where T: $bound:ident)?),*) => {$(
        impl<S, T: StoredAs<S> $(+ $bound)?> StoredAs<Vec<S>> for $collection<T> {
            fn to_stored(&self) -> Vec<S> {
                self.iter().map(T::to_stored).collect()
            }

            fn from_stored(stored: Vec<S>) -> Result<$collection<T>> {
                stored.into_iter().map(T::from_stored).collect()
            }
        }
    )*};
}

stored_as_list!(Vec, VecDeque, BTreeSet where T: Ord);

impl<SK: Ord, SV, K: StoredAs<SK> + Ord, V: StoredAs<SV>> StoredAs<BTreeMap<SK, SV>> for BTreeMap<K, V> {
    fn to_stored(&self) -> BTreeMap<SK, SV> {
        self.iter().map(|(key, value)| (key.to_stored(), value.to_stored())).collect()
    }

    fn from_stored(stored: BTreeMap<SK, SV>) -> Result<BTreeMap<K, V>> {
        stored.into_iter().map(<(K, V)>::from_stored).collect()
    }
}

macro_rules! stored_as_tuple {
    ($($index:tt: $live:ident => $stored:ident),*) => {
        impl<$($stored, $live: StoredAs<$stored>),*> StoredAs<($($stored,)*)> for ($($live,)*) {
            fn to_stored(&self) -> ($($stored,)*) {
                ($(self.$index.to_stored(),)*)
            }

            fn from_stored(stored: ($($stored,)*)) -> Result<Self> {
                Ok(($($live::from_stored(stored.$index)?,)*))
            }
        }
    };
}

stored_as_tuple!(0: A => SA, 1: B => SB);
stored_as_tuple!(0: A => SA, 1: B => SB, 2: C => SC);

#[cfg(test)]
mod tests {
    use super::*;
    use anyhow::ensure;

    #[derive(Debug, PartialEq)]
    enum Port {
        Closed,
        Host(PathBuf),
        Pipe { ends: [u8; 2] },
    }

    #[derive(Debug, PartialEq)]
    enum StoredPort {
        Closed,
        File(OsString),
        Pipe { ends: [u8; 2] },
    }

    #[derive(Debug, PartialEq)]
    struct Ports {
        all: VecDeque<Port>,
        current: usize,
        uses: u32,
        is_restored: bool,
    }

    #[derive(Debug, PartialEq)]
    struct StoredPorts {
        all: Vec<StoredPort>,
        index: usize,
    }

    impl Ports {
        fn check(&self) -> Result<()> {
            ensure!(self.current < self.all.len(), "no such port");
            Ok(())
        }
    }

    stored_as!(enum Port => StoredPort { Closed, Host(path) as File, Pipe { ends } });
    stored_as!(struct Ports => StoredPorts { all, current as index }
        transient { uses, is_restored = true } then Ports::check);

    #[test]
    fn what_is_listed_comes_back_and_what_is_transient_starts_afresh() {
        let all = || [Port::Closed, Port::Host("a".into()), Port::Pipe { ends: [3, 4] }].into();
        let stored = Ports { all: all(), current: 2, uses: 9, is_restored: false }.to_stored();
        let expected = vec![StoredPort::Closed, StoredPort::File("a".into()), StoredPort::Pipe { ends: [3, 4] }];
        assert_eq!(stored, StoredPorts { all: expected, index: 2 });
        assert_eq!(Ports::from_stored(stored).unwrap(), Ports { all: all(), current: 2, uses: 0, is_restored: true });
    }

    #[test]
    fn an_impossible_value_fails_whatever_holds_it() {
        let stored = vec![Some(StoredPorts { all: Vec::new(), index: 0 })];
        assert_eq!(Vec::<Option<Ports>>::from_stored(stored).unwrap_err().to_string(), "no such port");
    }
}
