//! Sets how the program is linked, and takes plotly.js, which draws the dashboard's charts, out of the crate that
//! bundles it.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // A position-independent program has addresses to fix up at each start, and each of glslang's helpers pays for that
    // again.
    let setting = |name| std::env::var(name).unwrap_or_default();
    if setting("TARGET").ends_with("-linux-gnu") && !setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    #[cfg(feature = "report")]
    {
        // The crate gives it only inside a page of its own.
        let mut plot = plotly::Plot::new();
        plot.use_local_plotly();
        let html = plot.to_html();
        let mut scripts = html
            .split("</script>")
            .filter_map(|script| Some(script.split_once("<script type=\"text/javascript\">")?.1));
        let script = scripts.find(|script| script.contains("* plotly.js v")).expect("the crate bundles plotly.js");
        let folder = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it"));
        std::fs::write(folder.join("plotly.min.js"), script).expect("cargo has made the folder");
    }
}
