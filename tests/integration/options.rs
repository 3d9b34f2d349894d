//! The options that the library declares, beside the manual and Python's types.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use arrowhouse::store::{Export, FileOptions, Files};
use arrowhouse::{CopyTable, ErrorKind, Insert, OptionInfo, OptionKind, Options};

use crate::command::{Outcome, arrowhouse, offline};
use crate::support::{numbers, scratch};

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

fn flags_in(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_ascii_lowercase() && c != '-');
    words.filter(|word| word.starts_with("--") && word.ends_with(char::is_alphabetic)).map(str::to_owned)
}

/// The cells of each row of a table that begins with a flag.
fn rows_in(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.lines()
        .filter(|line| line.starts_with("| `--") && !line.starts_with("| `--format` |"))
        .map(|line| line.split(" | ").collect())
}

fn documented(verb: &str) -> BTreeSet<String> {
    let (page, text_page) = (read("docs/command.md"), read("docs/text.md"));
    let sections: Vec<_> = page.split("\n## ").collect();
    let own = sections.iter().find(|section| section.starts_with(&format!("{verb}\n"))).unwrap();
    let shared = rows_in(sections[0]).filter(|cells| cells[1].contains(&format!("`{verb}`")));
    let mut flags = BTreeSet::new();
    for cells in shared.chain(rows_in(own)) {
        flags.extend(flags_in(cells[0]));
        if cells.iter().any(|cell| cell.contains("(text.md#options)")) {
            flags.extend(rows_in(&text_page).flat_map(|cells| flags_in(cells[0])));
        }
    }
    flags
}

#[test]
fn the_manual_has_the_flags_of_each_verb() {
    for verb in ["query", "insert", "copy", "convert"].into_iter().chain(cfg!(feature = "cli").then_some("sql")) {
        let help = offline(&[verb, "--help"]).text();
        // Wrapped lines of help are indented further.
        let entries = help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --"));
        let mut flags: BTreeSet<_> = entries.filter_map(|line| flags_in(line).next()).collect();
        assert!(flags.remove("--help"));
        if verb == "sql" && !cfg!(feature = "ballista") {
            flags.extend(["--cluster", "--secret-file"].map(String::from));
        }
        assert_eq!(documented(verb), flags, "{verb}");
    }
}

#[test]
fn python_has_a_type_for_each_option() {
    let source = read("python/arrowhouse/_options.py");
    let classes: [(&str, &[OptionInfo]); 4] = [
        ("InsertOptions", Insert::OPTIONS),
        ("TextOptions", FileOptions::OPTIONS),
        ("ExportOptions", Export::OPTIONS),
        ("CopyOptions", CopyTable::OPTIONS),
    ];
    for (class, options) in classes {
        let body = source.split("\nclass ").find(|body| body.starts_with(&format!("{class}("))).unwrap();
        let fields = body.lines().skip(1).filter(|line| !line.contains("\"\"\""));
        let fields = fields.filter_map(|line| line.trim().split_once(": "));
        let is_text = |ty: &str| ty == "Replace" || ty.starts_with("Literal");
        let typed: BTreeSet<_> = fields.map(|(name, ty)| (name, if is_text(ty) { "str" } else { ty })).collect();
        let python_type = |kind| match kind {
            OptionKind::Flag | OptionKind::Choice => "bool",
            OptionKind::Number | OptionKind::Size => "int",
            OptionKind::Text("PATH") => "Path",
            OptionKind::Text(_) => "str",
            OptionKind::Columns => "Sequence[str]",
            OptionKind::ColumnTypes => "Mapping[str, str]",
        };
        // Python has one keyword for these two.
        let declared = options.iter().map(|option| match option.name {
            "cast" | "cast_columns" => ("cast", "bool | Sequence[str]"),
            name => (name, python_type(option.kind)),
        });
        let declared: BTreeSet<_> = declared.collect();
        assert_eq!(typed, declared, "{class}");
    }
}

#[tokio::test]
async fn each_builder_takes_its_options_by_name() -> arrowhouse::Result<()> {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    let path = folder.path().join("in.csv");
    fs::write(&path, "title\nk;a.b=c;n\nx;7;1,5\n").unwrap();
    let reading = FileOptions::default().with_option("skip_rows", 1)?.with_option("decimal_comma", true)?;
    let files = Files::open_as([&path], reading.with_option("column_types.a.b=c", "UInt8")?).await?;
    db.client.insert("t").with_option("create", true)?.with_option("order_by", "k")?.files(&files).await?;
    let copy = db.client.copy_table("t", &db.client).with_option("to_table", "u")?;
    copy.with_option("create", true)?.execute().await?;
    assert_eq!(db.text("SELECT k, toTypeName(assumeNotNull(`a.b=c`)), n FROM u").await, "x\tUInt8\t1.5");

    let export = Export::to(folder.path().join("lake")).with_option("format", "csv")?;
    let export = export.with_option("partition_by", "k")?.with_option("partition_by", "j")?;
    let summary = export.query(db.client.query("SELECT k, 2 AS j, n FROM u")).await?;
    assert!(summary.files[0].ends_with("lake/k=x/j=2/part-00001.csv"), "{summary:?}");

    for (name, value, advice) in [("jobs", "0", "from 1"), ("cast", "maybe", "true or false"), ("kast", "1", "cast")] {
        let error = db.client.insert("t").with_option(name, value).unwrap_err();
        assert!(error.to_string().contains(name) && error.to_string().contains(advice), "{error}");
    }
    let without_create = db.client.insert("t").with_option("engine", "Log")?.batch(numbers(0..1)).await;
    assert_eq!(without_create.unwrap_err().kind(), ErrorKind::Usage);
    Ok(())
}

#[tokio::test]
async fn the_command_refuses_flags_that_do_not_go_together() {
    let db = scratch().await;
    offline(&["query", "SELECT 1", "--file-size=1MB"]).fails_with("--file-size needs");
    offline(&["query", "SELECT 1", "--output=a.csv", "--append"]).fails_with("partition");
    offline(&["convert", "a.csv", "--header", "--no-header"]).fails_with("--no-header");
    offline(&["convert", "a.csv", "--delimiter=ab"]).fails_with("--delimiter: write one character");
    arrowhouse(&db, &["insert", "t", "a.csv", "--replace=table", "--replace-where=1"]).fails_with("not both");
    arrowhouse(&db, &["insert", "t", "a.csv", "-j", "0"]).fails_with("--jobs: write a whole number from 1");
}
