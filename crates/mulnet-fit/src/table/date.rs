//! Dates and times of day, as seconds.

use jiff::{
    civil::{self, DateTime, Time},
    fmt::strtime::BrokenDownTime,
};

/// Other numbers of four digits are parts of labels.
const YEARS: std::ops::Range<i16> = 1500..2500;
/// As in POSIX, the years 69 to 99 are the last century's.
const FIRST_SHORT_YEAR: i16 = 69;

/// The seconds since 1970 if the day comes first, if the month does, and if the year does. They are
/// equal where the spelling leaves no doubt, and NaN where there is no such date.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Date([f64; 3]);

/// Which of a [`Date`]'s three readings the dates of a column have ruled out.
#[derive(Clone, Copy, Default)]
pub(super) struct Order([bool; 3]);

impl Order {
    pub fn learn(&mut self, date: Date) {
        self.0.iter_mut().zip(date.0).for_each(|(is_out, seconds)| *is_out |= seconds.is_nan());
    }

    /// The seconds, or what is wrong with the date.
    pub fn read(self, date: Date) -> Result<f64, &'static str> {
        if date.0.iter().all(|&seconds| seconds == date.0[0]) {
            return Ok(date.0[0]);
        }
        let left = date.0.into_iter().zip(self.0).filter(|&(x, is_out)| !is_out && !x.is_nan());
        let mut left = left.map(|pair| pair.0);
        match left.next() {
            Some(first) if left.all(|other| other == first) => Ok(first),
            Some(_) => Err("is an ambiguous date: day and month may come in another order; \
                            write dates as YYYY-MM-DD"),
            None => Err("is among dates that disagree on the order of day and month; \
                         write dates as YYYY-MM-DD"),
        }
    }
}

impl Date {
    /// A day with or without a time, or hours, minutes and seconds alone.
    pub fn parse(text: &str) -> Option<Self> {
        let Some(colon) = text.find(':') else { return Self::at(text, Time::midnight(), 0) };
        let day = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
        let clock = text[day.len()..].replace(',', ".").to_uppercase();
        if day.is_empty() && !clock.ends_with('M') {
            return duration(&clock).map(|seconds| Self([seconds; 3]));
        }
        let clock = clock.trim_end_matches("UTC").trim_end_matches('Z').trim_end();
        let formats = match clock.ends_with('M') {
            true => ["%I:%M:%S%.f %p", "%I:%M %p"],
            false => ["%H:%M:%S%.f", "%H:%M"],
        };
        let (time, used) =
            formats.iter().find_map(|format| BrokenDownTime::parse_prefix(format, clock).ok())?;
        let offset = match clock.get(used..)?.trim_start() {
            "" => 0,
            zone => ["%:::z", "%z"]
                .iter()
                .find_map(|format| BrokenDownTime::parse(format, zone).ok()?.offset())?
                .seconds(),
        };
        let time = time.to_time().ok()?;
        if day.is_empty() {
            return Some(Self([time.duration_since(Time::midnight()).as_secs_f64(); 3]));
        }
        Self::at(day.trim_end_matches(['T', ' ', ',', '_']), time, offset)
    }

    /// `offset` is the seconds by which `time` is ahead of UTC.
    fn at(day: &str, time: Time, offset: i32) -> Option<Self> {
        let mut parts = day.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty());
        let [a, b, c] = [parts.next()?, parts.next()?, parts.next()?];
        if parts.next().is_some() || !day.starts_with(char::is_alphanumeric) {
            return None;
        }
        let number = |part: &str| part.parse::<i8>().ok().filter(|_| part.len() <= 2);
        let named = |part: &str| {
            ["%b", "%B"].iter().find_map(|format| BrokenDownTime::parse(format, part).ok()?.month())
        };
        let seconds = |year: &str, month: &str, day: &str| {
            let year = match (year.len(), year.parse::<i16>().ok()?) {
                (2, short) => short + if short < FIRST_SHORT_YEAR { 2000 } else { 1900 },
                (_, year) => Some(year).filter(|year| YEARS.contains(year))?,
            };
            let day = civil::Date::new(year, number(month).or_else(|| named(month))?, number(day)?);
            let since = DateTime::from_parts(day.ok()?, time)
                .duration_since(civil::date(1970, 1, 1).at(0, 0, 0, 0));
            Some(since.as_secs_f64() - f64::from(offset))
        };
        let is_word = |part: &str| part.starts_with(char::is_alphabetic);
        let is_parted_by = |mark: char| day.matches(mark).count() == 2;
        let readings = if is_word(a) {
            [seconds(c, a, b).filter(|_| c.len() == 4); 3]
        } else if a.len() == 4 && ['-', '/', '.'].into_iter().any(is_parted_by) {
            [seconds(a, b, c); 3]
        // Where points part a date, the day comes first. A shorter text is a version, as 1.2.10 is.
        } else if is_word(b) || is_parted_by('.') && day.len() >= "01.02.10".len() {
            [seconds(c, b, a); 3]
        } else if is_parted_by('/') || is_parted_by('-') && c.len() == 4 {
            [seconds(c, b, a), seconds(c, a, b), seconds(a, b, c)]
        } else {
            return None;
        };
        let any = readings.iter().any(Option::is_some);
        any.then(|| Self(readings.map(|seconds| seconds.unwrap_or(f64::NAN))))
    }
}

/// Such as 36:00:01.5, which is beyond a clock. Two parts could be hours, minutes or a ratio.
fn duration(text: &str) -> Option<f64> {
    let [hours, minutes, seconds] = text.split(':').collect::<Vec<_>>()[..] else { return None };
    let sixtieths = |part: &str| {
        let is_two_digits = part.find('.').unwrap_or(part.len()) == 2;
        part.parse::<f64>().ok().filter(|part| is_two_digits && (0.0..60.0).contains(part))
    };
    let hours = f64::from(hours.parse::<u32>().ok()?);
    Some(3600.0 * hours + 60.0 * sixtieths(minutes)? + sixtieths(seconds)?)
}
