//! Inserting rows, with the statements in `sql/write/`.

use super::store::Store;
use anyhow::{Context, Result, ensure};
use pmusim_model::{Cycle, Cycles, VirtualAddress};
use rusqlite::Connection;
use rusqlite::types::{ToSqlOutput, ValueRef};
use std::borrow::Cow;
use std::ops::Range;

const ROWS_PER_STATEMENT: usize = 32;
const ROWS_PER_JOB: usize = 32 * ROWS_PER_STATEMENT;
const TEXT_BYTES_PER_JOB: usize = 256 << 10;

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
            values: [$($crate::write::insert::Field::from(row!(@value $name $($value)?))),*],
        }
    };
}

pub(super) use {row, sql};

pub struct NamedValues<'a, const COUNT: usize> {
    pub names: &'static [&'static str; COUNT],
    pub values: [Field<'a>; COUNT],
}

#[derive(Clone)]
pub enum Value<Text> {
    Null,
    Integer(i64),
    Real(f64),
    /// In UTF-8.
    Text(Text),
}

pub type Field<'a> = Value<Cow<'a, [u8]>>;

macro_rules! storable {
    ($($type:ty),* => |$own:ident| $value:expr) => {
        $(impl<'a> From<$type> for Field<'a> {
            #[inline]
            fn from($own: $type) -> Field<'a> {
                $value
            }
        })*
    };
}

storable!(bool, u8, u16, u32, i32 => |number| Value::Integer(number.into()));
storable!(i64 => |number| Value::Integer(number));
storable!(f64 => |number| Value::Real(number));
storable!(String => |text| Value::Text(text.into_bytes().into()));
storable!(&'a str, &'a String => |text| Value::Text(text.as_bytes().into()));
// An address or count is the signed integer with the same bits.
storable!(u64, usize => |number| Value::Integer(number as i64));
storable!(Cycle, Cycles, VirtualAddress => |number| number.0.into());

impl<'a, T: Into<Field<'a>>> From<Option<T>> for Field<'a> {
    fn from(value: Option<T>) -> Field<'a> {
        value.map_or(Value::Null, T::into)
    }
}

/// Values on their way to the store's thread, with all their text in one piece.
#[derive(Default)]
struct Values {
    values: Vec<Value<Range<u32>>>,
    text: Vec<u8>,
}

impl Values {
    #[inline(always)]
    fn extend<const COUNT: usize>(&mut self, fields: [Field; COUNT]) {
        self.values.reserve(COUNT);
        for field in &fields {
            self.values.push(match *field {
                Value::Null => Value::Null,
                Value::Integer(number) => Value::Integer(number),
                Value::Real(number) => Value::Real(number),
                Value::Text(ref text) => {
                    self.text.extend_from_slice(text);
                    Value::Text((self.text.len() - text.len()) as u32..self.text.len() as u32)
                }
            });
        }
    }

    #[inline(always)]
    fn bound(&self, value: &Value<Range<u32>>) -> ToSqlOutput<'_> {
        ToSqlOutput::Borrowed(match *value {
            Value::Null => ValueRef::Null,
            Value::Integer(number) => ValueRef::Integer(number),
            Value::Real(number) => ValueRef::Real(number),
            Value::Text(Range { start, end }) => ValueRef::Text(&self.text[start as usize..end as usize]),
        })
    }
}

pub fn insert<const COUNT: usize>(store: &Store, sql: &'static str, row: NamedValues<COUNT>) {
    let (names, mut values) = (row.names, Values::default());
    values.extend(row.values);
    store.run(move |db| {
        let mut statement = db.prepare_cached(sql)?;
        ensure!(statement.parameter_count() == COUNT, "{names:?} are not the parameters of {sql}");
        for (&name, value) in names.iter().zip(&values.values) {
            statement.raw_bind_parameter(name, values.bound(value))?;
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
    values: Values,
}

impl Bulk {
    pub fn new(store: &Store, sql: &'static str) -> Bulk {
        Bulk { store: store.clone(), sql, names: &[], values: Values::default() }
    }

    /// `row` has the parameters in the order of the statement's `VALUES`.
    #[inline]
    pub fn push<const COUNT: usize>(&mut self, row: NamedValues<COUNT>) {
        self.names = row.names;
        self.values.extend(row.values);
        let Values { values, text } = &self.values;
        if values.len() == COUNT * ROWS_PER_JOB || text.len() >= TEXT_BYTES_PER_JOB {
            self.send(Values { values: Vec::with_capacity(values.len()), text: Vec::with_capacity(text.len()) });
        }
    }

    /// Sends the rows that it has, so that a later job finds them.
    pub fn flush(&mut self) {
        if !self.values.values.is_empty() {
            self.send(Values::default());
        }
    }

    fn send(&mut self, next: Values) {
        let (sql, names, values) = (self.sql, self.names, std::mem::replace(&mut self.values, next));
        self.store.run(move |db| insert_all(db, sql, names, &values));
    }
}

impl Drop for Bulk {
    fn drop(&mut self) {
        self.flush();
    }
}

fn insert_all(db: &Connection, sql: &str, names: &[&str], values: &Values) -> Result<()> {
    let whole = values.values.chunks_exact(names.len() * ROWS_PER_STATEMENT);
    for (sql, rows) in
        [(sql, whole.remainder().chunks_exact(names.len())), (&repeated(sql, names)?, whole)].into_iter().rev()
    {
        if rows.len() > 0 {
            let mut statement = db.prepare_cached(sql)?;
            for row in rows {
                (1..).zip(row).try_for_each(|(index, value): (usize, _)| {
                    statement.raw_bind_parameter(index, values.bound(value))
                })?;
                statement.raw_execute()?;
            }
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
