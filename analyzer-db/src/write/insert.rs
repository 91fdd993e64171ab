//! Inserting rows, with the statements in `sql/write/`.

use super::store::Store;
use anyhow::{Context, Result, ensure};
use pmusim_model::{Cycle, Cycles, VirtualAddress};
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

const ROWS_PER_STATEMENT: usize = 32;
const ROWS_PER_JOB: usize = 8 * ROWS_PER_STATEMENT;

/// The text of a file in `sql/write/`.
macro_rules! sql {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/sql/write/", $name, ".sql"))
    };
}

/// A statement's parameters, written as a struct's fields are: `row! { core, cycles: end - start }`.
macro_rules! row {
    (@value $name:ident) => { $name };
    (@value $name:ident $value:expr) => { $value };
    ($($name:ident $(: $value:expr)?),* $(,)?) => {
        $crate::write::insert::NamedValues {
            names: &[$(concat!(":", stringify!($name))),*],
            values: [$($crate::write::insert::Storable::stored(row!(@value $name $($value)?))),*],
        }
    };
}

pub(super) use {row, sql};

pub struct NamedValues<const COUNT: usize> {
    pub names: &'static [&'static str; COUNT],
    pub values: [Value; COUNT],
}

pub trait Storable {
    fn stored(self) -> Value;
}

macro_rules! storable {
    ($($type:ty),* => |$own:ident| $value:expr) => {
        $(impl Storable for $type {
            #[inline]
            fn stored(self) -> Value {
                let $own = self;
                $value
            }
        })*
    };
}

storable!(bool, u8, u16, u32, i32, i64, f64, String => |own| own.into());
storable!(&str, &String => |text| text.to_owned().into());
// An address or count is the signed integer with the same bits.
storable!(u64, usize => |number| Value::Integer(number as i64));
storable!(Cycle, Cycles, VirtualAddress => |number| number.0.stored());

impl<T: Storable> Storable for Option<T> {
    fn stored(self) -> Value {
        self.map_or(Value::Null, T::stored)
    }
}

pub fn insert<const COUNT: usize>(store: &Store, sql: &'static str, row: NamedValues<COUNT>) {
    store.run(move |db| {
        let mut statement = db.prepare_cached(sql)?;
        ensure!(statement.parameter_count() == COUNT, "{:?} are not the parameters of {sql}", row.names);
        for (&name, value) in row.names.iter().zip(&row.values) {
            statement.raw_bind_parameter(name, value)?;
        }
        statement.raw_execute()?;
        Ok(())
    });
}

/// Inserts many rows with each statement, which is about twice as quick as one at a time. The last go when it is dropped.
///
/// Its statement should be `OR FAIL`: with no journal there is nothing to roll one back to, and that spares SQLite
/// from preparing for it.
pub struct Bulk {
    store: Store,
    sql: &'static str,
    names: &'static [&'static str],
    values: Vec<Value>,
}

impl Bulk {
    pub fn new(store: &Store, sql: &'static str) -> Bulk {
        Bulk { store: store.clone(), sql, names: &[], values: Vec::new() }
    }

    /// `row` has the parameters in the order of the statement's `VALUES`.
    #[inline]
    pub fn push<const COUNT: usize>(&mut self, row: NamedValues<COUNT>) {
        self.names = row.names;
        self.values.extend(row.values);
        if self.values.len() == COUNT * ROWS_PER_JOB {
            self.send(Vec::with_capacity(self.values.len()));
        }
    }

    fn send(&mut self, next: Vec<Value>) {
        let (sql, names, values) = (self.sql, self.names, std::mem::replace(&mut self.values, next));
        self.store.run(move |db| insert_all(db, sql, names, &values));
    }
}

impl Drop for Bulk {
    fn drop(&mut self) {
        if !self.values.is_empty() {
            self.send(Vec::new());
        }
    }
}

fn insert_all(db: &Connection, sql: &str, names: &[&str], values: &[Value]) -> Result<()> {
    let whole = values.chunks_exact(names.len() * ROWS_PER_STATEMENT);
    for (sql, rows) in
        [(sql, whole.remainder().chunks_exact(names.len())), (&repeated(sql, names)?, whole)].into_iter().rev()
    {
        if rows.len() > 0 {
            let mut statement = db.prepare_cached(sql)?;
            rows.into_iter().try_for_each(|row| statement.execute(params_from_iter(row)).map(drop))?;
        }
    }
    Ok(())
}

fn repeated(sql: &str, names: &[&str]) -> Result<String> {
    let parts = sql.split_once("VALUES (").and_then(|(head, rest)| Some((head, rest.split_once(')')?)));
    let (head, (_, tail)) = parts
        .filter(|(_, (parameters, _))| parameters.split(',').map(str::trim).eq(names.iter().copied()))
        .with_context(|| format!("{names:?} are not the parameters of {sql}"))?;
    let row = format!("({})", vec!["?"; names.len()].join(","));
    Ok(format!("{head}VALUES {}{tail}", vec![row; ROWS_PER_STATEMENT].join(",")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_must_have_its_statements_parameters() {
        const SQL: &str = "INSERT OR FAIL INTO pairs (a, b) VALUES (:a, :b);";
        let written = |write: fn(&Store)| {
            let (store, thread) = Store::start(Connection::open_in_memory().unwrap()).unwrap();
            store.run(|db| Ok(db.execute_batch("CREATE TABLE pairs (a, b)")?));
            write(&store);
            drop(store);
            thread.join()
        };
        assert!(written(|store| insert(store, SQL, row! { a: 1 })).is_err());
        assert!(written(|store| insert(store, SQL, row! { a: 1, c: 2 })).is_err());
        assert!(written(|store| Bulk::new(store, SQL).push(row! { b: 1, a: 2 })).is_err());
        let many = written(|store| {
            let mut rows = Bulk::new(store, SQL);
            (1..=1000).for_each(|a| rows.push(row! { a, b: u64::MAX }));
        });
        let sums = "SELECT sum(a), sum(b), sum(a = rowid) FROM pairs";
        assert_eq!(many.unwrap().query_row(sums, [], |row| row.try_into()), Ok((500_500, -1000, 1000)));
    }
}
