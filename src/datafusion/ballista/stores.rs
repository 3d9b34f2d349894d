//! Object stores for schedulers and executors, which learn of a bucket only from a plan.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::execution::object_store::{DefaultObjectStoreRegistry, ObjectStoreRegistry, ObjectStoreUrl};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use url::Url;

use crate::datafusion::files::FewAtOnce;
use crate::store::Location;
use crate::store::location::Place;

pub(super) fn runtime() -> Result<Arc<RuntimeEnv>> {
    let stores = FromEnvironment::default();
    let local = FewAtOnce::new(Arc::new(LocalFileSystem::new()));
    stores.register_store(ObjectStoreUrl::local_filesystem().as_ref(), Arc::new(local));
    RuntimeEnvBuilder::new().with_object_store_registry(Arc::new(stores)).build_arc()
}

#[derive(Debug, Default)]
struct FromEnvironment(DefaultObjectStoreRegistry);

impl ObjectStoreRegistry for FromEnvironment {
    fn register_store(&self, url: &Url, store: Arc<dyn ObjectStore>) -> Option<Arc<dyn ObjectStore>> {
        self.0.register_store(url, store)
    }

    fn get_store(&self, url: &Url) -> Result<Arc<dyn ObjectStore>> {
        if self.0.get_store(url).is_err()
            && let Place::Remote { bucket, .. } = Location::from(url.as_str()).resolve()?
        {
            self.0.register_store(url, Arc::new(FewAtOnce::new(bucket.store)));
        }
        self.0.get_store(url)
    }
}
