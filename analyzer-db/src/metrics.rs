//! The stock metrics. A database stores their values for the whole run, so that plain SQLite can read them.

use crate::definition::{Definition, parse_stock};
use crate::measures::{Measure, Measures, RecordedRun};
use crate::scope::Scope;
use crate::sql::{Select, sql};
use anyhow::Result;
use rusqlite::types::Value;
use rusqlite::{Connection, named_params};

/// Each is a formula over [`Measure`]s alone.
pub(crate) const STOCK_METRICS: (&str, &str) = ("metrics.sql", include_str!("../queries/metrics.sql"));

/// Fills `metrics` in a database that is otherwise complete.
pub(crate) fn store(connection: &Connection) -> Result<()> {
    let measures = Measures::of_whole_run(connection, &RecordedRun::read(connection)?, &Scope::default())?;
    let measured = MeasuredConnection { connection, measures };
    let mut add_metric = connection.prepare(sql!("measures/add_metric"))?;
    let (file, text) = STOCK_METRICS;
    for Definition { name, unit, description, sql, .. } in parse_stock(file, text) {
        let value: Option<f64> = measured.row(&sql, &[], |row| row.get(0))?;
        add_metric
            .execute(named_params! { ":name": name, ":value": value, ":unit": unit, ":description": description })?;
    }
    Ok(())
}

/// A connection on which any [`Measure`] is a parameter.
struct MeasuredConnection<'db> {
    connection: &'db Connection,
    measures: Measures,
}

impl Select for MeasuredConnection<'_> {
    fn connection(&self) -> &Connection {
        self.connection
    }

    fn implied(&self, name: &str) -> Option<Value> {
        Measure::of_parameter(name).map(|measure| measure.value_in(&self.measures).into())
    }
}
