//! The records that wait for the next pass.

use super::data::is_data_cost;
use pmusim_model::layout::ChargeSum;
use pmusim_model::record::{BusKind, Charge};
use pmusim_model::{Cycle, VirtualAddress};

#[derive(Clone, Copy)]
pub struct PendingTransaction {
    pub index: u8,
    pub kind: BusKind,
    pub bytes: u8,
    pub cycles: u32,
    pub start_cycle: Cycle,
    pub address: u64,
}

#[derive(Default)]
pub struct PendingRecords {
    /// The charges that its pattern does not repeat.
    pub extras: Vec<ChargeSum>,
    /// For each of `extras`, the data address that explains it.
    pub data: Vec<Option<VirtualAddress>>,
    pub transactions: Vec<PendingTransaction>,
    pub addresses: Vec<(u8, VirtualAddress)>,
}

impl PendingRecords {
    #[inline]
    pub fn charge(&mut self, charge: Charge) {
        self.extras.push(charge.into());
        let access = self.addresses.iter().rfind(|access| access.0 == charge.index && is_data_cost(charge.cost));
        self.data.push(access.map(|access| access.1));
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.extras.len() | self.transactions.len() == 0
    }

    #[inline]
    pub fn clear(&mut self) {
        self.extras.clear();
        self.data.clear();
        self.transactions.clear();
        self.addresses.clear();
    }

    /// Orders the extras by instruction, and moves what lies past instruction `last` onto it.
    pub fn arrange(&mut self, last: u8) {
        self.renumber(|index| index.min(last));
        if !self.extras.is_sorted_by_key(|extra| extra.index) {
            let mut pairs = Vec::from_iter(self.extras.drain(..).zip(self.data.drain(..)));
            pairs.sort_by_key(|pair| pair.0.index);
            (self.extras, self.data) = pairs.into_iter().unzip();
        }
    }

    /// Takes away what belongs to instruction `first` and later, and numbers it from there.
    pub fn split_off(&mut self, first: u8) -> PendingRecords {
        self.arrange(u8::MAX);
        let kept = self.extras.partition_point(|extra| extra.index < first);
        let mut rest = PendingRecords {
            extras: self.extras.split_off(kept),
            data: self.data.split_off(kept),
            transactions: self.transactions.extract_if(.., |transaction| transaction.index >= first).collect(),
            addresses: Vec::new(),
        };
        rest.renumber(|index| index - first);
        rest
    }

    fn renumber(&mut self, change: impl Fn(u8) -> u8) {
        self.extras.iter_mut().for_each(|extra| extra.index = change(extra.index));
        self.transactions.iter_mut().for_each(|transaction| transaction.index = change(transaction.index));
    }
}
