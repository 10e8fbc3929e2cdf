//! `forecourt report` over several markets: which one needs me?

use std::path::Path;

use serde::Serialize;

use super::report::{self, Options};
use crate::error::{Context, Result};
use crate::output::Report;
use crate::output::html::fleet::{self, Concern, Market, State};
use crate::output::terminal::{Page, Tone};
use crate::steps::Session;

/// The markets, worst first, and where their page is.
#[derive(Serialize)]
pub struct Answer {
    output: String,
    markets: Vec<Market>,
}

/// Writes each market's own page beside the one that leads to them. A market that cannot be read says so there.
pub async fn answer(sessions: Vec<(&Path, Result<Session>)>, options: &Options) -> Result<Answer> {
    let mut markets = Vec::new();
    for (config, session) in sessions {
        let name = session.as_ref().map_or(config.display().to_string(), |session| session.settings.name());
        let page = page_name(&options.output, &name, &markets);
        let own = Options { output: options.output.with_file_name(&page), days: options.days };
        let partition = session.as_ref().ok().map(|session| session.day);
        let read = async {
            let session = session?;
            // Each page has its own warnings.
            let session = Session::new(session.settings, session.day, Default::default(), session.progress)?;
            report::answer(&session, &own)
                .await
                .map(|it| fleet::concerns(&it.dashboard, &session.settings, session.day))
        };
        markets.push(match read.await {
            Ok(concerns) => Market::new(name, partition, Some(page), concerns),
            Err(error) => Market::new(name, partition, None, vec![Concern::new(State::Unreadable, error)]),
        });
    }
    markets.sort_by(|a, b| (a.state, &a.market).cmp(&(b.state, &b.market)));
    let output = options.output.display().to_string();
    std::fs::write(&options.output, fleet::html(&markets)?).or_invalid(format!("--output: cannot write {output}"))?;
    Ok(Answer { output, markets })
}

/// A name of plain characters, which is a link as it stands, and which no other market has taken.
fn page_name(output: &Path, market: &str, others: &[Market]) -> String {
    let stem = format!("{}-{market}", output.file_stem().unwrap_or_default().to_string_lossy());
    let stem = stem.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    let is_taken = others.iter().any(|other| other.page == Some(format!("{stem}.html")));
    if is_taken { format!("{stem}.{}.html", others.len() + 1) } else { format!("{stem}.html") }
}

impl Report for Answer {
    fn render(&self, page: &mut Page) {
        for Market { market, state, concerns, .. } in &self.markets {
            let tone = match state {
                State::Fine => Tone::Good,
                State::Doubtful => Tone::Warn,
                _ => Tone::Bad,
            };
            page.status(tone, &state.to_string().to_uppercase(), market);
            concerns.iter().for_each(|concern| _ = page.line(format!("  {}", concern.message)));
        }
        page.gap().line(format!("Wrote {}", self.output));
    }

    fn summary(&self) -> String {
        format!("wrote {}", self.output)
    }
}
