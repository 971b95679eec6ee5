//! Borrows NumPy's and SciPy's arrays as the crate's views.

use std::borrow::Cow;

use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2, PyReadonlyArrayDyn};
use numpy::{PyArrayMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::matrix::Tidiness;
use crate::memory::{collected, ensure_memory};
use crate::{Dataset, Error, Matrix, Order, Sparse};

pub type Floats<'py> = PyReadonlyArrayDyn<'py, f64>;
pub type Indices<'py> = PyReadonlyArrayDyn<'py, usize>;
pub type Array<'py, T = f64> = Bound<'py, PyArray1<T>>;

/// Copying this many numbers is quicker than registering a borrow of them.
pub const FEW_CELLS: usize = 128;

/// The elements in C order. `as_slice` alone would also accept Fortran order.
pub fn flat<'a, T: Element>(array: &'a PyReadonlyArrayDyn<T>) -> PyResult<&'a [T]> {
    if array.is_c_contiguous() {
        Ok(array.as_slice()?)
    } else {
        Err(PyValueError::new_err("an array is not in C order"))
    }
}

pub fn copied<T: Element + Clone>(array: &PyReadonlyArrayDyn<T>) -> PyResult<Vec<T>> {
    Ok(collected("a copy of an array", flat(array)?.iter().cloned())?)
}

/// The items of a Python sequence, which may have one for each column.
pub fn listed<'py, T: FromPyObjectOwned<'py>>(sequence: &Bound<'py, PyAny>) -> PyResult<Vec<T>> {
    ensure_memory("a copy of a list", &[sequence.len()?, size_of::<T>().div_ceil(8)])?;
    sequence.extract()
}

pub fn to_array<'py, T: Element>(py: Python<'py>, values: impl Into<Vec<T>>) -> Array<'py, T> {
    values.into().into_pyarray(py)
}

pub fn choice<T: Copy>(what: &str, name: &str, options: &[(&str, T)]) -> PyResult<T> {
    let found = options.iter().find(|option| option.0 == name);
    found
        .map(|option| option.1)
        .ok_or_else(|| PyValueError::new_err(format!("unknown {what} {name:?}")))
}

#[derive(FromPyObject)]
pub enum Integers<'py> {
    Narrow(PyReadonlyArrayDyn<'py, i32>),
    Wide(PyReadonlyArrayDyn<'py, i64>),
}

impl Integers<'_> {
    fn view(&self) -> PyResult<IntegerSlice<'_>> {
        Ok(match self {
            Self::Narrow(array) => IntegerSlice::Narrow(flat(array)?),
            Self::Wide(array) => IntegerSlice::Wide(flat(array)?),
        })
    }
}

#[derive(Clone, Copy)]
enum IntegerSlice<'a> {
    Narrow(&'a [i32]),
    Wide(&'a [i64]),
}

impl<'a> IntegerSlice<'a> {
    /// Negative and oversized numbers become numbers too large for any matrix, which it refuses.
    fn indices(self) -> crate::Result<Cow<'a, [u32]>> {
        Ok(match self {
            Self::Narrow(indices) => bytemuck::cast_slice(indices).into(),
            Self::Wide(indices) => {
                let narrowed = indices.iter().map(|&index| index.try_into().unwrap_or(u32::MAX));
                collected("a copy of the sparse indices", narrowed)?.into()
            }
        })
    }

    fn offsets(self) -> crate::Result<Vec<usize>> {
        let purpose = "a copy of the sparse index pointer";
        match self {
            Self::Narrow(offsets) => collected(purpose, offsets.iter().map(|&at| at as usize)),
            Self::Wide(offsets) => collected(purpose, offsets.iter().map(|&at| at as usize)),
        }
    }
}

#[derive(FromPyObject)]
pub struct Compressed<'py> {
    data: Floats<'py>,
    indices: Integers<'py>,
    indptr: Integers<'py>,
    shape: (usize, usize),
    format: String,
}

impl Compressed<'_> {
    pub fn to_owned_sparse(&self) -> PyResult<Sparse<'static>> {
        let sparse = self.to_sparse(Tidiness::Sorted)?;
        ensure_memory("a copy of a sparse matrix", &[Sparse::words(0, sparse.values().len())])?;
        Ok(sparse.into_owned())
    }

    fn to_sparse(&self, tidiness: Tidiness) -> PyResult<Sparse<'_>> {
        let by_rows = choice("sparse format", &self.format, &[("csr", true), ("csc", false)])?;
        let (lines, width) = if by_rows { self.shape } else { (self.shape.1, self.shape.0) };
        let (offsets, indices, values) =
            (self.indptr.view()?, self.indices.view()?, flat(&self.data)?);
        let sparse = self.data.py().detach(|| {
            let offsets = offsets.offsets()?;
            if offsets.len() != lines.saturating_add(1) {
                return Err(Error::CorruptSparse("its index pointer does not match its shape"));
            }
            let sparse =
                Sparse::tidied(offsets.into(), indices.indices()?, values.into(), width, tidiness)?;
            if by_rows {
                return Ok(sparse);
            }
            ensure_memory("a copy of X by rows", &[Sparse::words(width, sparse.values().len())])?;
            Ok(sparse.transpose())
        });
        Ok(sparse?)
    }
}

/// A dense array in either order, or a CSR or CSC matrix.
pub enum Input<'py> {
    Few { cells: Vec<f64>, rows: usize, columns: usize },
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
    Sparse(Box<Compressed<'py>>),
}

impl<'py> FromPyObject<'_, 'py> for Input<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(if let Ok(array) = object.cast::<PyArray2<f64>>() {
            match *array.shape() {
                [rows, columns] if rows * columns <= FEW_CELLS && array.is_c_contiguous() => {
                    Self::Few { cells: array.to_vec()?, rows, columns }
                }
                _ => Self::F64(array.try_readonly()?),
            }
        } else if let Ok(array) = object.cast::<PyArray2<f32>>() {
            Self::F32(array.try_readonly()?)
        } else {
            Self::Sparse(Box::new(object.extract()?))
        })
    }
}

impl Input<'_> {
    /// The matrix. A sparse one is checked, and kept in `holder` while it is in use.
    pub fn view<'a>(&'a self, holder: &'a mut Option<Sparse<'a>>) -> PyResult<Matrix<'a>> {
        self.view_as(holder, Tidiness::Sorted)
    }

    /// The matrix, for work that does not need sparse rows sorted.
    pub fn view_as<'a>(
        &'a self,
        holder: &'a mut Option<Sparse<'a>>,
        tidiness: Tidiness,
    ) -> PyResult<Matrix<'a>> {
        let order = |is_c_order| if is_c_order { Order::RowMajor } else { Order::ColumnMajor };
        Ok(match self {
            Self::Few { cells, rows, columns } => {
                Matrix::new(cells, *rows, *columns, Order::RowMajor)?
            }
            Self::F64(x) => {
                Matrix::new(x.as_slice()?, x.shape()[0], x.shape()[1], order(x.is_c_contiguous()))?
            }
            Self::F32(x) => Matrix::from_f32(
                x.as_slice()?,
                x.shape()[0],
                x.shape()[1],
                order(x.is_c_contiguous()),
            )?,
            Self::Sparse(compressed) => {
                Matrix::from_sparse(holder.insert(compressed.to_sparse(tidiness)?))?
            }
        })
    }
}

/// Python's `TrainingSet`.
#[derive(FromPyObject)]
pub struct TrainingSet<'py> {
    #[pyo3(attribute("X"))]
    x: Input<'py>,
    codes: PyReadonlyArrayDyn<'py, u32>,
    n_classes: usize,
    weights: Option<Floats<'py>>,
}

impl TrainingSet<'_> {
    pub fn view<'a>(&'a self, holder: &'a mut Option<Sparse<'a>>) -> PyResult<Dataset<'a>> {
        self.view_as(holder, Tidiness::Sorted)
    }

    pub fn view_as<'a>(
        &'a self,
        holder: &'a mut Option<Sparse<'a>>,
        tidiness: Tidiness,
    ) -> PyResult<Dataset<'a>> {
        self.labelling(self.x.view_as(holder, tidiness)?)
    }

    /// Its labels and weights, on rows that have been read already.
    pub fn labelling<'a>(&'a self, x: Matrix<'a>) -> PyResult<Dataset<'a>> {
        let Self { codes, n_classes, weights, .. } = self;
        let data = Dataset::new(x, flat(codes)?, *n_classes)?;
        Ok(if let Some(weights) = weights { data.with_weights(flat(weights)?)? } else { data })
    }
}

/// Raises if a sparse matrix is corrupt, before SciPy, which trusts its indices, reads it.
#[pyfunction]
pub fn check_matrix(x: Input) -> PyResult<()> {
    x.view_as(&mut None, Tidiness::AsStored).map(drop)
}
