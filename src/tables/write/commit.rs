//! The loop that gets a change into a catalog, past conflicts and passing faults.

use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use iceberg::spec::TableMetadataBuildResult;

use crate::error::{Error, Result};
use crate::model::{Asset, Writes};
use crate::tables::catalog::{self, Swap};
use crate::tables::{Lake, Table};

impl Lake {
    /// Stages on the newest metadata and swaps, until that works or `stage` finds the change already there.
    #[tracing::instrument(skip_all)]
    pub(in crate::tables) async fn commit(
        &self,
        asset: &Asset,
        stage: impl AsyncFn(&Arc<Table>) -> Result<Option<TableMetadataBuildResult>>,
        writes: &Writes,
    ) -> Result<()> {
        let name = self.settings.table(asset).identifier;
        let attempt = || async {
            let table = self
                .reload(asset)
                .await?
                .ok_or_else(|| Error::transient("it was dropped while this run was writing"))?;
            self.check_writable(&table)?;
            let Some(change) = stage(&table).await? else { return Ok(Swap::Done) };
            let swap = self.catalog.swap(&catalog::identifier(&name)?, &table, &change).await;
            // Files that no snapshot refers to are no write, but a swap whose answer was lost may be.
            if swap.as_ref().map_or_else(Error::is_transient, |swap| *swap == Swap::Done) {
                writes.record();
            }
            swap
        };
        // A backfill's runs all commit to one table, so a conflict gets far more tries than a fault.
        let mut pauses = backon::BackoffBuilder::build(
            ExponentialBuilder::new()
                .with_min_delay(Duration::from_millis(20))
                .with_max_delay(Duration::from_millis(500))
                .with_max_times(30)
                .with_jitter(),
        );
        let outcome = loop {
            match (attempt.retry(catalog::backoff()).when(Error::is_worth_retrying).await, pauses.next()) {
                (Ok(Swap::Conflict), Some(pause)) => tokio::time::sleep(pause).await,
                (Ok(Swap::Conflict), None) => {
                    break Err(Error::transient("other commits kept winning a conflict; run again"));
                }
                (outcome, _) => break outcome.map(drop),
            }
        };
        self.forget(asset).await;
        outcome.map_err(|error| error.at(format!("cannot commit to {name}")))
    }
}
