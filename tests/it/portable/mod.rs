//! What is particular to the back end for macOS. With its feature, the other areas run on it too.

mod tools;
mod uses;
