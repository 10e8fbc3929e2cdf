//! Reads the day's names for models and dealers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use itertools::{Itertools, izip};
use tokio::sync::OnceCell;
use tracing::Instrument;

use super::Lake;
use crate::error::Result;
use crate::model::settings::SyncSettings;
use crate::model::{Asset, Day, Directory, Select, clean, frame};

/// Each day's names for models, read at most once.
pub type ModelNames = Mutex<HashMap<Day, Arc<OnceCell<Directory>>>>;

/// What makes up a model's key in a market that has no sync to say.
const USUAL_KEY: [&str; 2] = ["model_code", "trim_identifier"];

impl Lake {
    /// Starts on [`Self::model_names`] in the background, for a caller that will probably want them.
    pub fn read_model_names_ahead(&self, day: Day) {
        let lake = self.clone();
        tokio::spawn(async move { lake.model_names(day).await }.in_current_span());
    }

    /// Names are a courtesy: whatever cannot be read keeps its id, and fails nothing.
    pub async fn model_names(&self, day: Day) -> Directory {
        let slot = self.model_names.lock().unwrap_or_else(PoisonError::into_inner).entry(day).or_default().clone();
        slot.get_or_init(|| async { models(&self.aside(), day).await.unwrap_or_default() }).await.clone()
    }

    /// Adds the dealers' names, as far as they can be read.
    pub async fn name_dealers(&self, day: Day, directory: &mut Directory) {
        drop(add_dealers(&self.aside(), day, directory).await);
    }
}

async fn models(lake: &Lake, day: Day) -> Result<Directory> {
    let (fields, separator) = match lake.settings.components.syncs.first() {
        Some(sync) => (sync.base_model_id_fields.clone(), sync.model_key_separator.as_str()),
        None => (USUAL_KEY.map(String::from).into(), "_"),
    };
    let select = Select::frame(Asset::MODELS).ids(["model_id", "base_model_id"]).columns(["model_year"]);
    let models = lake.rows(select.columns(&fields), day).await?.frame()?;
    let parts: Vec<_> = fields.iter().map(|field| frame::keys(&models, field)).try_collect()?;
    let keys = (0..models.height()).map(|row| parts.iter().map(|part| clean(&part[row])).join(separator)).collect_vec();
    let with_years = izip!(&keys, frame::keys(&models, "model_year")?).map(|(key, year)| format!("{key}-{year}"));
    let mut directory = Directory::default();
    directory.add(izip!(frame::keys(&models, "model_id")?, with_years));
    directory.add(izip!(frame::keys(&models, "base_model_id")?, keys));
    Ok(directory)
}

async fn add_dealers(lake: &Lake, day: Day, directory: &mut Directory) -> Result<()> {
    let sync = lake.settings.components.syncs.first();
    let field = sync.map_or(SyncSettings::DEFAULT_DEALER_ID_FIELD, |sync| &sync.dealer_id_field);
    let select = Select::frame(Asset::DEALERS).ids(["dealer_id"]).columns([field]);
    let dealers = lake.rows(select, day).await?.frame()?;
    let names = frame::keys(&dealers, field)?.into_iter().map(|name| clean(&name).to_owned());
    directory.add(izip!(frame::keys(&dealers, "dealer_id")?, names));
    Ok(())
}
