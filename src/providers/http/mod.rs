//! The plumbing that requests to engines, clusters and registries share. It knows nothing of lapse's resources.

#[cfg(feature = "registry")]
mod client;
#[cfg(any(feature = "kubernetes", feature = "registry"))]
pub mod proxy;
mod resolver;
mod runtime;
#[cfg(any(feature = "docker", feature = "registry"))]
pub mod tls;

#[cfg(feature = "registry")]
pub use client::{Client, Error, Reply};
pub use resolver::Resolver;
#[cfg(any(feature = "docker", feature = "registry"))]
pub use runtime::unless;
pub use runtime::{Runtime, read_body};

/// The innermost cause says most: `connection refused`.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let last = std::iter::successors(Some(error), |error| error.source()).last();
    crate::model::plainly(std::io::Error::other(last.unwrap_or(error).to_string()))
}
