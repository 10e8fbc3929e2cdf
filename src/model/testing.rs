//! What unit tests share.

use arrow::array::{ArrayRef, RecordBatch};
use proptest::test_runner::{Config, RngSeed};

use super::{Chunk, Day, Rows, Select, Today, Warnings};

/// The same cases on every run, and no files left behind.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(20_270_101), failure_persistence: None, cases: 200, ..Config::default() }
}

impl Rows {
    /// `columns` are in the order of `select`. They arrive a few rows at a time, so that threads share them.
    pub fn in_memory(select: Select, columns: Vec<ArrayRef>) -> Self {
        let named = select.columns.iter().zip(columns).map(|(column, array)| (column.name.clone(), array, true));
        let batch = RecordBatch::try_from_iter_with_nullable(named).unwrap();
        let (schema, rows) = (batch.schema(), batch.num_rows());
        let chunk = move |start| Box::new(std::iter::once(Ok(batch.slice(start, (rows - start).min(7))))) as Chunk;
        Self {
            table: select.asset.to_string(),
            select: select.required(false),
            today: Today { day: Day::default(), zone: chrono_tz::UTC },
            newest_other_day: None,
            schema,
            chunks: Box::new((0..rows).step_by(7).map(chunk)),
            warnings: Warnings::default(),
        }
    }
}
