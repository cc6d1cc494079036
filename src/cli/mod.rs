pub fn run(_:Vec<std::ffi::OsString>)->std::process::ExitCode{todo!()}
