//! What the demo prints: its last night, and what to try next.

use std::path::PathBuf;

use itertools::Itertools;
use mongodb::bson::Document;
use serde::Serialize;

use crate::error::Result;
use crate::model::{Day, words};
use crate::output::Report;
use crate::output::terminal::Page;
use crate::steps::night::Night;
use crate::steps::{Session, mongo_sync};

const DOCUMENTS_SHOWN: usize = 2;

/// The demo's result.
#[derive(Serialize)]
pub struct Tour {
    #[serde(flatten)]
    pub night: Night,
    #[serde(flatten)]
    pub preview: Option<Preview>,
    pub config: PathBuf,
    #[serde(skip)]
    pub folder: PathBuf,
    #[serde(skip)]
    pub thin_model: String,
    #[serde(skip)]
    pub first_day: Day,
}

/// What the sync would write, for a demo that has no server.
#[derive(Serialize)]
pub struct Preview {
    documents: Vec<serde_json::Value>,
    #[serde(skip)]
    page: Page,
}

impl Preview {
    /// From the rules that are stored for the session's day.
    pub async fn of(session: &Session) -> Result<Self> {
        let syncs = session.settings.components.syncs.iter().collect_vec();
        let (mut documents, mut page) = (Vec::new(), Page::default());
        for wanted in mongo_sync::wanted(session, &syncs, "<new on every run>").await? {
            let count = words::count(wanted.dealers.values().map(|own| own.len()).sum::<usize>(), "document");
            let collection = &wanted.settings.collection;
            page.heading(format!("mongo-sync (preview)  {}  {}", session.settings.name(), session.day)).gap();
            page.line(format!("With MONGO_PPM_URI_DEV set, it would write {count} like these to {collection}:"));
            let firsts = wanted.dealers.iter().filter_map(|(dealer, own)| Some((dealer, *own.first()?)));
            for (dealer, (key, verdict)) in firsts.take(DOCUMENTS_SHOWN) {
                let document = serde_json::to_value(Document::try_from(wanted.document(dealer, key, verdict))?)?;
                page.line(format!("  {document}"));
                documents.push(document);
            }
        }
        Ok(Self { documents, page })
    }
}

impl Report for Tour {
    fn render(&self, page: &mut Page) {
        self.night.render(page);
        if let Some(preview) = &self.preview {
            page.append(&preview.page);
        }
        let (folder, midway) = (self.folder.display(), self.first_day + chrono::Days::new(4));
        page.heading("What to try next");
        page.line(format!("  Open {folder}/report.html. Then edit {folder}/forecourt.yaml, or from that folder:"))
            .gap();
        for (command, purpose) in [
            (format!("explain --model {}", self.thin_model), "why is this model red?"),
            ("explain --dealer 01007 --model RIDGE_TRAIL --code TOW".into(), "why this rule?"),
            ("explain --dealer 01007".into(), "what does this dealer have?"),
            ("dealer-rules --dry-run --set dealer-rules.oc_must_have_threshold=0.8".into(), "what would change?"),
            (format!("backtest --date {}", self.first_day), "were the rules right?"),
            (format!("backtest --date {midway} --compare lookback_days=1,5"), "would a look-back help?"),
            (format!("backtest --date {} --candidates", self.first_day), "were the candidates enough?"),
            ("mongo-sync --dry-run".into(), "what would the app get? (needs MongoDB)"),
            ("explain --locks".into(), "where do dealers overrule us? (needs MongoDB)"),
            ("report".into(), "history and churn, as a page"),
            ("calibrate".into(), "which factor would past days pass?"),
            ("onboard".into(), "a first configuration for an OEM"),
            ("validate --offline".into(), "every problem with the file at once"),
        ] {
            page.line(format!("  forecourt {command:<69}# {purpose}"));
        }
    }

    fn summary(&self) -> String {
        self.night.summary()
    }

    fn warnings(&self) -> Vec<String> {
        self.night.warnings()
    }

    fn is_red(&self) -> bool {
        self.night.is_red()
    }
}
