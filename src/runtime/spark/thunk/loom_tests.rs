//! Loom runs a real thunk against forcers and a real pool.

use std::panic::Location;
use std::sync::Mutex;

use loom::sync::Arc;
use loom::sync::atomic::AtomicU32;
use loom::sync::atomic::Ordering::Relaxed;
use loom::thread::{self, JoinHandle};
use sparktop_model::sparks::Fate;

use super::{Thunk, ThunkSpark};
use crate::runtime::spark::{FateRecorder, Pool};
use crate::runtime::sync::model;

struct Model {
    pool: Pool,
    evaluations: AtomicU32,
    fates: Mutex<Vec<Fate>>,
}

impl FateRecorder for Model {
    fn created(&self) {}

    fn ended(&self, _: &ThunkSpark, fate: Fate) {
        self.fates.lock().unwrap().push(fate);
    }
}

fn new_model() -> Arc<Model> {
    Arc::new(Model { pool: Pool::new(1), evaluations: AtomicU32::new(0), fates: Mutex::default() })
}

fn sparked(model: &Arc<Model>) -> Thunk<u32> {
    let counted = Arc::clone(model);
    let thunk = Thunk::new(move || 7 + counted.evaluations.fetch_add(1, Relaxed));
    model.pool.offer(thunk.new_spark(Location::caller()), &**model);
    thunk
}

fn idle_worker(model: &Arc<Model>) -> JoinHandle<()> {
    let model = Arc::clone(model);
    thread::spawn(move || {
        if let Some((spark, thunk)) = model.pool.take_thunk(&*model) {
            model.ended(&spark, if thunk.won { Fate::Converted } else { Fate::Fizzled });
            thunk.evaluate();
        }
    })
}

#[test]
fn two_forcers_and_a_spark_evaluate_it_once() {
    model(|| {
        let model = new_model();
        let thunk = sparked(&model);
        let (worker, clone) = (idle_worker(&model), thunk.clone());
        let forcer = thread::spawn(move || *clone.force());
        assert_eq!((*thunk.force(), forcer.join().unwrap()), (7, 7));
        worker.join().unwrap();
        assert_eq!(model.evaluations.load(Relaxed), 1);
        assert!(matches!(model.fates.lock().unwrap()[..], [Fate::Converted | Fate::Fizzled]));
    });
}

#[test]
fn a_thunk_that_is_dropped_is_run_only_if_its_spark_counts_as_converted() {
    model(|| {
        let model = new_model();
        let thunk = sparked(&model);
        let worker = idle_worker(&model);
        // This touches the pool, which gives loom a point at which to switch.
        assert!(model.pool.len() <= 1);
        drop(thunk);
        worker.join().unwrap();
        let expected = [Fate::Pruned, Fate::Converted][model.evaluations.load(Relaxed) as usize];
        assert_eq!(*model.fates.lock().unwrap(), [expected]);
    });
}

#[test]
fn pruning_a_full_pool_races_with_a_theft_and_counts_each_spark_once() {
    model(|| {
        let model = new_model();
        let first = sparked(&model);
        let worker = idle_worker(&model);
        first.force();
        let _second = sparked(&model);
        worker.join().unwrap();
        let fates = model.fates.lock().unwrap().clone();
        assert_eq!(fates.len() + model.pool.len(), 2);
        assert!(!fates.contains(&Fate::Overflowed), "the first spark was dead");
    });
}
