// SEAM: the whole file. It lets `Snapshot` derive serde's traits until it has a stored form of its own.

use super::{StoredAs, stored};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

macro_rules! through_stored_form {
    ($($module:ident::$name:ident),*) => {$(
        impl Serialize for crate::$module::$name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                StoredAs::<stored::$name>::to_stored(self).serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for crate::$module::$name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::from_stored(stored::$name::deserialize(deserializer)?).map_err(D::Error::custom)
            }
        }
    )*};
}

through_stored_form!(
    devices::Devices,
    devices::PendingInterrupt,
    emulated_kernel::Process,
    booted_kernel::Tracker,
    boot::Semihosting,
    boot::Psci,
    boot::StartState
);
