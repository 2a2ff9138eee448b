use super::*;

fn read_as(bytes: &[u8], names: &[&str]) -> Result<(Vec<f64>, Vec<String>)> {
    let mut table = TableReader::new(bytes, "t.csv")?;
    table.select(&names.iter().map(|&name| name.into()).collect::<Vec<_>>())?;
    let mut values = Vec::new();
    while table.read(1, &mut values)? > 0 {}
    Ok((values, table.warnings()))
}

fn read(bytes: &[u8]) -> Result<Vec<f64>> {
    read_as(bytes, &["x", "y"]).map(|found| found.0)
}

#[test]
fn usual_ways_of_saving_give_the_same_numbers() {
    let utf16: Vec<u8> =
        "\u{feff}x\ty\r\n1,5\t2\r\n-3\t4000".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms: [&[u8]; 31] = [
        b"x,y\n1.5,2\n-3,4000\n",
        b"1.5,2\n-3,4000",
        b"\xef\xbb\xbfx,y\r\n1.5,2\r\n\r\n-3,4000\r\n  \r\n",
        b"y, label , x\r2,caf\xe9,1.5\r4000,\"a,b\",-3\r",
        b"\"x\",\"y\"\n\"1.5\", 2.0 \n-3e0, \"4000\",\n",
        b",x,y\n0,1.5,2\n1,-3,4000\n",
        &utf16,
        b"x;y\n1,5;2\n-3;4000\n",
        b"1,5;2,0\n-3,0;4000,0\n",
        b"x;y\n1,500;2,000\n-3,000;4.000,000\n",
        b"x,y\n\"1,5\",2\n-3,4 000\n",
        b"x,y\n1.5,2\n\xe2\x88\x923,\"4,000.0\"\n",
        b"sep=;\nx;y\n1.5;2\n-3;4000\n",
        b"   x        y\n 1.5        2\n  -3     4000\n",
        b"x\t\ty\n1,5\t2\n-3\t\t4000\n",
        b" X   Y\n 0.15D+01 2.0d0\n-0.3+001 4.0D+03\n",
        b"Wind tunnel, run 7\n\nx,y\n1.5,2\n-3,4000\n",
        b"Runs,,\nDate,2024,\nRows,2,\n,,\nx,y,note\n1.5,2,\n,,\n-3,4000,ok\n,,\n",
        b"# made by solver 2.1\nx,y\n1.5,2\n# restart, 10:30\n-3,4000\n",
        b"# 2 runs\n# y x\n2 1.5\n4000 -3 # rerun\n",
        b"x,y\nm,kg/s\n1.5,2\n-3,4000\n",
        b"x,y\n-,-\n1.5,2\n-3,4000\n",
        b"x\ty\trun name\n1.5\t2\trun 1\n-3\t4000\trun 2\n",
        b"in,out\nx,y\n[m],[-]\n1.5,2\n-3,4000\n",
        b"x,y\n1.5,2\nx,y\n-3,4000\n",
        b"run,x,y\n#1,1.5,2\n#2,-3,4000\n",
        b"\"x\" \"y\"\n\"1\" 1.5 2\n\"2\" -3 4000\n",
        b"| x | y |\n|---|---|\n| 1.5 | 2 |\n| -3 | 4000 |\n",
        b"```csv\nx,y\n1.5,2\n-3,4000\n```\n",
        b"x,y,0.5\n1.5,2,7\n-3,4000,8\n",
        b"x,y,when\n1.5,2,1 Jan 2024 10 30\n-3,4000,2 Jan 2024 11 45\n",
    ];
    let misread = |form: &&[u8]| {
        let found = read(form).map_err(|error| error.to_string());
        (found != Ok(vec![1.5, 2.0, -3.0, 4000.0]))
            .then(|| format!("{}: {found:?}", form.escape_ascii()))
    };
    assert_eq!(forms.iter().filter_map(misread).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn names_keep_their_symbols_and_units() {
    let (values, _) =
        read_as(b"Temperatur \xb0C;H\xf6he\n1,5;2\n", &["höhe", "Temperatur °C"]).unwrap();
    assert_eq!(values, [2.0, 1.5]);
    assert_eq!(read_as(b"x [m]  t (s)\n1 2\n", &["t (s)"]).unwrap().0, [2.0]);
    assert_eq!(read_as(b"t,T\n1,2\n", &["T", "t"]).unwrap().0, [2.0, 1.0]);
    assert!(read_as(b"T,u\n1,2\n", &["T", "t"]).is_err());
}

#[test]
fn missing_values_keep_their_place() {
    let values = read(b"x,y\n#N/A,1\n,2\nNaN,3\n#DIV/0!,4\nn/a,5\n6,6\n").unwrap();
    assert_eq!(values.iter().skip(1).step_by(2).sum::<f64>(), 21.0);
    assert_eq!(values.iter().filter(|value| value.is_nan()).count(), 5);
    let (values, _) = read_as(b"x\n1\n\"\"\n\n3\n", &["x"]).unwrap();
    assert!(values.len() == 3 && values[1].is_nan());
}

#[test]
fn what_may_have_been_a_row_is_skipped_aloud() {
    let (_, warnings) = read_as(b"x,y\nm,s\n1,2\n,\n#3,4\n5,6\n,\n", &["x"]).unwrap();
    let expected =
        ["skipped row 5 as commented out", "skipped row 2 as units", "skipped row 4 as empty"];
    assert_eq!(warnings, expected);
}

#[test]
fn faults_are_named() {
    let cases: [(&[u8], &str); 14] = [
        (b"", "t.csv is empty"),
        (b"x,yy\n1,2", "no column `y`"),
        (b"x,y,y\n1,2,3", "two columns are named `y`"),
        (b"1,2,3", "3 columns and no header"),
        (b"x,y\n1,2\n3,four", "row 3: `four` in column `y` is not a number"),
        (b"x,y\r\n\r\nabout 1,2\r\n3,4\r\n5,6", "row 3: `about 1` in column `x`"),
        (b"title\rx,y\r1,2\r\r3,4 m", "row 5: `4 m`"),
        (b"x,y\n1,5,2,5", "row 2: it has 4 cells"),
        (b"x y\n1 2\n3\n", "row 3: it has 1 cells"),
        (b"x,y\n\"1,234\",2\n", "row 2: `1,234` in column `x` may have a decimal mark"),
        (b"x;y\n1.234;2,5\n", "`1.234` in column `x` may have a decimal mark"),
        (b"x\0,\0y\0\n\0", "UTF-16 without a byte-order mark"),
        (b"PK\x03\x04 no workbook", "no readable .xlsx workbook"),
        (b"\x1f\x8b\x08", "compressed"),
    ];
    for (bytes, expected) in cases {
        let message = read(bytes).unwrap_err().to_string();
        assert!(message.contains(expected), "{}: {message}", bytes.escape_ascii());
    }
}

#[test]
fn an_endless_row_is_refused() {
    let message = TableReader::new(io::repeat(b'7'), "-").err().unwrap().to_string();
    assert!(message.contains("longer than 16 MB"));
}

#[test]
fn no_jumble_of_pieces_panics() {
    let pieces =
        ["1", "2,5", "x", "y", ",", ";", " ", "\t", "\n", "\n", "\r", "\"", "#", "−", "(", ")"];
    let mut random = mulnet_runtime::base::random::Random::new(0, 0);
    for _ in 0..5000 {
        let text: String = (0..random.below(30)).map(|_| pieces[random.below(16)]).collect();
        if let Ok(values) = read(text.as_bytes()) {
            assert!(values.len().is_multiple_of(2));
        }
    }
}

#[test]
fn a_row_keeps_nothing_of_the_rows_whose_memory_it_reuses() {
    let start = format!("x,y\n{}", "10.25,20.25\n".repeat(SAMPLE));
    let rest = "1.5,2,# a note\r\n \"-3\" ,\"4\n\"\r(5,6)\n\n7,\n";
    let values = read(format!("{start}{rest}").as_bytes()).unwrap();
    assert_eq!(values[2 * SAMPLE..][..7], [1.5, 2.0, -3.0, 4.0, 5.0, 6.0, 7.0]);
    assert!(values[2 * SAMPLE + 7].is_nan());
    let fault = read(format!("{start}{rest}8\n").as_bytes()).unwrap_err().to_string();
    assert!(fault.contains(&format!("row {}: it has 1 cells", SAMPLE + 8)), "{fault}");
}
