//! The options for a table's file.

use mulnet::{TableFit, TableOptions};

#[test]
fn a_hidden_sheet_is_read_only_by_name() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/hidden_dates.xls");
    // 2031-03-04 06:00
    let fourth_day = [1_930_370_400.0];
    let visible = TableFit::new().run_table(path, &["y"]).unwrap();
    let hidden = TableFit::new().sheet("old").run_table(path, &["y"]).unwrap();
    assert!((visible.value(&fourth_day) - 6.0).abs() < 1e-6);
    assert!((hidden.value(&fourth_day) - 15.0).abs() < 1e-6);
}

#[test]
fn a_named_encoding_is_used() {
    let options = TableOptions::default().encoding("windows-1250");
    let table = options.read(&b"\xe8as,y\n1,2\n"[..], "t.csv").unwrap();
    assert_eq!(table.header().unwrap(), ["čas", "y"]);
}
