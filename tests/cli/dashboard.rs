//! `dashboard`, in Chromium

use serde_json::json;

use crate::browser::browse;
use crate::report::{SCRIPT_NAME, json, two_runs};
use crate::sandbox::{Sandbox, store};

#[test]
fn two_runs_lead_from_the_headline_to_a_diff_and_names_stay_text() {
    let sandbox = two_runs();
    sandbox.run("dashboard before after -o page.html").exits(0).prints("2 runs, 5 shaders");
    let script = r##"
        const seen = { headline: texts("#headline")[0], totals: texts(".measure > .muted")[0], drawn: all(".plot .main-svg").length > 0 };
        seen.charts = texts("figure:has(.main-svg) h3");
        await enter("show", "hurt");
        await click("#sort-shader");
        seen.hurt = texts("#rows td button");
        await enter("filter", "GAME div instructions>1");
        seen.filtered = texts("#rows td button");
        await enter("filter", "");
        all("#rows button")[0].focus();
        await press("ArrowDown");
        await click(":focus");
        await press("ArrowLeft");
        seen.opened = texts("dialog[open] h2");
        seen.added = texts("#listing .added").some((line) => line.includes("v_mul_hi_u32"));
        seen.blamed = texts("#figures td").includes("udiv_pow2");
        await click("#close");
        const background = () => getComputedStyle(document.body).backgroundColor;
        const first = background();
        await click("#theme");
        seen.hasTwoThemes = background() !== first;
        await click("#unique");
        seen.unique = texts("#headline")[0].split(" · ")[1];
        return seen;"##;
    let Some(seen) = browse(&sandbox, "page.html", script) else { return };
    let totals = &json(&sandbox, "before after")["comparisons"][0]["measures"][0]["shared"];
    assert_eq!(seen["totals"], format!("{} → {}", totals["before"], totals["after"]));
    assert!(seen["headline"].as_str().unwrap().ends_with("0 shaders helped, 3 hurt"), "{seen}");
    let charts =
        ["Before and after", "Size of the changes", "Rules that fired differently", "Occupancy", "Time by pass"];
    for chart in charts.into_iter().chain(["Vector registers", "Rule firings", "Applications"]) {
        assert!(seen["charts"].as_array().unwrap().contains(&json!(chart)), "{chart}: {seen}");
    }
    let named = format!("{SCRIPT_NAME} compute");
    assert_eq!(seen["hurt"], json!([named, "game/copy.comp compute", "game/divide.comp compute"]));
    assert_eq!(json!([seen["filtered"], seen["opened"]]), json!([["game/divide.comp compute"], [named]]));
    assert_eq!(
        json!([seen["drawn"], seen["added"], seen["blamed"], seen["hasTwoThemes"]]),
        json!([true, true, true, true])
    );
    assert_eq!(seen["unique"], "0 shaders helped, 2 hurt");
}

#[test]
fn a_history_has_trends_and_any_two_of_its_runs_can_be_compared() {
    let sandbox = two_runs();
    sandbox.write("in/ui/add.comp", store("undeclared"));
    sandbox.run("compile in --root in -o third --label </script><b>x").exits(1);
    sandbox.run("dashboard before after third -o page.html").exits(0);
    let script = r##"
        const trend = all("figure").find((each) => each.textContent.startsWith("Trend of")).querySelector(".plot").data[0].y;
        const seen = [texts("#after option"), trend[0] < trend[1] && trend[0] === trend[2], texts("#facts button")];
        await click("#facts button.hurt");
        seen.push(texts("#rows td").map((text) => text.slice(0, 11)));
        await enter("before", 0);
        seen.push(texts("#headline")[0]);
        await enter("after", 0);
        return [...seen, texts("#headline")[0].slice(0, 9)];"##;
    let Some(seen) = browse(&sandbox, "page.html", script) else { return };
    let labels = ["main", "after", "</script><b>x"];
    assert_eq!(
        seen,
        json!([
            labels,
            true,
            ["3 changed", "1 stopped compiling"],
            ["ui/add.comp", "invalid: ui"],
            "No change in instructions",
            "5 shaders"
        ])
    );
}

#[test]
fn it_takes_shader_db_output_and_agrees_with_the_report() {
    let sandbox = Sandbox::new();
    sandbox.write("before", include_str!("../report/before.txt")).write("after", include_str!("../report/after.txt"));
    sandbox.write("other", "a.frag - FS shader: 1 inst\n");
    sandbox.run("dashboard before other").exits(2).complains("no shader in common");
    sandbox.run("dashboard before after").exits(0);
    let script = r##"await click("[value=waves]"); return [texts("#headline")[0], texts(".measure > .muted")];"##;
    let Some(seen) = browse(&sandbox, "dashboard.html", script) else { return };
    let totals = ["29,700 → 29,617", "50 → 44", "191,655 → 191,665", "832 → 850"];
    assert_eq!(seen, json!(["waves +2.16% · 12 shaders helped, 3 hurt", totals]));
}
