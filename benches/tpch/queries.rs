//! The TPC-H queries, from `tpchgen`'s templates and the specification's validation parameters.

/// The values of `:1`, `:2`, … for each query, with `|` between them.
const PARAMETERS: [&str; 22] = [
    "90",
    "15|BRASS|EUROPE",
    "BUILDING|1995-03-15",
    "1993-07-01",
    "ASIA|1994-01-01",
    "1994-01-01|0.06|24",
    "FRANCE|GERMANY",
    "BRAZIL|AMERICA|ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY|0.0001",
    "MAIL|SHIP|1994-01-01",
    "special|requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9",
    "Brand#23|MED BOX",
    "300",
    "Brand#12|Brand#23|Brand#34|1|10|20",
    "forest|1994-01-01|CANADA",
    "SAUDI ARABIA",
    "13|31|23|29|30|18|17",
];

/// One statement that both engines accept. `number` counts from 1.
pub fn sql(number: usize) -> String {
    let mut sql = tpchgen::q_and_a::queries::query(number as i32).expect("there are 22 queries").to_owned();
    let values: Vec<_> = PARAMETERS[number - 1].split('|').collect();
    // Backwards, so that `:10` is not taken for `:1`.
    for (index, value) in values.iter().enumerate().rev() {
        sql = sql.replace(&format!(":{}", index + 1), value);
    }
    let statements: Vec<_> = sql.split(';').collect();
    match number {
        1 => statements[0].replace("day (3)", "day"),
        2 | 18 | 21 => format!("{} limit 100", statements[0]),
        3 => format!("{} limit 10", statements[0]),
        // The server computes in floats, where 0.06 + 0.01 falls short of 0.07.
        6 => statements[0].replace("0.06 - 0.01", "0.05").replace("0.06 + 0.01", "0.07"),
        10 => format!("{} limit 20", statements[0]),
        13 => statements[0]
            .replace("count(o_orderkey)", "count(o_orderkey) as c_count")
            .replace(" (c_custkey, c_count)", ""),
        15 => {
            let (_, view) = statements[0].split_once(" as").expect("the query begins with a view");
            let view = view
                .replacen("l_suppkey", "l_suppkey as supplier_no", 1)
                .replace("discount))", "discount)) as total_revenue");
            format!("with revenue as ({view}) {}", statements[1].replace(":s", ""))
        }
        _ => statements[0].to_owned(),
    }
}

/// The same query as one would write it for Distributed tables.
pub fn with_global_joins(number: usize) -> &'static str {
    include_str!("global.sql").split(";\n").nth(number - 1).expect("there are 22 queries")
}
