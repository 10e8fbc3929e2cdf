//! A pod's log mixes stdout and stderr. This picks a step's JSON result back out.

/// A result is spread over many lines, between a `{` and a `}` that stand alone. A log entry is all on one.
#[derive(Default)]
pub struct ResultInLog {
    text: String,
    is_open: bool,
}

impl ResultInLog {
    /// Whether the line is part of a result. A later attempt's replaces an earlier one's.
    pub fn takes(&mut self, line: &str) -> bool {
        match line {
            "{" => *self = Self { text: String::new(), is_open: true },
            "}" if self.is_open => self.is_open = false,
            _ if self.is_open && line.starts_with(' ') => {}
            _ => return false,
        }
        self.text.push_str(line);
        true
    }

    /// `None` if no attempt got as far as a result.
    pub fn json(&self) -> Option<serde_json::Value> {
        serde_json::from_str(&self.text).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::ResultInLog;

    #[test]
    fn the_last_result_is_found_among_log_entries() {
        let mut result = ResultInLog::default();
        let log = ["{", "  \"rules\": 1", "}", "{", "{\"level\":\"WARN\"}", "  \"rules\": 2", "}", "done"];
        let left: Vec<_> = log.into_iter().filter(|line| !result.takes(line)).collect();
        assert_eq!(left, ["{\"level\":\"WARN\"}", "done"]);
        assert_eq!(result.json(), Some(serde_json::json!({"rules": 2})));
    }
}
