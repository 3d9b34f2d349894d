//! New columns on shards and replicas.

use super::four_nodes;
use crate::new_columns::with_columns;
use crate::support::LONG_TERM;

#[tokio::test(flavor = "multi_thread")]
async fn every_shard_and_replica_gains_them() {
    for release in LONG_TERM {
        let db = four_nodes(release).await;
        db.spread("t", &format!("(n UInt64) ENGINE = {} ORDER BY n", db.replicated("t")), "n").await;
        let insert = db.client.insert("t").add_columns(true);
        insert.clone().batch(with_columns(&["n", "a"])).await.unwrap();
        insert.clone().atomic(true).batch(with_columns(&["n", "b"])).await.unwrap();
        for node in &db.0 {
            node.wait_for("SELECT count(), count(a), count(b) FROM t_part", "2\t1\t1").await;
        }
        assert_eq!(db.everywhere("SELECT sum(a), sum(b) FROM t").await, ["3\t3"; 4]);

        db.run(&format!("CREATE TABLE own (n UInt64) ENGINE = Distributed(main, {}, t_part, n)", db.database)).await;
        db.client.insert("own").add_columns(true).batch(with_columns(&["n", "a"])).await.unwrap();
        db.run("ALTER TABLE t_part ON CLUSTER main ADD COLUMN c UInt8").await;
        let error = insert.batch(with_columns(&["n", "c"])).await.unwrap_err();
        assert!(error.to_string().contains("another column `c`"), "{error}");

        let table = format!("{}.t", db.replicated_database(2).await);
        let insert = db.client.insert(&*table).create(true).add_columns(true);
        insert.clone().batch(with_columns(&["n"])).await.unwrap();
        insert.batch(with_columns(&["n", "a"])).await.unwrap();
        db.0[1].wait_for(&format!("SELECT count(), sum(a) FROM {table}"), "4\t3").await;
    }
}
