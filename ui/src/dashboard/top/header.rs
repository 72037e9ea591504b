//! The machine's CPUs, memory and pressure.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use sparktop_model::units::{bytes, or_absent, percent, share};
use sparktop_tools::machine::Listing;

use crate::dashboard::widgets::{Canvas, meter};
use crate::look::palette::{ACCENT, DELAY, FAINT, Gradient, LOAD, MUTED, PRESSURE, RED};

const NARROWEST_METER: u16 = 19;
const MOST_METER_ROWS: usize = 4;

/// How many meters a row has. With more CPUs than fit, each is one cell.
fn meters_per_row(listing: &Listing, area: Rect) -> Option<usize> {
    let (cpus, fitting) =
        (listing.load.cpus.len(), usize::from(area.width / NARROWEST_METER).max(1));
    let rows = cpus.div_ceil(fitting).max(1);
    (rows <= MOST_METER_ROWS).then(|| cpus.div_ceil(rows).max(1))
}

pub fn height(listing: &Listing, area: Rect) -> u16 {
    let area = Rect { width: area.width - 2, ..area };
    let per_row = meters_per_row(listing, area).unwrap_or(area.width.into());
    (2 + listing.load.cpus.len().div_ceil(per_row) as u16).min(area.height / 3)
}

pub fn draw(canvas: &mut Canvas, area: Rect, listing: &Listing) {
    let [title, cpus, last] = Layout::vertical([Length(1), Fill(1), Length(1)]).areas(area);
    let sick = listing.rows.iter().filter(|it| it.worst_finding().is_some()).count();
    let mut line = Line::from(vec![
        "sparktop ".fg(ACCENT).bold(),
        listing.rows.len().to_string().into(),
        " processes".fg(MUTED),
    ]);
    if sick > 0 {
        line.extend([" · ".fg(FAINT), format!("{sick} with findings").fg(RED).bold()]);
    }
    canvas.left(title, line);

    let load = &listing.load;
    match meters_per_row(listing, area) {
        Some(per_row) => {
            let columns = Layout::horizontal(vec![Fill(1); per_row]).spacing(2);
            let places = cpus.rows().flat_map(|row| columns.split(row).to_vec());
            for ((number, &busy), place) in load.cpus.iter().enumerate().zip(places) {
                draw_meter(
                    canvas,
                    place,
                    &format!("{number:>3}"),
                    (busy, LOAD),
                    format!("{:>4}", or_absent(busy, percent)),
                );
            }
        }
        None => {
            for (busy, place) in load.cpus.iter().map(|it| it.unwrap_or(0.0)).zip(cpus.positions())
            {
                canvas.put(place.x, place.y, meter::level(busy), LOAD.at(busy));
            }
        }
    }

    let [memory, pressure] = Layout::horizontal([Fill(1); 2]).spacing(2).areas(last);
    let (used, all) = load.memory.unzip();
    draw_meter(
        canvas,
        memory,
        "mem",
        (share(used, all), DELAY),
        format!("{} of {}", or_absent(used, bytes), or_absent(all, bytes)),
    );
    let stalls =
        ["cpu", "mem", "io"].into_iter().zip(load.pressure).flat_map(|(resource, stalled)| {
            let colour = stalled.filter(|&it| it > 0.0).map_or(MUTED, |it| PRESSURE.at(2.0 * it));
            [format!("  {resource} ").fg(MUTED), or_absent(stalled, percent).fg(colour)]
        });
    canvas.right(pressure, Line::from_iter(["pressure".fg(MUTED)].into_iter().chain(stalls)));
}

fn draw_meter(
    canvas: &mut Canvas,
    place: Rect,
    label: &str,
    (share, gradient): (Option<f64>, Gradient),
    figure: String,
) {
    let widths = [Length(3), Fill(1), Length(figure.chars().count() as u16)];
    let [name, bar, number] = Layout::horizontal(widths).spacing(1).areas(place);
    canvas.left(name, label.fg(MUTED));
    meter::bar(canvas, bar, share, gradient);
    canvas.right(number, figure);
}
