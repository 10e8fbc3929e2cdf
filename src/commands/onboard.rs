//! `forecourt onboard`.

use super::{Outcome, Session};
use crate::compute::coverage::onboard;
use crate::error::Result;
use crate::model::Asset;
use crate::output::terminal;

pub async fn run(session: &Session) -> Result<Outcome> {
    let flags = onboard::flags(session.lake.table(&Asset::MODELS).await?.column_names());
    let onboarding = onboard::suggest(&flags, session.lake.read(onboard::selects(&flags), session.day).await?)?;
    Outcome::of(session, "onboard", &onboarding, |page| terminal::coverage::onboarding(page, &onboarding))
}
