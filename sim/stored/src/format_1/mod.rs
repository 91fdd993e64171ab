//! Rewrites the state of a checkpoint of format 1 as format 2 has it. The names here are those in the files.

mod emulated_kernel;
mod interrupts;
mod machine;
mod peripherals;
mod selection;
mod system;

use anyhow::Result;
use ciborium::Value;
use selection::Selection;

/// From CBOR to CBOR. What is not as format 1 had it is left alone, to fail when it is read as format 2.
pub fn migrate(stored: &[u8]) -> Result<Vec<u8>> {
    let mut value: Value = ciborium::from_reader(stored)?;
    let mut state = Selection::of(&mut value);
    migrate_state(&mut state);
    let mut migrated = Vec::new();
    ciborium::into_writer(&value, &mut migrated)?;
    Ok(migrated)
}

fn migrate_state(state: &mut Selection) {
    machine::migrate(state);
    peripherals::migrate(&mut state.at("devices.devices.*.model"));
    interrupts::migrate(state);
    system::migrate(&mut state.at("guest.System"));
    emulated_kernel::migrate(&mut state.at("guest.Process"));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Snapshot;
    use serde::{Serialize, de::DeserializeOwned};
    use std::path::Path;

    fn stored_state(name: &str) -> Value {
        /// The magic, the version and the first frame's length.
        const HEADER_BYTES: usize = 18 + 4 + 8;
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/formats/1");
        let file = std::fs::read(folder.join(name).with_extension("checkpoint")).unwrap();
        ciborium::from_reader(zstd::Decoder::new(&file[HEADER_BYTES..]).unwrap()).unwrap()
    }

    fn sorted(value: Value) -> Value {
        match value {
            Value::Array(items) => Value::Array(items.into_iter().map(sorted).collect()),
            Value::Map(entries) => {
                let mut entries: Vec<_> = entries.into_iter().map(|(key, value)| (key, sorted(value))).collect();
                entries.sort_by_key(|(key, _)| format!("{key:?}"));
                Value::Map(entries)
            }
            other => other,
        }
    }

    /// Serde would overlook a field that is left over, and take a missing option for none. Returns how many it saw.
    fn assert_exactly<Stored: Serialize + DeserializeOwned>(mut parts: Selection) -> usize {
        let mut count = 0;
        parts.each(|part| {
            let mut bytes = Vec::new();
            ciborium::into_writer(&*part, &mut bytes).unwrap();
            let read: Stored = ciborium::from_reader(&bytes[..]).unwrap();
            assert_eq!(sorted(Value::serialized(&read).unwrap()), sorted(part.clone()));
            count += 1;
        });
        count
    }

    #[test]
    fn the_stored_files_come_out_with_every_field_of_format_2_and_no_other() {
        for name in ["cores", "rpi3", "waiting", "zynqmp"] {
            let mut value = stored_state(name);
            let mut state = Selection::of(&mut value);
            migrate_state(&mut state);
            assert_eq!(assert_exactly::<Snapshot>(state), 1, "{name}");
        }
    }
}
