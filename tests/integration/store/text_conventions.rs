//! What a text file leaves open: its decimal mark, its backslashes and the row of its header.

use arrowhouse::store::{FileOptions, Files};
use futures::TryStreamExt;

use super::text::load;
use super::{assert_says, fingerprint, put, rows, table};
use crate::support::{scratch, show};

fn usual() -> FileOptions {
    FileOptions::default()
}

/// The names and the rows of a folder of files.
async fn inferred(files: &[(&str, &str)], options: FileOptions) -> arrowhouse::Result<(String, String)> {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> = files.iter().map(|(name, text)| put(folder.path().join(name), text)).collect();
    let files = Files::open_as(paths, options).await?;
    let names: Vec<_> = files.schema().fields().iter().map(|field| field.name().clone()).collect();
    Ok((names.join(" "), show(&files.read()?.try_collect::<Vec<_>>().await?)))
}

async fn values(name: &str, text: &str, options: FileOptions) -> arrowhouse::Result<String> {
    Ok(inferred(&[(name, text)], options).await?.1)
}

#[tokio::test]
async fn a_file_has_one_decimal_mark_with_or_without_a_table() {
    let db = scratch().await;
    for (name, text) in [
        ("a.csv", "count;cost\n2.500;3.100,25\n7;0,5\n"),
        ("a.csv", "count;cost\n2.500;3100,25\n7;0,5\n"),
        ("a.csv", "count;cost\n2\u{a0}500;3 100,25\n7;0,5\n"),
        ("a.csv", "count,cost\n2.500,\"3.100,25\"\n7,\"0,5\"\n"),
        ("a.csv", "count,cost\n\"2,500\",3100.25\n7,0.5\n"),
        ("a.tsv", "count\tcost\n2.500\t3.100,25\n7\t0,5\n"),
        ("a.tsv", "count\tcost\r\n2.500\t3100,25\r\n7\t0,5\r\n"),
    ] {
        assert_eq!(values(name, text, usual()).await.unwrap(), "2500\t3100.25\n7\t0.5", "{text}");
        let stored = load(&db, "count Float64, cost Float64", name, text, usual()).await.unwrap();
        assert_eq!(stored, "7\t0.5\n2500\t3100.25", "{text}");
    }
}

#[tokio::test]
async fn a_column_of_text_or_a_late_row_shows_the_decimal_mark() {
    let db = scratch().await;
    let priced = "count;cost\n2.500;3,25 €\n";
    assert_eq!(values("a.csv", priced, usual()).await.unwrap(), "2500\t3,25 €");
    assert_eq!(load(&db, "count Float64, cost String", "a.csv", priced, usual()).await.unwrap(), "2500\t3,25 €");

    let late = format!("count;cost\n{}1;0,5\n", "2.500;1\n".repeat(50_000));
    assert!(values("a.csv", &late, usual()).await.unwrap().starts_with("2500\t1.0\n"));
    assert!(load(&db, "count Float64, cost Float64", "a.csv", &late, usual()).await.unwrap().ends_with("\n2500\t1"));

    let late = format!("count;cost\n{}2.500;0,5\n", "1;1\n".repeat(100_000));
    assert!(load(&db, "count Float64, cost Float64", "a.csv", &late, usual()).await.unwrap().ends_with("\n2500\t0.5"));
}

#[tokio::test]
async fn a_point_that_could_separate_thousands_is_refused() {
    let late = format!("count;cost\n{}2.500;0,5\n", "1;1\n".repeat(100_000));
    for text in [
        "count,ids\n2.500,\"1,2\"\n",
        "count;name\n2.500;a\n7;b\n",
        "count;a;b\n2.500;0,5;0.5\n",
        "count;a\n2.500;1,125\n",
        &late,
    ] {
        assert_says(values("a.csv", text, usual()).await, &["`count`", "the option decimal_comma"]);
        assert!(values("a.csv", text, usual().decimal_comma(true)).await.unwrap().contains("2500\t"));
        assert!(values("a.csv", text, usual().decimal_comma(false)).await.unwrap().contains("2.5\t"));
    }
}

#[tokio::test]
async fn a_file_that_shows_no_mark_is_refused_beside_decimal_commas() {
    let files = [("a.csv", "count;cost\n2.500;1\n"), ("b.csv", "count;cost\n7;0,5\n")];
    assert_says(inferred(&files, usual()).await, &["a.csv", "b.csv", "the option decimal_comma"]);
    assert_eq!(inferred(&files, usual().decimal_comma(true)).await.unwrap().1, "2500\t1.0\n7\t0.5");
}

#[tokio::test]
async fn lists_addresses_and_phone_numbers_stay_text() {
    for (text, expected) in [
        ("ids,weight,share\n\"1,2\",2.125,0.5\n", "1,2\t2.125\t0.5"),
        ("host;phone;cost\n10.100.200.123;600 700 800;0,5\n", "10.100.200.123\t600 700 800\t0.5"),
        ("host,weight\n10.100.200.123,2.125\n", "10.100.200.123\t2.125"),
    ] {
        assert_eq!(values("a.csv", text, usual()).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn a_windows_path_is_refused_until_an_option_says_what_it_is() {
    let db = scratch().await;
    for path in [r"D:\recent\files", r"c:\tools", r"\\host\books", r"copy D:\notes", r"..\bin", r"%HOME%\temp"] {
        let text = format!("n\tpath\n1\t{path}\n");
        let words = ["line 2", "`path`", path, "the option literal_backslashes"];
        assert_says(values("a.tsv", &text, usual()).await, &words);
        assert_says(load(&db, "n Int8, path String", "a.tsv", &text, usual()).await, &words);
        assert_eq!(values("a.tsv", &text, usual().literal_backslashes(true)).await.unwrap(), format!("1\t{path}"));
    }
    let escaped = usual().literal_backslashes(false);
    assert_eq!(values("a.tsv", "n\ts\n1\tD:\\next\n", escaped).await.unwrap(), "1\tD:\next");
    assert_eq!(values("a.tsv", "n\ts\n1\tD:\\Data\\new\n", usual()).await.unwrap(), "1\tD:\\Data\\new");
}

#[tokio::test]
async fn one_load_has_one_rule_for_backslashes() {
    let (literal, either) = (("a.tsv", "n\ts\n1\tdocs\\Old\n"), ("b.tsv", "n\ts\n2\tdocs\\new\n"));
    assert_says(inferred(&[literal, either], usual()).await, &["a.tsv", "b.tsv", "the option literal_backslashes"]);
    let (_, both) = inferred(&[literal, either], usual().literal_backslashes(true)).await.unwrap();
    assert_eq!(both, "1\tdocs\\Old\n2\tdocs\\new");

    let late = format!("n\ts\n{}2\tdocs\\new\n", "2\tx\n".repeat(50_000));
    assert_says(inferred(&[literal, ("b.tsv", &late)], usual()).await, &["b.tsv", "line 50002", "another file"]);
    assert_eq!(inferred(&[literal, ("b.tsv", "n\ts\n2\tx\n")], usual()).await.unwrap().1, "1\tdocs\\Old\n2\tx");
}

#[tokio::test]
async fn exported_paths_and_their_look_alikes_load_back_equal() {
    let (db, folder) = (scratch().await, tempfile::tempdir().unwrap());
    table(&db, "s String, l Array(String)").await;
    db.run("CREATE TABLE original AS t").await;
    let insert =
        async |texts: &str| db.run(&format!("INSERT INTO original SELECT arrayJoin([{texts}]) AS s, [s]")).await;
    let loads_equal = async |file| {
        db.run("TRUNCATE TABLE t").await;
        db.client.insert("t").import(file).await.unwrap();
        assert_eq!(fingerprint(&db, "t").await, fingerprint(&db, "original").await, "{}", rows(&db).await);
    };
    insert(r"'C:\\temp\\new', '\\\\host\\books', 'Q:\tWhy?\nA:\tSo.', 'Plan B:\nwait', 'a\tb', '\\a\n\\b'").await;
    loads_equal(put(folder.path().join("a.tsv"), db.bytes("SELECT * FROM original FORMAT TSVWithNames").await)).await;

    insert(r"'C:\temp\new', '\\host\records', 'see D:\notes', '.\0', 'C:\t'").await;
    let ours = folder.path().join("b.tsv");
    db.client.query("SELECT * FROM original").export(&ours).await.unwrap();
    loads_equal(ours.clone()).await;
    let text = std::fs::read_to_string(ours).unwrap();
    let cell = text.lines().find(|line| line.starts_with(r"C:\x09e")).unwrap().split('\t').next().unwrap();
    let by_server = format!("SELECT hex(c1) FROM format(TSV, 'c1 String', $${cell}$$)");
    assert_eq!(db.text(&by_server).await, "433A09656D700A6577");
}

#[tokio::test]
async fn titles_of_groups_are_no_header() {
    for titles in ["Where,,Stock,", "Where,Where,Stock,Stock", "Report,,,\nWhere,,Stock,", "Report\n\nWhere,,Stock,"] {
        let text = format!("{titles}\nshop,shelf,boxes,2026\nnorth,a,4,5\n");
        let (names, rows) = inferred(&[("a.csv", &text)], usual()).await.unwrap();
        assert_eq!((&*names, &*rows), ("shop shelf boxes 2026", "north\ta\t4\t5"), "{titles}");
    }
    for text in
        ["Old,,New,\nlow,high,low,high\n1,2,3,4\n", "shop,Stock,\n,low,high\na,1,2\n", "A,,B,\nc,d,e,f\ng,h,i,j\n"]
    {
        assert_says(values("a.csv", text, usual()).await, &["titles of groups", "the option skip_rows"]);
        assert_eq!(values("a.csv", text, usual().header(true)).await.unwrap().lines().count(), 2);
    }
    let (names, _) = inferred(&[("a.csv", "shop,,boxes\nnorth,a,4\nsouth,b,5\n")], usual()).await.unwrap();
    assert_eq!(names, "shop c2 boxes");
}
