//! The tables and figures of an experiment, and how they are written.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

use mulnet_export::plot::figure::Figure;
use mulnet_runtime::base::{error::Result, files};

/// Each table and figure comes with the name of its file, less the extension.
pub(super) struct Findings {
    pub tables: Vec<(&'static str, Table)>,
    pub figures: Vec<(&'static str, Figure)>,
}

pub(super) struct Table {
    header: &'static [&'static str],
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(header: &'static [&'static str]) -> Self {
        Self { header, rows: Vec::new() }
    }

    /// Adds a row. Wrap doubles in [`Exact`](mulnet_runtime::base::float::Exact), which keeps small ones short.
    pub fn push(&mut self, cells: &[&dyn Display]) {
        assert_eq!(cells.len(), self.header.len(), "a row needs one cell for each column");
        self.rows.push(cells.iter().map(ToString::to_string).collect());
    }

    fn write(&self, path: &Path) -> Result<()> {
        files::replace(path, |file| {
            let mut writer = csv::Writer::from_writer(file);
            writer.write_record(self.header)?;
            self.rows.iter().try_for_each(|row| writer.write_record(row))?;
            writer.flush()
        })
    }
}

impl Findings {
    /// Returns the paths written.
    pub fn write(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for (name, table) in &self.tables {
            let path = folder.join(format!("{name}.csv"));
            table.write(&path)?;
            paths.push(path);
        }
        for (name, figure) in &self.figures {
            let path = folder.join(format!("{name}.svg"));
            files::replace(&path, |file| file.write_all(figure.to_svg().as_bytes()))?;
            paths.push(path);
        }
        Ok(paths)
    }
}
