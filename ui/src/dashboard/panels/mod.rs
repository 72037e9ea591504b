//! The panels, one to a file. Each draws part of a scene in whatever area a tab gives it.

pub mod activity;
pub mod alerts;
pub mod cutoff;
pub mod depths;
pub mod fates;
pub mod groups;
pub mod heat_map;
pub mod held;
pub mod histogram;
pub mod percentiles;
pub mod pools;
pub mod processor_detail;
pub mod processor_table;
mod row_trends;
pub mod shares;
pub mod site_table;
pub mod spark_sites;
pub mod thefts;
pub mod thread_table;
pub mod timeline;
pub mod trend;
