//! Whether a column holds numbers or dates.

use super::{
    cell::Cell,
    date::{Date, Order},
};

/// What the first rows show of a column.
#[derive(Clone, Copy, Default)]
pub(super) struct Contents {
    pub numbers: usize,
    pub dates: usize,
    pub order: Order,
    /// A date that `order` does not settle yet.
    pub doubt: Option<Date>,
}

impl Contents {
    pub fn learn(&mut self, cell: Cell) {
        if let Cell::Date(date) = cell {
            self.dates += 1;
            self.order.learn(date);
            let is_open = |date: &Date| self.order.read(*date).is_err();
            self.doubt = self.doubt.filter(is_open).or(Some(date).filter(is_open));
        } else {
            self.numbers += usize::from(cell.is_number());
        }
    }
}
