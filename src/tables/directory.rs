//! Reads the day's names for models and dealers.

use itertools::{Itertools, izip};

use super::Lake;
use crate::error::Result;
use crate::model::settings::SyncSettings;
use crate::model::{Asset, Day, Directory, Select, clean, frame};

/// What makes up a model's key in a market that has no sync to say.
const USUAL_KEY: [&str; 2] = ["model_code", "trim_identifier"];

impl Lake {
    /// Names are a courtesy: whatever cannot be read keeps its id, and fails nothing.
    pub async fn name_models(&self, day: Day, directory: &mut Directory) {
        drop(add_models(&self.aside(), day, directory).await);
    }

    /// The same for dealers.
    pub async fn name_dealers(&self, day: Day, directory: &mut Directory) {
        drop(add_dealers(&self.aside(), day, directory).await);
    }
}

async fn add_models(lake: &Lake, day: Day, directory: &mut Directory) -> Result<()> {
    let (fields, separator) = match lake.settings.components.syncs.first() {
        Some(sync) => (sync.base_model_id_fields.clone(), sync.model_key_separator.as_str()),
        None => (USUAL_KEY.map(String::from).into(), "_"),
    };
    let select = Select::frame(Asset::MODELS).ids(["model_id", "base_model_id"]).columns(["model_year"]);
    let models = lake.rows(select.columns(&fields), day).await?.frame()?;
    let parts: Vec<_> = fields.iter().map(|field| frame::keys(&models, field)).try_collect()?;
    let keys = (0..models.height()).map(|row| parts.iter().map(|part| clean(&part[row])).join(separator)).collect_vec();
    let with_years = izip!(&keys, frame::keys(&models, "model_year")?).map(|(key, year)| format!("{key}-{year}"));
    directory.add(izip!(frame::keys(&models, "model_id")?, with_years));
    directory.add(izip!(frame::keys(&models, "base_model_id")?, keys));
    Ok(())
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
