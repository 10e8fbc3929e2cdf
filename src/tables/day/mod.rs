//! The column that says which day a row belongs to, in any of the forms that people store a day in.

mod prune;
mod spelling;

use arrow::array::{ArrayRef, AsArray, Date32Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Date32Type, Int64Type};
use chrono::{DateTime, Datelike, Days, NaiveTime, TimeZone};
use chrono_tz::Tz;
use iceberg::arrow::type_to_arrow_type;
use iceberg::spec::{Datum, NestedFieldRef, PrimitiveLiteral, PrimitiveType};

use super::{Table, constant};
use crate::error::{Error, Result};
use crate::model::{Day, Expression, Today, frame};

const SECONDS_A_DAY: i64 = 86_400;

/// A table's day column, and how its values stand for days.
#[derive(Clone)]
pub struct DayColumn {
    pub field: NestedFieldRef,
    form: Form,
    /// SQL that makes a day of the column, with the name that it gives the column.
    mapping: Option<(Expression, String)>,
    zone: Tz,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Date,
    /// `2027-01-01` or `20270101`. Both are read, and `compact` says which is written.
    Text {
        compact: bool,
    },
    /// `20270101`.
    Integer,
    /// Any time of the day, in `ticks` a second.
    Timestamp {
        ticks: i64,
        zoned: bool,
    },
}

impl Form {
    fn of(data_type: &DataType) -> Option<Self> {
        Some(match data_type {
            DataType::Date32 => Self::Date,
            DataType::Timestamp(unit, zone) => {
                let ticks = 1000_i64.pow(*unit as u32);
                Self::Timestamp { ticks, zoned: zone.is_some() }
            }
            text if text.is_string() => Self::Text { compact: false },
            integer if integer.is_integer() => Self::Integer,
            _ => return None,
        })
    }

    /// Null for a value that is no day.
    fn days(self, values: &ArrayRef, zone: Tz) -> Result<Date32Array> {
        let each_number = |day_of: &dyn Fn(i64) -> Option<Day>| {
            let numbers = cast(values, &DataType::Int64)?;
            Ok(numbers.as_primitive::<Int64Type>().unary_opt(|number| day_of(number).map(Date32Type::from_naive_date)))
        };
        match self {
            Self::Date => Ok(values.as_primitive().clone()),
            Self::Text { .. } => {
                let texts = cast(values, &DataType::Utf8)?;
                let day = |text: Option<&str>| day_of_text(text?).map(Date32Type::from_naive_date);
                Ok(texts.as_string::<i32>().iter().map(day).collect())
            }
            Self::Integer => each_number(&day_of_digits),
            Self::Timestamp { ticks, zoned } => each_number(&|time| {
                // Dagster and most loaders stamp a day as its midnight in UTC, whatever the market's zone.
                let zone = if zoned && time % (ticks * SECONDS_A_DAY) != 0 { zone } else { Tz::UTC };
                Some(DateTime::from_timestamp(time.div_euclid(ticks), 0)?.with_timezone(&zone).date_naive())
            }),
        }
    }
}

impl DayColumn {
    /// `None` for a table that is read whole.
    pub fn of(table: &Table) -> Result<Option<Self>> {
        let Some(name) = &table.settings.partition_column else { return Ok(None) };
        let place = format!("tables.{}.columns.{name}", table.asset);
        let mapping = table.settings.columns.get(name);
        let [source] = mapping.map_or(vec![name.clone()], Expression::columns).try_into().map_err(|_| {
            Error::invalid(format!("{place}: the day must come from exactly one of the table's columns"))
        })?;
        let field = table.field(&source, "partition_column")?.clone();
        let form = Form::of(&type_to_arrow_type(&field.field_type)?).ok_or_else(|| {
            Error::invalid(format!(
                "the partition column `{source}` is {}, not a date, a timestamp, text or an integer; \
                 set tables.{}.partition_column to one that is",
                field.field_type, table.asset
            ))
        })?;
        let mapping = mapping.filter(|sql| sql.as_column().is_none()).map(|sql| (sql.clone(), source));
        let column = Self { field, form, mapping, zone: table.zone };
        let no_rows = arrow::array::new_empty_array(&type_to_arrow_type(&column.field.field_type)?);
        column.days(&no_rows).map_err(|error| error.at(place))?;
        Ok(Some(column))
    }

    /// For a column known to be a date, as in a table that we create.
    pub fn date(field: NestedFieldRef) -> Self {
        Self { field, form: Form::Date, mapping: None, zone: Tz::UTC }
    }

    /// The day of each of the column's `values`, or null for one that is no day.
    pub fn days(&self, values: &ArrayRef) -> Result<Date32Array> {
        let Some((sql, name)) = &self.mapping else { return self.form.days(values, self.zone) };
        // A row's day cannot depend on the day that is asked for.
        let today = Today { day: Day::default(), zone: self.zone };
        let batch = RecordBatch::try_from_iter_with_nullable([(name, values.clone(), true)])?;
        let mapped = frame::evaluate(sql, &batch, today)?;
        let form = Form::of(mapped.data_type())
            .ok_or_else(|| Error::invalid(format!("`{sql}` gives {}, not a date; add a CAST", mapped.data_type())))?;
        form.days(&mapped, self.zone)
    }

    /// The day of one value from the table's metadata.
    fn day_of(&self, value: &PrimitiveLiteral) -> Option<Day> {
        match (value, self.form, &self.mapping) {
            (PrimitiveLiteral::Int(days), Form::Date, None) => Date32Type::to_naive_date_opt(*days),
            _ => {
                let days = self.days(&constant::array(value, &self.field.field_type).ok()?).ok()?;
                Date32Type::to_naive_date_opt(days.iter().next()??)
            }
        }
    }

    /// What to write in the column for `day`. An error if that would not be read back as `day`.
    pub fn value(&self, day: Day) -> Result<Datum> {
        let mut spellings = self.spellings(day).into_iter().map(|[first, _]| first);
        spellings.find(|value| self.day_of(value.literal()) == Some(day)).ok_or_else(|| {
            Error::invalid(format!(
                "no value of `{}` that forecourt could write would be read back as {day}; \
                 write to a table whose day is a date, a timestamp, or text such as {day}",
                self.field.name
            ))
        })
    }

    /// The same as an Arrow array of one row.
    pub fn array(&self, day: Day) -> Result<ArrayRef> {
        constant::array(self.value(day)?.literal(), &self.field.field_type)
    }

    /// The first and last value of each range that stands for `day`, mappings aside. The one to write comes first.
    fn spellings(&self, day: Day) -> Vec<[Datum; 2]> {
        let point = |value: Datum| [value.clone(), value];
        let digits = day.year() * 10_000 + (day.month() * 100 + day.day()).cast_signed();
        match self.form {
            Form::Date => vec![point(Datum::date(Date32Type::from_naive_date(day)))],
            Form::Text { compact: false } => vec![point(Datum::string(day)), point(Datum::string(digits))],
            Form::Text { compact: true } => vec![point(Datum::string(digits)), point(Datum::string(day))],
            Form::Integer if self.field.field_type.as_primitive_type() == Some(&PrimitiveType::Int) => {
                vec![point(Datum::int(digits))]
            }
            Form::Integer => vec![point(Datum::long(digits))],
            Form::Timestamp { ticks, zoned } => {
                let at = |time: i64| match (ticks, zoned) {
                    (1_000_000, false) => Datum::timestamp_micros(time),
                    (1_000_000, true) => Datum::timestamptz_micros(time),
                    (_, false) => Datum::timestamp_nanos(time),
                    (_, true) => Datum::timestamptz_nanos(time),
                };
                let start = |day: Day, zone: Tz| {
                    // Where the clocks go forward at midnight, the day starts at one.
                    let hours = (0..24).filter_map(|hour| NaiveTime::from_hms_opt(hour, 0, 0));
                    let mut times = hours.filter_map(|time| zone.from_local_datetime(&day.and_time(time)).earliest());
                    times.next().map_or(0, |time| time.timestamp().saturating_mul(ticks))
                };
                let whole_day = |zone| [at(start(day, zone)), at(start(day + Days::new(1), zone).saturating_sub(1))];
                match zoned {
                    false => vec![whole_day(Tz::UTC)],
                    true => vec![point(at(start(day, Tz::UTC))), whole_day(self.zone)],
                }
            }
        }
    }
}

/// Only the two spellings that [`DayColumn::spellings`] looks for: `2027-1-1` would be found in some files alone.
fn day_of_text(text: &str) -> Option<Day> {
    let digits = match text.as_bytes() {
        [year @ .., b'-', m1, m2, b'-', d1, d2] => &[year, &[*m1, *m2, *d1, *d2]].concat(),
        compact => compact,
    };
    let is_number = digits.len() == 8 && digits.iter().all(u8::is_ascii_digit);
    day_of_digits(is_number.then(|| digits.iter().fold(0, |number, digit| number * 10 + i64::from(digit - b'0')))?)
}

fn day_of_digits(number: i64) -> Option<Day> {
    let number = u32::try_from(number).ok().filter(|number| (10_000_000..100_000_000).contains(number))?;
    Day::from_ymd_opt((number / 10_000).cast_signed(), number / 100 % 100, number % 100)
}
