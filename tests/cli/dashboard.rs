//! `dashboard`, in Chromium

use serde_json::json;

use crate::browser::{browse, browse_at};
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
        const seen = [texts("#after option"), trend[0] < trend[1] && trend[2] < trend[1], texts("#facts button")];
        await click("#facts button.hurt");
        seen.push(texts("#rows td").map((text) => text.slice(0, 11)));
        await enter("before", 0);
        seen.push(texts("#headline")[0]);
        await enter("after", 0);
        return [...seen, texts("#headline")[0].slice(0, 18)];"##;
    let Some(seen) = browse(&sandbox, "page.html", script) else { return };
    let labels = ["main", "after", "</script><b>x"];
    assert_eq!(
        seen,
        json!([
            labels,
            true,
            ["3 changed", "1 stopped compiling"],
            ["ui/add.comp", "invalid: ui"],
            "gfx1030: No change in instructions",
            "gfx1030: 5 shaders"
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

/// Three runs in which shaders are edited, copied, added, lost, and given a loop or another wave size.
fn eventful_history() -> Sandbox {
    let sandbox = Sandbox::new();
    let own = "b[gl_GlobalInvocationID.x]";
    let costly = format!("{own} / b[7] % b[9]");
    let looped = "0; for (uint i = 0; i < b[3]; i++) b[i] *= b[i + 1] / b[5]";
    let compile = |run: &str, files: &[(&str, &str)]| {
        files.iter().for_each(|(name, value)| _ = sandbox.write(&format!("in/{name}.comp"), store(value)));
        assert!(sandbox.run(&format!("compile in --root in -t gfx1030,gfx900 --emit asm -o {run}")).code < 2);
    };
    sandbox.write("in/narrow.comp", store(own).replace("= 64", "= 32"));
    compile(
        "first",
        &[("a", own), ("copy", own), ("falls", &costly), ("loops", "3"), ("lost", &costly), ("same", "1")],
    );
    sandbox.write("in/narrow.comp", store(&costly));
    compile("second", &[("a", &costly), ("copy", &costly), ("falls", "2"), ("loops", looped), ("new", own)]);
    compile("third", &[("new", &costly), ("lost", "undeclared"), ("loops", "4")]);
    sandbox.run("dashboard first second third -o page.html").exits(0);
    sandbox
}

#[test]
fn the_table_the_cards_the_trend_and_the_report_count_alike_under_every_option() {
    let sandbox = eventful_history();
    let script = r##"
        const seen = [];
        const number = (text) => Number(text.replaceAll(",", ""));
        const rows = async (show) => (await enter("show", show), all("#rows tr").length);
        for (const target of ["gfx1030", "gfx900"]) for (const after of [1, 2])
        for (const aside of [true, false]) for (const unique of [false, true]) {
          await choose({ target: DATA.targets.indexOf(target), before: after - 1, after, aside, unique, measure: "instructions" });
          const card = all(".measure:has([value=instructions])")[0];
          const totals = card.querySelector(".muted").textContent.split(" → ").map(number);
          const counts = [...card.querySelectorAll(".ends span")].map((each) => parseInt(each.textContent));
          const step = (text) => text.match(/: ([\d,]+) → ([\d,]+)<br>(\d+) helped, (\d+) hurt/).slice(1).map(number);
          const [map] = chart("Every measure");
          seen.push({
            options: [target, after, aside, unique],
            card: [...totals, ...counts],
            trend: step(chart("Trend of")[0].hovertext[after]),
            map: step(map.hovertext[map.y.indexOf("instructions")][after - 1]),
            table: [await rows("helped"), await rows("hurt")],
          });
        }
        return seen;"##;
    let Some(seen) = browse(&sandbox, "page.html", script) else { return };
    let mut distinct = std::collections::BTreeSet::new();
    for view in seen.as_array().unwrap() {
        let options = &view["options"];
        let runs = if options[1] == 1 { "first second" } else { "second third" };
        let aside = if options[2] == true { "" } else { "--ignore-loops --ignore-wave-size" };
        let unique = if options[3] == true { "--unique" } else { "" };
        let report = json(&sandbox, &format!("{runs} -t {} {aside} {unique}", options[0].as_str().unwrap()));
        let summary = &report["comparisons"][0]["measures"][0];
        let [helped, hurt] = ["helped", "hurt"].map(|group| &summary[group]["count"]);
        let expected = json!([summary["shared"]["before"], summary["shared"]["after"], helped, hurt]);
        assert_eq!([&view["card"], &view["trend"], &view["map"]], [&expected; 3], "{options}");
        assert_eq!(view["table"], json!([helped, hurt]), "{options}");
        distinct.insert(expected.to_string());
    }
    assert_eq!(distinct.len(), 16);
}

#[test]
fn the_page_can_be_steered_and_says_what_it_does_not_understand() {
    let sandbox = eventful_history();
    let script = r##"
        const seen = { targets: [texts("#headline")[0], ...texts("#targets button")].map((text) => text.split(":")[0]).sort() };
        seen.isTableFirst = all("#shaders")[0].offsetTop < all("#charts")[0].offsetTop;
        seen.blamed = all("figure").some((each) => each.textContent.includes("source edited"));
        await enter("filter", "vgpr>32");
        seen.complaint = texts("#complaint")[0].slice(0, 27);
        await enter("filter", "undeclared");
        seen.failing = texts("#rows td button");
        await travel(() => history.back());
        seen.afterBack = [all("#filter")[0].value, all("#rows tr").length];

        await travel(() => (location.hash = "before=0&after=1&filter=copy"));
        await click("#rows button");
        seen.listing = ["copy.comp:", "a.comp:"].map((name) => texts("#listing")[0].includes(`; ${name}`));
        seen.rules = texts("#figures h3");
        await click("#registers");
        seen.isTicked = all("#registers")[0].checked;
        await travel(() => history.go(-2));
        seen.isOpen = all("dialog[open]").length;
        return seen;"##;
    let Some(seen) = browse(&sandbox, "page.html", script) else { return };
    let expected = json!({
        "targets": ["gfx1030", "gfx900"],
        "isTableFirst": true,
        "blamed": true,
        "complaint": "Cannot understand “vgpr>32”",
        "failing": ["lost.comp compute"],
        "afterBack": ["", 8],
        "listing": [true, false],
        "rules": ["Figures"],
        "isTicked": true,
        "isOpen": 0,
    });
    assert_eq!(seen, expected);
}

#[test]
fn losing_a_shader_saves_no_work_and_the_page_opens_on_a_target_of_both_runs() {
    let sandbox = two_runs();
    sandbox.run("compile in --root in -t gfx900,gfx1030 -o wide").exits(0);
    sandbox.write("in/ui/add.comp", store("undeclared")).run("compile in --root in -o fewer").exits(1);
    sandbox.run("dashboard wide fewer -o page.html").exits(0);
    let script = r##"return [texts("#headline")[0], chart("Change in work") ?? null, chart("Work by pass").length];"##;
    let Some(seen) = browse(&sandbox, "page.html", script) else { return };
    assert_eq!(seen, json!(["gfx1030: No change in instructions", null, 1]));
}

#[test]
fn a_narrow_window_shows_whole_names_figures_and_labels() {
    let sandbox = two_runs();
    sandbox.run("dashboard before after -o page.html").exits(0);
    let script = r##"
        const fits = (each) => each.scrollWidth <= each.clientWidth && each.getBoundingClientRect().right <= innerWidth;
        const rowsFit = all("#rows td button").every(fits) && all("#rows td:has(b)").every(fits);
        await click("#rows button");
        const top = all("#figures h3")[0].getBoundingClientRect().top;
        return [innerWidth <= 700, rowsFit, top > 0 && top < innerHeight / 2, texts("#listing th").filter(Boolean)];"##;
    for width in [700, 400] {
        let Some(seen) = browse_at(width, &sandbox, "page.html", script) else { return };
        assert_eq!(seen, json!([true, true, true, ["Before: main", "After: after"]]), "{width}");
    }
}
