//! `show`

use serde_json::json;

use crate::browser::browse;
use crate::sandbox::{Sandbox, store};

#[test]
fn it_prints_the_assembly_and_the_figures_of_the_run() {
    let sandbox = Sandbox::new();
    sandbox.write("scan.comp", include_str!("../../datasets/shaders/scan.comp"));
    let rows = sandbox.compile("scan.comp --emit asm", 0);
    let assembly = String::from_utf8(sandbox.read("run/code/gfx1030/scan.comp.main.compute.s")).unwrap();
    let shown = sandbox.run("show scan.comp").exits(0).stdout;
    assert!(shown.contains(&assembly));
    let line = shown.lines().find(|line| line.starts_with("; instructions")).unwrap();
    assert_eq!(line.split_whitespace().last().unwrap(), rows["scan.comp"]["instructions"]);
}

#[test]
fn it_picks_a_stage_and_a_pass_or_lists_the_choices() {
    let sandbox = Sandbox::new();
    let show = |arguments: &str| sandbox.run(&format!("show $SAMPLES/water.shader_test {arguments}"));
    assert_eq!(show("--after read").exits(0).stdout.matches("shadermill-ir").count(), 2);
    assert_eq!(show("--after read --stage vertex").exits(0).stdout.matches("shadermill-ir").count(), 1);
    show("--after nothing").exits(2).complains("the passes are read, ");
    show("--stage compute").exits(2).complains("it has vertex \"main\", fragment \"main\"");
}

#[test]
fn the_page_has_a_column_for_each_pass_and_marks_what_is_new() {
    let sandbox = Sandbox::new();
    sandbox.write("<img src=x onerror=alert(1)>.comp", store("b[0] / 8 + b[1] * b[2]"));
    sandbox
        .run_each(&["show", "<img src=x onerror=alert(1)>.comp", "--html", "page.html"])
        .exits(0)
        .prints("Wrote page");
    let html = String::from_utf8(sandbox.read("page.html")).unwrap();
    assert!(html.contains("&lt;img src=x") && !html.contains("<img") && html.contains("s_endpgm"));
    let script = r#"
        all("[data-title=read] pre span")[0].click();
        return [texts("summary b"), all("pre .new").length > 0, all("pre .found").length > 1, all("img").length];"#;
    let Some(seen) = browse(&sandbox, "page.html", script) else { return };
    let passes = sandbox.run_each(&["show", "<img src=x onerror=alert(1)>.comp", "--after", "all"]).stdout;
    let passes = passes.lines().filter_map(|line| line.strip_prefix("# after "));
    let passes = ["source"].into_iter().chain(passes).chain(["assembly", "figures"]);
    assert_eq!(seen, json!([passes.collect::<Vec<_>>(), true, true, 0]));
}

#[test]
fn a_click_follows_a_source_line_down_to_the_assembly() {
    let sandbox = Sandbox::new();
    let filler = String::from_iter((1..=80).map(|n| format!("b[{}] = b[{n}] + {n};\n", 200 + 2 * n)));
    sandbox.write("a.comp", store(&format!("1;\n{filler}b[500] = floatBitsToUint(sqrt(uintBitsToFloat(b[501])))")));
    let instructions = &sandbox.compile("a.comp", 0)["a.comp"]["instructions"];
    sandbox.run("show a.comp --html page.html").exits(0);
    let script = r#"
        all("[data-title=source] [data-line]").find((row) => row.textContent.includes("sqrt")).click();
        const hasRoot = (fold) => [...fold.querySelectorAll(".followed")].some((row) => row.textContent.includes("sqrt"));
        const lacking = all("details[open]").filter((fold) => !hasRoot(fold)).map((fold) => fold.dataset.title);
        const [column, first] = [all("[data-title=assembly] pre")[0], all("[data-title=assembly] .followed")[0]];
        const isInView = first.offsetTop >= column.scrollTop && first.offsetTop < column.scrollTop + column.clientHeight;
        const others = texts("[data-title=read] .followed").filter((text) => text.includes("iadd")).length;
        const scrolled = all("[data-title=read] pre")[0].scrollTop > 0;
        all("[data-title=read] pre span")[0].click();
        const columnsWithValue = all("pre:has(.found)").length;
        return [lacking, isInView, scrolled, others, columnsWithValue, texts("[data-title=assembly] summary .muted")[0]];"#;
    let Some(seen) = browse(&sandbox, "page.html", script) else { return };
    assert_eq!(seen, json!([["figures"], true, true, 0, 1, format!("{instructions} instructions")]));
}

#[test]
fn the_pages_diff_finds_a_longest_common_subsequence() {
    let sandbox = Sandbox::new();
    sandbox.run("show $SAMPLES/fullscreen.vert --html page.html").exits(0);
    let script = r#"
        let seed = 1;
        const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
        const list = () => Array.from({ length: random(14) }, () => random(4));
        const wrong = [];
        for (let round = 0; round < 3000; round++) {
          const [left, right] = [list(), list()];
          const lengths = Array(right.length + 1).fill(0);
          for (const item of left) {
            const above = [...lengths];
            right.forEach((other, y) => (lengths[y + 1] = item === other ? above[y] + 1 : Math.max(above[y + 1], lengths[y])));
          }
          const pairs = commonLines(left, right);
          const isSound = ([x, y], at) => x in left && left[x] === right[y] && (!at || (x > pairs[at - 1][0] && y > pairs[at - 1][1]));
          if (pairs.length !== lengths.at(-1) || !pairs.every(isSound)) wrong.push([left, right]);
        }
        return wrong.slice(0, 3);"#;
    let Some(wrong) = browse(&sandbox, "page.html", script) else { return };
    assert_eq!(wrong, json!([]));
}

#[cfg(not(feature = "report"))]
#[test]
fn a_build_without_reports_says_how_to_get_them() {
    for command in ["report a b -s", "dashboard --help", "query run SQL"] {
        Sandbox::new().run(command).exits(2).complains("--features report");
    }
}
