//! What became of the sparks, and where a cut-off would pay.
//!
//! ```text
//! ╭ sparks/s, by fate ───────╮╭ in pools ─╮╭ stolen ─╮
//! ╰──────────────────────────╯╰───────────╯╰─────────╯
//! ╭ mean size by depth ─────────────╮╭ cut-off ──────╮
//! ╰─────────────────────────────────╯╰───────────────╯
//! ╭ making sparks ─╮╭ waits/s ──────╮╭ time waiting ─╮
//! ╰────────────────╯╰───────────────╯╰───────────────╯
//! ╭ sparks by call site ─────────────────────────────╮
//! ╰──────────────────────────────────────────────────╯
//! ```

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use sparktop_model::catalogue::{Counter, Gauge};
use sparktop_model::window::{ProfileChange, TheftKind};

use crate::dashboard::panels::trend::{self, Trend};
use crate::dashboard::panels::{cutoff, depths, fates, pools, spark_sites, thefts};
use crate::dashboard::scene::Scene;
use crate::dashboard::state::List;
use crate::dashboard::widgets::{Canvas, table_height, text};
use crate::look::palette::{DELAY, FLOW, LOAD, MUTED};

const SHORTEST_WITH_TALL_FATES: u16 = 34;
const SHORTEST_WITH_TRENDS: u16 = 42;
const TRENDS_HEIGHT: u16 = 7;
const NARROWEST_WITH_SIDEBAR: u16 = 58;
const NARROWEST_WITH_MATRIX: u16 = 76;

pub fn lack(scene: &Scene) -> Option<&'static str> {
    let has_sparks =
        scene.shape.total.counts(&Counter::SPARK_CALLS) || scene.frame.sparks.is_some();
    (!has_sparks).then_some("This source has no sparks.")
}

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, list: &mut List) {
    if scene.frame.sparks.is_none() {
        // A source with joins has a profile from its first spark on.
        let has_joins = scene.shape.total.counts(&[Counter::SparksInlined]);
        return if has_joins { draw_none(canvas, area) } else { draw_counts(canvas, area, scene) };
    }
    let profile = scene.window.spark_profile().unwrap_or_default();
    let top = match area.height {
        SHORTEST_WITH_TALL_FATES.. => 2 * fates::HEIGHT - 2,
        height => fates::HEIGHT.min(height),
    };
    let trends = if area.height >= SHORTEST_WITH_TRENDS { TRENDS_HEIGHT } else { 0 };
    let rest = area.height - top - trends;
    // The table is what the keys act on, so the depth chart goes before it.
    let sites = match rest.saturating_sub(cutoff::HEIGHT) {
        _ if rest < table_height(1) => 0,
        spare if spare < table_height(1) => rest,
        // With a single depth there is no cut-off to choose, and the sites say more.
        spare if profile.depths.len() <= 1 && spare < table_height(profile.sites.len()) => rest,
        spare => table_height(profile.sites.len()).min(spare).min((rest / 2).max(table_height(1))),
    };
    let middle = if sites == 0 { 0 } else { rest - sites };
    let rows = [Fill(1), Length(middle), Length(trends), Length(sites)];
    let [top, middle, trends, sites] = Layout::vertical(rows).areas(area);

    draw_flow(canvas, top, scene);
    draw_sizes(canvas, middle, scene, &profile);
    let graphs = [
        Trend::making(scene),
        Trend::counter(scene, "waits", &[Counter::SparksWaits], DELAY),
        Trend::time_share(scene, "time waiting", Counter::SparksWait, DELAY),
    ];
    for (trend, place) in graphs.iter().zip(Layout::horizontal([Fill(1); 3]).areas::<3>(trends)) {
        trend.draw(canvas, place, scene);
    }
    spark_sites::table(scene, profile.sites, area.width).draw(canvas, sites, list);
    if middle.is_empty() {
        canvas.footnote(sites, cutoff::cost(scene));
    }
}

/// For a source that counts its sparks but samples none.
fn draw_counts(canvas: &mut Canvas, area: Rect, scene: &Scene) {
    let top = (area.height / 2).max(fates::HEIGHT);
    let top = if area.height < top + TRENDS_HEIGHT { area.height } else { top };
    let [top, graphs] = Layout::vertical([Length(top), Fill(1)]).areas(area);
    draw_flow(canvas, top, scene);
    let trends = Trend::present([
        Trend::counter(scene, "created", &[Counter::SparksCreated], DELAY),
        Trend::counter(scene, "converted", &[Counter::SparksConverted], LOAD),
        Trend::gauge(scene, "in pools", Gauge::SparksRemaining, FLOW),
    ]);
    trend::draw_grid(canvas, graphs, scene, &trends);
}

fn draw_flow(canvas: &mut Canvas, area: Rect, scene: &Scene) {
    let side = |narrowest, is_there: bool| {
        if is_there && area.width >= narrowest { (area.width / 5).max(22) } else { 0 }
    };
    let pools = side(NARROWEST_WITH_SIDEBAR, scene.shape.rows.gauges(Gauge::SparksRemaining));
    let columns =
        [Fill(1), Length(pools), Length(side(NARROWEST_WITH_MATRIX, scene.shape.victims))];
    let [fates, pools, matrix] = Layout::horizontal(columns).areas(area);
    fates::draw(canvas, fates, scene);
    pools::draw(canvas, pools, scene);
    thefts::draw(canvas, matrix, scene, TheftKind::Sparks);
}

fn draw_sizes(canvas: &mut Canvas, area: Rect, scene: &Scene, profile: &ProfileChange) {
    let sidebar = match area.width {
        ..NARROWEST_WITH_SIDEBAR => area.width,
        width => (width / 4).max(31),
    };
    let [chart, sidebar] = Layout::horizontal([Fill(1), Length(sidebar)]).areas(area);
    if profile.depths.len() <= 1 && area.height >= cutoff::SIZES_HEIGHT {
        cutoff::draw_sizes(canvas, chart, profile);
        return cutoff::draw(canvas, sidebar, scene, profile);
    }
    let spare = area.height.saturating_sub(cutoff::HEIGHT);
    let sizes = if spare >= cutoff::SIZES_HEIGHT / 2 { spare.min(cutoff::SIZES_HEIGHT) } else { 0 };
    let [advice, sizes] = Layout::vertical([Fill(1), Length(sizes)]).areas(sidebar);
    depths::draw(canvas, chart, scene, profile);
    cutoff::draw(canvas, advice, scene, profile);
    cutoff::draw_sizes(canvas, sizes, profile);
}

fn draw_none(canvas: &mut Canvas, area: Rect) {
    let inner = canvas.panel(area, "sparks".bold());
    let hint = "They come from join and Thunk::spark. To see some: sparktop watch fib";
    let hint = text::wrap(hint, inner.width).into_iter().map(|line| line.fg(MUTED));
    let rows = inner.rows().skip(usize::from(inner.height.saturating_sub(4) / 2));
    for (line, row) in ["No sparks yet".bold()].into_iter().chain(hint).zip(rows) {
        canvas.centre(row, line);
    }
}
