//! A run's record in the history table: for each check, one row with its verdict and one for every model.
//!
//! Both kinds of row share a table so that one commit replaces a day's whole record.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, StringArray};
use arrow::datatypes::Schema;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::check::Check;
use super::grade::Grade;
use crate::error::{Context, Result};
use crate::model::{Asset, Day, Id, Rows, Select, frame};

/// One check on one day, as history has it. Its model ids are text.
pub struct Record {
    pub day: Day,
    pub name: String,
    pub passed: bool,
    pub blocking: bool,
    pub calibration: String,
    pub counts: Counts,
    pub grades: Vec<Grade>,
}

/// The part of a check's metadata that the report draws.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Counts {
    pub models_below_floor: usize,
    pub models_in_scope: usize,
}

/// The history table's columns, without the day.
pub fn schema() -> Result<Schema> {
    Ok(to_batch(&[])?.schema().as_ref().clone())
}

/// A run's rows.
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
        ("check_name", text(|(check, _)| Some(check.definition.name.to_owned()))),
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

/// The columns to read.
pub fn select() -> Result<Select> {
    Ok(Select::frame(Asset::HISTORY).required(false).columns(schema()?.fields().iter().map(|field| field.name())))
}

/// Every check that a day's rows record.
pub fn records(rows: Rows) -> Result<Vec<Record>> {
    let (day, place) = (rows.today.day, format!("{}: the record of {}", rows.table, rows.today.day));
    let rows = rows.frame()?;
    let (text, number) = (|name| frame::keys(&rows, name), |name| frame::integers(&rows, name));
    let (names, kinds) = (text("check_name")?, text("record")?);
    let rows_of = |kind: &str| kinds.iter().positions(|other| other == kind).collect_vec();

    let (ids, years, in_scope) = (text("model_id")?, number("model_year")?, number("in_scope")?);
    let (candidates, floors, reasons) = (number("candidates")?, number("floor")?, text("reason")?);
    let grade = |row: usize| Grade {
        model_id: Id::Text(ids[row].clone()),
        model_year: years[row],
        in_scope: in_scope[row] != 0,
        candidates: candidates[row].cast_unsigned(),
        floor: floors[row].cast_unsigned(),
        reason: reasons[row].parse().ok(),
    };
    let mut grades = rows_of("model").into_iter().map(|row| (&names[row], grade(row))).into_group_map();

    let (passed, blocking) = (number("passed")?, number("blocking")?);
    let (calibrations, metadata) = (text("calibration")?, text("metadata")?);
    let record = |row: usize| {
        Ok(Record {
            day,
            name: names[row].clone(),
            passed: passed[row] != 0,
            blocking: blocking[row] != 0,
            calibration: calibrations[row].clone(),
            counts: serde_json::from_str(&metadata[row]).or_invalid(&place)?,
            grades: grades.remove(&names[row]).unwrap_or_default(),
        })
    };
    rows_of("check").into_iter().map(record).collect()
}
