use anstyle::Style;
use clawmcp_config::redact::printable;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{FAINT, PLAIN, styled};

/// Aligned columns. On a terminal the last one is cut to fit.
pub(crate) struct Table {
    margin: &'static str,
    rows: Vec<Vec<Cell>>,
}

pub(crate) struct Cell(Style, String);

impl Cell {
    pub(crate) fn new(style: Style, text: impl AsRef<str>) -> Self {
        Self(style, printable(text.as_ref()).replace(['\n', '\t'], " "))
    }
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::new(PLAIN, text)
    }
}

impl Table {
    pub(crate) fn new(headings: &[&str]) -> Self {
        Self {
            margin: "",
            rows: vec![headings.iter().map(|heading| Cell::new(FAINT, heading)).collect()],
        }
    }

    /// A table without headings, under a line that introduces it.
    pub(crate) fn indented() -> Self {
        Self { margin: "  ", rows: Vec::new() }
    }

    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push(cells.into_iter().collect());
    }

    pub(crate) fn print(&self) {
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let width = |column: usize| {
            self.rows
                .iter()
                .filter_map(|row| row.get(column))
                .map(|cell| cell.1.width())
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<usize> = (0..columns).map(width).collect();
        let screen = terminal_size::terminal_size_of(std::io::stdout())
            .map_or(usize::MAX, |(width, _)| width.0.into());
        for row in &self.rows {
            let filled = row.iter().rposition(|cell| !cell.1.is_empty()).map_or(0, |last| last + 1);
            let mut parts = vec![(PLAIN, self.margin.to_owned())];
            let mut used = self.margin.len();
            for (column, Cell(style, text)) in row[..filled].iter().enumerate() {
                if column + 1 == filled {
                    parts.push((*style, cut(text, screen.saturating_sub(used).max(20))));
                } else {
                    parts.extend([
                        (*style, text.clone()),
                        (PLAIN, " ".repeat(widths[column] - text.width() + 2)),
                    ]);
                    used += widths[column] + 2;
                }
            }
            styled(&parts.iter().map(|(style, text)| (*style, text.as_str())).collect::<Vec<_>>());
        }
    }
}

fn cut(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.to_owned();
    }
    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= columns
    };
    text.chars().take_while(fits).chain(['…']).collect()
}
