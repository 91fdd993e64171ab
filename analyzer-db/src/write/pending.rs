//! The records that wait for the next run.

use super::data::is_data_cost;
use super::layout::Item;
use pmusim_model::record::{BusKind, Charge};

/// A charge that a data address explains.
#[derive(Clone, Copy)]
pub struct DataCharge {
    pub item: Item,
    pub address: u64,
}

#[derive(Clone, Copy)]
pub struct Transaction {
    pub index: u8,
    pub kind: BusKind,
    pub bytes: u8,
    pub cycles: u32,
    pub start_cycle: u64,
    pub address: u64,
}

#[derive(Default)]
pub struct Pending {
    pub extras: Vec<Item>,
    pub data: Vec<DataCharge>,
    pub transactions: Vec<Transaction>,
    pub addresses: Vec<(u8, u64)>,
}

impl Pending {
    #[inline]
    pub fn charge(&mut self, charge: Charge) {
        let item = Item { index: charge.index, id: charge.cost.into(), amount: charge.amount.into() };
        self.extras.push(item);
        if let Some(&(_, address)) = self.addresses.iter().rfind(|access| access.0 == charge.index)
            && is_data_cost(charge.cost)
        {
            self.data.push(DataCharge { item, address });
        }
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
        self.indexes().for_each(|index| *index = last.min(*index));
        if !self.extras.is_sorted_by_key(|item| item.index) {
            self.extras.sort_by_key(|item| item.index);
        }
    }

    /// Takes away what belongs to instruction `first` and later, and numbers it from there.
    pub fn split_off(&mut self, first: u8) -> Pending {
        let mut rest = Pending {
            extras: self.extras.extract_if(.., |item| item.index >= first).collect(),
            data: self.data.extract_if(.., |charge| charge.item.index >= first).collect(),
            transactions: self.transactions.extract_if(.., |transaction| transaction.index >= first).collect(),
            addresses: Vec::new(),
        };
        rest.indexes().for_each(|index| *index -= first);
        rest
    }

    fn indexes(&mut self) -> impl Iterator<Item = &mut u8> {
        let items = self.extras.iter_mut().chain(self.data.iter_mut().map(|charge| &mut charge.item));
        items.map(|item| &mut item.index).chain(self.transactions.iter_mut().map(|transaction| &mut transaction.index))
    }
}
