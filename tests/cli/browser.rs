//! Opens a page in headless Chromium, and uses it from a script.

use std::process::Command;

use serde_json::Value;

use crate::sandbox::{Sandbox, outside};

/// `settled` waits until the page has drawn all that it was asked to. The page itself gets no `alert`.
const HELPERS: &str = r#"
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((each) => each.textContent);
const settled = async () => {
  do await new Promise((resume) => setTimeout(resume, 5));
  while (document.body.ariaBusy === "true");
};
const enter = (id, value) => {
  document.getElementById(id).value = value;
  for (const kind of ["input", "change"]) document.getElementById(id).dispatchEvent(new Event(kind));
  return settled();
};
const click = (selector) => (all(selector)[0].click(), settled());
const travel = (go) => new Promise((resume) => (addEventListener("popstate", resume, { once: true }), go())).then(settled);
const chart = (title) => all("figure").find((each) => each.textContent.startsWith(title))?.querySelector(".plot").data;
const press = (key) => (document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true })), settled());
"#;

const WATCH: &str = r#"<script>
const troubles = [];
window.alert = () => troubles.push("alert");
addEventListener("error", (event) => troubles.push(event.message));
addEventListener("unhandledrejection", (event) => troubles.push(String(event.reason.stack)));
addEventListener("securitypolicyviolation", (event) => troubles.push(`loaded ${event.blockedURI}`));
</script>"#;

/// Runs `script`, the body of an async function, and gives what it returns. Fails if the page has an error or tries to
/// load anything. `None` if there is no Chromium.
pub fn browse(sandbox: &Sandbox, page: &str, script: &str) -> Option<Value> {
    browse_at(1400, sandbox, page, script)
}

/// The same in a window of so many pixels across.
pub fn browse_at(width: u32, sandbox: &Sandbox, page: &str, script: &str) -> Option<Value> {
    let html = String::from_utf8(sandbox.read(page)).unwrap().replacen("<body>", &format!("<body>{WATCH}"), 1);
    let driver = format!(
        "<script>{{ {HELPERS}
         settled().then(async () => {{ {script} }}).catch((error) => troubles.push(error.stack)).then((value) => {{
           document.documentElement.textContent = `RESULT ${{encodeURIComponent(JSON.stringify([value, troubles]))}} `;
         }}); }}</script>"
    );
    sandbox.write("driven.html", html + &driver);
    let mut chromium = Command::new("chromium");
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
        &format!("--window-size={width},1000"),
    ]);
    // Chromium refuses to start as root otherwise.
    chromium.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", sandbox.path("profile").display()));
    let output =
        outside(chromium.args(["--virtual-time-budget=600000", "--dump-dom"]).arg(sandbox.path("driven.html")))?;

    let dom = String::from_utf8_lossy(&output.stdout);
    let result = dom.split_once(">RESULT ").and_then(|(_, rest)| rest.split(' ').next()).expect("the script ends");
    let mut pieces = result.split('%');
    let mut bytes = pieces.next().unwrap().as_bytes().to_vec();
    for piece in pieces {
        bytes.push(u8::from_str_radix(&piece[..2], 16).unwrap());
        bytes.extend(piece[2..].bytes());
    }
    let (value, troubles): (Value, Vec<String>) = serde_json::from_slice(&bytes).unwrap();
    assert!(troubles.is_empty(), "{troubles:#?}");
    Some(value)
}
