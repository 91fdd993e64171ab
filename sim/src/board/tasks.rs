//! How to find the tasks of a kernel that pmusim does not know.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskKeys {
    /// Whether tasks are threads.
    pub follow: bool,
    /// The pointer to the running task: a variable, a field of one, or an address. An array has one for each core.
    pub current: Option<String>,
    /// The field of a task that holds its name or points to it.
    pub name: Option<String>,
    /// In place of `name`, for a program with no DWARF.
    pub name_offset: Option<u64>,
    pub name_is_pointer: bool,
}

impl Default for TaskKeys {
    fn default() -> TaskKeys {
        TaskKeys { follow: true, current: None, name: None, name_offset: None, name_is_pointer: false }
    }
}
