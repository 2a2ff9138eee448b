//! The journal: a CSV file of every call, so that none has to be paid for twice.
//!
//! Its columns are `id`, the inputs, the outputs, and any that the user adds. The id is a hash of the
//! exact point, so a row is still found after a spreadsheet has rounded its inputs.

use std::{
    collections::{HashMap, HashSet},
    fs::{File, TryLockError},
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use mulnet_runtime::{
    accuracy::tolerance::{Size, Tolerance},
    base::{
        error::{Error, ErrorKind, Result},
        files,
        float::{Exact, largest},
        samples::Sample,
        text::{column_heading, excerpt, visible},
    },
    geometry::{domain::Domain, input::Input},
    model::report::{complex_parts, counted, default_output_names},
};

use crate::table::TableReader;

/// A killed process loses nothing that was written. Forcing rows onto the disk guards against a
/// power cut too, but takes milliseconds, so it is done at most this often.
const SYNC_INTERVAL: Duration = Duration::from_secs(1);
/// Threads and warm starts change the values of honest programs by this share.
const LAST_DIGITS: f64 = 1e-13;
/// A difference of this share of the tolerance cannot spoil a fit.
const HARMLESS: f64 = 1e-3;

/// A writer is made for each line, so its buffer is no larger than most are.
const LINE_BYTES: usize = 256;

pub(super) struct Journal {
    path: PathBuf,
    /// Open for appending, and locked against other runs. It is closed only to be replaced.
    file: Option<File>,
    /// As it is written. Only `id` and the inputs, until the outputs are known.
    header: Vec<String>,
    inputs: Vec<Input>,
    output_names: Option<Vec<String>>,
    /// Whether each of them has two columns.
    pub is_complex: bool,
    /// The rows of earlier runs by id. Their values are empty while they are pending.
    rows: HashMap<String, Sample>,
    /// What the file must be replaced by before a row can be added, if it is not as we write it.
    rewrite: Option<Vec<u8>>,
    synced: Instant,
}

impl Journal {
    /// Nothing is written until there is a row to add.
    pub fn open(
        path: &Path,
        domain: &Domain,
        outputs: Option<&[String]>,
        is_asking: bool,
    ) -> Result<Self> {
        let mut file = lock(path)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(|cause| Error::io("read", path, cause))?;
        let mut journal = Self {
            path: path.into(),
            file: Some(file),
            header: std::iter::once("id".into()).chain(headings(domain.names())).collect(),
            inputs: domain.inputs().to_vec(),
            is_complex: false,
            output_names: outputs
                .map(<[_]>::to_vec)
                .or_else(|| is_asking.then(|| default_output_names(1))),
            rows: HashMap::new(),
            rewrite: None,
            synced: Instant::now(),
        };
        // A last line without its end was cut off by a kill, perhaps in the middle of a number. But
        // editors leave the end off too, so when the user supplies the values it counts.
        let complete =
            bytes.iter().rposition(|byte| b"\r\n".contains(byte)).map_or(0, |end| end + 1);
        let mut usable = if is_asking || complete == 0 { &bytes[..] } else { &bytes[..complete] };
        let opening = csv_line(&journal.header);
        let is_cut_header =
            complete == 0 && bytes.iter().zip(&opening[..opening.len() - 1]).all(|(a, b)| a == b);
        if is_cut_header {
            usable = &[];
        }
        let text = journal.read(usable).map_err(|error| error.into_kind(ErrorKind::Journal))?;
        journal.rewrite = (text != bytes).then_some(text);
        Ok(journal)
    }

    /// Takes in the rows, and returns the same table as we would write it.
    fn read(&mut self, bytes: &[u8]) -> Result<Vec<u8>> {
        if bytes.is_empty() {
            return Ok(Vec::new());
        }
        let mut table = TableReader::new(bytes, &self.path.display().to_string())?;
        if !table.is_text() {
            return Err(self.refusal("it is not text, as a CSV file is"));
        }
        let header = table.header().unwrap_or_default().to_vec();
        let first_output = 1 + self.inputs.len();
        // Spreadsheets drop the apostrophe of a heading, and older journals have the bare names.
        let bare = |heading: &String| visible(heading).trim_start_matches('\'').trim().to_owned();
        let names = self.output_names.clone().unwrap_or_else(|| {
            let has = |index: &usize| {
                header
                    .iter()
                    .skip(first_output)
                    .any(|name| [format!("f{index}"), format!("f{index}_re")].contains(name))
            };
            default_output_names((1..).take_while(has).count().max(1))
        });
        let parts = complex_parts(&names);
        self.is_complex =
            header.get(first_output).map(bare) == headings(&parts).next().as_ref().map(bare);
        self.header.extend(headings(if self.is_complex { &parts } else { &names }));
        if !header.iter().take(self.header.len()).map(bare).eq(self.header.iter().map(bare)) {
            let (found, wanted) = (excerpt(&header.join(",")), self.header.join(","));
            return Err(
                self.refusal(&format!("its columns are `{found}`, but this fit has `{wanted}`"))
            );
        }
        let outputs = first_output..self.header.len();
        self.header.extend_from_slice(&header[outputs.end..]);
        self.output_names = Some(names);
        let mut text = csv_line(&self.header);
        while table.next_row()? {
            let cells: Vec<String> =
                (0..self.header.len()).map(|column| table.text(column)).collect();
            if cells.iter().all(String::is_empty) {
                continue;
            }
            // A label that this fit lacks, or that a spreadsheet has rewritten, leaves the id to go by.
            let coordinate = |(input, column): (&Input, usize)| match input.labels() {
                [] => table.number(column),
                labels => Ok(labels
                    .iter()
                    .position(|label| bare(label) == bare(&cells[column]))
                    .map_or(f64::NAN, |index| index as f64)),
            };
            let point = self.inputs.iter().zip(1..).map(coordinate).collect::<Result<_>>()?;
            let filled =
                outputs.clone().filter(|_| !cells[outputs.clone()].iter().any(String::is_empty));
            let row = Sample {
                point,
                values: filled.map(|column| table.number(column)).collect::<Result<_>>()?,
            };
            let known = self.rows.entry(cells[0].clone()).or_insert_with(|| row.clone());
            if !row.values.is_empty() {
                *known = row;
            }
            text.extend(csv_line(&cells));
        }
        Ok(text)
    }

    /// Gives each output two columns, unless it has one already.
    pub fn mark_complex(&mut self) -> Result<()> {
        if !self.is_complex && self.header.len() > 1 + self.inputs.len() {
            return Err(self.refusal("its outputs are real, but the function's are complex"));
        }
        self.is_complex = true;
        Ok(())
    }

    /// A choice counts by its label, so that a fit may list others or change their order.
    fn id(&self, point: &[f64]) -> String {
        // FNV-1a, which is part of the format too.
        let hash = |label: &String| {
            label.bytes().fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| {
                (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
            })
        };
        let bits = |(input, x): (&Input, &f64)| {
            input.labels().get(*x as usize).map_or((x + 0.0).to_bits(), hash)
        };
        id(self.inputs.iter().zip(point).map(bits))
    }

    fn refusal(&self, reason: &str) -> Error {
        let message = format!(
            "the journal {} cannot be used: {reason}; name another file",
            self.path.display()
        );
        Error::new(ErrorKind::Journal, message)
    }

    /// The values that an earlier run recorded at `point`.
    pub fn find(&self, point: &[f64]) -> Option<&[f64]> {
        self.rows
            .get(&self.id(point))
            .map(|row| &row.values[..])
            .filter(|values| !values.is_empty())
    }

    pub fn length(&self) -> usize {
        self.rows.len()
    }

    /// All its rows, in the order of their ids. Those whose id is that of one of the `known` points come with
    /// that point, and with `true`.
    pub fn rows_among<'a>(&self, known: impl Iterator<Item = &'a Vec<f64>>) -> Vec<(Sample, bool)> {
        let exact: HashMap<String, &Vec<f64>> =
            known.map(|point| (self.id(point), point)).collect();
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by_key(|row| row.0);
        let restored = |(id, row): (&String, &Sample)| match exact.get(id) {
            Some(&point) => (Sample { point: point.clone(), values: row.values.clone() }, true),
            None => (row.clone(), false),
        };
        rows.into_iter().map(restored).collect()
    }

    /// The rows whose calls should be repeated to see that the function is the same: all that can be
    /// repeated, or just the most telling one.
    pub fn rows_to_check(
        &self,
        domain: &Domain,
        all: bool,
        is_allowed: &mut dyn FnMut(&[f64]) -> Result<bool>,
    ) -> Result<Vec<&Sample>> {
        let is_sound = |row: &Sample| {
            !row.values.is_empty() && row.values.iter().all(|value| value.is_finite())
        };
        let mut rows: Vec<(&String, &Sample)> =
            self.rows.iter().filter(|(_, row)| is_sound(row)).collect();
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        rows.retain(|(name, row)| domain.contains(&row.point) && **name == self.id(&row.point));
        if rows.is_empty() {
            return Err(self.refusal("it has no exact point in this domain at which to check it (trust-journal skips the check)"));
        }
        // Different functions most often agree at ends, at round numbers and where they vanish.
        let telling = |row: &Sample| {
            let axes = domain.spans().iter().zip(&row.point).zip(domain.inputs());
            let axes = axes.filter(|(_, input)| !input.is_whole() && !input.is_infinite());
            axes.map(|((span, &x), _)| span.frame().apply(x).abs())
                .map(|t| t * (1.0 - t))
                .product::<f64>()
                * largest(row.values.iter().copied()).sqrt()
        };
        rows.sort_by(|a, b| telling(b.1).total_cmp(&telling(a.1)).then(a.0.cmp(b.0)));
        let mut chosen = Vec::new();
        for (_, row) in rows {
            if (all || chosen.is_empty()) && is_allowed(&row.point)? {
                chosen.push(row);
            }
        }
        Ok(chosen)
    }

    /// Refuses the journal unless the function's `values` today are those of its `row`.
    pub fn compare(
        &self,
        row: &Sample,
        values: &[f64],
        domain: &Domain,
        tolerance: Tolerance,
    ) -> Result<()> {
        let agree = |(old, new): (&f64, &f64)| {
            let size = Size { peak: old.abs(), rms: old.abs(), ..Size::default() };
            (old - new).abs()
                <= f64::max(LAST_DIGITS * old.abs(), HARMLESS * tolerance.allowed(size, *old))
        };
        if row.values.len() == values.len() && row.values.iter().zip(values).all(agree) {
            return Ok(());
        }
        let list = |values: &[f64]| {
            values.iter().map(|&value| Exact(value).to_string()).collect::<Vec<_>>().join(" ")
        };
        let (place, old, new) = (domain.describe(&row.point), list(&row.values), list(values));
        let reason = format!(
            "the function has changed: at {place} it gave {old} and now gives {new} (if that is only noise, pass trust-journal)"
        );
        Err(self.refusal(&reason).at(&row.point))
    }

    /// Adds rows of points and their values, in one write. Empty values make a pending row.
    pub fn append<'a>(&mut self, rows: impl Iterator<Item = (&'a [f64], &'a [f64])>) -> Result<()> {
        let mut text = Vec::new();
        for (point, values) in rows {
            if self.header.len() == 1 + self.inputs.len() {
                let count = values.len() >> usize::from(self.is_complex);
                let names = self.output_names.take().unwrap_or_else(|| default_output_names(count));
                self.header.extend(headings(&if self.is_complex {
                    complex_parts(&names)
                } else {
                    names
                }));
                text = csv_line(&self.header);
            }
            let cell = |(input, &x): (&Input, &f64)| match input.labels() {
                [] => Exact(x).to_string(),
                _ => column_heading(&input.spelled(x)),
            };
            let mut cells = vec![self.id(point)];
            cells.extend(self.inputs.iter().zip(point).map(cell));
            cells.extend(values.iter().map(|&value| Exact(value).to_string()));
            cells.resize(cells.len().max(self.header.len()), String::new());
            text.extend(csv_line(&cells));
        }
        if let Some(rewritten) = self.rewrite.clone() {
            self.replace(&rewritten)?;
        }
        self.with_file("write", |file| file.write_all(&text))?;
        self.sync()
    }

    /// Removes the rows that this run added for `points`.
    pub fn remove<'a>(&mut self, points: impl Iterator<Item = &'a [f64]>) -> Result<()> {
        let ids: HashSet<Vec<u8>> = points.map(|point| self.id(point).into()).collect();
        if ids.is_empty() {
            return Ok(());
        }
        // On Windows, the lock keeps out every other handle, even one of ours.
        let mut text = Vec::new();
        self.with_file("read", |file| file.rewind().and_then(|()| file.read_to_end(&mut text)))?;
        let is_kept = |line: &&[u8]| {
            !line.split(|&byte| byte == b',').next().is_some_and(|id| ids.contains(id))
        };
        self.replace(
            &text
                .split_inclusive(|&byte| byte == b'\n')
                .filter(is_kept)
                .collect::<Vec<_>>()
                .concat(),
        )
    }

    fn replace(&mut self, text: &[u8]) -> Result<()> {
        // Windows refuses to replace a file that is open.
        files::replace(&self.path, |file| file.write_all(text).map(|()| self.file = None))?;
        (self.file, self.rewrite) = (Some(lock(&self.path)?), None);
        Ok(())
    }

    /// `action` completes "cannot …".
    fn with_file<T>(
        &mut self,
        action: &str,
        work: impl FnOnce(&mut File) -> io::Result<T>,
    ) -> Result<T> {
        let file = self.file.take().map_or_else(|| lock(&self.path), Ok)?;
        work(self.file.insert(file)).map_err(|cause| Error::io(action, &self.path, cause))
    }

    pub fn sync(&mut self) -> Result<()> {
        if self.synced.elapsed() >= SYNC_INTERVAL {
            self.synced = Instant::now();
            self.with_file("write", |file| file.sync_data())?;
        }
        Ok(())
    }

    /// Adds a pending row for each of `points` that has none, and returns the error that says so.
    pub fn ask<'a>(&mut self, points: impl ExactSizeIterator<Item = &'a [f64]>) -> Error {
        let waiting = counted(points.len(), "row");
        let new: Vec<&[f64]> =
            points.filter(|point| !self.rows.contains_key(&self.id(point))).collect();
        if !new.is_empty()
            && let Err(error) = self.append(new.into_iter().map(|point| (point, &[][..])))
        {
            return error;
        }
        let message = format!(
            "fill in the outputs of {waiting} in {}, then run this again",
            self.path.display()
        );
        Error::new(ErrorKind::Waiting, message)
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        // There is no one left to tell of a failure. A forked child may still hold the file, so the
        // lock is released by hand.
        let _ = self.file.as_ref().map(|file| (file.sync_data(), file.unlock()));
    }
}

fn lock(path: &Path) -> Result<File> {
    let cannot = |cause| Error::io("open", path, cause);
    if files::is_stream(path) {
        return Err(cannot(io::Error::other("a journal must be a regular file")));
    }
    let file = File::options().read(true).append(true).create(true).open(path).map_err(cannot)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(Error::new(
            ErrorKind::Journal,
            format!("another run is using the journal {}", path.display()),
        )),
        // Some network file systems have no locks, which is no reason to refuse them.
        _ => Ok(file),
    }
}

fn headings(names: &[String]) -> impl Iterator<Item = String> {
    names.iter().map(|name| column_heading(name))
}

fn csv_line(cells: &[String]) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(LINE_BYTES).from_writer(Vec::new());
    writer
        .write_record(cells)
        .and_then(|()| Ok(writer.flush()?))
        .expect("writing to memory succeeds");
    writer.get_ref().clone()
}

/// Part of the format: it must never change. The letter keeps spreadsheets from taking it for a number.
fn id(coordinates: impl Iterator<Item = u64>) -> String {
    // The finaliser of SplitMix64, applied after each coordinate.
    let mix = |state: u64, bits: u64| {
        let z = (state ^ bits).wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    };
    format!("p{:016x}", coordinates.fold(0, mix))
}
