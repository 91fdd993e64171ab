//! Inserting rows, with the statements in `sql/write/`.

use anyhow::{Context, Result, ensure};
use pmusim_model::{Cycle, Cycles, VirtualAddress};
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

const ROWS_PER_STATEMENT: usize = 32;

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

pub fn insert<const COUNT: usize>(db: &Connection, sql: &str, row: NamedValues<COUNT>) -> Result<()> {
    let mut statement = db.prepare_cached(sql)?;
    ensure!(statement.parameter_count() == COUNT, "{:?} are not the parameters of {sql}", row.names);
    for (&name, value) in row.names.iter().zip(&row.values) {
        statement.raw_bind_parameter(name, value)?;
    }
    statement.raw_execute()?;
    Ok(())
}

/// Inserts many rows with each statement, which is about twice as quick as one at a time.
///
/// Its statement should be `OR FAIL`: with no journal there is nothing to roll one back to, and that spares SQLite
/// from preparing for it.
pub struct Bulk<'db> {
    db: &'db Connection,
    sql: &'static str,
    /// `sql` for [`ROWS_PER_STATEMENT`] rows, from the first row on.
    repeated: String,
    columns: usize,
    values: Vec<Value>,
}

impl<'db> Bulk<'db> {
    pub fn new(db: &'db Connection, sql: &'static str) -> Bulk<'db> {
        Bulk { db, sql, repeated: String::new(), columns: 0, values: Vec::new() }
    }

    /// `row` has the parameters in the order of the statement's `VALUES`.
    pub fn push<const COUNT: usize>(&mut self, row: NamedValues<COUNT>) -> Result<()> {
        if self.columns == 0 {
            (self.repeated, self.columns) = (repeated(self.sql, row.names)?, COUNT);
        }
        self.values.extend(row.values);
        if self.values.len() == COUNT * ROWS_PER_STATEMENT {
            self.db.prepare_cached(&self.repeated)?.execute(params_from_iter(&self.values))?;
            self.values.clear();
        }
        Ok(())
    }

    pub fn flush(&mut self) -> Result<()> {
        if !self.values.is_empty() {
            let mut statement = self.db.prepare_cached(self.sql)?;
            for row in self.values.chunks(self.columns) {
                statement.execute(params_from_iter(row))?;
            }
            self.values.clear();
        }
        Ok(())
    }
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
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch("CREATE TABLE pairs (a, b)").unwrap();
        assert!(insert(&db, SQL, row! { a: 1 }).is_err() && insert(&db, SQL, row! { a: 1, c: 2 }).is_err());
        assert!(Bulk::new(&db, SQL).push(row! { b: 1, a: 2 }).is_err());
        let mut rows = Bulk::new(&db, SQL);
        (1..=100).for_each(|a| rows.push(row! { a, b: u64::MAX }).unwrap());
        rows.flush().unwrap();
        assert_eq!(db.query_row("SELECT sum(a), sum(b) FROM pairs", [], |row| row.try_into()), Ok((5050, -100)));
    }
}
