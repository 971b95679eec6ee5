//! Turns the rows that a service sends into an array: lists, dictionaries and arrays.
//!
//! It reads only what needs no warning and no error. For anything else it answers `None`, and
//! Python's full checks then convert the input or explain what is wrong with it.

use numpy::{PyArray2, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

/// Python converts a larger array or frame a column at a time, which is then quicker.
pub const MOST_CELLS: usize = 1 << 12;
/// A longer list is left to NumPy, which reports a lack of memory.
const MOST_LISTED_CELLS: usize = 1 << 20;
/// Python reads each distinct cell of a column once, which in more rows is quicker.
const MOST_SHORT_ROWS: usize = 256;
/// From here on, different integers may round to the same float.
const LEAST_INEXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// Python's `Categories`.
#[derive(FromPyObject)]
pub struct Categories {
    /// The number of each category, and NaN for each word that marks a gap.
    codes: Py<PyDict>,
    /// The code of any other text, and of any other number, unless Python must judge it.
    other_text: Option<f64>,
    other_numbers: Option<f64>,
}

/// Python's `Spelt`: a column of numbers or of times, which may come as text.
#[derive(FromPyObject)]
pub struct Spelt {
    /// Among times, no number may pass for one.
    takes_numbers: bool,
    /// Gives any other cell's number, or `None` if that needs the full checks.
    read: Py<PyAny>,
}

/// What a column of a table accepts.
enum Cells {
    Counts,
    Categories(Categories),
    Spelt(Spelt),
}

impl<'py> FromPyObject<'_, 'py> for Cells {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(match object.extract::<String>().as_deref() {
            Ok("count") => Self::Counts,
            _ if object.hasattr("read")? => Self::Spelt(object.extract()?),
            _ => Self::Categories(object.extract()?),
        })
    }
}

/// Python's `TableRules`, for a model whose cells may be categories or `None`.
#[derive(FromPyObject)]
pub struct TableRules {
    kinds: Vec<Cells>,
    /// The column of each key of a dictionary, if the columns have names.
    positions: Option<Py<PyDict>>,
    skips_unknown_keys: bool,
}

#[pyclass(frozen, module = "ferrofit._ferrofit")]
pub struct Reader {
    columns: usize,
    names: Option<Py<PyList>>,
    table: Option<TableRules>,
}

#[pymethods]
impl Reader {
    #[new]
    #[pyo3(signature = (columns, names, table=None))]
    fn new(columns: usize, names: Option<Py<PyList>>, table: Option<TableRules>) -> Self {
        Self { columns, names, table }
    }

    /// `rows` as a model reads them, given the `names` of their columns if they have any.
    #[pyo3(signature = (rows, names=None))]
    fn read<'py>(
        &self,
        rows: &Bound<'py, PyAny>,
        names: Option<&Bound<'py, PyList>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let cells = self.read_any(rows, names);
        PyErr::take(rows.py()).map_or(Ok(cells), Err)
    }
}

impl Reader {
    fn read_any<'py>(
        &self,
        rows: &Bound<'py, PyAny>,
        names: Option<&Bound<'py, PyList>>,
    ) -> Option<Bound<'py, PyAny>> {
        let is_in_order = match (names, &self.names) {
            (Some(names), Some(known)) => names.eq(known).ok()?,
            (names, known) => names.is_none() && known.is_none(),
        };
        match rows.cast_exact::<PyUntypedArray>() {
            Ok(array) if is_in_order => self.read_array(array),
            _ => self.read_list(rows.cast_exact().ok()?, is_in_order),
        }
    }

    fn read_array<'py>(&self, array: &Bound<'py, PyUntypedArray>) -> Option<Bound<'py, PyAny>> {
        if array.shape().get(1..) != Some(&[self.columns]) || array.is_empty() {
            return None;
        }
        let takes_any_number = (self.table.iter().flat_map(|table| &table.kinds))
            .all(|kind| matches!(kind, Cells::Spelt(Spelt { takes_numbers: true, .. })));
        let is_float =
            array.is_instance_of::<PyArray2<f64>>() || array.is_instance_of::<PyArray2<f32>>();
        if takes_any_number && is_float && array.is_contiguous() && array.is_aligned() {
            return Some(array.clone().into_any());
        }
        let py = array.py();
        match array.dtype().kind() {
            _ if array.len() > MOST_CELLS.max(self.columns) => None,
            b'f' | b'i' | b'u' | b'b' if takes_any_number => {
                array.call_method1(intern!(py, "astype"), (numpy::dtype::<f64>(py),)).ok()
            }
            b'f' | b'i' | b'u' | b'b' | b'O' | b'U' => {
                self.read_list(array.call_method0(intern!(py, "tolist")).ok()?.cast().ok()?, true)
            }
            _ => None,
        }
    }

    /// A dictionary names its own cells. Any other row is readable only if it `is_in_order`.
    fn read_list<'py>(
        &self,
        rows: &Bound<'py, PyList>,
        is_in_order: bool,
    ) -> Option<Bound<'py, PyAny>> {
        let count = rows.len();
        if !(1..=MOST_LISTED_CELLS).contains(&count.checked_mul(self.columns)?) {
            return None;
        }
        let mut cells = vec![f64::NAN; count * self.columns];
        let is_short = count <= MOST_SHORT_ROWS;
        let are_named = rows.get_item(0).ok()?.is_instance_of::<PyDict>();
        for (row, out) in rows.iter().zip(cells.chunks_exact_mut(self.columns)) {
            match are_named {
                true => self.read_named(row.cast().ok()?, out, is_short)?,
                false if is_in_order => self.read_in_order(&row, out, is_short)?,
                false => return None,
            }
        }
        let cells = numpy::ndarray::Array2::from_shape_vec((count, self.columns), cells).ok()?;
        Some(PyArray2::from_array(rows.py(), &cells).into_any())
    }

    fn read_named(&self, row: &Bound<PyDict>, out: &mut [f64], is_short: bool) -> Option<()> {
        let table = self.table.as_ref()?;
        let (mut known, mut unknown) = (0, 0);
        // A copy, because reading a cell can let another thread change the dictionary.
        for (key, value) in row.copy().ok()? {
            match table.positions.as_ref()?.bind(row.py()).get_item(key).ok()? {
                Some(position) => {
                    let column = position.extract().ok()?;
                    *out.get_mut::<usize>(column)? = self.cell(column, &value, is_short)?;
                    known += 1;
                }
                None => unknown += 1,
            }
        }
        // Beside an absent column, an unknown key may be its misspelt name.
        (unknown == 0 || (table.skips_unknown_keys && known == out.len())).then_some(())
    }

    fn read_in_order(&self, row: &Bound<PyAny>, out: &mut [f64], is_short: bool) -> Option<()> {
        if let Ok(list) = row.cast::<PyList>() {
            self.fill(list.iter(), out, is_short)
        } else if let Ok(tuple) = row.cast::<PyTuple>() {
            self.fill(tuple.iter(), out, is_short)
        } else {
            let array = row.cast_exact::<PyUntypedArray>().ok()?;
            b"fiubO".contains(&array.dtype().kind()).then_some(())?;
            let list = array.call_method0(intern!(row.py(), "tolist")).ok()?;
            self.fill(list.cast::<PyList>().ok()?.iter(), out, is_short)
        }
    }

    fn fill<'py>(
        &self,
        mut values: impl ExactSizeIterator<Item = Bound<'py, PyAny>>,
        out: &mut [f64],
        is_short: bool,
    ) -> Option<()> {
        (values.len() == out.len()).then_some(())?;
        for (column, out) in out.iter_mut().enumerate() {
            *out = self.cell(column, &values.next()?, is_short)?;
        }
        Some(())
    }

    /// Only in a list that `is_short` does Python read the cells that are spelt.
    fn cell(&self, column: usize, value: &Bound<PyAny>, is_short: bool) -> Option<f64> {
        let Some(table) = &self.table else { return number(value) };
        if value.is_none() {
            return Some(f64::NAN);
        }
        let kind = table.kinds.get(column)?;
        let cell = match kind {
            Cells::Spelt(spelt) => number(value).filter(|_| spelt.takes_numbers),
            Cells::Counts => number(value).filter(|&x| x.is_nan() || x == x.floor().abs()),
            Cells::Categories(categories) => categories.code(value),
        };
        cell.or_else(|| match kind {
            _ if value.get_type().name().ok()? == "NAType" => Some(f64::NAN),
            Cells::Spelt(spelt) if is_short => spelt.ask(value),
            _ => None,
        })
    }
}

impl Spelt {
    /// An error, such as Ctrl-C's, waits for [`Reader::read`] to raise it.
    fn ask(&self, value: &Bound<PyAny>) -> Option<f64> {
        let found = self.read.bind(value.py()).call1((value,));
        found.map_err(|error| error.restore(value.py())).ok()?.extract().ok()?
    }
}

impl Categories {
    fn code(&self, value: &Bound<PyAny>) -> Option<f64> {
        let other = match value.is_instance_of::<PyString>() {
            true => self.other_text,
            false => match number(value)? {
                gap if gap.is_nan() => return Some(gap),
                long if long.abs() >= LEAST_INEXACT => return None,
                _ => self.other_numbers,
            },
        };
        match self.codes.bind(value.py()).get_item(value).ok()? {
            Some(code) => code.extract().ok(),
            None => other,
        }
    }
}

fn number(value: &Bound<PyAny>) -> Option<f64> {
    match value.cast::<PyFloat>() {
        Ok(float) => Some(float.value()),
        Err(_) => value.cast::<PyInt>().ok()?.extract().ok(),
    }
}
