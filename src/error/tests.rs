use super::*;

fn refusal() -> Error {
    error!(Value, "{} does not fit", "<cast> the option cast"; "use <header=false> or <replace=partitions>")
}

#[test]
fn advice_is_in_the_words_of_the_front_end_and_the_cell_is_not() {
    for (front_end, advice) in [
        (FrontEnd::Rust, "the option header(false) or the option replace(Replace::Partitions)"),
        (FrontEnd::Command, "--no-header or --replace partitions"),
        (FrontEnd::Python, "the option header=False or the option replace=\"partitions\""),
        (FrontEnd::Sql, "OPTIONS (has_header false) or OPTIONS (replace 'partitions')"),
    ] {
        let message = refusal().worded_for(front_end).to_string();
        assert_eq!(message, format!("<cast> the option cast does not fit; use {advice}"));
    }
}

#[test]
fn a_source_keeps_its_column_and_advice_through_arrow() {
    let source = refusal().at_row(3).in_column("n").with_possible_effect("it may have run");
    let error = Error::from_source(ArrowError::from(source).into()).worded_for(FrontEnd::Command);
    assert_eq!((error.column(), error.advised_option()), (Some("n"), Some("header")));
    assert_eq!((error.row(), error.may_have_taken_effect()), (None, false));
    assert!(error.to_string().starts_with("column `n`, row 3: <cast> the option cast does not fit; use --no-header"));
}

#[test]
fn undone_effects_leave_the_cell_and_other_failures() {
    let other = error!(Value, "b").with_possible_effect("sent");
    let error = error!(Value, "`a; sent; none`").without_effect("none").also(other);
    assert!(error.may_have_taken_effect());
    let undone = error.without_effect("none");
    assert_eq!(undone.to_string(), "`a; sent; none`; also b; none");
    assert!(!undone.may_have_taken_effect());
}

#[test]
fn only_the_servers_own_text_shows_that_a_statement_ran() {
    let unknown = |text| Error::server(code::UNKNOWN_TABLE, text);
    assert!(unknown("no table").context("received from.csv").came_before_running(false));
    assert!(!unknown("no table: while pushing to view v").came_before_running(false));
}
