//! A run's record in the history table: for each check, one row with its verdict and one for every model.
//!
//! Both kinds of row share a table so that one commit replaces a day's whole record.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::Schema;
use itertools::{Itertools, izip};
use serde::{Deserialize, Serialize};

use super::{Check, Grade};
use crate::error::{Context, Result};
use crate::model::settings::CheckName;
use crate::model::{Asset, Day, Id, Rows, Select, frame};

/// A check's shortfalls against those of the latest earlier record.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub partition: Day,
    pub new: Vec<Id>,
    pub continuing: Vec<Id>,
    pub resolved: Vec<Id>,
}

/// One check on one day, as history has it. Its model ids are text.
pub struct Record {
    pub day: Day,
    pub name: CheckName,
    pub passed: bool,
    pub blocking: bool,
    pub calibration: String,
    pub counts: Counts,
    pub grades: Vec<Grade>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Counts {
    pub models_below_floor: usize,
    pub models_in_scope: usize,
}

impl Record {
    pub fn compare(&self, now: &[Grade]) -> Comparison {
        let short =
            |grades: &[Grade]| grades.iter().filter_map(Grade::shortfall).map(|short| short.model_id).collect_vec();
        let texts = |ids: &[Id]| ids.iter().map(Id::to_string).collect::<BTreeSet<_>>();
        let (short_before, short_now) = (short(&self.grades), short(now));
        let (before, still) = (texts(&short_before), texts(&short_now));
        let (continuing, new) = short_now.into_iter().partition(|id| before.contains(&id.to_string()));
        let id_type = now.first().map_or(crate::model::IdType::Text, |grade| grade.model_id.id_type());
        Comparison {
            partition: self.day,
            new,
            continuing,
            resolved: before.difference(&still).map(|id| id_type.id(id)).sorted().collect(),
        }
    }
}

pub fn schema() -> Result<Schema> {
    Ok(to_batch(&[])?.schema().as_ref().clone())
}

pub fn to_batch(checks: &[Check]) -> Result<RecordBatch> {
    type Row<'a> = (&'a Check, Option<&'a Grade>);
    let rows: Vec<Row> = checks
        .iter()
        .flat_map(|check| std::iter::once(None).chain(check.grades.iter().map(Some)).map(move |grade| (check, grade)))
        .collect();
    let text =
        |get: fn(Row) -> Option<String>| Arc::new(rows.iter().copied().map(get).collect::<StringArray>()) as ArrayRef;
    let flag =
        |get: fn(Row) -> Option<bool>| Arc::new(rows.iter().copied().map(get).collect::<BooleanArray>()) as ArrayRef;
    let number = |get: fn(&Grade) -> i64| {
        Arc::new(rows.iter().map(|(_, grade)| grade.map(get)).collect::<Int64Array>()) as ArrayRef
    };
    let columns = [
        ("check_name", text(|(check, _)| Some(check.name.to_string()))),
        ("record", text(|(_, grade)| Some(if grade.is_some() { "model" } else { "check" }.into()))),
        ("passed", flag(|(check, grade)| grade.is_none().then_some(check.passed))),
        ("severity", text(|(check, grade)| grade.is_none().then(|| check.severity.to_string()))),
        ("blocking", flag(|(check, grade)| grade.is_none().then_some(check.blocking))),
        ("calibration", text(|(check, grade)| grade.is_none().then(|| check.calibration.clone()))),
        ("metadata", text(|(check, grade)| grade.is_none().then(|| serde_json::json!(check.metadata).to_string()))),
        ("model_id", text(|(_, grade)| Some(grade?.model_id.to_string()))),
        ("model_year", number(|grade| grade.model_year)),
        ("in_scope", flag(|(_, grade)| Some(grade?.in_scope))),
        ("candidates", number(|grade| grade.candidates.cast_signed())),
        ("floor", number(|grade| grade.floor.cast_signed())),
        ("reason", text(|(_, grade)| Some(grade?.reason?.to_string()))),
    ];
    Ok(RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))?)
}

pub fn select() -> Result<Select> {
    Ok(Select::frame(Asset::HISTORY).required(false).columns(schema()?.fields().iter().map(|field| field.name())))
}

pub fn records(rows: Rows) -> Result<Vec<Record>> {
    let (day, place) = (rows.day, format!("{}: the record of {}", rows.table, rows.day));
    let rows = rows.frame()?;
    let (text, number) = (|name| frame::keys(&rows, name), |name| frame::integers(&rows, name));
    let models = izip!(
        text("model_id")?,
        number("model_year")?,
        number("in_scope")?,
        number("candidates")?,
        number("floor")?,
        text("reason")?
    );
    let grades = models.map(|(id, model_year, in_scope, candidates, floor, reason)| Grade {
        model_id: Id::Text(id),
        model_year,
        in_scope: in_scope != 0,
        candidates: candidates.cast_unsigned(),
        floor: floor.cast_unsigned(),
        reason: reason.parse().ok(),
    });
    let keys = izip!(text("check_name")?, text("record")?).collect_vec();
    let mut grades = keys
        .iter()
        .zip(grades)
        .filter(|((_, record), _)| record == "model")
        .map(|((name, _), grade)| (name, grade))
        .into_group_map();

    let verdicts = izip!(&keys, number("passed")?, number("blocking")?, text("calibration")?, text("metadata")?)
        .filter(|((_, record), ..)| record == "check");
    let record =
        |((name, _), passed, blocking, calibration, metadata): (&(String, String), i64, i64, String, String)| {
            let (counts, grades) =
                (serde_json::from_str(&metadata).or_invalid(&place)?, grades.remove(name).unwrap_or_default());
            Ok(Record {
                day,
                name: name.parse().or_invalid(&place)?,
                passed: passed != 0,
                blocking: blocking != 0,
                calibration,
                counts,
                grades,
            })
        };
    verdicts.map(record).collect()
}
