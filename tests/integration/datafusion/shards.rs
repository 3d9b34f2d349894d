//! Pushed SQL over Distributed tables.

use std::sync::OnceLock;

use arrowhouse::local_server::LocalCluster;

use crate::support::{LONG_TERM, NEWEST, with_users};

/// Two shards, of which the second has another time zone than the first.
pub fn two_zones(release: &str) -> &'static LocalCluster {
    static CLUSTERS: [OnceLock<LocalCluster>; 3] = [const { OnceLock::new() }; 3];
    let position = [NEWEST].iter().chain(&LONG_TERM).position(|known| *known == release).expect("a tested release");
    let elsewhere = with_users(release).config("<timezone>Europe/Berlin</timezone>");
    CLUSTERS[position].get_or_init(|| LocalCluster::start(&[vec![with_users(release)], vec![elsewhere]]).unwrap())
}

/// Makes a test for each release out of an async function that takes the `Nodes` of [`two_zones`].
macro_rules! on_shards_of_each_release {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            $crate::datafusion::shards::on_shards_of_each_release!(@ $test, newest, $crate::support::NEWEST);
            $crate::datafusion::shards::on_shards_of_each_release!(@ $test, on_25_8, "25.8");
            $crate::datafusion::shards::on_shards_of_each_release!(@ $test, on_24_8, "24.8");
        }
    )+};
    (@ $test:ident, $name:ident, $release:expr) => {
        #[tokio::test(flavor = "multi_thread")]
        async fn $name() {
            super::$test($crate::nodes::Nodes::of($crate::datafusion::shards::two_zones($release)).await).await;
        }
    };
}
pub(crate) use on_shards_of_each_release;
