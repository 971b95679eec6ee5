//! Finds and reads the banana split, which is not part of the project.

use std::path::PathBuf;

use ferrofit::{Dataset, Matrix, Order};

pub const FEATURES: usize = 7;

pub struct Table {
    pub values: Vec<f64>,
    /// 1 for Good, and 0 for Bad.
    pub classes: Vec<u32>,
}

impl Table {
    /// `part` is "train" or "test".
    pub fn banana(part: &str) -> Option<Self> {
        let root = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
        // Several checkouts can share one folder beside them.
        let default = if root.join("data").is_dir() { "data" } else { "../shared/data" };
        let folder = std::env::var_os("FERROFIT_DATA").map_or(root.join(default), PathBuf::from);
        let read =
            |prefix| std::fs::read_to_string(folder.join(format!("{prefix}{part}.csv"))).ok();
        let text = read("banana_").or_else(|| read(""))?;
        let mut table = Self { values: Vec::new(), classes: Vec::new() };
        for line in text.lines().skip(1) {
            let (numbers, label) = line.rsplit_once(',').expect("a label after the features");
            table
                .values
                .extend(numbers.split(',').map(|cell| cell.parse::<f64>().expect("a number")));
            table.classes.push(u32::from(label == "Good"));
        }
        Some(table)
    }

    pub fn matrix(&self) -> Matrix<'_> {
        Matrix::new(&self.values, self.classes.len(), FEATURES, Order::RowMajor).unwrap()
    }

    pub fn dataset(&self) -> Dataset<'_> {
        Dataset::new(self.matrix(), &self.classes, 2).unwrap()
    }
}
