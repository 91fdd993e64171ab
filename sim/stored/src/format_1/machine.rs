//! The machine's own parts: its cores, their PMUs and the doctor.

use super::Selection;

/// `state` is the whole of it. The guest's parts have been migrated, and lie where format 1 had them.
// SEAM: the machine's `#[serde(default)]`s belong here, as in `state.at("cores.*").add(json!({ "debts": [] }))`.
pub fn migrate(state: &mut Selection) {
    state.at("cores.*.pmu").rename("history", "interim");
}
