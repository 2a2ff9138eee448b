//! A unit for co-simulation by FMI 2.0: the C export, the standard's functions around it, and a description.

use std::{
    env, fs,
    io::{self, Cursor, Write},
    process::{Command, Stdio},
};

use mulnet_runtime::{
    base::{
        error::{Error, Result},
        text::excerpt,
    },
    geometry::region::Span,
};
use quick_xml::escape::escape;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::{
    c,
    job::Job,
    text::{Template, heading, joined},
};

/// The folder of this machine's binaries, where the standard has one.
const PLATFORM: Option<&str> = match (env::consts::OS.as_bytes(), usize::BITS) {
    (b"linux", 64) => Some("linux64"),
    (b"macos", 64) => Some("darwin64"),
    (b"windows", 64) => Some("win64"),
    _ => None,
};

pub(super) fn archive(job: &Job) -> Result<Vec<u8>> {
    let [model, _] = c::source_and_header(job)?;
    let template = Template::new(include_str!("templates/fmu.txt"), job, c::real(job).into());
    // The same model gives the same file.
    let digest = model.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    let guid = format!("mulnet-{digest:016x}");
    let starts: Vec<f64> = job
        .model
        .domain()
        .inputs()
        .iter()
        .map(|own| start(own.bounds().into(), own.is_whole()))
        .collect();
    let listed = joined(starts.iter().map(|x| format!("{x:?}")));
    let source = model + &template.fill("unit", &[("GUID", &guid), ("STARTS", &listed)]);

    let name = &job.name;
    let mut files = vec![(
        "modelDescription.xml".into(),
        description(job, &template, &guid, &starts)?.into_bytes(),
    )];
    if let Some(platform) = PLATFORM {
        let path = format!("binaries/{platform}/{name}{}", env::consts::DLL_SUFFIX);
        files.extend(compiled(&source)?.map(|binary| (path, binary)));
    }
    files.push((format!("sources/{name}.c"), source.into_bytes()));
    let zipped = || -> io::Result<_> {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (path, bytes) in &files {
            zip.start_file(path, SimpleFileOptions::default())?;
            zip.write_all(bytes)?;
        }
        Ok(zip.finish()?.into_inner())
    };
    zipped().map_err(|fault| Error::argument(format!("the FMU could not be packed: {fault}")))
}

/// The value of an input until it is set.
fn start([low, high]: [f64; 2], is_whole: bool) -> f64 {
    let span = Span { low, high };
    let middle = Some(span.low.midpoint(span.high)).filter(|x| x.abs() < 1e300);
    let middle = span.clamp(middle.unwrap_or(0.0));
    if is_whole { middle.round() } else { middle }
}

fn description(job: &Job, template: &Template, guid: &str, starts: &[f64]) -> Result<String> {
    let names: Vec<&String> = job.input_names().iter().chain(job.model.outputs()).collect();
    let mut variables = String::new();
    for (reference, &name) in names.iter().enumerate() {
        let is_unwritable = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
        let is_shared = reference >= starts.len() && job.input_names().contains(name);
        if is_shared || name.contains(is_unwritable) {
            return Err(Error::argument(format!(
                "an FMU cannot have the variable `{}`: names must differ, and have no control characters",
                excerpt(name).escape_debug()
            )));
        }
        let (label, start) = (escape(name), starts.get(reference).map(|x| format!("{x:?}")));
        let section = if start.is_some() { "input" } else { "output" };
        variables += &template.fill(
            section,
            &[("LABEL", &label), ("REFERENCE", &reference), ("START", &start.unwrap_or_default())],
        );
    }
    let unknown = |reference: usize| template.fill("unknown", &[("INDEX", &(reference + 1))]);
    let unknowns: String = (starts.len()..names.len()).map(unknown).collect();
    let summary = heading(job, true).join(" ").split_whitespace().collect::<Vec<_>>().join(" ");
    Ok(template.fill(
        "description",
        &[
            ("GUID", &guid),
            ("SUMMARY", &escape(summary)),
            ("VARIABLES", &variables),
            ("UNKNOWNS", &unknowns),
        ],
    ))
}

/// The shared library, by the compiler that `CC` names or else by `cc`. None if there is no such program.
fn compiled(source: &str) -> Result<Option<Vec<u8>>> {
    let compiler = env::var_os("CC").filter(|own| !own.is_empty()).unwrap_or("cc".into());
    let build = || -> io::Result<_> {
        let folder = tempfile::tempdir()?;
        let [input, output] = ["unit.c", "unit.bin"].map(|name| folder.path().join(name));
        fs::write(&input, source)?;
        let mut command = Command::new(&compiler);
        command
            .args(["-std=c99", "-O2", "-shared", "-fPIC", "-o"])
            .args([&output, &input])
            .arg("-lm");
        match command.stdin(Stdio::null()).output() {
            Err(fault) if fault.kind() == io::ErrorKind::NotFound => Ok(None),
            Ok(run) if !run.status.success() => {
                Err(io::Error::other(excerpt(&String::from_utf8_lossy(&run.stderr))))
            }
            run => run.and_then(|_| fs::read(output)).map(Some),
        }
    };
    build().map_err(|fault| {
        Error::argument(format!(
            "the compiler {} failed on the FMU's source: {fault}",
            compiler.display()
        ))
    })
}
