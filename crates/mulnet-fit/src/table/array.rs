//! NumPy's arrays, as records.

use std::io;

use npyz::{DType, NpyFile, Order};

use super::{
    cell::spelled,
    records::{Record, Records, invalid},
};

pub(super) fn records(bytes: &[u8]) -> io::Result<Records<'static>> {
    let file = NpyFile::new(bytes)?;
    let (rows, width) = match *file.shape() {
        [rows] => (rows as usize, 1),
        [rows, width] => (rows as usize, width as usize),
        ref shape => return Err(invalid(format!("its array has {} axes, not two", shape.len()))),
    };
    if width == 0 || rows.saturating_mul(width) > bytes.len() {
        return Err(invalid("its array is empty or cut short"));
    }
    let steps = if file.order() == Order::Fortran { [1, rows] } else { [width, 1] };
    let kind = match file.dtype() {
        DType::Plain(kind) => kind.to_string(),
        _ => "records".into(),
    };
    macro_rules! widened {
        ($type:ty) => {
            file.into_vec::<$type>()?.into_iter().map(|number| number as f64).collect()
        };
    }
    let numbers: Vec<f64> = match &kind[1..] {
        "f8" => file.into_vec()?,
        "f4" => widened!(f32),
        "i8" => widened!(i64),
        "i4" => widened!(i32),
        _ => return Err(invalid(format!("its array holds {kind}; save it with astype(float)"))),
    };
    Ok(Records::of((0..rows).map(move |row| {
        let cell = |column: usize| spelled(numbers[row * steps[0] + column * steps[1]]);
        Ok(Record { line: row + 1, cells: (0..width).map(cell).collect(), ..Record::default() })
    })))
}
